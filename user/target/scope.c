#include "target/scope.h"

#include "base/system.h"
#include "target/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

#define KEY(id) GUINT_TO_POINTER(id)
#define SWEEP_INTERVAL (100 * MILLISECOND)
/* Sweeps are spaced out so that they take no more than a hundredth of the time. */
#define SWEEP_SPACING 100
/* Threads that start while others are being opened are sought this many times. */
#define MOST_PASSES 8

struct scope {
	enum target_kind kind;
	struct sideband *sideband;
	struct census *census;
	char *cgroup;
	int cgroup_fd, notifier;
	uint64_t began, next_sweep;
	bool gone;
	bool has_outsiders;	/* members that btprof's PID namespace does not number */
	bool perf_knows_cgroup; /* if not, perf events cover the whole machine */
};

static bool check_pid(pid_t pid, GError **error)
{
	struct task_status status;
	struct task_stat stat;
	if (pid <= 0 || !proc_status(pid, &status) || !proc_stat(status.pid, status.pid, &stat))
		return fail(error, "no such process: %d", pid);
	if (status.pid != (uint32_t)pid)
		return fail(error, "%d is a thread of process %u (%s): use -p %u", pid, status.pid,
			    stat.name, status.pid);
	if (pid == getpid())
		return fail(error, "process %d is btprof itself", pid);
	if (stat.kernel_thread)
		return fail(error,
			    "%d (%s) is a kernel thread, with no program to trace: "
			    "-a samples kernel threads",
			    pid, stat.name);
	uint32_t tid = proc_live_thread(pid);
	if (!tid)
		return fail(error, "process %d (%s) has already exited", pid, stat.name);
	AUTO_CLOSE int maps = open(proc_path(tid, "maps").text, O_RDONLY | O_CLOEXEC);
	if (maps < 0 && errno == EACCES)
		return fail(error,
			    "no permission to look into process %d (%s): "
			    "run btprof as root, with sudo",
			    pid, stat.name);
	return true;
}

bool scope_check_pids(const GArray *pids, GError **error)
{
	for (size_t i = 0; i < pids->len; i++)
		if (!check_pid(g_array_index(pids, pid_t, i), error))
			return false;
	return true;
}

/* Appends the descendants of pids that began at or after that time, parents first. */
static void add_descendants(GArray *pids, uint64_t since)
{
	g_autoptr(GHashTable) children =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_queue_free);
	g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
	for (size_t i = 0; i < pids->len; i++)
		g_hash_table_add(listed, KEY(g_array_index(pids, uint32_t, i)));
	g_hash_table_add(listed, KEY(getpid()));
	g_autoptr(GArray) all = proc_processes();
	for (size_t i = 0; i < all->len; i++) {
		uint32_t pid = g_array_index(all, uint32_t, i);
		struct task_stat stat;
		if (g_hash_table_contains(listed, KEY(pid)) || !proc_stat(pid, pid, &stat) ||
		    stat.started < since)
			continue;
		if (!g_hash_table_contains(children, KEY(stat.parent)))
			g_hash_table_insert(children, KEY(stat.parent), g_queue_new());
		g_queue_push_tail(g_hash_table_lookup(children, KEY(stat.parent)), KEY(pid));
	}
	for (size_t i = 0; i < pids->len; i++) {
		GQueue *own = g_hash_table_lookup(children, KEY(g_array_index(pids, uint32_t, i)));
		for (uint32_t child; own && (child = GPOINTER_TO_UINT(g_queue_pop_head(own)));)
			g_array_append_val(pids, child);
	}
}

static GArray *threads_of(const GArray *pids)
{
	GArray *all = g_array_new(false, false, sizeof(uint32_t));
	for (size_t i = 0; i < pids->len; i++) {
		g_autoptr(GArray) threads = proc_threads(g_array_index(pids, uint32_t, i));
		g_array_append_vals(all, threads->data, threads->len);
	}
	return all;
}

