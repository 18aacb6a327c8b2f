/* CPU samples: a cpu-clock perf event on the target runs bpf/samples.bpf.c. */
#include "base/system.h"
#include "record/pairing.h"
#include "record/programs.h"
#include "record/samples_probes.h"

#include "samples.skel.h"

#include <linux/perf_event.h>

struct samples {
	struct recording *recording;
	struct samples_bpf *skeleton;
	struct probe_detector *detector; /* NULL if this run sets no probes */
	GArray *events;			 /* their fds */
	uint32_t period;
};

static bool samples_create(struct recording *recording, void **self, GError **error)
{
	if (!recording->options->frequency)
		return true;
	struct samples *samples = *self = g_new0(struct samples, 1);
	samples->recording = recording;
	samples->period = SECOND / recording->options->frequency;
	if (recording->options->memory || recording->options->adjustable ||
	    (recording->options->patterns && recording->options->patterns->len))
		samples->detector = probe_detector_create(recording->catalog);
	samples->skeleton = samples_bpf__open();
	struct samples_bpf *skeleton = samples->skeleton;
	if (skeleton) {
		skeleton->rodata->has_cgroup = target_cgroup_fd(recording->target) >= 0;
		skeleton->rodata->beside_probes = samples->detector;
	}
	/* Of the maps that it shares, only caches do not exist yet. */
	return programs_begin_load(recording->programs, skeleton ? skeleton->skeleton : NULL,
				   "sampling", error);
}

static bool samples_start(void *self, GError **error)
{
	struct samples *samples = self;
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof attributes,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = samples->period,
		.exclude_idle = true,
	};
	int program = bpf_program__fd(samples->skeleton->progs.take_sample);
	samples->events =
		target_open_perf_events(samples->recording->target, &attributes, program, error);
	return samples->events;
}

static void samples_record(void *self, struct image *image, const struct record *record,
			   size_t size)
{
	struct samples *samples = self;
	struct recording *recording = samples->recording;
	struct resolved_stack resolved = stacks_resolve(recording->stacks, image, record, size);
	bool in_probe =
		samples->detector &&
		probe_detector_caught(samples->detector, image, (const struct stack_record *)record,
				      size, resolved.stack);
	struct event event = {
		.kind = EVENT_SAMPLE,
		.flags = in_probe ? SAMPLE_IN_PROBE : 0,
		.track = pairing_track(recording->pairing, image, record, resolved.goroutine),
		.time = record->time,
		.sample = { resolved.stack, samples->period },
	};
	recording_emit(recording, event);
}

static void samples_destroy(void *self)
{
	struct samples *samples = self;
	programs_finish_load(samples->recording->programs, NULL);
	for (guint i = 0; samples->events && i < samples->events->len; i++)
		close(g_array_index(samples->events, int, i));
	g_clear_pointer(&samples->events, g_array_unref);
	g_clear_pointer(&samples->detector, probe_detector_destroy);
	samples_bpf__destroy(samples->skeleton);
	g_free(samples);
}

const struct source_type samples_source = {
	.record_kinds = 1 << RECORD_SAMPLE,
	.create = samples_create,
	.start = samples_start,
	.record = samples_record,
	.destroy = samples_destroy,
};
