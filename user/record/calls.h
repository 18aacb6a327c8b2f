/* What the recorder asks of calls_source beyond struct source_type. self is that source's. */
#pragma once

#include "record/source.h"

struct hold;

/* Whether a probe has asked for the thread to be held. */
bool calls_take_hold(void *self, uint32_t tid, struct hold *hold);
bool calls_set_traced(void *self, uint32_t function, bool traced, GError **error);
uint32_t calls_function_count(const void *self);
