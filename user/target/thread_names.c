#include "target/thread_names.h"

#include "target/procfs.h"

struct thread {
	char name[16];
	uint64_t until; /* 0 while it lives */
};

struct thread_names {
	GHashTable *by_tid;
	GQueue ended; /* tids, oldest first */
};

struct thread_names *thread_names_create(void)
{
	struct thread_names *names = g_new0(struct thread_names, 1);
	names->by_tid = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return names;
}

void thread_names_destroy(struct thread_names *names)
{
	g_queue_clear(&names->ended);
	g_hash_table_unref(names->by_tid);
	g_free(names);
}

static struct thread *find(struct thread_names *names, uint32_t tid)
{
	return g_hash_table_lookup(names->by_tid, GUINT_TO_POINTER(tid));
}

const char *thread_names_get(struct thread_names *names, uint32_t pid, uint32_t tid)
{
	struct task_stat stat;
	if (!find(names, tid) && proc_stat(pid, tid, &stat))
		thread_names_set(names, tid, stat.name);
	const struct thread *thread = find(names, tid);
	return thread ? thread->name : NULL;
}

void thread_names_set(struct thread_names *names, uint32_t tid, const char *name)
{
	struct thread *thread = g_new0(struct thread, 1);
	g_strlcpy(thread->name, name, sizeof thread->name);
	g_hash_table_insert(names->by_tid, GUINT_TO_POINTER(tid), thread);
}

void thread_names_ended(struct thread_names *names, uint32_t tid, uint64_t time)
{
	struct thread *thread = find(names, tid);
	if (!thread)
		return;
	thread->until = time;
	g_queue_push_tail(&names->ended, GUINT_TO_POINTER(tid));
}

void thread_names_forget(struct thread_names *names, uint64_t time)
{
	for (void *tid; (tid = g_queue_peek_head(&names->ended)); g_queue_pop_head(&names->ended)) {
		const struct thread *thread = g_hash_table_lookup(names->by_tid, tid);
		if (thread && thread->until >= time)
			break;
		if (thread && thread->until)
			g_hash_table_remove(names->by_tid, tid);
	}
}
