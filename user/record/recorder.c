#include "record/recorder.h"

#include "base/system.h"
#include "call_records.h"
#include "record/calls.h"
#include "record/frames.h"
#include "record/pairing.h"
#include "record/probes.h"
#include "record/python.h"
#include "record/rings.h"
#include "record/shared_maps.h"
#include "record/stacks.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#define TICK (50 * MILLISECOND)
/* A long record is stamped before it is put in a ring, and its thread may be preempted between. */
#define STRAGGLER_TIME (200 * MILLISECOND)
/* A reader that a busy target can starve would lose its records. */
#define READER_PRIORITY (-20)
#define EXPECTED_DESCRIPTORS 1024

/* Samples come first, to load while the others do. */
enum {
	SAMPLES,
	CALLS,
	PYTHON,
	WAITS,
	HEAP,
	SOURCES
};

static const struct source_type *const source_types[SOURCES] = {
	[CALLS] = &calls_source, [PYTHON] = &python_source, [SAMPLES] = &samples_source,
	[WAITS] = &waits_source, [HEAP] = &heap_source,
};

/* Visits the sources that are in use and have this callback. */
#define FOR_SOURCES_WITH(recorder, callback, index)                                                \
	for (size_t index = 0; (index) < SOURCES; (index)++)                                       \
		if ((recorder)->sources[index] && source_types[index]->callback)

/* What happened to a thread or image. It must wait for the records before it. */
struct news {
	uint64_t time;
	struct image *image; /* that has ended, or NULL */
	uint32_t tid;
	uint64_t held_for; /* 0 if the thread has ended */
};

struct recorder {
	struct recording recording;
	struct shared_state *state;
	struct rings *rings;
	void *sources[SOURCES];
	uint8_t source_of_kind[RECORD_KINDS];
	int wakers; /* an epoll set */
	GQueue news;
	struct hold hold; /* the one being served */
	uint32_t held_thread;
	bool listening, checked, stopped;
	uint64_t ticked, samples;
	uint64_t reported_losses[RECORD_KINDS];
};

static GError **failure_slot(struct recorder *recorder)
{
	return recorder->recording.failure ? NULL : &recorder->recording.failure;
}

static bool succeeded(struct recorder *recorder, GError **error)
{
	if (!recorder->recording.failure)
		return true;
	g_propagate_error(error, g_steal_pointer(&recorder->recording.failure));
	return false;
}

static void check(struct recorder *recorder, struct image *const *images, size_t count)
{
	FOR_SOURCES_WITH(recorder, check, i)
		if (!source_types[i]->check(recorder->sources[i], images, count,
					    failure_slot(recorder)))
			return target_abort(recorder->recording.target);
	recorder->checked = true;
}

static void queue_news(struct recorder *recorder, struct news news)
{
	GList *earlier = recorder->news.tail;
	while (earlier && ((struct news *)earlier->data)->time > news.time)
		earlier = earlier->prev;
	g_queue_insert_after(&recorder->news, earlier, g_memdup2(&news, sizeof news));
}

/* The time for which btprof keeps a thread stopped is probe cost, not the program's time. */
static void charge_hold(struct recorder *recorder)
{
	uint64_t now = monotonic_now();
	queue_news(recorder, (struct news){ now, .tid = recorder->held_thread,
					    .held_for = now - recorder->hold.since });
	recorder->hold.since = now;
}

static bool is_hold(void *self, uint32_t tid)
{
	struct recorder *recorder = self;
	if (!calls_take_hold(recorder->sources[CALLS], tid, &recorder->hold))
		return false;
	recorder->held_thread = tid;
	charge_hold(recorder);
	return true;
}

static void poll_target(struct recorder *recorder)
{
	target_poll(recorder->recording.target);
	recorder->hold.pid = 0;
}

static void image_changed(void *self, struct image *image)
{
	struct recorder *recorder = self;
	struct recording *recording = &recorder->recording;
	if (!recorder->listening || recorder->stopped || recording->failure)
		return;
	if (!recorder->checked && !(image->loading && recorder->sources[CALLS]))
		check(recorder, &image, 1);
	if (recording->failure ||
	    !probes_follow_image(recording->probes, image, &recording->failure))
		return;
	FOR_SOURCES_WITH(recorder, image_changed, i)
		if (!source_types[i]->image_changed(recorder->sources[i], image,
						    &recording->failure))
			return;
	if (recording->stacks)
		stacks_image_changed(recording->stacks, image);
	if (image->held && image->pid == recorder->hold.pid)
		charge_hold(recorder);
}

