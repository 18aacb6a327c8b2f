/* Reads from the process itself what BPF could not. */
#pragma once

#include "record/python_process.h"

/* Fills in the piece from its .object and .offset. */
bool python_read_piece(const struct python_process *process, struct python_piece *piece);

/*
 * Appends a thread's frames (struct python_frame), and makes their code known to the process.
 * Returns whether they reach its first.
 */
bool python_read_frames(struct python_process *process, uint64_t thread_pointer, GArray *frames);