/* Opening something on each of a set of threads that grows meanwhile. */
struct coverage {
	struct sideband *sideband;
	GHashTable *since; /* tid to the time, in ns after .began, from which it is covered */
	uint64_t began;
	bool (*open)(void *self, uint32_t tid, GError **error);
	void *self;
};

static void *coverage_time(const struct coverage *coverage, uint64_t time)
{
	return GSIZE_TO_POINTER(time > coverage->began ? time - coverage->began : 1);
}

/* A thread has inherited its events if its creator had them when it began. */
static void cover_heirs(struct coverage *coverage)
{
	const GArray *all = sideband_collect(coverage->sideband);
	for (size_t i = 0; i < all->len; i++) {
		const struct news *news = &g_array_index(all, struct news, i);
		void *creator = g_hash_table_lookup(coverage->since, KEY(news->parent_tid));
		void *born = coverage_time(coverage, news->time);
		if (news->kind == NEWS_FORK && creator &&
		    GPOINTER_TO_SIZE(creator) < GPOINTER_TO_SIZE(born))
			g_hash_table_insert(coverage->since, KEY(news->tid), born);
	}
}

static bool cover_threads(struct coverage coverage, const GArray *pids, GError **error)
{
	g_autoptr(GHashTable) since = g_hash_table_new(NULL, NULL);
	coverage.since = since;
	coverage.began = monotonic_now();
	for (size_t pass = 0, opened = 1; opened && pass < MOST_PASSES; pass++) {
		g_autoptr(GArray) threads = threads_of(pids);
		cover_heirs(&coverage);
		opened = 0;
		for (size_t i = 0; i < threads->len; i++) {
			uint32_t tid = g_array_index(threads, uint32_t, i);
			if (g_hash_table_contains(since, KEY(tid)))
				continue;
			if (!coverage.open(coverage.self, tid, error))
				return false;
			g_hash_table_insert(since, KEY(tid),
					    coverage_time(&coverage, monotonic_now()));
			opened++;
		}
	}
	return true;
}

static bool watch_thread(void *sideband, uint32_t tid, GError **error)
{
	return sideband_watch(sideband, (struct perf_scope){ (int)tid }, error);
}

/* An event for each thread on each CPU can be too many. Then the census picks from wider news. */
static bool watch_processes(struct scope *scope, const GArray *pids, GError **error)
{
	g_autoptr(GArray) threads = threads_of(pids);
	if (threads->len <= MAX(sideband_room(scope->sideband), 1))
		return cover_threads((struct coverage){ scope->sideband, .open = watch_thread,
							.self = scope->sideband },
				     pids, error);
	g_autofree char *directory = cgroup_around(pids);
	AUTO_CLOSE int fd = directory ? open(directory, O_RDONLY | O_CLOEXEC) : -1;
	return (fd >= 0 &&
		sideband_watch(scope->sideband, (struct perf_scope){ fd, true }, NULL)) ||
	       sideband_watch(scope->sideband, (struct perf_scope){ -1 }, error);
}

static void adopt_all(struct scope *scope, const GArray *pids, uint64_t since)
{
	for (size_t i = 0; i < pids->len; i++)
		census_adopt(scope->census, g_array_index(pids, uint32_t, i), since);
}

static bool begin_processes(struct scope *scope, const GArray *roots, bool children, GError **error)
{
	g_autoptr(GArray) pids = g_array_copy((GArray *)roots);
	if (children)
		add_descendants(pids, 0);
	if (!watch_processes(scope, pids, error))
		return false;
	size_t watched = pids->len;
	if (children)
		add_descendants(pids, 0);
	adopt_all(scope, pids, scope->kind == TARGET_COMMAND ? scope->began : 0);
	/* These were forked just now, perhaps before their parent was watched. */
	g_array_remove_range(pids, 0, watched);
	return watch_processes(scope, pids, error);
}

