/* Loads BPF objects so that they share the rings and every other map named shared_*. */
#pragma once

#include "base/error.h"
#include "records.h"

#include <bpf/libbpf.h>

struct programs;

/* Creates the rings. Fails, with the remedy, without the privileges or kernel support. */
struct programs *programs_create(GError **error);
void programs_destroy(struct programs *programs);

/*
 * Loads an opened skeleton (NULL if opening failed). Programs in SEC("uprobe") are made ready for
 * probes_attach(). A shared_* map is created by the first object to load it; one put in place
 * beforehand by programs_share() is used as it is. feature names the option, for the error.
 */
bool programs_load(struct programs *programs, struct bpf_object_skeleton *skeleton,
		   const char *feature, GError **error);
/*
 * The same on another thread, for one skeleton at a time. It may get copies of its own of the
 * shared_* maps that do not exist yet. Finishing does nothing if no load has begun.
 */
bool programs_begin_load(struct programs *programs, struct bpf_object_skeleton *skeleton,
			 const char *feature, GError **error);
bool programs_finish_load(struct programs *programs, GError **error);

/* Duplicates fd. */
void programs_share(struct programs *programs, const char *name, int fd);

struct shared_state *programs_state(const struct programs *programs);
struct rings *programs_rings(const struct programs *programs);
bool programs_have_uprobe_multi(const struct programs *programs);
