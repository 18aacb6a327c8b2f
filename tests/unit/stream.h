/* Builds an event stream by hand, for tests of whatever reads one. */
#pragma once

#include "profile/collector.h"

#define STREAM_START UINT64_C(1000000000)
#define STREAM_PERIOD 1000000

struct stream {
	struct catalog *catalog;
	GArray *events;
	/* These go into the next events; set them freely. */
	uint64_t now;
	uint32_t track;
	uint32_t overhead;
	struct collector *collector;
	struct profile *profile;
};

/* Begins with EVENT_BEGIN at STREAM_START, on a thread "main" with pid and tid 100. */
struct stream *stream_create(void);
void stream_destroy(struct stream *stream);
typedef struct stream Stream;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stream, stream_destroy)

/* The function of that name in /bin/app, at app.c:1. */
uint32_t stream_function(struct stream *stream, const char *name);
/* "main:12;parse:30;+peek:7": outermost first, lines optional, + for an inlined frame. */
uint32_t stream_stack(struct stream *stream, const char *frames);
/* Adds a thread of process 100 and makes it the present track. */
uint32_t stream_thread(struct stream *stream, const char *name, uint32_t tid);
void stream_remark(struct stream *stream, enum remark_kind kind, const char *function,
		   const char *text);

/* Fills in the track and the time. */
void stream_add(struct stream *stream, struct event event);
/* site is the call site, as for stream_stack(), or NULL. */
void stream_enter(struct stream *stream, const char *function, const char *site);
/* Lets elapsed ns pass, then ends the call. */
void stream_exit(struct stream *stream, const char *function, uint64_t elapsed,
		 enum exit_kind kind);
void stream_call(struct stream *stream, const char *function, const char *site, uint64_t duration);
void stream_sample(struct stream *stream, const char *frames);
/* Lets the wait's time pass too. */
void stream_wait(struct stream *stream, const char *frames, enum wait_kind kind, uint64_t blocked,
		 uint64_t runnable);
void stream_allocate(struct stream *stream, const char *frames, uint64_t address, uint64_t size);
void stream_free(struct stream *stream, const char *frames, uint64_t address);

/* Adds EVENT_END, the first time, and gives the whole stream to sink. */
void stream_play(struct stream *stream, struct event_sink sink);
/* The same, to a collector. The profile belongs to the stream, until the next call. */
const struct profile *stream_profile(struct stream *stream, struct collector_options options);
