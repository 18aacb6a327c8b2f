#include "target/target.h"

#include "base/system.h"
#include "target/command.h"
#include "target/loader.h"
#include "target/scope.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

/* Each process beyond these puts off the next reading of resident memory by a millisecond. */
#define FEW_PROCESSES 16

struct target {
	enum target_kind kind;
	char *description;
	uint32_t first_pid;
	int poller, timer;
	struct sideband *sideband;
	struct notices *notices;
	struct census *census;
	struct scope *scope;
	struct target_listener listener;
	bool must_rescan;
	bool telling; /* the listener is running, and images must not change under it */

	uint64_t resident_bytes, resident_due;

	struct command *command;
	bool released;
	bool (*is_hold)(void *self, uint32_t tid);
	void *is_hold_self;
};

static void raise_file_limit(void)
{
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files))
		return;
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
}

static void wake_on(struct target *target, int fd, uint32_t events)
{
	epoll_ctl(target->poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = events });
}

static char *describe(const struct target *target, const struct target_options *options)
{
	if (options->kind == TARGET_COMMAND)
		return g_strjoinv(" ", options->command);
	if (options->kind == TARGET_CGROUP)
		return g_strconcat("cgroup ", options->cgroup, NULL);
	if (options->kind == TARGET_ALL)
		return g_strdup("all processes");
	const struct process *first = census_live(target->census, target->first_pid);
	const char *name = first ? first->name : "process";
	size_t count = census_count(target->census);
	return count > 1 ? g_strdup_printf("%s (pid %u) and %zu more", name, target->first_pid,
					   count - 1)
			 : g_strdup_printf("%s (pid %u)", name, target->first_pid);
}

static bool watch(struct target *target, const struct target_options *options, const GArray *roots,
		  GError **error)
{
	raise_file_limit();
	target->poller = epoll_create1(EPOLL_CLOEXEC);
	target->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (target->poller < 0 || target->timer < 0)
		return fail_errno(error, "cannot watch the target");
	wake_on(target, target->timer, EPOLLIN);
	target->sideband = sideband_create(target->poller, error);
	if (!target->sideband)
		return false;
	target->first_pid = roots ? g_array_index(roots, uint32_t, 0) : 0;
	target->census = census_create(target->sideband, target->notices);
	target->scope = scope_create(options, roots, target->sideband, target->census,
				     target->poller, error);
	return target->scope;
}

static bool start_command(struct target *target, const struct target_options *options,
			  GError **error)
{
	target->command = command_start(options->command, options->user, error);
	if (!target->command)
		return false;
	g_autoptr(GArray) roots = g_array_new(false, false, sizeof(pid_t));
	g_array_append_val(roots, target->command->pid);
	if (!watch(target, options, roots, error))
		return false;
	wake_on(target, tracer_fd(target->command->tracer), EPOLLIN);
	wake_on(target, target->command->pidfd, EPOLLIN | EPOLLONESHOT);
	struct process *process = census_live(target->census, target->first_pid);
	if (!process)
		return fail(error, "'%s' was killed before it began", options->command[0]);
	process->traced = options->hold;
	process->image.held = true;
	return true;
}

static bool begin(struct target *target, const struct target_options *options, GError **error)
{
	if (!proc_is_ours())
		return fail(error, "/proc is not that of btprof's PID namespace: "
				   "mount one that is (mount -t proc proc /proc)");
	if (options->kind == TARGET_COMMAND)
		return start_command(target, options, error);
	if (options->kind == TARGET_PIDS)
		return scope_check_pids(options->pids, error) &&
		       watch(target, options, options->pids, error);
	return watch(target, options, NULL, error);
}

struct target *target_open(const struct target_options *options, GError **error)
{
	struct target *target = g_new(struct target, 1);
	*target = (struct target){ options->kind, .poller = -1, .timer = -1,
				   .notices = notices_create() };
	if (!begin(target, options, error)) {
		target_close(target);
		return NULL;
	}
	target->description = describe(target, options);
	return target;
}

void target_close(struct target *target)
{
	if (!target->released)
		target_abort(target);
	g_clear_pointer(&target->command, command_destroy);
	g_clear_pointer(&target->scope, scope_destroy);
	g_clear_pointer(&target->census, census_destroy);
	g_clear_pointer(&target->sideband, sideband_destroy);
	notices_destroy(target->notices);
	close_fd(&target->timer);
	close_fd(&target->poller);
	g_free(target->description);
	g_free(target);
}

static void wake_for_notices(struct target *target)
{
	struct itimerspec when = { .it_value.tv_nsec = notices_due_in(target->notices) };
	timerfd_settime(target->timer, 0, &when, NULL);
}

static void tell(struct target *target)
{
	for (size_t count = notices_count(target->notices); count; count--) {
		/* The listener may be slow: spare it the processes that have ended since. */
		census_catch_up(target->census, UINT64_MAX);
		target->telling = true;
		notices_tell_next(target->notices, &target->listener);
		target->telling = false;
	}
	wake_for_notices(target);
}

bool target_listen(struct target *target, struct target_listener listener, GError **error)
{
	target->listener = listener;
	census_catch_up(target->census, UINT64_MAX);
	g_autoptr(GPtrArray) processes = census_processes(target->census);
	for (size_t i = 0; i < processes->len; i++)
		notices_changed(target->notices, processes->pdata[i]);
	if (target->kind == TARGET_PIDS && !processes->len)
		return fail(error, "process %u has already exited", target->first_pid);
	tell(target);
	return true;
}

static struct tracer *tracer_of(const struct target *target)
{
	return target->command ? target->command->tracer : NULL;
}