static void sweep_cgroup(struct scope *scope, uint64_t since)
{
	uint64_t listed = monotonic_now();
	g_autoptr(GHashTable) members = cgroup_members(scope->cgroup, scope->notifier);
	scope->has_outsiders = g_hash_table_remove(members, KEY(0));
	census_catch_up(scope->census, UINT64_MAX);
	g_autoptr(GPtrArray) processes = census_processes(scope->census);
	for (size_t i = 0; i < processes->len; i++) {
		struct process *process = processes->pdata[i];
		if (!g_hash_table_remove(members, KEY(process->image.pid)) &&
		    process->seen < listed)
			census_dismiss(scope->census, process);
	}
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, members);
	for (void *pid; g_hash_table_iter_next(&iterator, &pid, NULL);)
		census_adopt(scope->census, GPOINTER_TO_UINT(pid), since);
	scope->gone = faccessat(scope->cgroup_fd, "cgroup.procs", F_OK, 0) && errno == ENOENT;
}

static struct perf_scope whole_scope(const struct scope *scope)
{
	return scope->perf_knows_cgroup ? (struct perf_scope){ scope->cgroup_fd, true }
					: (struct perf_scope){ -1 };
}

static bool begin_cgroup(struct scope *scope, const char *path, int poller, GError **error)
{
	scope->cgroup = cgroup_locate(path, error);
	if (!scope->cgroup)
		return false;
	scope->cgroup_fd = open(scope->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (scope->cgroup_fd < 0)
		return fail_errno(error, "cannot open %s", scope->cgroup);
	scope->notifier = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	epoll_ctl(poller, EPOLL_CTL_ADD, scope->notifier,
		  &(struct epoll_event){ .events = EPOLLIN });
	/* It does not where perf_event is a version 1 controller, or none has been enabled yet. */
	scope->perf_knows_cgroup =
		perf_can_open((struct perf_scope){ scope->cgroup_fd, true },
			      g_array_index(sideband_cpus(scope->sideband), int, 0));
	if (!sideband_watch(scope->sideband, whole_scope(scope), error))
		return false;
	if (scope->perf_knows_cgroup)
		census_take_strangers(scope->census);
	sweep_cgroup(scope, 0);
	if (scope->has_outsiders && !census_count(scope->census))
		return fail(error,
			    "the processes of %s are outside btprof's PID namespace: "
			    "run it on the host, or in a container with --pid=host",
			    scope->cgroup);
	if (scope->has_outsiders)
		say("some processes of %s are outside btprof's PID namespace, and are left out",
		    scope->cgroup);
	return true;
}

static bool begin_all(struct scope *scope, GError **error)
{
	if (!sideband_watch(scope->sideband, whole_scope(scope), error))
		return false;
	census_take_strangers(scope->census);
	g_autoptr(GArray) pids = proc_processes();
	adopt_all(scope, pids, 0);
	return true;
}

struct scope *scope_create(const struct target_options *options, const GArray *roots,
			   struct sideband *sideband, struct census *census, int poller,
			   GError **error)
{
	struct scope *scope = g_new(struct scope, 1);
	*scope = (struct scope){ options->kind,	  sideband,	  census,
				 .cgroup_fd = -1, .notifier = -1, .began = monotonic_now() };
	bool begun;
	if (scope->kind == TARGET_CGROUP)
		begun = begin_cgroup(scope, options->cgroup, poller, error);
	else if (scope->kind == TARGET_ALL)
		begun = begin_all(scope, error);
	else
		begun = begin_processes(scope, roots, options->children, error);
	if (!begun)
		g_clear_pointer(&scope, scope_destroy);
	return scope;
}

void scope_destroy(struct scope *scope)
{
	close_fd(&scope->notifier);
	close_fd(&scope->cgroup_fd);
	g_free(scope->cgroup);
	g_free(scope);
}

static bool was_notified(const struct scope *scope)
{
	char events[4096];
	return scope->notifier >= 0 && read(scope->notifier, events, sizeof events) > 0;
}

void scope_sweep(struct scope *scope)
{
	uint64_t now = monotonic_now();
	if ((!was_notified(scope) && now < scope->next_sweep) || !proc_is_readable())
		return;
	if (scope->kind == TARGET_CGROUP) {
		sweep_cgroup(scope, now);
	} else {
		g_autoptr(GPtrArray) processes = census_processes(scope->census);
		for (size_t i = 0; i < processes->len; i++)
			census_check_alive(scope->census, processes->pdata[i]);
	}
	scope->next_sweep =
		now + MAX(SWEEP_INTERVAL, MIN((monotonic_now() - now) * SWEEP_SPACING, 2 * SECOND));
}

static GArray *live_pids(const struct scope *scope)
{
	GArray *pids = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GPtrArray) processes = census_processes(scope->census);
	for (size_t i = 0; i < processes->len; i++)
		g_array_append_val(pids, ((struct image *)processes->pdata[i])->pid);
	return pids;
}

