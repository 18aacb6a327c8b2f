/* --control SOCKET: runs begin and end as `btprof control` asks. */
#pragma once

#include "cli/session.h"

/* Serves until a signal or the target's end. target is only watched: each run opens its own. */
bool control_serve(const struct record_settings *settings, struct target *target, int signals,
		   GError **error);
