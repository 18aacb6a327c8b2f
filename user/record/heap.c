/* --memory: turns the records of bpf/heap.bpf.c into allocations and frees. */
#include "heap.h"
#include "record/heap_ranges.h"
#include "record/heap_sites.h"
#include "record/pairing.h"
#include "record/programs.h"
#include "record/stacks.h"

#include "heap.skel.h"

#include <unistd.h>

/* A mapping's address can come back while a part of it lives on, so events give it a number. */
#define FIRST_MAPPING (UINT64_C(1) << 63)

/* A call of realloc or mremap that has not returned. */
struct resize {
	uint32_t tid;
	uint64_t address, size;
	uint64_t newest_mapping;
};

struct heap_process {
	GTree *ranges;
	GArray *resizes;
	uint32_t track; /* any one of its tracks, or 0 */
};

struct heap {
	struct recording *recording;
	struct heap_bpf *skeleton;
	struct heap_sites *sites;
	GHashTable *processes; /* by image */
	uint64_t newest_mapping;
};

/* One record, as it is being turned into events. */
struct change {
	struct heap *heap;
	struct heap_process *process;
	const struct heap_record *record;
	uint32_t track, stack;
};

static void heap_process_destroy(void *data)
{
	struct heap_process *process = data;
	g_tree_unref(process->ranges);
	g_array_unref(process->resizes);
	g_free(process);
}

static struct heap_process *process_for(struct heap *heap, struct image *image)
{
	struct heap_process *process = g_hash_table_lookup(heap->processes, image);
	if (process)
		return process;
	process = g_new0(struct heap_process, 1);
	process->ranges = heap_ranges_create();
	process->resizes = g_array_new(false, false, sizeof(struct resize));
	g_hash_table_insert(heap->processes, image, process);
	return process;
}

static bool wants_lines(const GPtrArray *patterns)
{
	for (size_t i = 0; patterns && i < patterns->len; i++)
		if (((const struct pattern *)patterns->pdata[i])->roles & ROLE_LINES)
			return true;
	return false;
}

static bool heap_create(struct recording *recording, void **self, GError **error)
{
	if (!recording->options->memory)
		return true;
	struct heap *heap = *self = g_new0(struct heap, 1);
	heap->recording = recording;
	heap->processes = g_hash_table_new_full(NULL, NULL, NULL, heap_process_destroy);
	heap->newest_mapping = FIRST_MAPPING;
	heap->skeleton = heap_bpf__open();
	if (heap->skeleton)
		heap->skeleton->rodata->frees_have_stacks =
			wants_lines(recording->options->patterns);
	if (!programs_load(recording->programs, heap->skeleton ? heap->skeleton->skeleton : NULL,
			   "--memory", error))
		return false;
	heap->sites = heap_sites_create(recording, heap->skeleton->progs.on_heap_probe);
	return true;
}

static bool heap_image_changed(void *self, struct image *image, GError **error)
{
	return heap_sites_update(((struct heap *)self)->sites, image, error);
}

static void emit(const struct change *change, enum event_kind kind, uint64_t block, uint64_t size)
{
	struct event event = {
		.kind = kind,
		.track = change->track,
		.time = change->record->header.time,
		.heap = { change->stack, block, size },
	};
	if (block)
		recording_emit(change->heap->recording, event);
}

static const struct function *innermost(const struct catalog *catalog, uint32_t stack)
{
	return catalog_function(
		catalog,
		catalog_location(catalog, catalog_stack(catalog, stack)->location)->function);
}

/* Where new and delete only pass the call on, it is malloc and free that are probed. */
static uint32_t without_operators(const struct catalog *catalog, uint32_t stack)
{
	while (stack && (g_str_has_prefix(innermost(catalog, stack)->name, "operator new") ||
			 g_str_has_prefix(innermost(catalog, stack)->name, "operator delete")))
		stack = catalog_stack(catalog, stack)->caller;
	return stack;
}

/* An allocator also maps memory for itself at start-up, and on threads of its own. */
static bool is_from_allocator(const struct change *change)
{
	const char *object = innermost(change->heap->recording->catalog, change->stack)->object;
	const char *name = strrchr(object, '/');
	return name && g_str_has_prefix(name, "/lib") && strstr(name, "malloc");
}

static struct resize take_resize(const struct change *change)
{
	GArray *resizes = change->process->resizes;
	for (size_t i = 0; i < resizes->len; i++) {
		struct resize resize = g_array_index(resizes, struct resize, i);
		if (resize.tid == change->record->header.tid) {
			g_array_remove_index_fast(resizes, i);
			return resize;
		}
	}
	return (struct resize){ 0 };
}