static void image_ended(void *self, struct image *image, uint64_t time)
{
	probes_withdraw(((struct recorder *)self)->recording.probes, image);
	queue_news(self, (struct news){ time, image });
}

static void thread_ended(void *self, uint32_t pid, uint32_t tid, uint64_t time)
{
	queue_news(self, (struct news){ time, .tid = tid });
}

static void thread_renamed(void *self, uint32_t pid, uint32_t tid, const char *name)
{
	pairing_thread_renamed(((struct recorder *)self)->recording.pairing, tid, name);
}

static void note(void *self, const char *text)
{
	catalog_note(((struct recorder *)self)->recording.catalog, 0, "%s", text);
}

static bool watch(struct recorder *recorder, int fd, GError **error)
{
	struct epoll_event readable = { .events = EPOLLIN };
	return !epoll_ctl(recorder->wakers, EPOLL_CTL_ADD, fd, &readable) ||
	       fail_errno(error, "cannot wait for events");
}

/* For bpf/cgroup.h. */
static bool share_cgroup(struct recording *recording, GError **error)
{
	int cgroup = target_cgroup_fd(recording->target);
	if (cgroup < 0)
		return true;
	AUTO_CLOSE int map =
		shared_map_create(recording->programs, "shared_cgroup", BPF_MAP_TYPE_CGROUP_ARRAY,
				  sizeof(uint32_t), sizeof cgroup, 1);
	return (map >= 0 && !bpf_map_update_elem(map, &(uint32_t){ 0 }, &cgroup, 0)) ||
	       fail_errno(error, "cannot watch the cgroup");
}

static bool create_services(struct recorder *recorder, GError **error)
{
	struct recording *recording = &recorder->recording;
	const struct record_options *options = recording->options;
	recording->programs = programs_create(error);
	if (!recording->programs)
		return false;
	recorder->state = programs_state(recording->programs);
	recorder->rings = programs_rings(recording->programs);
	recording->probes = probes_create(recording->programs);
	recording->pairing =
		pairing_create(recording, (const uint64_t *)recorder->state->highest_lost_frame);
	recording->frames = frames_create(recording);
	recording->python = python_create(recording, error);
	if (!recording->python)
		return false;
	if (options->frequency || options->stacks || options->waits || options->memory) {
		recording->stacks = stacks_create(recording, error);
		if (!recording->stacks || !share_cgroup(recording, error))
			return false;
	}
	return watch(recorder, rings_ready_fd(recorder->rings), error) &&
	       watch(recorder, target_fd(recording->target), error);
}

static bool create_sources(struct recorder *recorder, GError **error)
{
	memset(recorder->source_of_kind, SOURCES, sizeof recorder->source_of_kind);
	for (size_t i = 0; i < SOURCES; i++) {
		if (!source_types[i]->create(&recorder->recording, &recorder->sources[i], error))
			return false;
		for (size_t kind = 0; recorder->sources[i] && kind < RECORD_KINDS; kind++)
			if (source_types[i]->record_kinds & 1U << kind)
				recorder->source_of_kind[kind] = i;
	}
	return programs_finish_load(recorder->recording.programs, error) &&
	       rings_start(recorder->rings, error);
}

static bool attach(struct recorder *recorder, GError **error)
{
	struct target *target = recorder->recording.target;
	struct target_listener listener = { image_changed,  image_ended, thread_ended,
					    thread_renamed, note,	 recorder };
	if (!target_listen(target, listener, error))
		return false;
	recorder->listening = true;
	if (recorder->sources[CALLS])
		target_on_hold(target, is_hold, recorder);
	g_autoptr(GPtrArray) images = target_images(target);
	if (!recorder->recording.options->started_command)
		check(recorder, (struct image *const *)images->pdata, images->len);
	for (guint i = 0; i < images->len; i++)
		image_changed(recorder, images->pdata[i]);
	if (!succeeded(recorder, error))
		return false;
	FOR_SOURCES_WITH(recorder, start, i)
		if (!source_types[i]->start(recorder->sources[i], error))
			return false;
	return true;
}

