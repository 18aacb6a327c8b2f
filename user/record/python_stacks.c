/* Merges a thread's Python frames with its native ones. */
#include "record/python_private.h"

#include "record/frames.h"
#include "record/python_memory.h"
#include "record/stacks.h"

struct waiting_stack {
	GArray *frames; /* struct python_frame, innermost first */
	bool whole;
};

struct splice {
	struct python_process *process;
	const struct record *record;
	const struct python_frame *frames;
	size_t left; /* the frames not yet pushed */
	uint32_t stack;
};

static void waiting_stack_destroy(void *self)
{
	g_array_unref(((struct waiting_stack *)self)->frames);
	g_free(self);
}

GHashTable *python_stacks_create(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, waiting_stack_destroy);
}

static struct waiting_stack *waiting_stack_of(struct python *python, uint32_t tid, uint32_t kind)
{
	void *key = stack_key(tid, kind);
	struct waiting_stack *stack = g_hash_table_lookup(python->stacks, key);
	if (!stack) {
		stack = g_new(struct waiting_stack, 1);
		stack->frames = g_array_new(false, false, sizeof(struct python_frame));
		g_hash_table_insert(python->stacks, key, stack);
	}
	return stack;
}

void python_stacks_take(struct python *python, struct python_process *process,
			const struct python_chunk *chunk)
{
	python_process_follow_fiber(process, &chunk->header, chunk->fiber);
	struct waiting_stack *stack =
		waiting_stack_of(python, chunk->header.tid, chunk->header.site);
	if (chunk->header.flags & PYTHON_CHUNK_FIRST)
		g_array_set_size(stack->frames, 0);
	g_array_append_vals(stack->frames, chunk->frames, MIN(chunk->count, PYTHON_CHUNK_FRAMES));
	stack->whole = chunk->header.flags & PYTHON_CHUNK_LAST;
}

bool python_read_blocked(struct python *python, struct image *image, const struct record *record,
			 uint64_t thread_pointer)
{
	struct python_process *process = python_process_of(python, image);
	if (!process)
		return false;
	struct waiting_stack *stack = waiting_stack_of(python, record->tid, record->kind);
	g_array_set_size(stack->frames, 0);
	stack->whole = python_read_frames(process, thread_pointer, stack->frames);
	return true;
}

/* Pushes the frames that one native call of the eval loop runs. */
static void push_group(struct splice *splice)
{
	do {
		const struct python_frame *frame = &splice->frames[--splice->left];
		struct python_code *code =
			python_process_code(splice->process, splice->record, frame->code);
		if (frame->code && !code)
			splice->stack = frames_push_marker(splice->process->recording->frames,
							   splice->stack, UNKNOWN_NAME);
		/* CPython's own shims never reach their RESUME. */
		if (!code || (splice->left && frame->instruction < code->first_traceable))
			continue;
		splice->stack = catalog_add_stack(
			splice->process->recording->catalog, splice->stack,
			python_code_location(splice->process, code, frame->instruction));
	} while (splice->left && !splice->frames[splice->left - 1].is_entry);
}

static size_t count_groups(const struct splice *splice)
{
	size_t groups = 0;
	for (size_t i = 0; i < splice->left; i++)
		groups += splice->frames[i].is_entry || i == splice->left - 1;
	return groups;
}

static bool in_eval(const struct python_process *process, uint64_t address)
{
	return interpreter_in_eval(process->build->interpreter, address - process->bias);
}

/* The C library and the python command do no more than start the interpreter. */
static bool only_launches(const struct object *object)
{
	const char *name = strrchr(object->path, '/') ?: object->path;
	return g_str_has_prefix(name, "/libc.") || g_str_has_prefix(name, "/python3") ||
	       !strcmp(name, "/python");
}

static void note_traced_natives(struct python *python)
{
	const struct catalog *catalog = python->recording->catalog;
	for (; python->remarks_seen < catalog->remarks->len; python->remarks_seen++) {
		const struct remark *remark = catalog_remark(catalog, python->remarks_seen);
		if (remark->kind == REMARK_TRACED &&
		    catalog_function(catalog, remark->function)->kind == FUNCTION_NATIVE)
			g_hash_table_add(python->traced_natives,
					 GUINT_TO_POINTER(remark->function));
	}
}

