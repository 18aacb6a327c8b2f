/* What the files behind record/python.h share. */
#pragma once

#include "record/python.h"
#include "record/python_process.h"

struct python {
	struct recording *recording;
	int runtimes_map, codes_map;
	GHashTable *builds;    /* struct object -> struct python_build, or NULL if it holds none */
	GHashTable *processes; /* struct image -> struct python_process */
	GHashTable *stacks;    /* by thread and record kind: frames that wait for python_splice() */
	GHashTable *traced_natives; /* the set of catalog functions that stacks never fold away */
	uint32_t remarks_seen;
	struct python_calls *calls;
	GError *refusal; /* why the first interpreter that cannot be read or traced cannot */
};

static inline struct python_process *python_process_of(struct python *python, struct image *image)
{
	return g_hash_table_lookup(python->processes, image);
}

/* Tells the user, on stderr and under the table, and keeps the first cause. Takes the error. */
void python_refuse(struct python *python, GError *cause);

GHashTable *python_stacks_create(void);
void python_stacks_take(struct python *python, struct python_process *process,
			const struct python_chunk *chunk);
