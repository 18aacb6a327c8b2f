/* Off-CPU time: pairs each thread's leaving of a CPU with its wake-up and its return. */
#include "waits.h"

#include "base/system.h"
#include "record/pairing.h"
#include "record/programs.h"
#include "record/python.h"
#include "record/stacks.h"

#include "waits.skel.h"

#include <bpf/bpf.h>
#include <sys/syscall.h>

/* A thread that is off its CPU. */
struct wait {
	struct record left;
	uint64_t woken; /* UINT64_MAX while it is blocked */
	struct resolved_stack where;
	enum wait_kind kind;
};

struct waits {
	struct recording *recording;
	struct waits_bpf *skeleton;
	GHashTable *waiting; /* by thread id */
};

static bool waits_create(struct recording *recording, void **self, GError **error)
{
	if (!recording->options->waits)
		return true;
	struct waits *waits = *self = g_new0(struct waits, 1);
	waits->recording = recording;
	waits->waiting = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct waits_bpf *skeleton = waits->skeleton = waits_bpf__open();
	int cgroup = target_cgroup_fd(recording->target);
	if (skeleton) {
		skeleton->rodata->watch_all = recording->options->all_processes && cgroup < 0;
		skeleton->rodata->has_cgroup = cgroup >= 0;
	}
	return programs_load(recording->programs, skeleton ? skeleton->skeleton : NULL, "--waits",
			     error);
}

static bool waits_image_changed(void *self, struct image *image, GError **error)
{
	struct waits *waits = self;
	__atomic_fetch_or(&waits->skeleton->bss->watched_pids[image->pid % PID_LIMIT / 64],
			  UINT64_C(1) << image->pid % 64, __ATOMIC_RELAXED);
	return true;
}

static enum wait_kind kind_of(const struct stack_record *record)
{
	uint64_t facts = record->extra[EXTRA_FACTS];
	if (!(facts & FACT_BLOCKED))
		return WAIT_PREEMPTED;
	if (facts & (FACT_STOPPED | FACT_TRACED))
		return WAIT_OTHER;
	switch ((int32_t)record->extra[EXTRA_SYSTEM_CALL]) {
	case SYS_futex:
	case SYS_futex_waitv:
	case SYS_flock:
	case SYS_fcntl:
	case SYS_semop:
	case SYS_semtimedop:
		return WAIT_LOCK;
#ifdef SYS_pause
	case SYS_pause:
#endif
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
	case SYS_rt_sigsuspend:
	case SYS_rt_sigtimedwait:
		return WAIT_SLEEP;
#ifdef SYS_select
	case SYS_select:
#endif
	case SYS_pselect6:
		return facts & FACT_FIRST_ARGUMENT_ZERO ? WAIT_SLEEP : WAIT_IO;
#ifdef SYS_poll
	case SYS_poll:
#endif
	case SYS_ppoll:
		return facts & FACT_SECOND_ARGUMENT_ZERO ? WAIT_SLEEP : WAIT_IO;
#ifdef SYS_fork
	case SYS_fork:
	case SYS_vfork:
#endif
	case SYS_clone:
	case SYS_clone3:
	case SYS_wait4:
	case SYS_waitid:
	case SYS_mmap:
	case SYS_munmap:
	case SYS_mremap:
	case SYS_mprotect:
	case SYS_madvise:
	case SYS_brk:
	case SYS_membarrier:
	case SYS_restart_syscall:
		return WAIT_OTHER;
	default: /* nearly every other call that blocks, and a page fault, waits for data */
		return WAIT_IO;
	}
}

static void begin_wait(struct waits *waits, const struct stack_record *record,
		       struct resolved_stack where)
{
	/* btprof itself holds a command's threads while it sets their probes. */
	if (record->extra[EXTRA_FACTS] & FACT_TRACED && waits->recording->options->started_command)
		return;
	struct wait *wait = g_new(struct wait, 1);
	*wait = (struct wait){ record->header, UINT64_MAX, where, kind_of(record) };
	if (wait->kind == WAIT_PREEMPTED)
		wait->woken = wait->left.time;
	g_hash_table_insert(waits->waiting, GUINT_TO_POINTER(record->header.tid), wait);
}

