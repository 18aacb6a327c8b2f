/* Maps that btprof creates itself, for every BPF object that names them. */
#pragma once

#include "record/programs.h"

/* Returns the caller's own fd, or -1 with errno. A hash's entries cost memory only once used. */
int shared_map_create(struct programs *programs, const char *name, enum bpf_map_type type,
		      size_t key_size, size_t value_size, uint32_t capacity);

/* An array of count values, mapped into btprof's memory; or NULL with errno. Unmap it when done. */
void *shared_memory_create(struct programs *programs, const char *name, size_t value_size,
			   uint32_t count);
