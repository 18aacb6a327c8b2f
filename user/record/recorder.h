/* One recording: probes in, events out. This folder is the only caller of libbpf. */
#pragma once

#include "capture/catalog.h"
#include "capture/event.h"
#include "plan/plan.h"
#include "target/target.h"

struct record_options {
	GPtrArray *patterns; /* struct pattern */
	char **source_maps;  /* "FROM=TO" */
	uint32_t frequency;
	double budget;	   /* a fraction; 0 for none */
	bool budget_given; /* it then covers functions named in full too */
	bool stacks, waits, memory, arguments;
	bool interpreter_frames; /* keep CPython's own native frames in stacks */
	bool all_processes, started_command;
	bool adjustable; /* recorder_set_traced() may be called */
};

struct recorder;

/* Loads and attaches; nothing is recorded yet. options, target and catalog must outlive it. */
struct recorder *recorder_create(const struct record_options *options, struct target *target,
				 struct catalog *catalog, GError **error);
void recorder_destroy(struct recorder *recorder);

/* Goes live, and sends EVENT_BEGIN and all that follows to sink. */
void recorder_start(struct recorder *recorder, struct event_sink sink);
/* False until a started command has loaded its libraries and the names have been checked. */
bool recorder_ready(const struct recorder *recorder);
/* Readable when recorder_poll() has urgent work. Poll at least every 50 ms regardless. */
int recorder_fd(const struct recorder *recorder);
bool recorder_poll(struct recorder *recorder, GError **error);
/* Ends the present window with EVENT_END. No record is read until recorder_begin_window(). */
void recorder_end_window(struct recorder *recorder);
void recorder_begin_window(struct recorder *recorder, struct event_sink sink);
/* Takes the probes out and sends the last events. The stream is whole even if this fails. */
bool recorder_stop(struct recorder *recorder, GError **error);

/* Begins or ends the tracing of a catalog function while recording. */
bool recorder_set_traced(struct recorder *recorder, uint32_t function, bool traced, GError **error);

struct recorder_status {
	uint64_t calls, samples, lost;
	uint64_t overhead; /* ns that probes have cost the target, over all its threads */
	uint32_t functions;
};

struct recorder_status recorder_status(const struct recorder *recorder);
