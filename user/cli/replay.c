#include "cli/replay.h"

#include "base/system.h"
#include "base/text.h"

#include <stdio.h>

#define TERMINAL_INTERVAL (100 * MILLISECOND)
#define LOG_INTERVAL (5 * SECOND)
#define CLEAR_LINE "\r\033[K"

static void show_progress(const struct capture *capture, bool on_terminal)
{
	g_autofree char *name = text_printable(capture_path(capture));
	double progress = capture_progress(capture);
	(void)fprintf(stderr, "%sbtprof: reading %s", on_terminal ? CLEAR_LINE : "", name);
	if (progress >= 0)
		(void)fprintf(stderr, ": %.0f%%", 100 * progress);
	(void)fputs(on_terminal ? "" : "\n", stderr);
}

void replay(struct capture *capture, struct event_sink sink)
{
	bool on_terminal = isatty(STDERR_FILENO), shown = false;
	uint64_t due = monotonic_now() + SECOND;
	while (capture_step(capture, sink)) {
		if (monotonic_now() < due)
			continue;
		show_progress(capture, on_terminal);
		shown = true;
		due = monotonic_now() + (on_terminal ? TERMINAL_INTERVAL : LOG_INTERVAL);
	}
	if (shown && on_terminal)
		(void)fputs(CLEAR_LINE, stderr);
	if (capture_damage(capture))
		say("%s: %s", capture_path(capture), capture_damage(capture));
}
