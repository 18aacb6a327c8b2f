#include "target/census.h"

#include "base/order.h"
#include "base/system.h"
#include "target/thread_names.h"
#include "target/tracer.h"

#define KEY(id) GUINT_TO_POINTER(id)

struct census {
	struct sideband *sideband;
	struct objects *objects;
	struct notices *notices;
	struct thread_names *names;
	GHashTable *by_pid; /* the latest process with each pid */
	GQueue ended;	    /* oldest first */
	uint32_t serials, own_pid;
	size_t live;
	uint64_t complete_until;
	bool takes_strangers;
};

struct census *census_create(struct sideband *sideband, struct notices *notices)
{
	struct census *census = g_new0(struct census, 1);
	census->sideband = sideband;
	census->notices = notices;
	census->objects = objects_create(notices);
	census->names = thread_names_create();
	census->by_pid = g_hash_table_new(NULL, NULL);
	census->own_pid = getpid();

	return census;
}

void census_destroy(struct census *census)
{
	g_autoptr(GPtrArray) live = census_processes(census);
	g_ptr_array_set_free_func(live, (GDestroyNotify)process_destroy);
	g_queue_clear_full(&census->ended, (GDestroyNotify)process_destroy);
	g_hash_table_unref(census->by_pid);
	thread_names_destroy(census->names);
	objects_destroy(census->objects);
	g_free(census);
}

void census_take_strangers(struct census *census)
{
	census->takes_strangers = true;
}

struct process *census_live(const struct census *census, uint32_t pid)
{
	struct process *process = g_hash_table_lookup(census->by_pid, KEY(pid));
	return process && !process->image.ended ? process : NULL;
}

struct process *census_at(const struct census *census, uint32_t pid, uint64_t time)
{
	struct process *process = g_hash_table_lookup(census->by_pid, KEY(pid));
	while (process && process->earlier && time < process->image.since)
		process = process->earlier;
	return process && process->image.ended && time > process->image.until ? NULL : process;
}

static int by_serial(const void *left, const void *right)
{
	const struct image *const *a = left, *const *b = right;
	return ORDER((*a)->serial, (*b)->serial);
}

GPtrArray *census_processes(const struct census *census)
{
	GPtrArray *live = g_ptr_array_sized_new(census->live);
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, census->by_pid);
	for (void *process; g_hash_table_iter_next(&iterator, NULL, &process);)
		if (!((struct image *)process)->ended)
			g_ptr_array_add(live, process);
	g_ptr_array_sort(live, by_serial);
	return live;
}

size_t census_count(const struct census *census)
{
	return census->live;
}

const char *census_thread_name(struct census *census, uint32_t pid, uint32_t tid)
{
	const char *name = thread_names_get(census->names, pid, tid);
	const struct process *process = g_hash_table_lookup(census->by_pid, KEY(pid));
	return name ? name : process ? process->name : "";
}

static struct process *begin(struct census *census, uint32_t pid, uint64_t since,
			     const struct process *origin)
{
	struct process *process = process_create(pid, ++census->serials, since);
	process->earlier = g_hash_table_lookup(census->by_pid, KEY(pid));
	g_hash_table_insert(census->by_pid, KEY(pid), process);
	g_hash_table_add(process->threads, KEY(pid));
	census->live++;
	if (origin) {
		process->image.access = origin->image.access;
		process->image.seccomp = origin->image.seccomp;
		process->traced = process->awaited = origin->traced;
	}
	process_scan_identity(process, census->objects);
	notices_changed(census->notices, process);
	return process;
}

static void end_thread(struct census *census, struct process *process, uint32_t tid, uint64_t time)
{
	thread_names_ended(census->names, tid, time);
	notices_thread_ended(census->notices, process->image.pid, tid, time);
}

static void end_image(struct census *census, struct process *process, uint64_t time)
{
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, process->threads);
	for (void *tid; g_hash_table_iter_next(&iterator, &tid, NULL);)
		end_thread(census, process, GPOINTER_TO_UINT(tid), time);
	g_hash_table_remove_all(process->threads);
	process->image.ended = true;
	process->image.until = time;
	census->live--;
	g_queue_push_tail(&census->ended, process);
	notices_ended(census->notices, process);
}

void census_dismiss(struct census *census, struct process *process)
{
	end_image(census, process, monotonic_now());
}

