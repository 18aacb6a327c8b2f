/* Turns one event stream, from EVENT_BEGIN to EVENT_END, into the bytes of a capture. */
#pragma once

#include "capture/catalog.h"
#include "capture/event.h"

struct byte_sink {
	void (*write)(void *self, const void *bytes, size_t size);
	void *self;
};

struct capture_writer *capture_writer_create(const struct catalog *catalog, struct byte_sink sink);
/* Drops what has not been flushed. */
void capture_writer_destroy(struct capture_writer *writer);

void capture_writer_add(struct capture_writer *writer, const struct event *events, size_t count);
/* Hands over all events and catalog entries so far. What has been written is then readable. */
void capture_writer_flush(struct capture_writer *writer);
/* Just after a flush: gives sink the bytes that these events would add, and then forgets them. */
void capture_writer_preview(struct capture_writer *writer, const struct event *events, size_t count,
			    struct byte_sink sink);
