#include "target/notices.h"

#include "base/system.h"
#include "target/loader.h"

/* A loader that has been silent for this long is not waited for. */
#define LOADER_PATIENCE (2 * SECOND)
/* Code that a program maps by itself is followed by no hold. */
#define HOLD_PATIENCE (250 * MILLISECOND)

struct notice {
	enum {
		NOTICE_CHANGED,
		NOTICE_ENDED,
		NOTICE_THREAD_ENDED,
		NOTICE_RENAMED,
		NOTICE_NOTE
	} kind;
	struct process *process;
	uint32_t pid, tid;
	uint64_t time;
	char name[16];
	const char *text;
};

struct notices {
	GQueue queue;
	GPtrArray *pending; /* processes whose loader is at work */
	GHashTable *notes;
};

struct notices *notices_create(void)
{
	struct notices *notices = g_new0(struct notices, 1);

	notices->pending = g_ptr_array_new();
	notices->notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return notices;
}

void notices_destroy(struct notices *notices)
{
	g_hash_table_unref(notices->notes);
	g_ptr_array_unref(notices->pending);
	g_queue_clear_full(&notices->queue, g_free);
	g_free(notices);
}

static void add(struct notices *notices, struct notice notice)
{
	g_queue_push_tail(&notices->queue, g_memdup2(&notice, sizeof notice));
}

void notices_changed(struct notices *notices, struct process *process)
{
	process->untold = true;
	if (!process->queued)
		add(notices, (struct notice){ NOTICE_CHANGED, process });
	process->queued = true;
}

void notices_ended(struct notices *notices, struct process *process)
{
	g_ptr_array_remove_fast(notices->pending, process);
	add(notices, (struct notice){ NOTICE_ENDED, process });
}

void notices_thread_ended(struct notices *notices, uint32_t pid, uint32_t tid, uint64_t time)
{
	add(notices, (struct notice){ NOTICE_THREAD_ENDED, .pid = pid, .tid = tid, .time = time });
}

void notices_thread_renamed(struct notices *notices, uint32_t pid, uint32_t tid, const char *name)
{
	struct notice notice = { NOTICE_RENAMED, .pid = pid, .tid = tid };
	g_strlcpy(notice.name, name, sizeof notice.name);
	add(notices, notice);
}

void notices_note(struct notices *notices, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (g_hash_table_contains(notices->notes, text))
		return;
	add(notices, (struct notice){ NOTICE_NOTE, .text = text });
	g_hash_table_add(notices->notes, g_steal_pointer(&text));
}

static bool is_still_loading(struct process *process)
{
	struct image *image = &process->image;
	uint64_t quiet = monotonic_now() - MAX(process->seen, image->changed);
	if (!image->loading || (!image->held && quiet > LOADER_PATIENCE))
		return false;
	return image->executable ? loader_is_busy(image) : image->since;
}

/* The loader will stop the process when it has mapped everything, which is the time to tell. */
static bool awaits_hold(const struct process *process)
{
	return process->traced && process->hold_expected &&
	       monotonic_now() - process->image.changed < HOLD_PATIENCE;
}

static void set_pending(struct notices *notices, struct process *process, bool pending)
{
	g_ptr_array_remove_fast(notices->pending, process);
	if (pending)
		g_ptr_array_add(notices->pending, process);
}

static void tell_change(struct notices *notices, struct process *process,
			const struct target_listener *listener)
{
	struct image *image = &process->image;
	process->queued = false;
	if (image->ended || process->awaited)
		return;
	if (awaits_hold(process)) {
		set_pending(notices, process, true);
		return;
	}
	image->loading = is_still_loading(process);
	set_pending(notices, process, image->loading && !image->held);
	process->untold = false;
	if (image->executable && object_is_32_bit(image->executable))
		notices_note(
			notices,
			"%s is a 32-bit program, whose functions btprof can neither probe nor name",
			image->executable->path);
	if (listener->image_changed)
		listener->image_changed(listener->self, image);
}

static void tell(struct notices *notices, struct notice notice, const struct target_listener *to)
{
	switch (notice.kind) {
	case NOTICE_CHANGED:
		tell_change(notices, notice.process, to);
		break;
	case NOTICE_ENDED:
		if (to->image_ended)
			to->image_ended(to->self, &notice.process->image,
					notice.process->image.until);
		notice.process->end_told = true;
		break;
	case NOTICE_THREAD_ENDED:
		if (to->thread_ended)
			to->thread_ended(to->self, notice.pid, notice.tid, notice.time);
		break;
	case NOTICE_RENAMED:
		if (to->thread_renamed)
			to->thread_renamed(to->self, notice.pid, notice.tid, notice.name);
		break;
	case NOTICE_NOTE:
		if (to->note)
			to->note(to->self, notice.text);
		break;
	}
}

size_t notices_count(struct notices *notices)
{
	for (size_t i = 0; i < notices->pending->len; i++) {
		struct process *process = notices->pending->pdata[i];
		if (!process->queued && !process->awaited && !awaits_hold(process) &&
		    (process->untold || !is_still_loading(process)))
			notices_changed(notices, process);
	}
	return notices->queue.length;
}

void notices_tell_next(struct notices *notices, const struct target_listener *listener)
{
	g_autofree struct notice *next = g_queue_pop_head(&notices->queue);
	tell(notices, *next, listener);
}

long notices_due_in(const struct notices *notices)
{
	if (notices->queue.length)
		return 1;
	/* Nothing tells when a loader that cannot be held is done, so it is asked again. */
	for (size_t i = 0; i < notices->pending->len; i++)
		if (!awaits_hold(notices->pending->pdata[i]))
			return MILLISECOND;
	return 0;
}
