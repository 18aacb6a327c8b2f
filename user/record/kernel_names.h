/* The names of kernel functions. Nothing is loaded until the first is asked for. */
#pragma once

#include "record/source.h"

/* A zeroed one is ready for use. */
struct kernel_names {
	struct kernel_names_bpf *program;
	bool tried;
};

/* The catalog's function for a kernel address, or 0 if the kernel has no name for it. */
uint32_t kernel_names_function(struct kernel_names *names, struct recording *recording,
			       uint64_t address);
void kernel_names_clear(struct kernel_names *names);
