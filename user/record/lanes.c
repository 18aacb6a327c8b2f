#include "record/lanes.h"

#include "base/order.h"

/* How far sp at a resume may lie from sp at the suspend. */
#define SWITCH_SLACK 256

struct process_lanes {
	struct image *image;
	GHashTable *threads;	/* the set of struct thread */
	GHashTable *goroutines; /* g -> struct lane */
	GTree *suspended;	/* sp -> struct lane */
	uint32_t goroutines_seen;
};

struct lanes {
	struct recording *recording;
	GHashTable *processes; /* struct image -> struct process_lanes */
	GHashTable *threads;   /* tid -> struct thread */
	struct thread *latest; /* records come in runs from one thread */
	lane_visitor *abandon;
	void *context;
};

struct visit {
	lane_visitor *function;
	void *context;
};

static void lane_destroy(gpointer data)
{
	struct lane *lane = data;
	g_free(lane->calls);
	g_free(lane);
}

static struct lane *lane_create(struct lanes *lanes, const struct thread *thread, uint32_t fiber)
{
	const struct image *image = thread->process->image;
	struct target *target = lanes->recording->target;
	struct track track = {
		.thread_name = target ? target_thread_name(target, image->pid, thread->tid) : NULL,
		.process_name = image->name,
		.pid = image->pid,
		.tid = thread->tid,
		.fiber = fiber,
	};
	struct lane *lane = g_new0(struct lane, 1);
	lane->track = catalog_add_track(lanes->recording->catalog, track);
	lane->tid = thread->tid;
	return lane;
}

static void thread_destroy(gpointer data)
{
	struct thread *thread = data;
	g_hash_table_remove(thread->process->threads, thread);
	lane_destroy(thread->current);
	g_ptr_array_unref(thread->spare);
	g_free(thread);
}

static gint compare_addresses(gconstpointer one, gconstpointer other, gpointer unused)
{
	return ORDER(one, other);
}

static void process_destroy(gpointer data)
{
	struct process_lanes *process = data;
	g_hash_table_unref(process->threads);
	g_hash_table_unref(process->goroutines);
	g_tree_unref(process->suspended);
	g_free(process);
}

static struct process_lanes *process_of(struct lanes *lanes, struct image *image)
{
	struct process_lanes *process = g_hash_table_lookup(lanes->processes, image);
	if (process)
		return process;
	process = g_new(struct process_lanes, 1);
	*process = (struct process_lanes){
		.image = image,
		.threads = g_hash_table_new(NULL, NULL),
		.goroutines = g_hash_table_new_full(NULL, NULL, NULL, lane_destroy),
		.suspended = g_tree_new_full(compare_addresses, NULL, NULL, lane_destroy),
	};
	g_hash_table_insert(lanes->processes, image, process);
	return process;
}

struct lanes *lanes_create(struct recording *recording, lane_visitor *abandon, void *context)
{
	struct lanes *lanes = g_new(struct lanes, 1);
	*lanes = (struct lanes){
		.recording = recording,
		.processes = g_hash_table_new_full(NULL, NULL, NULL, process_destroy),
		.threads = g_hash_table_new_full(NULL, NULL, NULL, thread_destroy),
		.abandon = abandon,
		.context = context,
	};
	return lanes;
}

void lanes_destroy(struct lanes *lanes)
{
	g_hash_table_unref(lanes->threads);
	g_hash_table_unref(lanes->processes);
	g_free(lanes);
}

struct thread *lanes_find_thread(const struct lanes *lanes, uint32_t tid)
{
	return g_hash_table_lookup(lanes->threads, GUINT_TO_POINTER(tid));
}

struct thread *lanes_thread(struct lanes *lanes, struct image *image, const struct record *record)
{
	struct thread *thread = lanes->latest;
	if (!thread || thread->tid != record->tid)
		thread = lanes_find_thread(lanes, record->tid);
	if (thread && thread->process->image == image)
		return lanes->latest = thread;

	lanes_remove_thread(lanes, record->tid, lanes->abandon, lanes->context);
	thread = g_new(struct thread, 1);
	*thread = (struct thread){
		.spare = g_ptr_array_new_with_free_func(lane_destroy),
		.process = process_of(lanes, image),
		.tid = record->tid,
		.gaps = record->gaps,
	};
	thread->current = lane_create(lanes, thread, 0);
	g_hash_table_add(thread->process->threads, thread);
	g_hash_table_insert(lanes->threads, GUINT_TO_POINTER(thread->tid), thread);
	return lanes->latest = thread;
}

