#include "target/notices.h"

#include "base/system.h"
#include "target/loader.h"

/* A loader that has been silent for this long is not waited for. */
#define LOADER_PATIENCE (2 * SECOND)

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
	GPtrArray *loading; /* processes that were told of as .loading */
	GHashTable *notes;
};

struct notices *notices_create(void)
{
	struct notices *notices = g_new0(struct notices, 1);

	notices->loading = g_ptr_array_new();
	notices->notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return notices;
}

void notices_destroy(struct notices *notices)
{
	g_hash_table_unref(notices->notes);
	g_ptr_array_unref(notices->loading);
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
	g_ptr_array_remove_fast(notices->loading, process);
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
	if (!process->traced &&
	    monotonic_now() - MAX(process->seen, image->changed) > LOADER_PATIENCE)
		return false;
	return !image->executable ? image->since && !process->scanned : loader_is_busy(image);
}

static void tell_change(struct notices *notices, struct process *process,
			const struct target_listener *listener)
{
	struct image *image = &process->image;
	process->queued = false;
	if (image->ended || process->awaited)
		return;
	image->loading = image->loading && is_still_loading(process);
	if (!image->loading)
		g_ptr_array_remove_fast(notices->loading, process);
	else if (!g_ptr_array_find(notices->loading, process, NULL))
		g_ptr_array_add(notices->loading, process);
	if (image->loading && process->traced && !image->held)
		return;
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
	for (size_t i = 0; i < notices->loading->len; i++) {
		struct process *process = notices->loading->pdata[i];
		if (!process->queued && !is_still_loading(process))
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
	for (size_t i = 0; i < notices->loading->len; i++)
		if (!((const struct process *)notices->loading->pdata[i])->traced)
			return MILLISECOND;
	return 0;
}
