/* The kernel's two ways to put a BPF program on uprobes. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* BPF_TRACE_UPROBE_MULTI, which Debian 12's headers lack. */
#define ATTACH_UPROBE_MULTI 48

struct link_request {
	int program, file; /* descriptors */
	uint32_t pid;	   /* 0 for every process */
	uint32_t thread;   /* a live thread of that process */
	bool is_return;
	bool multi; /* the program was loaded for uprobe_multi */
	size_t count;
	const uint64_t *offsets, *cookies;
	bool *refused; /* may be NULL */
};

/* Whether uprobe_multi exists and its pid filter sees every thread. */
bool links_have_multi(void);

/* Adds the descriptors that keep the probes in to fds. On failure errno says why. */
bool links_attach(const struct link_request *request, GArray *fds);
