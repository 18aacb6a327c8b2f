/* The latest stretch of a live stream, held in bounded memory and ready to save as a capture. */
#pragma once

#include "base/error.h"
#include "capture/catalog.h"
#include "capture/event.h"

struct recent *recent_create(const struct catalog *catalog);
void recent_destroy(struct recent *recent);

void recent_consume(struct recent *recent, const struct event *events, size_t count);
/*
 * Writes what has come since the last save, or since memory was last full; *length is its ns.
 * After a failure it is all still held.
 */
bool recent_save(struct recent *recent, const char *path, uint64_t *length, GError **error);