/* Ends a hold. A program that needs ptrace for itself is let go, once its probes are in. */
static unsigned end_hold(struct target *target, struct process *process)
{
	struct image *image = &process->image;
	image->held = false;
	if (process->traced && (image->loading || !image_uses_ptrace(image)))
		return 0;
	if (process->traced)
		notices_note(target->notices,
			     "%s uses ptrace itself, so it is not held: "
			     "the first calls of what it starts or loads may be missed",
			     image->name);
	process->traced = false;
	return ANSWER_LET_GO;
}

void target_release(struct target *target)
{
	if (target->released || !tracer_of(target))
		return;
	target->released = true;
	struct process *process = census_live(target->census, target->first_pid);
	tracer_answer(tracer_of(target), process ? end_hold(target, process) : ANSWER_LET_GO);
}

void target_abort(struct target *target)
{
	if (!target->command)
		return;
	command_signal(target->command, SIGKILL);
	command_wait(target->command);
}

static struct process *stopped_process(struct target *target, struct stop stop)
{
	struct task_status status = { .pid = stop.tid };
	census_catch_up(target->census, UINT64_MAX);
	if (!census_live(target->census, stop.tid) && !proc_status(stop.tid, &status))
		return NULL;
	/* The news of its fork may have been lost. */
	struct process *process = census_adopt(target->census, status.pid, monotonic_now());
	if (process)
		process->traced = true;
	return process;
}

static unsigned serve_stop(struct target *target, struct stop stop)
{
	bool hooked = stop.kind == STOP_SIGNAL;
	if (hooked && !(target->is_hold && target->is_hold(target->is_hold_self, stop.tid)))
		return 0;
	unsigned answer = hooked ? ANSWER_SWALLOW : 0;
	struct process *process = stopped_process(target, stop);
	if (!process)
		return answer;
	if (stop.kind != STOP_FORK)
		census_scan_code(target->census, process);
	process->image.held = true;
	process->hold_expected = false;
	process->awaited = hooked && loader_is_busy(&process->image);
	if (hooked || process->untold)
		notices_changed(target->notices, process);
	tell(target);
	return answer | end_hold(target, process);
}

void target_poll(struct target *target)
{
	/* A perf ring stays readable until it is polled. */
	struct epoll_event ready[64];
	epoll_wait(target->poller, ready, G_N_ELEMENTS(ready), 0);
	census_catch_up(target->census, UINT64_MAX);
	target->must_rescan |= sideband_take_loss(target->sideband);
	if (target->must_rescan && proc_is_readable()) {
		target->must_rescan = false;
		notices_note(target->notices, "processes came and went faster than btprof could "
					      "follow: some short-lived ones are missing");
		scope_rescan(target->scope);
	}
	scope_sweep(target->scope);
	struct stop stop;
	if (tracer_of(target) && tracer_take_stop(tracer_of(target), &stop)) {
		unsigned answer = serve_stop(target, stop);
		/* The listener may have aborted the command. */
		if (tracer_of(target))
			tracer_answer(tracer_of(target), answer);
	}
	tell(target);
}

int target_fd(const struct target *target)
{
	return target->poller;
}

void target_forget(struct target *target, uint64_t time)
{
	census_forget(target->census, time);
}

void target_on_hold(struct target *target, bool (*is_hold)(void *self, uint32_t tid), void *self)
{
	target->is_hold = is_hold;
	target->is_hold_self = self;
}

struct image *target_image(struct target *target, uint32_t pid, uint64_t time)
{
	if (!target->telling)
		census_catch_up(target->census, time);
	struct process *process = census_at(target->census, pid, time);
	return process ? &process->image : NULL;
}

GPtrArray *target_images(struct target *target)
{
	return census_processes(target->census);
}

const char *target_thread_name(struct target *target, uint32_t pid, uint32_t tid)
{
	return census_thread_name(target->census, pid, tid);
}

const char *target_description(const struct target *target)
{
	return target->description;
}

uint32_t target_first_pid(const struct target *target)
{
	return target->first_pid;
}

uint64_t target_resident_bytes(struct target *target)
{
	uint64_t now = monotonic_now(), bytes = 0;
	if (now < target->resident_due)
		return target->resident_bytes;
	g_autoptr(GPtrArray) images = target_images(target);
	for (size_t i = 0; i < images->len; i++)
		bytes += proc_resident_bytes(((const struct image *)images->pdata[i])->live_tid);
	target->resident_due = now + (images->len - MIN(images->len, FEW_PROCESSES)) * MILLISECOND;
	return target->resident_bytes = bytes;
}

bool target_finished(const struct target *target)
{
	if (target->command)
		return command_has_ended(target->command);
	return target->kind == TARGET_PIDS ? !census_count(target->census)
					   : scope_is_gone(target->scope);
}

void target_signal_command(struct target *target, int signal)
{
	if (target->command)
		command_signal(target->command, signal);
}

void target_stop_holding(struct target *target)
{
	if (!target->command || !target->released)
		return;
	command_let_go(target->command);
	g_autoptr(GPtrArray) processes = census_processes(target->census);
	for (size_t i = 0; i < processes->len; i++) {
		struct process *process = processes->pdata[i];
		process->traced = process->awaited = false;
	}
}

int target_wait_command(struct target *target)
{
	if (!target->released)
		target_abort(target);
	return target->command ? command_wait(target->command) : 0;
}

GArray *target_open_perf_events(struct target *target, const struct perf_event_attr *attributes,
				int program, GError **error)
{
	return scope_open_perf_events(target->scope, attributes, program, error);
}

int target_cgroup_fd(const struct target *target)
{
	return scope_cgroup_fd(target->scope);
}
