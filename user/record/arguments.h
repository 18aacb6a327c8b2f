/* --args: tells bpf/arguments.h what to read at each probe, and turns its records into text. */
#pragma once

#include "argument_records.h"
#include "record/source.h"

struct bpf_object;

/* object is loaded, and includes bpf/arguments.h. */
struct arguments *arguments_create(struct recording *recording, struct bpf_object *object);
void arguments_destroy(struct arguments *arguments);

/* For a function's entry, or for one of its exits, before the probe is attached. */
void arguments_describe_site(struct arguments *arguments, uint32_t probe,
			     const struct function_plan *function, const struct site *site);

static inline bool arguments_is_result(const struct record *record)
{
	return record->flags & ARGUMENTS_ARE_RESULT;
}

/* The text of an EVENT_VALUES, or NULL. Free with g_free. */
char *arguments_format(struct arguments *arguments, const struct record *record, size_t size);
