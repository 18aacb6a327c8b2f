/* The live view on a terminal: draws the board and reads keys. */
#pragma once

#include "base/error.h"
#include "top/live.h"

/* What a key asks of the recording. */
enum screen_request {
	REQUEST_NONE,
	REQUEST_QUIT,
	REQUEST_SAVE,
	REQUEST_TOGGLE_TRACING
};

/* Fails unless stdin and stdout are a terminal. Changes nothing. */
bool screen_check(GError **error);
struct screen *screen_open(struct live *live, GError **error);
/* Gives the terminal back as it was. */
void screen_close(struct screen *screen);

void screen_resize(struct screen *screen);
/* After live_update(). summary is the line under the title. */
void screen_update(struct screen *screen, const char *summary);
/* Shown for a few seconds, in place of the keys. */
void screen_say(struct screen *screen, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Acts on the keys typed, up to the first that makes a request. Never blocks. */
enum screen_request screen_read_keys(struct screen *screen);
const struct function_profile *screen_selection(const struct screen *screen);
