/* The function table that Go 1.16 and later keep for their own tracebacks, even when stripped. */
#pragma once

#include "binary/binary.h"

/* NULL unless the binary has one. */
struct go_table *go_table_of(struct binary *binary);

size_t go_table_count(const struct go_table *table);
/* False if that entry is damaged, or not Go's own. */
bool go_table_symbol(const struct go_table *table, size_t index, struct symbol *symbol);
/* The entry in whose range address lies; past the last if there is none. */
size_t go_table_index_at(const struct go_table *table, uint64_t address);
bool go_table_covers(const struct go_table *table, uint64_t address);
/* Whether the compiler made up the function at address. */
bool go_table_is_wrapper(const struct go_table *table, uint64_t address);
/* Of a function and its wrapper, gives the function. */
bool go_table_find(struct go_table *table, const char *name, struct symbol *symbol);

/* As their namesakes in binary.h, for addresses that the table covers. */
size_t go_table_frames_at(struct go_table *table, uint64_t address, struct source_frame *frames,
			  size_t capacity);
void go_table_add_hosts(struct go_table *table, const char *name, GHashTable *hosts);
void go_table_add_line_rows(const struct go_table *table, struct code_range range, GArray *rows);

enum go_function_flag {
	GO_TOP_FRAME = 1, /* tracebacks end here */
	GO_WRITES_SP = 2, /* it moves sp in ways that its table does not tell */
};

/* From address on, sp is this far below its value at the function's entry. */
struct go_stack_depth {
	uint64_t address;
	uint32_t depth;
};

/* Appends the depths of a function, as go_table_symbol() gave it, and returns its flags. */
unsigned go_table_stack_depths(const struct go_table *table, size_t index, struct code_range range,
			       GArray *depths);