static void scan_threads(struct census *census, struct process *process)
{
	g_autoptr(GHashTable) missing = process->threads;
	process->threads = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) threads = proc_threads(process->image.pid);
	for (size_t i = 0; i < threads->len; i++) {
		uint32_t tid = g_array_index(threads, uint32_t, i);
		if (tid == process->image.pid && tid != process->image.live_tid)
			continue;
		g_hash_table_add(process->threads, KEY(tid));
		g_hash_table_remove(missing, KEY(tid));
	}
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, missing);
	for (void *tid; g_hash_table_iter_next(&iterator, &tid, NULL);)
		end_thread(census, process, GPOINTER_TO_UINT(tid), monotonic_now());
}

void census_scan_code(struct census *census, struct process *process)
{
	process_scan_identity(process, census->objects);
	if (process_scan_code(process, census->objects))
		notices_changed(census->notices, process);
}

struct process *census_adopt(struct census *census, uint32_t pid, uint64_t since)
{
	struct process *process = census_live(census, pid);
	if (process || pid == census->own_pid)
		return process;
	struct task_stat stat;
	uint32_t live_tid = proc_live_thread(pid);
	if (!live_tid || !proc_stat(pid, pid, &stat))
		return NULL;
	process = begin(census, pid, since, NULL);
	process->image.live_tid = live_tid;
	process_rename(process, stat.name);
	g_hash_table_remove_all(process->threads);
	scan_threads(census, process);
	census_scan_code(census, process);
	/* Only a process that has just begun is worth the look at its loader. */
	process->image.loading = monotonic_now() - stat.started < SECOND || since;
	return process;
}

/* Whether pid still names this process, and has not passed to a later one. */
static bool is_alive(const struct process *process)
{
	struct task_stat stat;
	uint32_t pid = process->image.pid;
	return proc_stat(pid, pid, &stat) && stat.started <= process->seen &&
	       (!stat.exiting || proc_live_thread(pid));
}

void census_check_alive(struct census *census, struct process *process)
{
	if (process->image.ended || is_alive(process))
		return;
	census_catch_up(census, UINT64_MAX);
	if (!process->image.ended)
		end_image(census, process, monotonic_now());
}

static void replace_live_thread(struct census *census, struct process *process)
{
	uint32_t tid = proc_live_thread(process->image.pid);
	if (!tid || tid == process->image.live_tid)
		return;
	process->image.live_tid = tid;
	notices_changed(census->notices, process);
}

/* For an exec that there was no news of. */
static struct process *readopt(struct census *census, struct process *process, uint64_t time)
{
	g_hash_table_remove(process->threads, KEY(process->image.pid));
	end_image(census, process, time);
	struct process *next = census_adopt(census, process->image.pid, time);
	if (next)
		next->traced = process->traced;
	return next;
}

void census_rescan(struct census *census, struct process *process)
{
	census_check_alive(census, process);
	if (process->image.ended)
		return;
	replace_live_thread(census, process);
	const struct image *image = &process->image;
	if (image->executable &&
	    !object_is_at(image->executable, proc_path(image->live_tid, "exe").text)) {
		readopt(census, process, monotonic_now());
		return;
	}
	scan_threads(census, process);
	census_scan_code(census, process);
}

static void apply_fork(struct census *census, struct process *process, const struct news *news)
{
	struct process *parent = census_live(census, news->parent_pid);
	if (process && news->tid != news->pid) {
		g_hash_table_add(process->threads, KEY(news->tid));
	} else if (!process && parent) {
		process = begin(census, news->pid, news->time, parent);
		process_inherit_code(process, parent);
		process_rename(process,
			       census_thread_name(census, news->parent_pid, news->parent_tid));
	} else {
		return;
	}
	thread_names_set(census->names, news->tid,
			 census_thread_name(census, news->parent_pid, news->parent_tid));
}

static void apply_name(struct census *census, struct process *process, const struct news *news)
{
	if (news->tid == news->pid)
		process_rename(process, news->name);
	thread_names_set(census->names, news->tid, news->name);
	notices_thread_renamed(census->notices, news->pid, news->tid, news->name);
}

static void apply_exec(struct census *census, struct process *process, const struct news *news)
{
	/* A thread that is watched twice tells everything twice. */
	bool repeated =
		process->image.since && !process->image.mappings->len && !process->image.parent;
	if (repeated || news->time < process->scanned)
		return;
	g_hash_table_remove(process->threads, KEY(news->pid));
	end_image(census, process, news->time);
	struct process *next = begin(census, news->pid, news->time, process);
	next->image.loading = true;
	apply_name(census, next, news);
}

