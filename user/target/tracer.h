/*
 * Holds a command's processes with ptrace. A thread of its own passes on their signals, so that
 * they never wait for the rest of btprof, except at the stops that it hands over, one at a time.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum stop_kind {
	STOP_FORK,   /* a new process, or an old one that was continued */
	STOP_EXEC,   /* at a program's first instruction */
	STOP_SIGNAL, /* with a signal that a BPF program may have sent */
};

struct stop {
	enum stop_kind kind;
	uint32_t tid;
};

enum answer_flag {
	ANSWER_SWALLOW = 1, /* the signal was btprof's own */
	ANSWER_LET_GO = 2,  /* stop tracing this thread */
};

struct tracer *tracer_create(pid_t command, GError **error);
/* Lets go of every process. Sets *status if the command has ended and was waited for. */
void tracer_destroy(struct tracer *tracer, int *status);

/* Whether the thread takes any of the signals by which BPF programs have it held. */
bool thread_can_be_held(uint32_t tid);

/* Readable while there is a stop to take. */
int tracer_fd(const struct tracer *tracer);
bool tracer_take_stop(struct tracer *tracer, struct stop *stop);
void tracer_answer(struct tracer *tracer, unsigned flags);