struct recorder *recorder_create(const struct record_options *options, struct target *target,
				 struct catalog *catalog, GError **error)
{
	struct recorder *recorder = g_new0(struct recorder, 1);
	recorder->recording.options = options;
	recorder->recording.target = target;
	recorder->recording.catalog = catalog;
	recorder->recording.batch_texts = g_string_chunk_new(1 << 12);
	recorder->wakers = epoll_create1(EPOLL_CLOEXEC);
	/* Once there are threads, each growth of the descriptor table waits for a grace period. */
	close(fcntl(recorder->wakers, F_DUPFD_CLOEXEC, EXPECTED_DESCRIPTORS - 1));
	setpriority(PRIO_PROCESS, 0, READER_PRIORITY);
	if (create_services(recorder, error) && create_sources(recorder, error) &&
	    attach(recorder, error))
		return recorder;
	recorder_destroy(recorder);
	return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;
	struct recording *recording = &recorder->recording;
	target_on_hold(recording->target, NULL, NULL);
	if (recorder->listening)
		target_listen(recording->target, (struct target_listener){ 0 }, NULL);
	if (recording->probes)
		probes_detach_all(recording->probes);
	for (size_t i = SOURCES; i-- > 0;)
		if (recorder->sources[i])
			source_types[i]->destroy(recorder->sources[i]);
	g_clear_pointer(&recording->stacks, stacks_destroy);
	g_clear_pointer(&recording->python, python_destroy);
	g_clear_pointer(&recording->frames, frames_destroy);
	pairing_destroy(recording->pairing);
	programs_destroy(recording->programs);
	probes_destroy(recording->probes);
	g_string_chunk_free(recording->batch_texts);
	g_clear_error(&recording->failure);
	g_queue_clear_full(&recorder->news, g_free);
	close_fd(&recorder->wakers);
	g_free(recorder);
}

static void end_image(struct recorder *recorder, struct image *image, uint64_t time)
{
	struct recording *recording = &recorder->recording;
	probes_detach_image(recording->probes, image);
	FOR_SOURCES_WITH(recorder, image_ended, i)
		source_types[i]->image_ended(recorder->sources[i], image);
	pairing_image_ended(recording->pairing, image, time);
	frames_image_ended(recording->frames, image);
	if (recording->stacks)
		stacks_image_ended(recording->stacks, image);
}

static uint64_t time_of_news(const struct recorder *recorder)
{
	return recorder->news.head ? ((const struct news *)recorder->news.head->data)->time
				   : UINT64_MAX;
}

static void apply_news(struct recorder *recorder, uint64_t before)
{
	while (time_of_news(recorder) < before) {
		g_autofree struct news *news = g_queue_pop_head(&recorder->news);
		if (news->image)
			end_image(recorder, news->image, news->time);
		else if (news->held_for)
			pairing_thread_held(recorder->recording.pairing, news->tid, news->held_for);
		else
			pairing_thread_ended(recorder->recording.pairing, news->tid, news->time);
	}
}

static void read_batch(struct recorder *recorder, struct record_batch *batch)
{
	struct recording *recording = &recorder->recording;
	const struct record *record;
	for (size_t size; (record = batch_next(batch, time_of_news(recorder), &size));) {
		if (record->kind == RECORD_STACK_COPY) {
			stacks_take_copy(recording->stacks, record, size);
			continue;
		}
		apply_news(recorder, record->time);
		struct image *image = target_image(recording->target, record->pid, record->time);
		uint8_t source = recorder->source_of_kind[record->kind];
		recorder->samples += record->kind == RECORD_SAMPLE;
		if (image && source < SOURCES)
			source_types[source]->record(recorder->sources[source], image, record,
						     size);
	}
	recording->time = MAX(recording->time, batch->until);
}

/* Stops at the batch that reaches until, so that a flood cannot keep the caller waiting. */
static void read_batches(struct recorder *recorder, uint64_t until, uint64_t deadline)
{
	while (recorder->recording.time < until && monotonic_now() < deadline) {
		g_autoptr(RecordBatch) batch = rings_take(recorder->rings);
		if (!batch)
			return;
		/* The news up to the batch's time must be known first. */
		if (batch->unread)
			poll_target(recorder);
		read_batch(recorder, batch);
	}
}

static void read_everything(struct recorder *recorder)
{
	uint64_t now = monotonic_now();
	rings_flush(recorder->rings);
	poll_target(recorder);
	read_batches(recorder, now, UINT64_MAX);
}

static enum loss_kind loss_kind_of(enum record_kind kind)
{
	switch (kind) {
	case RECORD_CALL:
	case RECORD_PYTHON_CALL:
		return LOSS_CALLS;
	case RECORD_SAMPLE:
		return LOSS_SAMPLES;
	case RECORD_WAIT:
		return LOSS_WAITS;
	case RECORD_ALLOCATE:
	case RECORD_FREE:
		return LOSS_HEAP;
	default:
		return LOSS_OTHER;
	}
}

