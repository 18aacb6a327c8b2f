/* Keeps the links of one process equal to the probes that it should have. */
#pragma once

#include "record/call_hits.h"

struct bpf_program;

struct call_linker {
	struct recording *recording;
	const struct bpf_program *program;
	const struct probe_table *table;
	struct call_hits *hits;
	const struct budget *budget; /* or NULL */
	GHashTable *objects;	     /* struct binary -> struct object */
};

struct call_links;

/* image is NULL for links that cover every process. */
struct call_links *call_links_create(struct image *image);
/* The links themselves go with the image. */
void call_links_destroy(struct call_links *links);

/*
 * Replaces only the links that hold an unwanted probe, with no moment in which a wanted one is
 * out. Adds to *added for each link on an object that had none.
 */
bool call_links_update(struct call_links *links, const struct call_linker *linker,
		       GPtrArray *groups, uint64_t *added, GError **error);
