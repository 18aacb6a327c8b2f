/* The unwind tables of the target's objects, and their copies in BPF maps. */
#pragma once

#include "record/source.h"
#include "unwind.h"

struct stack_tables;

struct stack_tables *stack_tables_create(struct programs *programs, GError **error);
void stack_tables_destroy(struct stack_tables *tables);

/* The rule for an address, loading the table if need be. NULL if no code was mapped there. */
const struct unwind_rule *stack_tables_rule(struct stack_tables *tables, const struct image *image,
					    uint64_t address, uint64_t time);
void stack_tables_load_all(struct stack_tables *tables, const struct image *image);

/* Tells BPF where the image maps the tables that are loaded, if that has changed. */
void stack_tables_publish(struct stack_tables *tables, const struct image *image);
/* Keeps BPF from using what was published of the image, or of its pid, and no longer holds. */
void stack_tables_image_changed(struct stack_tables *tables, const struct image *image);
void stack_tables_image_ended(struct stack_tables *tables, const struct image *image);

/*
 * BPF hears of an exec or a dlclose late. Of the addresses that it found at that time, with that
 * version of the image's mappings, returns how many led to their caller by the right table.
 */
size_t stack_tables_trusted(struct stack_tables *tables, const struct image *image,
			    uint32_t version, uint64_t time, const uint64_t *addresses,
			    size_t count);
