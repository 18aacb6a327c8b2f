/* Traces Python calls: attaches the probes, and turns their records into entries and exits. */
#pragma once

#include "record/python_private.h"

struct python_calls *python_calls_create(struct python *python);
void python_calls_destroy(struct python_calls *calls);

/* Whether any pattern is for Python. */
bool python_calls_requested(const struct python_calls *calls);
/* Loads the program, if so. */
bool python_calls_prepare(struct python_calls *calls, GError **error);

/* False, once the user has been told why, if the build's calls cannot be traced. */
bool python_calls_find_sites(struct python_calls *calls, struct python_build *build);
/* Does nothing unless calls are being traced. */
bool python_calls_attach(struct python_calls *calls, struct python_process *process,
			 GError **error);

/* Decides whether the code's calls are wanted, and tells BPF. */
void python_calls_judge(struct python_calls *calls, struct python_process *process,
			struct python_code *code);
void python_calls_take(struct python_calls *calls, struct python_process *process,
		       const struct record *record, size_t size);

bool python_calls_set_traced(struct python_calls *calls, uint32_t function, bool traced,
			     GError **error);
/* Takes the probes out if they cost more than a --budget allows. */
void python_calls_review(struct python_calls *calls, uint64_t now);
void python_calls_begin_window(struct python_calls *calls);
bool python_calls_finish(struct python_calls *calls, GError **error);
