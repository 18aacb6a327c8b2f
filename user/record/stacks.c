#include "record/stacks.h"

#include "binary/download.h"
#include "binary/go_table.h"
#include "record/frames.h"
#include "record/python.h"
#include "record/stacks_copies.h"
#include "record/stacks_walk.h"

#include <inttypes.h>

struct stacks {
	struct recording *recording;
	struct stack_tables *tables;
	struct stack_copies *copies;
	GArray *addresses;     /* of the stack at hand, innermost first */
	const char *scheduler; /* interned */
	bool eager;
	uint64_t walks, walks_handed_over, bytes; /* what came from BPF */
};

struct stacks *stacks_create(struct recording *recording, GError **error)
{
	struct stack_tables *tables = stack_tables_create(recording->programs, error);
	struct stack_copies *copies =
		tables ? stack_copies_create(recording->programs, error) : NULL;
	if (!copies) {
		g_clear_pointer(&tables, stack_tables_destroy);
		return NULL;
	}
	const struct record_options *options = recording->options;
	struct stacks *stacks = g_new0(struct stacks, 1);
	stacks->recording = recording;
	stacks->tables = tables;
	stacks->copies = copies;
	stacks->addresses = g_array_new(false, false, sizeof(uint64_t));
	stacks->scheduler = catalog_string(recording->catalog, "__schedule");
	/* Probes and context switches ask for stacks faster than copies could be carried. */
	stacks->eager = options->stacks || options->memory || options->waits;
	return stacks;
}

void stacks_destroy(struct stacks *stacks)
{
	if (!stacks)
		return;
	if (g_getenv("BTPROF_DEBUG"))
		say("%" PRIu64 " stacks took %" PRIu64 " bytes; %" PRIu64
		    " were finished in user space",
		    stacks->walks, stacks->bytes, stacks->walks_handed_over);
	stack_tables_destroy(stacks->tables);
	stack_copies_destroy(stacks->copies);
	g_array_unref(stacks->addresses);
	g_free(stacks);
}

/* Go's stacks go on from the system stack to the goroutine's, where a copy cannot follow. */
static bool runs_go(const struct image *image)
{
	struct binary *binary = image->executable ? object_binary(image->executable, NULL) : NULL;
	return binary && binary_is_go(binary);
}

/* Once the run has begun, a download would hold up its end and the budget. */
static void download_for(const struct image *image)
{
	for (guint i = 0; i < image->mappings->len; i++) {
		struct object *object = g_array_index(image->mappings, struct mapping, i).object;
		struct binary *binary = object ? object_binary(object, NULL) : NULL;
		if (binary)
			download_ahead(binary);
	}
}

void stacks_image_changed(struct stacks *stacks, struct image *image)
{
	stack_tables_image_changed(stacks->tables, image);
	if (stacks->recording->options->all_processes)
		return;
	if (!stacks->recording->began && download_has_servers())
		download_for(image);
	if (stacks->eager || runs_go(image)) {
		stack_tables_load_all(stacks->tables, image);
		stack_tables_publish(stacks->tables, image);
	}
}

void stacks_image_ended(struct stacks *stacks, struct image *image)
{
	stack_tables_image_ended(stacks->tables, image);
}

void stacks_take_copy(struct stacks *stacks, const struct record *record, size_t size)
{
	stacks->bytes += size;
	stack_copies_add(stacks->copies, record);
}

/* Carries on from the last of .addresses, the frame for which BPF had no rule. */
static bool finish_walk(struct stacks *stacks, struct image *image, const struct record *record)
{
	const struct stack_copy *copy = stack_copies_find(stacks->copies, record);
	if (!copy)
		return false;
	g_array_set_size(stacks->addresses, stacks->addresses->len - 1);
	bool whole = stack_copy_walk(copy, stacks->tables, image, stacks->addresses);
	stack_tables_publish(stacks->tables, image);
	return whole;
}

