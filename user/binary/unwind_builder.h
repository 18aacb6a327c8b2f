/* What the readers of each kind of unwind data write their rows into. */
#pragma once

#include "binary/unwind_table.h"

struct unwind_builder;

/* Begins the rows of a range of code. False if the file holds no such code: give it no rows. */
bool unwind_builder_begin(struct unwind_builder *builder, struct code_range range);
/* position counts from the range's start, and never falls. Rows past its end are ignored. */
void unwind_builder_row(struct unwind_builder *builder, uint64_t position,
			const struct unwind_rule *rule);

/* The rule for code that has moved sp down by depth bytes and saved nothing. */
struct unwind_rule unwind_leaf_rule(int32_t depth);

void unwind_read_eh_frame(struct unwind_builder *builder, struct section section);
void unwind_read_go_table(struct unwind_builder *builder, struct binary *binary);
