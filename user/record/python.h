/* The CPython interpreters of the target, and the Python frames in its stacks. */
#pragma once

#include "record/source.h"

/* Before any source loads its programs. python_source feeds it images and records. */
struct python *python_create(struct recording *recording, GError **error);
void python_destroy(struct python *python);

/*
 * The user stack of a record for which python_stack_write() returned true: its native frames with
 * the thread's Python frames in place of the interpreter's. addresses are innermost first, as
 * frames_push_user() takes them; whole tells whether they reach the thread's first frame.
 */
uint32_t python_splice(struct python *python, struct image *image, const struct record *record,
		       const uint64_t *addresses, size_t count, bool whole);

/* Does from here what python_stack_write() does in BPF, for a thread that is not running. */
bool python_read_blocked(struct python *python, struct image *image, const struct record *record,
			 uint64_t thread_pointer);

/* For python_source's self: begins or ends the tracing of a FUNCTION_PYTHON while recording. */
bool python_set_traced(void *self, uint32_t function, bool traced, GError **error);
