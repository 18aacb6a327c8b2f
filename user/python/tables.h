/* The tables of a code object. Both are untrusted bytes. */
#pragma once

#include "python/layout.h"

#include <glib.h>

struct line_range {
	int32_t end;   /* the first instruction past it, counted as struct python_frame does */
	uint32_t line; /* 0 for code that belongs to no line */
};

/* struct line_range, in order. The array is the caller's. */
GArray *line_table_decode(enum line_format format, const uint8_t *bytes, size_t size,
			  uint32_t first_line);
/* The index of the instruction's range; ranges->len if the table ends before it. */
size_t line_table_find(const GArray *ranges, int32_t instruction);

/* Whether an exception raised at this instruction goes to a handler in the same frame. */
bool handler_table_covers(const uint8_t *bytes, size_t size, int32_t instruction);
