/* The user side of bpf/stack.h: feeds the unwinder its tables, and names what it returns. */
#pragma once

#include "record/source.h"
#include "stack_records.h"

/* Before any source loads its programs. */
struct stacks *stacks_create(struct recording *recording, GError **error);
void stacks_destroy(struct stacks *stacks);

void stacks_image_changed(struct stacks *stacks, struct image *image);
void stacks_image_ended(struct stacks *stacks, struct image *image);
/* Takes each RECORD_STACK_COPY. */
void stacks_take_copy(struct stacks *stacks, const struct record *record, size_t size);

/* Names a stack whose parts are on their way. A sample can interrupt a probe of the same thread. */
static inline void *stack_key(uint32_t tid, uint32_t kind)
{
	return GUINT_TO_POINTER(tid * RECORD_KINDS + kind);
}

struct resolved_stack {
	uint32_t stack;	    /* begins with CUT_STACK_NAME if it is not whole */
	uint64_t goroutine; /* for pairing_track() */
};

/* For a record that stack_emit() wrote. */
struct resolved_stack stacks_resolve(struct stacks *stacks, struct image *image,
				     const struct record *record, size_t size);
/* The same without the innermost physical frame: from an entry probe, the function's callers. */
struct resolved_stack stacks_resolve_callers(struct stacks *stacks, struct image *image,
					     const struct record *record, size_t size);
/* For a thread that is blocked in that state. Only its kernel frames follow the record. */
struct resolved_stack stacks_resolve_blocked(struct stacks *stacks, struct image *image,
					     const struct stack_record *record,
					     const struct unwind_state *state);
