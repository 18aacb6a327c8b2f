/* What btprof says on stderr while it records. */
#pragma once

#include "cli/session.h"

struct status {
	bool announced;
	uint64_t shown_at;
	struct recorder_status shown;
};

/* Says once that probes are live, and on a terminal keeps one line up to date. */
void status_update(struct status *status, const struct session *session);
void status_clear(const struct status *status);
void status_say_written(const struct session *session);
