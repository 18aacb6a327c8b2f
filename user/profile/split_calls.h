/* Puts together the calls that the ends of --every windows cut into pieces. */
#pragma once

#include "profile/profile.h"

struct split_calls *split_calls_create(void);
void split_calls_destroy(struct split_calls *split);

/* Give it each piece that is continued or unfinished. Sets .earlier, and adds it to .duration. */
void split_calls_join(struct split_calls *split, struct call *piece);
void split_calls_end_window(struct split_calls *split);
