/* --args: tells bpf/arguments.h what to read at each probe, and writes what it read as text. */
#pragma once

#include "record/source.h"

struct arguments;
struct bpf_object;

/* object is the loaded one that includes bpf/arguments.h. */
struct arguments *arguments_create(struct recording *recording, struct bpf_object *object);
void arguments_destroy(struct arguments *arguments);

/* Before the probe is attached. One probe may be both an entry and an exit. */
void arguments_describe_site(struct arguments *arguments, uint32_t site,
			     const struct function_plan *plan, bool is_result);

/* For a RECORD_ARGUMENTS. The text is for EVENT_VALUES, and the caller's to free; it may be NULL.
 */
bool arguments_is_result(const struct record *record);
char *arguments_format(struct arguments *arguments, const struct record *record, size_t size);