static void report_losses(struct recorder *recorder)
{
	struct recording *recording = &recorder->recording;
	for (size_t kind = 0; kind < RECORD_KINDS; kind++) {
		uint64_t count = recorder->state->lost[kind] - recorder->reported_losses[kind];
		recorder->reported_losses[kind] += count;
		if (count)
			recording_emit(recording, (struct event){ EVENT_LOSS, loss_kind_of(kind),
								  .time = recording->time,
								  .loss = { count } });
	}
}

static void report_memory(struct recording *recording)
{
	uint64_t bytes = target_resident_bytes(recording->target);
	if (bytes)
		recording_emit(recording, (struct event){ EVENT_RESIDENT, .time = recording->time,
							  .resident = { bytes } });
}

static void tick(struct recorder *recorder)
{
	struct recording *recording = &recorder->recording;
	FOR_SOURCES_WITH(recorder, tick, i)
		source_types[i]->tick(recorder->sources[i], recording->time);
	report_losses(recorder);
	report_memory(recording);
	frames_add_source_lines(recording->frames);
	apply_news(recorder, recording->time);
	target_forget(recording->target, recording->time - STRAGGLER_TIME);
}

void recorder_begin_window(struct recorder *recorder, struct event_sink sink)
{
	struct recording *recording = &recorder->recording;
	recording->sink = sink;
	recording->began = recording->time;
	recording_emit(recording, (struct event){ EVENT_BEGIN, .time = recording->time });
	pairing_begin_window(recording->pairing, recording->time);
	FOR_SOURCES_WITH(recorder, window_begins, i)
		source_types[i]->window_begins(recorder->sources[i]);
	report_memory(recording);
}

void recorder_start(struct recorder *recorder, struct event_sink sink)
{
	recorder->ticked = recorder->recording.time = monotonic_now();
	recorder->state->live = true;
	recorder_begin_window(recorder, sink);
	target_release(recorder->recording.target);
}

bool recorder_ready(const struct recorder *recorder)
{
	return recorder->checked;
}

int recorder_fd(const struct recorder *recorder)
{
	return recorder->wakers;
}

bool recorder_poll(struct recorder *recorder, GError **error)
{
	poll_target(recorder);
	read_batches(recorder, UINT64_MAX, monotonic_now() + TICK / 5);
	uint64_t now = monotonic_now();
	if (now - recorder->ticked >= TICK) {
		recorder->ticked = now;
		tick(recorder);
	}
	recording_flush(&recorder->recording);
	return succeeded(recorder, error);
}

static void close_window(struct recorder *recorder)
{
	struct recording *recording = &recorder->recording;
	apply_news(recorder, recording->time);
	FOR_SOURCES_WITH(recorder, window_ends, i)
		source_types[i]->window_ends(recorder->sources[i], recording->time);
	pairing_end_window(recording->pairing, recording->time);
	report_losses(recorder);
	report_memory(recording);
	frames_add_source_lines(recording->frames);
	recording_emit(recording, (struct event){ EVENT_END, .time = recording->time });
	recording_flush(recording);
}

void recorder_end_window(struct recorder *recorder)
{
	read_everything(recorder);
	close_window(recorder);
}

bool recorder_stop(struct recorder *recorder, GError **error)
{
	struct recording *recording = &recorder->recording;
	recorder->state->live = false;
	recorder->stopped = true;
	target_stop_holding(recording->target);
	probes_detach_all(recording->probes);
	read_everything(recorder);
	FOR_SOURCES_WITH(recorder, finish, i)
		source_types[i]->finish(recorder->sources[i], failure_slot(recorder));
	close_window(recorder);
	return succeeded(recorder, error);
}

bool recorder_set_traced(struct recorder *recorder, uint32_t function, bool traced, GError **error)
{
	if (catalog_function(recorder->recording.catalog, function)->kind == FUNCTION_PYTHON)
		return python_set_traced(recorder->sources[PYTHON], function, traced, error);
	return calls_set_traced(recorder->sources[CALLS], function, traced, error);
}

struct recorder_status recorder_status(const struct recorder *recorder)
{
	struct recorder_status status = {
		.calls = pairing_calls(recorder->recording.pairing),
		.samples = recorder->samples,
		.overhead = pairing_overhead(recorder->recording.pairing),
		.functions = recorder->sources[CALLS]
				     ? calls_function_count(recorder->sources[CALLS])
				     : 0,
	};
	for (size_t kind = 0; kind < RECORD_KINDS; kind++)
		status.lost += recorder->state->lost[kind];
	return status;
}