static void apply_map(struct census *census, struct process *process, const struct news *news)
{
	struct image *image = &process->image;
	if (news->time < process->scanned ||
	    !process_map(process, census->objects, &news->region, news->time))
		return;
	if (process->traced && news->region.inode)
		process->hold_expected = thread_can_be_held(news->tid);
	/* The kernel maps the executable before anything else. */
	if (image->mappings->len == 1 && !image->executable)
		image->executable = g_array_index(image->mappings, struct mapping, 0).object;
	notices_changed(census->notices, process);
}

/* At the exec of a set-user-id program, the kernel drops all perf events and reports an exit. */
static void follow_privileged_exec(struct census *census, struct process *process, uint64_t time)
{
	sideband_watch(census->sideband, (struct perf_scope){ (int)process->image.pid }, NULL);
	struct process *next = readopt(census, process, time);
	if (!next)
		return;
	next->awaited = next->traced;
	notices_note(census->notices, "a process ran a program that gains privileges; "
				      "the kernel stops sampling there, unless by --cgroup or -a");
}

static void apply_exit(struct census *census, struct process *process, const struct news *news)
{
	if (!g_hash_table_contains(process->threads, KEY(news->tid)) ||
	    news->time < process->image.since)
		return;
	if (g_hash_table_size(process->threads) > 1) {
		g_hash_table_remove(process->threads, KEY(news->tid));
		end_thread(census, process, news->tid, news->time);
		if (news->tid == process->image.live_tid)
			replace_live_thread(census, process);
	} else if (!is_alive(process)) {
		end_image(census, process, news->time);
	} else if (proc_live_thread(news->pid) == news->pid && !census->takes_strangers) {
		follow_privileged_exec(census, process, news->time);
	} else {
		/* There are threads that there was no news of. */
		replace_live_thread(census, process);
		scan_threads(census, process);
	}
}

/* A stranger that is already gone can still be made out from the news of its exec. */
static struct process *take_stranger(struct census *census, const struct news *news)
{
	if (news->kind != NEWS_EXEC)
		return news->kind == NEWS_EXIT ? NULL : census_adopt(census, news->pid, news->time);
	struct process *process = begin(census, news->pid, news->time, NULL);
	process->image.loading = true;
	apply_name(census, process, news);
	return process;
}

static void apply(struct census *census, const struct news *news)
{
	/* Tasks outside btprof's PID namespace have no number. */
	if ((int32_t)news->pid <= 0 || news->pid == census->own_pid)
		return;
	if (news->kind == NEWS_FORK)
		apply_fork(census, census_live(census, news->pid), news);
	struct process *process = census_live(census, news->pid);
	if (!process && census->takes_strangers)
		process = take_stranger(census, news);
	if (!process)
		return;
	if (news->kind == NEWS_EXEC)
		apply_exec(census, process, news);
	else if (news->kind == NEWS_NAME)
		apply_name(census, process, news);
	else if (news->kind == NEWS_MAP)
		apply_map(census, process, news);
	else if (news->kind == NEWS_EXIT)
		apply_exit(census, process, news);
}

void census_catch_up(struct census *census, uint64_t time)
{
	if (time <= census->complete_until)
		return;
	/* What is newer than this may have been read before its cause, from another CPU's ring. */
	census->complete_until = monotonic_now();
	const GArray *all = sideband_collect(census->sideband);
	size_t count = 0;
	for (; count < all->len; count++) {
		const struct news *news = &g_array_index(all, struct news, count);
		if (news->time > census->complete_until)
			break;
		apply(census, news);
	}
	sideband_drop(census->sideband, count);
}

static void unlink_process(struct census *census, struct process *process)
{
	struct process *later = g_hash_table_lookup(census->by_pid, KEY(process->image.pid));
	if (later == process)
		g_hash_table_remove(census->by_pid, KEY(process->image.pid));
	for (; later; later = later->earlier)
		if (later->earlier == process)
			later->earlier = NULL;
}

void census_forget(struct census *census, uint64_t time)
{
	for (struct process *process; (process = g_queue_peek_head(&census->ended)) &&
				      process->end_told && process->image.until < time;) {
		unlink_process(census, g_queue_pop_head(&census->ended));
		process_destroy(process);
	}
	uint64_t now = monotonic_now();
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, census->by_pid);
	for (void *latest; g_hash_table_iter_next(&iterator, NULL, &latest);) {
		process_forget(latest, time);
		for (const struct process *process = latest; process; process = process->earlier)
			process_mark(process, census->objects, now);
	}
	objects_sweep(census->objects, now);
	thread_names_forget(census->names, time);
}