/* Threads that are already blocked may pass no tracepoint in the whole run. */
static bool list_blocked_threads(struct waits *waits, GError **error)
{
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(waits->skeleton->links.list_blocked));
	if (fd < 0)
		return fail_errno(error, "cannot list the waiting threads for --waits");
	struct blocked_thread thread;
	while (read(fd, &thread, sizeof thread) == sizeof thread) {
		const struct record *header = &thread.record.header;
		struct image *image =
			target_image(waits->recording->target, header->pid, header->time);
		if (!image || image->held)
			continue;
		thread.record.python = python_read_blocked(waits->recording->python, image, header,
							   thread.thread_pointer);
		begin_wait(waits, &thread.record,
			   stacks_resolve_blocked(waits->recording->stacks, image, &thread.record,
						  &thread.state));
	}
	return true;
}

static bool waits_start(void *self, GError **error)
{
	struct waits *waits = self;
	if (waits_bpf__attach(waits->skeleton))
		return fail_errno(error,
				  "cannot attach to the scheduler's tracepoints for --waits");
	waits->skeleton->bss->starting = true;
	return list_blocked_threads(waits, error);
}

/* Reports the part of a wait that lies in the present window, up to now. */
static void emit_wait(struct waits *waits, struct image *image, const struct wait *wait,
		      uint64_t now)
{
	struct recording *recording = waits->recording;
	uint64_t left = MAX(wait->left.time, recording->began);
	if (now <= left)
		return;
	uint64_t woken = CLAMP(wait->woken, left, now);
	struct record record = wait->left;
	record.time = now;
	struct event event = {
		.kind = EVENT_WAIT,
		.flags = wait->kind,
		.track = pairing_track(recording->pairing, image, &record, wait->where.goroutine),
		.time = now,
		.wait = { wait->where.stack, woken - left, now - woken },
	};
	recording_emit(recording, event);
}

static void waits_record(void *self, struct image *image, const struct record *record, size_t size)
{
	struct waits *waits = self;
	if (record->flags == WAIT_LEFT) {
		begin_wait(waits, (const struct stack_record *)record,
			   stacks_resolve(waits->recording->stacks, image, record, size));
		return;
	}
	struct wait *wait = g_hash_table_lookup(waits->waiting, GUINT_TO_POINTER(record->tid));
	if (!wait || record->time < wait->left.time)
		return;
	/* If the thread has switched since, records were lost and this wait's end with them. */
	bool same_wait = wait->left.site == record->site;
	if (same_wait && record->flags == WAIT_WOKEN) {
		wait->woken = MIN(wait->woken, record->time);
		return;
	}
	if (same_wait)
		emit_wait(waits, image, wait, record->time);
	g_hash_table_remove(waits->waiting, GUINT_TO_POINTER(record->tid));
}

static void waits_tick(void *self, uint64_t now)
{
	struct waits *waits = self;
	waits->skeleton->bss->starting = false;
}

static void waits_window_ends(void *self, uint64_t now)
{
	struct waits *waits = self;
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, waits->waiting);
	for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
		const struct wait *wait = value;
		struct image *image = target_image(waits->recording->target, wait->left.pid, now);
		if (image && !image->ended && image->since <= wait->left.time)
			emit_wait(waits, image, wait, now);
		else
			g_hash_table_iter_remove(&iterator);
	}
}

static void waits_destroy(void *self)
{
	struct waits *waits = self;
	waits_bpf__destroy(waits->skeleton);
	g_hash_table_unref(waits->waiting);
	g_free(waits);
}

const struct source_type waits_source = {
	.record_kinds = 1 << RECORD_WAIT,
	.create = waits_create,
	.image_changed = waits_image_changed,
	.start = waits_start,
	.record = waits_record,
	.tick = waits_tick,
	.window_ends = waits_window_ends,
	.destroy = waits_destroy,
};