void scope_rescan(struct scope *scope)
{
	uint64_t now = monotonic_now();
	g_autoptr(GPtrArray) processes = census_processes(scope->census);
	for (size_t i = 0; i < processes->len; i++)
		census_rescan(scope->census, processes->pdata[i]);
	if (scope->kind == TARGET_CGROUP) {
		sweep_cgroup(scope, now);
		return;
	}
	g_autoptr(GArray) pids = scope->kind == TARGET_ALL ? proc_processes() : live_pids(scope);
	if (scope->kind != TARGET_ALL)
		add_descendants(pids, scope->began - SECOND / sysconf(_SC_CLK_TCK));
	adopt_all(scope, pids, now);
}

struct opening {
	const struct perf_event_attr *attributes;
	int program;
	GArray *fds;
};

static bool open_event(struct opening *opening, struct perf_scope scope, int cpu, GError **error)
{
	int fd = perf_open(opening->attributes, scope, cpu);
	if (fd < 0)
		return errno == ESRCH || errno == ENODEV || perf_fail(error);
	g_array_append_val(opening->fds, fd);
	/* At once: a thread inherits only a program that was set before it began. */
	return !ioctl(fd, PERF_EVENT_IOC_SET_BPF, opening->program) || errno == ENODEV ||
	       fail_errno(error, "cannot attach the sampler (-F 0 turns it off)");
}

static bool open_on_thread(void *opening, uint32_t tid, GError **error)
{
	return open_event(opening, (struct perf_scope){ (int)tid }, -1, error);
}

static bool open_events(struct scope *scope, struct opening *opening, GError **error)
{
	if (scope->kind == TARGET_PIDS || scope->kind == TARGET_COMMAND) {
		census_catch_up(scope->census, UINT64_MAX);
		g_autoptr(GArray) pids = live_pids(scope);
		return cover_threads((struct coverage){ scope->sideband, .open = open_on_thread,
							.self = opening },
				     pids, error);
	}
	const GArray *cpus = sideband_cpus(scope->sideband);
	for (size_t i = 0; i < cpus->len; i++)
		if (!open_event(opening, whole_scope(scope), g_array_index(cpus, int, i), error))
			return false;
	return true;
}

GArray *scope_open_perf_events(struct scope *scope, const struct perf_event_attr *attributes,
			       int program, GError **error)
{
	struct opening opening = { attributes, program, g_array_new(false, false, sizeof(int)) };
	if (open_events(scope, &opening, error))
		return opening.fds;
	g_array_set_clear_func(opening.fds, (GDestroyNotify)close_fd);
	g_array_unref(opening.fds);
	return NULL;
}

int scope_cgroup_fd(const struct scope *scope)
{
	return scope->cgroup_fd;
}

bool scope_is_gone(const struct scope *scope)
{
	return scope->gone;
}
