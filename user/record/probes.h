/* Uprobes on one process at a time: uprobe_multi links, or a perf event each where those fail. */
#pragma once

#include "record/programs.h"
#include "target/target.h"

struct probe_request {
	const struct bpf_program *program; /* SEC("uprobe"), loaded by programs_load() */
	struct image *image;		   /* NULL for every process on the machine */
	struct object *object;
	bool is_return;
	size_t count;
	const uint64_t *offsets;  /* in the file */
	const uint64_t *payloads; /* up to 48 bits each; probe_begin() hands it to the program */
	bool *refused; /* optional: set for each offset that the kernel would not probe */
};

struct probes;
struct probe_set;

struct probes *probes_create(struct programs *programs);
/* Waits until every probe is out. */
void probes_destroy(struct probes *probes);

/*
 * The set is detached and freed just before the source's image_ended, or when the run stops.
 * A process that has already gone gives an empty set, not an error.
 */
struct probe_set *probes_attach(struct probes *probes, const struct probe_request *request,
				GError **error);
/* These return at once: the kernel's wait for running programs happens in the background. */
void probes_detach(struct probes *probes, struct probe_set *set);
void probes_detach_image(struct probes *probes, const struct image *image);
void probes_detach_all(struct probes *probes);
/* Silences an ended image's probes at once. Its sets stay valid until probes_detach_image(). */
void probes_withdraw(struct probes *probes, const struct image *image);
/* Waits until the probes that were detached are out. */
void probes_settle(struct probes *probes);

/* Keeps the image's probes in when the thread that they hang on has exited. */
bool probes_follow_image(struct probes *probes, struct image *image, GError **error);
/* Probes btprof's own executable. */
struct probe_set *probes_attach_self(struct probes *probes, const struct probe_request *request,
				     GError **error);
