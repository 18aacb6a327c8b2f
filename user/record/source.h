/*
 * A source is one family of BPF programs with the code that turns its records into events.
 * The recorder drives every source through struct source_type and offers it these services.
 * Everything here runs on the recorder's thread.
 */
#pragma once

#include "capture/catalog.h"
#include "capture/event.h"
#include "record/recorder.h"
#include "records.h"

struct recording {
	const struct record_options *options;
	struct target *target;
	struct catalog *catalog;
	struct programs *programs; /* record/programs.h */
	struct probes *probes;	   /* record/probes.h */
	struct pairing *pairing;   /* record/pairing.h */
	struct frames *frames;	   /* record/frames.h */
	struct stacks *stacks;	   /* record/stacks.h; NULL when no option needs stacks */
	struct python *python;	   /* record/python.h */
	struct probe_costs {
		/* Calibrated ns that one hit of a call probe adds. */
		uint32_t emulated, stepped, uretprobe;
		/* How much of a plain hit comes before its timestamp. */
		uint32_t before;
		/* A uretprobe's cost on each side of its timestamp, by how it was armed. */
		struct return_cost {
			uint32_t before, after;
		} emulated_return, stepped_return;
	} costs;

	GError *failure; /* set it, if it is not yet, to end the run */
	uint64_t began;	 /* the time of the present window's EVENT_BEGIN */
	uint64_t time;	 /* up to which the records have been read */
	struct event_sink sink;
	GStringChunk *batch_texts;
	size_t batched;
	struct event batch[1024];
};

/* Hands the batch to the sink. */
void recording_flush(struct recording *recording);
/* Emits an EVENT_VALUES with a copy of text. */
void recording_emit_values(struct recording *recording, uint32_t track, uint64_t time,
			   const char *text);

/* The place of the next event, to be filled before anything else is emitted. */
static inline struct event *recording_next(struct recording *recording)
{
	if (recording->batched == G_N_ELEMENTS(recording->batch))
		recording_flush(recording);
	return &recording->batch[recording->batched++];
}

static inline void recording_emit(struct recording *recording, struct event event)
{
	*recording_next(recording) = event;
}

/* All but .create and .destroy may be NULL. They are listed in the order in which they run. */
struct source_type {
	uint32_t record_kinds; /* 1 << kind for each kind that .record takes */
	/* Loads its programs. Leaves *self NULL if the options do not call for this source. */
	bool (*create)(struct recording *recording, void **self, GError **error);
	/*
	 * Fails if what the user named is not in the first images. Before any probe is attached,
	 * but for a command only once its libraries are loaded.
	 */
	bool (*check)(void *self, struct image *const *images, size_t count, GError **error);
	/* For each present image, then for each new or changed one. An error ends the run. */
	bool (*image_changed)(void *self, struct image *image, GError **error);
	/* Attaches what belongs to no image. Programs go live just after. */
	bool (*start)(void *self, GError **error);
	/* After each EVENT_BEGIN. */
	void (*window_begins)(void *self);
	/*
	 * image is the one that the record's process had at its time, never NULL. Call records come
	 * as an array, all of one thread and goroutine.
	 */
	void (*record)(void *self, struct image *image, const struct record *record, size_t size);
	/* About every 50 ms. */
	void (*tick)(void *self, uint64_t now);
	/* After the image's last record. Its probes are already detached. */
	void (*image_ended)(void *self, struct image *image);
	/* Before each EVENT_END, of a window or of the run: the place for totals and notes. */
	void (*window_ends)(void *self, uint64_t now);
	/* After the run's last record: fails if something that was waited for never came. */
	bool (*finish)(void *self, GError **error);
	void (*destroy)(void *self);
};

extern const struct source_type calls_source, samples_source, waits_source, heap_source,
	python_source;