static void begin_resize(const struct change *change)
{
	const struct heap_record *record = change->record;
	struct resize resize = { record->header.tid, record->address, record->size,
				 change->heap->newest_mapping };
	take_resize(change);
	g_array_append_val(change->process->resizes, resize);
}

static void allocate(const struct change *change)
{
	/* A realloc on another thread has let go of this address, and must not free it again. */
	GArray *resizes = change->process->resizes;
	for (size_t i = 0; i < resizes->len; i++)
		if (g_array_index(resizes, struct resize, i).address == change->record->address)
			g_array_index(resizes, struct resize, i).address = 0;
	emit(change, EVENT_ALLOCATE, change->record->address, change->record->size);
}

static uint64_t whole_pages(uint64_t size)
{
	uint64_t page = getpagesize();
	return (size + page - 1) & -page;
}

/* Returns whether any of the range was known. */
static bool unmap(const struct change *change, uint64_t start, uint64_t size, uint64_t newest)
{
	bool any = false;
	for (struct heap_cut cut;
	     heap_ranges_cut(change->process->ranges, start, whole_pages(size), newest, &cut);
	     any = true)
		emit(change, EVENT_FREE, cut.block, cut.size);
	return any;
}

static void map(const struct change *change, bool counts)
{
	uint64_t start = change->record->address, size = whole_pages(change->record->size);
	unmap(change, start, size, UINT64_MAX);
	if (!counts)
		return;
	heap_ranges_add(change->process->ranges, start, size, ++change->heap->newest_mapping);
	emit(change, EVENT_ALLOCATE, change->heap->newest_mapping, size);
}

static void remap(const struct change *change)
{
	struct resize old = take_resize(change);
	map(change, unmap(change, old.address, old.size, old.newest_mapping));
}

static void apply(const struct change *change, enum heap_change kind)
{
	switch (kind) {
	case HEAP_NOTHING:
		take_resize(change);
		break;
	case HEAP_RESIZING:
		begin_resize(change);
		break;
	case HEAP_RESIZED:
		emit(change, EVENT_FREE, take_resize(change).address, 0);
		allocate(change);
		break;
	case HEAP_ALLOCATED:
		take_resize(change);
		allocate(change);
		break;
	case HEAP_FREED:
		emit(change, EVENT_FREE, change->record->address, 0);
		break;
	case HEAP_MAPPED:
	case HEAP_UNMAPPED:
		map(change, kind == HEAP_MAPPED && !is_from_allocator(change));
		break;
	case HEAP_REMAPPED:
		remap(change);
		break;
	}
}

static void heap_record(void *self, struct image *image, const struct record *record, size_t size)
{
	struct heap *heap = self;
	struct recording *recording = heap->recording;
	struct resolved_stack resolved = { 0 };
	if (record->kind == RECORD_ALLOCATE)
		resolved = (record->site & HEAP_INSIDE ? stacks_resolve_callers : stacks_resolve)(
			recording->stacks, image, record, size);
	struct change change = {
		.heap = heap,
		.process = process_for(heap, image),
		.record = (const struct heap_record *)record,
		.track = pairing_track(recording->pairing, image, record, resolved.goroutine),
		.stack = without_operators(recording->catalog, resolved.stack),
	};
	change.process->track = change.track;
	pairing_charge(recording->pairing, image, record, record->site >> HEAP_CHANGE_BITS);
	apply(&change, record->site % HEAP_INSIDE);
}

static void heap_image_ended(void *self, struct image *image)
{
	struct heap *heap = self;
	heap_sites_image_ended(heap->sites, image);
	const struct heap_process *process = g_hash_table_lookup(heap->processes, image);
	if (process)
		recording_emit(heap->recording, (struct event){ EVENT_FREE, .track = process->track,
								.time = image->until });
	g_hash_table_remove(heap->processes, image);
}

static void heap_window_ends(void *self, uint64_t now)
{
	struct heap *heap = self;
	if (!heap_sites_found_malloc(heap->sites))
		catalog_note(heap->recording->catalog, 0,
			     "--memory found no malloc to follow: the program is static and "
			     "stripped, or manages its own heap, as Go does");
}

static void heap_destroy(void *self)
{
	struct heap *heap = self;
	g_clear_pointer(&heap->sites, heap_sites_destroy);
	g_hash_table_unref(heap->processes);
	heap_bpf__destroy(heap->skeleton);
	g_free(heap);
}

const struct source_type heap_source = {
	.record_kinds = 1 << RECORD_ALLOCATE | 1 << RECORD_FREE,
	.create = heap_create,
	.image_changed = heap_image_changed,
	.record = heap_record,
	.image_ended = heap_image_ended,
	.window_ends = heap_window_ends,
	.destroy = heap_destroy,
};