/* Fills .addresses. True if they reach the thread's first frame. */
static bool gather_user_frames(struct stacks *stacks, struct image *image,
			       const struct stack_record *record, size_t size)
{
	const struct record *header = &record->header;
	const uint64_t *addresses = (const uint64_t *)(record + 1) + record->kernel_frames;
	size_t count = (size - sizeof *record) / sizeof *addresses - record->kernel_frames;
	stacks->walks++;
	stacks->bytes += size;
	size_t stepped = count - (count && record->status != WALK_WHOLE);
	size_t trusted = stack_tables_trusted(stacks->tables, image, record->version, header->time,
					      addresses, stepped);
	g_array_set_size(stacks->addresses, 0);
	g_array_append_vals(stacks->addresses, addresses, MIN(trusted + 1, count));

	bool whole = trusted == stepped && record->status == WALK_WHOLE;
	if (record->status == WALK_HANDED_OVER) {
		stacks->walks_handed_over++;
		whole = trusted == stepped && finish_walk(stacks, image, header);
		stack_copies_drop(stacks->copies, header);
	} else if (record->status == WALK_CUT && count) {
		/* The ring may have had no room for a copy: spare the next walk that. */
		stack_tables_rule(stacks->tables, image, addresses[count - 1], header->time);
		stack_tables_publish(stacks->tables, image);
	}
	return whole;
}

static uint32_t name_user_frames(struct stacks *stacks, struct image *image,
				 const struct stack_record *record, size_t skipped, bool whole)
{
	struct frames *frames = stacks->recording->frames;
	const uint64_t *addresses = (const uint64_t *)stacks->addresses->data;
	size_t count = stacks->addresses->len;
	if (record->python) {
		skipped = MIN(skipped, count);
		return python_splice(stacks->recording->python, image, &record->header,
				     addresses + skipped, count - skipped, whole);
	}
	uint32_t stack = whole ? 0 : frames_push_marker(frames, 0, CUT_STACK_NAME);
	while (count-- > skipped)
		stack = frames_push_user(frames, stack, image, addresses[count],
					 record->header.time);
	return stack;
}

static void name_kernel_frames(struct stacks *stacks, const struct stack_record *record,
			       struct resolved_stack *resolved)
{
	const uint64_t *addresses = (const uint64_t *)(record + 1);
	const struct catalog *catalog = stacks->recording->catalog;
	for (size_t i = record->kernel_frames; i--;) {
		resolved->stack = frames_push_kernel(stacks->recording->frames, resolved->stack,
						     addresses[i] - (i > 0));
		uint32_t location = catalog_stack(catalog, resolved->stack)->location;
		const char *name =
			catalog_function(catalog, catalog_location(catalog, location)->function)
				->name;
		/* Beyond it lie only the tracepoint's frames. */
		if (record->header.kind == RECORD_WAIT && name == stacks->scheduler)
			return;
	}
}

/* In the C code of a Go program, the register that holds g is like any other. */
static bool is_go_code(const struct image *image, uint64_t address, uint64_t time)
{
	const struct mapping *mapping = image_mapping_at(image, address, time);
	struct binary *binary =
		mapping && mapping->object ? object_binary(mapping->object, NULL) : NULL;
	const struct go_table *table = binary ? go_table_of(binary) : NULL;
	return table &&
	       binary_address_of(binary, address - mapping->start + mapping->offset, &address) &&
	       go_table_covers(table, address);
}

/* Names .addresses, but for the innermost skipped ones, and then the record's kernel frames. */
static struct resolved_stack name_frames(struct stacks *stacks, struct image *image,
					 const struct stack_record *record, size_t skipped,
					 bool whole)
{
	struct resolved_stack resolved = {
		.stack = name_user_frames(stacks, image, record, skipped, whole),
	};
	if (stacks->addresses->len &&
	    is_go_code(image, g_array_index(stacks->addresses, uint64_t, 0), record->header.time))
		resolved.goroutine = record->goroutine;
	name_kernel_frames(stacks, record, &resolved);
	return resolved;
}

struct resolved_stack stacks_resolve(struct stacks *stacks, struct image *image,
				     const struct record *record, size_t size)
{
	const struct stack_record *stack = (const struct stack_record *)record;
	return name_frames(stacks, image, stack, 0, gather_user_frames(stacks, image, stack, size));
}

struct resolved_stack stacks_resolve_callers(struct stacks *stacks, struct image *image,
					     const struct record *record, size_t size)
{
	const struct stack_record *stack = (const struct stack_record *)record;
	return name_frames(stacks, image, stack, 1, gather_user_frames(stacks, image, stack, size));
}

struct resolved_stack stacks_resolve_blocked(struct stacks *stacks, struct image *image,
					     const struct stack_record *record,
					     const struct unwind_state *state)
{
	struct stack_copy in_place = { *state, record->header.time };
	g_array_set_size(stacks->addresses, 0);
	bool whole = record->status == WALK_HANDED_OVER &&
		     stack_copy_walk(&in_place, stacks->tables, image, stacks->addresses);
	stack_tables_publish(stacks->tables, image);
	return name_frames(stacks, image, record, 0, whole);
}
