/* --args: tells bpf/arguments.h what to read at each probe, and turns its records into text. */
#pragma once

#include "argument_records.h"
#include "record/source.h"

struct bpf_object;

/* object includes bpf/arguments.h. Call the first before it is loaded, the second after. */
void arguments_reserve(struct bpf_object *object);
struct arguments *arguments_create(struct recording *recording, struct bpf_object *object);
void arguments_destroy(struct arguments *arguments);

/* For a SITE_ENTRY, SITE_EXIT or SITE_RETURN of function, before the probe is attached. */
void arguments_describe_site(struct arguments *arguments, uint32_t probe,
			     const struct function_plan *function, const struct site *site);

static inline bool arguments_is_result(const struct record *record)
{
	return record->flags & ARGUMENTS_ARE_RESULT;
}

/* The text of an EVENT_VALUES, or NULL. Free with g_free. */
char *arguments_format(struct arguments *arguments, const struct record *record, size_t size);
