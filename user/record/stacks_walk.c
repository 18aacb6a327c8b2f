#include "record/stacks_walk.h"

#include <string.h>

/* Frames that consume no stack could otherwise follow each other for ever. */
#define MAX_WALKED_FRAMES 16384

struct copy_walk {
	struct unwind_state state; /* first, so that unwind_read() finds the rest */
	const struct stack_copy *copy;
	const struct image *image;
};

/* The process has run on, so of all outside the copy only its code may still be read. */
static bool unwind_read(struct unwind_state *state, __u64 address, void *bytes, __u32 size)
{
	const struct copy_walk *walk = (const struct copy_walk *)state;
	const GByteArray *stack = walk->copy->bytes;
	if (!stack)
		return image_read(walk->image, address, bytes, size);
	uint64_t offset = address - walk->copy->start;
	if (offset < stack->len && size <= stack->len - offset) {
		memcpy(bytes, stack->data + offset, size);
		return true;
	}
	return address == state->registers[REGISTER_PC] &&
	       image_read(walk->image, address, bytes, size);
}

#define UNWIND_FUNCTION static inline
#define unwind_real_return unwind_find_diverted
#include "unwind_step.h"

bool stack_copy_walk(const struct stack_copy *copy, struct stack_tables *tables,
		     const struct image *image, GArray *addresses)
{
	static const struct unwind_rule no_rule = { .kind = RULE_NONE };
	struct copy_walk walk = { copy->state, copy, image };
	enum walk_status status = WALK_GOING;
	while (status == WALK_GOING && addresses->len < MAX_WALKED_FRAMES) {
		uint64_t address = unwind_address(&walk.state);
		const struct unwind_rule *rule =
			stack_tables_rule(tables, image, address, copy->time);
		/* A caller outside all code is no caller: the last step went astray. */
		if (!rule && addresses->len)
			return false;
		rule = rule ? rule : &no_rule;
		address = unwind_frame_name(&walk.state, rule);
		g_array_append_val(addresses, address);
		status = unwind_step(&walk.state, rule);
	}
	return status == WALK_WHOLE;
}
