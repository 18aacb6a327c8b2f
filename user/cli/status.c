#include "cli/status.h"

#include "base/system.h"
#include "base/text.h"
#include "export/names.h"

#include <stdio.h>

#define REFRESH_PERIOD (500 * MILLISECOND)
#define LONGEST_TARGET_NAME 44

static void announce(const struct session *session)
{
	const struct record_settings *settings = session->settings;
	uint32_t functions = recorder_status(session->recorder).functions;
	g_autoptr(GString) line = g_string_new(NULL);
	if (functions)
		g_string_printf(line, "tracing %u function%s in", functions, plural(functions));
	else if (settings->record.patterns->len || settings->record.memory ||
		 !settings->record.frequency)
		g_string_printf(line, "tracing");
	else
		g_string_printf(line, "sampling at %u Hz in", settings->record.frequency);

	g_autofree char *target = text_cut(session->catalog->run.target, LONGEST_TARGET_NAME);
	g_string_append_printf(line, " %s", target);
	if (settings->duration)
		g_string_append_printf(line, " for %s",
				       text_duration((double)settings->duration).text);
	else if (settings->target.kind != TARGET_COMMAND && !settings->control)
		g_string_append(line, "; Ctrl-C ends it");
	say("%s", line->str);
}

static void draw(struct status *status, const struct session *session, uint64_t now)
{
	struct recorder_status latest = recorder_status(session->recorder);
	double elapsed = (double)(now - status->shown_at), per_second = SECOND / elapsed;
	g_autoptr(GString) line = g_string_new(NULL);
	g_string_printf(line, "\r%.0f s", (double)(now - session->started) / SECOND);
	if (session->catalog->run.features & (RUN_CALLS | RUN_MEMORY))
		g_string_append_printf(
			line, ", %s calls/s, probes cost %.1f%% of a CPU",
			text_count((double)(latest.calls - status->shown.calls) * per_second).text,
			100 * (double)(latest.overhead - status->shown.overhead) / elapsed);
	if (session->settings->record.frequency)
		g_string_append_printf(line, ", %s samples",
				       text_count((double)latest.samples).text);
	fprintf(stderr, "%s, %s lost\033[K", line->str, text_count((double)latest.lost).text);
	status->shown = latest;
	status->shown_at = now;
}

void status_update(struct status *status, const struct session *session)
{
	uint64_t now = monotonic_now();
	if (!status->announced && recorder_ready(session->recorder)) {
		announce(session);
		*status = (struct status){ true, now };
	}
	if (status->announced && now - status->shown_at >= REFRESH_PERIOD && isatty(STDERR_FILENO))
		draw(status, session, now);
}

void status_clear(const struct status *status)
{
	if (status->announced && isatty(STDERR_FILENO))
		fputs("\r\033[K", stderr);
}

void status_say_written(const struct session *session)
{
	for (guint i = 0; i < session->written->len; i++)
		say("wrote %s", (const char *)session->written->pdata[i]);
}
