/* Captures in memory, and event streams as text that tests can compare. */
#pragma once

#include "capture/capture.h"
#include "capture/writer.h"

struct byte_sink bytes_sink(GByteArray *bytes);
struct event_sink writer_sink(struct capture_writer *writer);
/* As capture_open(). */
struct capture *capture_of_bytes(const void *bytes, size_t size, GError **error);

/* Takes events down, and aborts if the stream breaks a promise of event.h. */
struct transcript {
	const struct catalog *catalog;
	GString *text;	  /* one line an event; times count from EVENT_BEGIN */
	GHashTable *open; /* track -> GArray of its open ENTERs */
	uint64_t start, count;
	bool ended;
};

struct transcript *transcript_create(const struct catalog *catalog);
void transcript_destroy(struct transcript *transcript);
typedef struct transcript Transcript;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Transcript, transcript_destroy)

struct event_sink transcript_sink(struct transcript *transcript);
/* Replays the whole capture. */
struct transcript *transcript_of(struct capture *capture);