/* Whether a frame of stack that is not one of base is that of a traced function. */
static bool holds_traced(const struct recording *recording, uint32_t stack, uint32_t base)
{
	const struct catalog *catalog = recording->catalog;
	for (; stack != base; stack = catalog_stack(catalog, stack)->caller) {
		uint32_t function =
			catalog_location(catalog, catalog_stack(catalog, stack)->location)
				->function;
		if (g_hash_table_contains(recording->python->traced_natives,
					  GUINT_TO_POINTER(function)))
			return true;
	}
	return false;
}

static void push_native(struct splice *splice, uint64_t address)
{
	const struct python_process *process = splice->process;
	const struct recording *recording = process->recording;
	const struct mapping *mapping =
		image_mapping_at(process->image, address, splice->record->time);
	bool folded = process->build->is_application
			      ? in_eval(process, address)
			      : mapping && mapping->object == process->build->object;
	if (!splice->stack && mapping && mapping->object)
		folded |= only_launches(mapping->object);
	folded &= !recording->options->interpreter_frames;
	if (folded && !g_hash_table_size(recording->python->traced_natives))
		return;
	uint32_t stack = frames_push_user(recording->frames, splice->stack, process->image, address,
					  splice->record->time);
	if (!folded || holds_traced(recording, stack, splice->stack))
		splice->stack = stack;
}

/*
 * Groups and native calls of the eval loop are matched from the innermost, since the outer part of
 * either may be missing: a greenlet's frames do not link to its parent's. Where the whole native
 * stack has one call too many, though, that is the innermost, caught with its frame unlinked.
 */
static void merge(struct splice *splice, const uint64_t *addresses, size_t count, bool whole)
{
	size_t groups = count_groups(splice), calls = 0;
	for (size_t i = 0; i < count; i++)
		calls += in_eval(splice->process, addresses[i]);
	if (whole && calls == groups + 1)
		calls--;
	for (; !whole && groups > calls; groups--)
		push_group(splice);
	while (count--) {
		push_native(splice, addresses[count]);
		if (!calls || !in_eval(splice->process, addresses[count]))
			continue;
		for (calls--; groups > calls; groups--)
			push_group(splice);
	}
	while (splice->left)
		push_group(splice);
}

static bool names_code(const struct splice *splice)
{
	for (size_t i = 0; i < splice->left; i++)
		if (python_process_code(splice->process, splice->record, splice->frames[i].code))
			return true;
	return false;
}

uint32_t python_splice(struct python *python, struct image *image, const struct record *record,
		       const uint64_t *addresses, size_t count, bool whole)
{
	struct frames *frames = python->recording->frames;
	void *key = stack_key(record->tid, record->kind);
	struct waiting_stack *waiting = g_hash_table_lookup(python->stacks, key);
	struct splice splice = { python_process_of(python, image), record };
	if (waiting && splice.process) {
		splice.frames = (const struct python_frame *)waiting->frames->data;
		splice.left = waiting->frames->len;
	}
	/* From 3.15 a thread's first frame is a shim that no native call stands for. */
	while (splice.left > 1 && !splice.frames[splice.left - 1].code &&
	       !splice.frames[splice.left - 2].code)
		splice.left--;
	bool has_python = names_code(&splice);
	whole &= !has_python || waiting->whole;
	if (!whole)
		splice.stack = frames_push_marker(frames, 0, CUT_STACK_NAME);
	if (has_python) {
		/* The stack of a traced call is that of its callers. */
		if (record->kind == RECORD_PYTHON_CALL &&
		    splice.process->build->interpreter->layout->opcodes)
			g_array_index(waiting->frames, struct python_frame, 0).code = 0;
		note_traced_natives(python);
		merge(&splice, addresses, count, whole);
	} else {
		while (count--)
			splice.stack = frames_push_user(frames, splice.stack, image,
							addresses[count], record->time);
	}
	g_hash_table_remove(python->stacks, key);
	return splice.stack;
}
