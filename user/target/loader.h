/* What a process's dynamic loader and executable give away. */
#pragma once

#include "target/target.h"

/* Whether it is mapping libraries, or has yet to. False for a loader that does not say. */
bool loader_is_busy(struct image *image);
/* Whether the program is likely to call ptrace, which fails on a process that is traced already. */
bool image_uses_ptrace(struct image *image);
