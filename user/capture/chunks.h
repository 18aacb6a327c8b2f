/* Reads a capture's file: its header, then one checked and unpacked chunk at a time. */
#pragma once

#include "base/error.h"
#include "base/reader.h"
#include "capture/layout.h"

enum chunk_result {
	CHUNK_READ,
	CHUNK_NONE, /* the file ends where a chunk would begin */
	CHUNK_CUT,
	CHUNK_DAMAGED,
};

/* "-" is standard input. Fails unless it is a capture of a version that this btprof reads. */
struct chunks *chunks_open(const char *path, GError **error);
void chunks_close(struct chunks *chunks);

/* The parts hold until the next call. */
enum chunk_result chunks_next(struct chunks *chunks, struct reader parts[PARTS]);
/* How many bytes of the file have been read, and its size: 0 for a pipe. */
uint64_t chunks_position(const struct chunks *chunks);
uint64_t chunks_file_size(const struct chunks *chunks);
