/* The making of images: what each maps now, and what it mapped before. */
#pragma once

#include "target/objects.h"

/* An image with what only this folder needs to know of it. */
struct process {
	struct image image;
	char name[16];
	struct process *earlier; /* the ended image that had this pid before */
	GArray *unmapped;	 /* mappings that records may still refer to */
	GHashTable *threads;	 /* the set of live tids */
	uint64_t seen;		 /* a time at which it had begun, and had this pid */
	uint64_t scanned;	 /* when /proc was last read for it: older news is stale */
	bool untold;		 /* the listener has yet to hear of a change */
	bool queued;		 /* ... and will at the next poll */
	bool traced;		 /* under ptrace, so it stops when it begins */
	bool awaited;		 /* a stop is on its way, and changes are told then */
	bool hold_expected;	 /* it has mapped a file, on a thread that can be held */
	bool end_told;
};

static inline struct process *process_of(struct image *image)
{
	return (struct process *)image;
}

struct process *process_create(uint32_t pid, uint32_t serial, uint64_t since);
void process_destroy(struct process *process);
void process_rename(struct process *process, const char *name);
void process_inherit_code(struct process *process, const struct process *parent);

/* These two say whether the mappings changed. */
bool process_map(struct process *process, struct objects *objects, const struct region *region,
		 uint64_t time);
bool process_scan_code(struct process *process, struct objects *objects);
/* Reads the user, root and namespace, which stay as they were if the process has gone. */
void process_scan_identity(struct process *process, struct objects *objects);
void process_forget(struct process *process, uint64_t time);
/* Marks the files and the root that its records may refer to, for objects_sweep(). */
void process_mark(const struct process *process, struct objects *objects, uint64_t time);

/* Address in the process minus address in the file. False if the mapping is not of its code. */
bool mapping_bias(const struct mapping *mapping, struct binary *binary, uint64_t *bias);
