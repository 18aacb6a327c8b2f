#pragma once

#include "capture/capture.h"

/* Sends all of a capture to sink. Shows progress after a second, and says if the file is cut. */
void replay(struct capture *capture, struct event_sink sink);
