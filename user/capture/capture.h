/*
 * Replays a capture. Whatever the file holds, what comes out keeps the promises of event.h: a
 * file that is cut or damaged is read up to that point, and its stream is then closed properly.
 */
#pragma once

#include "base/error.h"
#include "capture/catalog.h"
#include "capture/event.h"

/* "-" is standard input. Reads up to the first event, so the catalog's .run is set. */
struct capture *capture_open(const char *path, GError **error);
void capture_close(struct capture *capture);
typedef struct capture Capture;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Capture, capture_close)

/* It grows during the replay, and lives as long as the capture. */
struct catalog *capture_catalog(const struct capture *capture);
const char *capture_path(const struct capture *capture);

/* Sends the next few milliseconds' worth of events. Returns false once EVENT_END has been sent. */
bool capture_step(struct capture *capture, struct event_sink sink);
/* From 0 to 1; negative if the file's size is unknown. */
double capture_progress(const struct capture *capture);
/* After the replay: what was wrong with the file, or NULL. It is a note in the catalog too. */
const char *capture_damage(const struct capture *capture);
