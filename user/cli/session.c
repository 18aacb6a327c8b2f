#include "cli/session.h"

#include "base/system.h"

#include <sys/utsname.h>

#define SYNC_PERIOD (250 * MILLISECOND)

static void describe_run(struct session *session, const char *label)
{
	const struct record_settings *settings = session->settings;
	struct catalog *catalog = session->catalog;
	struct utsname system;
	uname(&system);
	catalog->run = (struct run){
		.label = catalog_string(catalog, label),
		.target = catalog_string(catalog, target_description(session->target)),
		.invocation = catalog_string(catalog, settings->invocation),
		.host = catalog_string(catalog, system.nodename),
		.kernel = catalog_string(catalog, system.release),
		.wall_offset = g_get_real_time() * 1000 - (int64_t)monotonic_now(),
		.slow = settings->report.slow,
		.pid = target_first_pid(session->target),
		.frequency = settings->record.frequency,
		.features = settings->features,
	};
}

static void consume(void *self, const struct event *events, size_t count)
{
	const struct session *session = self;
	struct event_sink report = report_sink(session->report);
	report.consume(report.self, events, count);
	if (session->observer.consume)
		session->observer.consume(session->observer.self, events, count);
}

struct session *session_start(const struct record_settings *settings, struct target *target,
			      const char *label, struct event_sink observer, GError **error)
{
	g_autoptr(Session) session = g_new(struct session, 1);
	*session = (struct session){
		.settings = settings,
		.target = target,
		.catalog = catalog_create(),
		.observer = observer,
		.report_options = settings->report,
		.written = g_ptr_array_new_with_free_func(g_free),
	};
	if (settings->every)
		session->report_options.carried = &session->carried;
	session->recorder = recorder_create(&settings->record, target, session->catalog, error);
	if (!session->recorder)
		return NULL;
	describe_run(session, label);
	session->report = report_open(&session->report_options, session->catalog, error);
	if (!session->report)
		return NULL;
	recorder_start(session->recorder, (struct event_sink){ consume, session });
	session->started = session->window_started = monotonic_now();
	return g_steal_pointer(&session);
}

void session_destroy(struct session *session)
{
	if (!session)
		return;
	recorder_destroy(session->recorder);
	g_clear_pointer(&session->report, report_destroy);
	catalog_destroy(session->catalog);
	g_datalist_clear(&session->carried);
	g_ptr_array_unref(session->written);
	g_free(session);
}

static bool rotate(struct session *session, GError **error)
{
	/* Opened first, so that the run still has a window to end in if this fails. */
	struct report *next = report_open(&session->report_options, session->catalog, error);
	if (!next)
		return false;
	recorder_end_window(session->recorder);
	/* Only a control client asks for the paths, and memory must stay flat. */
	bool finished = report_finish(session->report,
				      session->settings->control ? session->written : NULL, error);
	report_destroy(session->report);
	session->report = next;
	session->synced = 0;
	catalog_forget_notes(session->catalog);
	recorder_begin_window(session->recorder, (struct event_sink){ consume, session });
	return finished;
}

bool session_poll(struct session *session, GError **error)
{
	if (!recorder_poll(session->recorder, error))
		return false;
	uint64_t now = monotonic_now(), every = session->settings->every;
	/*
	 * A capture replaces the old file as soon as the names are known to be right: if it fills
	 * its disk, it is kept only once it is in place.
	 */
	if (now - session->synced >= SYNC_PERIOD && recorder_ready(session->recorder)) {
		session->synced = now;
		report_sync(session->report);
	}
	if (!every || now - session->window_started < every || session_is_over(session))
		return true;
	session->window_started = now - (now - session->window_started) % every;
	return rotate(session, error);
}

int session_patience(const struct session *session)
{
	uint64_t now = monotonic_now(), end = session->started + session->settings->duration;
	return end > now ? (int)MIN((end - now) / MILLISECOND + 1, SESSION_POLL_MS)
			 : SESSION_POLL_MS;
}

bool session_is_over(const struct session *session)
{
	uint64_t duration = session->settings->duration;
	return (duration && monotonic_now() - session->started >= duration) ||
	       target_finished(session->target);
}

bool session_finish(struct session *session, GError **error)
{
	GError *stopping = NULL, *writing = NULL;
	bool ran = recorder_ready(session->recorder) || !*error; /* else the names were wrong */
	recorder_stop(session->recorder, ran ? &stopping : NULL);
	if (ran)
		report_finish(session->report, session->written, &writing);
	keep_failure(error, stopping);
	keep_failure(error, writing);
	return !*error;
}
