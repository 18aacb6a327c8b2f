/* One recording from the command line's side: its target, recorder and outputs. */
#pragma once

#include "cli/record_options.h"

struct session {
	const struct record_settings *settings;
	struct target *target;
	struct catalog *catalog;
	struct recorder *recorder;
	struct report *report;	    /* of the present window */
	struct event_sink observer; /* optional: it gets every event too */
	struct report_options report_options;
	GData *carried;
	uint64_t started, window_started, synced;
	GPtrArray *written; /* the paths of finished outputs */
};

/* Attaches to the target and goes live. label may be NULL. settings and target must outlive it. */
struct session *session_start(const struct record_settings *settings, struct target *target,
			      const char *label, struct event_sink observer, GError **error);
/* Without session_finish(), existing output files stay as they were. */
void session_destroy(struct session *session);
typedef struct session Session;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_destroy)

/* Call it when recorder_fd() is readable, and at least every SESSION_POLL_MS. Rotates outputs. */
#define SESSION_POLL_MS 25
bool session_poll(struct session *session, GError **error);
/* How many ms may pass before the next session_poll(). */
int session_patience(const struct session *session);
/* -d has passed, or the target has ended. */
bool session_is_over(const struct session *session);
/*
 * Stops, prints the views and completes the outputs. *error may hold the failure that ended the
 * run: what was recorded until then is kept all the same.
 */
bool session_finish(struct session *session, GError **error);
