/* Reads from the process itself what BPF could not. */
#pragma once

#include "record/python_process.h"

enum python_check {
	PYTHON_NOT_STARTED,
	PYTHON_AGREES,
	PYTHON_DISAGREES, /* or it was caught in the middle of a change */
};

/* Whether the layout leads from the runtime to a thread, back again, and on to a code object. */
enum python_check python_check_layout(const struct python_process *process);

/* Fills in the piece from its .object and .offset. */
bool python_read_piece(const struct python_process *process, struct python_piece *piece);

/*
 * Appends a thread's frames (struct python_frame), and makes their code known to the process.
 * Returns whether they reach its first.
 */
bool python_read_frames(struct python_process *process, uint64_t thread_pointer, GArray *frames);