struct lane *lanes_goroutine(struct lanes *lanes, struct thread *thread, uint64_t g, bool create)
{
	struct process_lanes *process = thread->process;
	struct lane *lane = g_hash_table_lookup(process->goroutines, GSIZE_TO_POINTER(g));
	if (!lane && create) {
		lane = lane_create(lanes, thread, ++process->goroutines_seen);
		g_hash_table_insert(process->goroutines, GSIZE_TO_POINTER(g), lane);
	}
	return lane;
}

/* A lane goes back to the thread that its track is named after. */
static void put_spare(struct lanes *lanes, struct lane *lane)
{
	struct thread *home = lanes_find_thread(lanes, lane->tid);
	lane->overhead = lane->lost_above = 0;
	if (home && lane->depth == 0)
		g_ptr_array_add(home->spare, lane);
	else
		lane_destroy(lane);
}

static struct lane *take_suspended(struct process_lanes *process, uint64_t sp)
{
	GTreeNode *node =
		g_tree_lower_bound(process->suspended, GSIZE_TO_POINTER(sp - SWITCH_SLACK));
	struct lane *lane = node ? g_tree_node_value(node) : NULL;
	if (!lane || lane->suspended_at > sp + SWITCH_SLACK)
		return NULL;
	g_tree_steal(process->suspended, GSIZE_TO_POINTER(lane->suspended_at));
	return lane;
}

void lanes_suspend(struct lanes *lanes, struct thread *thread, uint64_t sp)
{
	struct lane *overwritten = take_suspended(thread->process, sp);
	if (overwritten) {
		lanes->abandon(lanes->context, overwritten);
		put_spare(lanes, overwritten);
	}
	if (thread->current->depth == 0)
		return;
	thread->current->suspended_at = sp;
	g_tree_insert(thread->process->suspended, GSIZE_TO_POINTER(sp), thread->current);
	thread->current = thread->spare->len
				  ? g_ptr_array_steal_index(thread->spare, thread->spare->len - 1)
				  : lane_create(lanes, thread, ++thread->fibers);
}

void lanes_resume(struct lanes *lanes, struct thread *thread, uint64_t sp)
{
	struct lane *resumed = take_suspended(thread->process, sp);
	if (!resumed)
		return;
	/* Calls still open here were left by a switch that saves nothing, such as setcontext. */
	lanes->abandon(lanes->context, thread->current);
	put_spare(lanes, thread->current);
	thread->current = resumed;
}

void lanes_rename_thread(struct lanes *lanes, uint32_t tid, const char *name)
{
	const struct thread *thread = lanes_find_thread(lanes, tid);
	if (thread && thread->current->tid == tid)
		catalog_rename_track(lanes->recording->catalog, thread->current->track, name,
				     thread->process->image->name);
}

void lanes_remove_thread(struct lanes *lanes, uint32_t tid, lane_visitor *visit, void *context)
{
	const struct thread *thread = lanes_find_thread(lanes, tid);
	if (!thread)
		return;
	visit(context, thread->current);
	lanes->latest = NULL;
	g_hash_table_remove(lanes->threads, GUINT_TO_POINTER(tid));
}

static gboolean visit_suspended(gpointer sp, gpointer lane, gpointer data)
{
	const struct visit *visit = data;
	visit->function(visit->context, lane);
	return FALSE;
}

static void visit_goroutine(gpointer g, gpointer lane, gpointer visit)
{
	visit_suspended(g, lane, visit);
}

static void visit_thread(gpointer tid, gpointer thread, gpointer visit)
{
	visit_suspended(tid, ((struct thread *)thread)->current, visit);
}

static void visit_detached(gpointer image, gpointer data, gpointer visit)
{
	struct process_lanes *process = data;
	g_hash_table_foreach(process->goroutines, visit_goroutine, visit);
	g_tree_foreach(process->suspended, visit_suspended, visit);
}

void lanes_remove_image(struct lanes *lanes, const struct image *image, lane_visitor *visit,
			void *context)
{
	struct process_lanes *process = g_hash_table_lookup(lanes->processes, image);
	if (!process)
		return;
	g_autoptr(GList) threads = g_hash_table_get_keys(process->threads);
	for (const GList *item = threads; item; item = item->next)
		lanes_remove_thread(lanes, ((struct thread *)item->data)->tid, visit, context);
	visit_detached(NULL, process, &(struct visit){ visit, context });
	g_hash_table_remove(lanes->processes, image);
}

void lanes_each(struct lanes *lanes, lane_visitor *visit, void *context)
{
	g_hash_table_foreach(lanes->threads, visit_thread, &(struct visit){ visit, context });
	g_hash_table_foreach(lanes->processes, visit_detached, &(struct visit){ visit, context });
}

void lanes_each_detached(const struct thread *thread, lane_visitor *visit, void *context)
{
	visit_detached(NULL, thread->process, &(struct visit){ visit, context });
}
