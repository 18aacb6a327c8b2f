/* btprof top TARGET [options] */
#include "base/system.h"
#include "base/text.h"
#include "cli/signals.h"
#include "cli/status.h"
#include "export/output_path.h"
#include "top/recent.h"
#include "top/screen.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>

/* Whatever a started command or btprof itself prints would wreck the screen, so it waits here. */
struct held_output {
	FILE *file;
	off_t shown;
	int terminal[3]; /* the standard descriptors while they are diverted, or -1 */
};

struct top {
	const struct record_settings *settings;
	struct target *target;
	int signals;
	struct held_output held;
	struct session *session;
	struct live *live;
	struct recent *recent;
	struct screen *screen;
	struct recorder_status status; /* at the last update */
	GArray *first_events;	       /* those that came before session_start() returned */
};

static void divert(struct held_output *held, int standard, int to)
{
	if (!isatty(standard))
		return;
	held->terminal[standard] = fcntl(standard, F_DUPFD_CLOEXEC, 3);
	dup2(to, standard);
}

static void restore(struct held_output *held)
{
	for (int standard = 0; standard < 3; standard++) {
		if (held->terminal[standard] >= 0)
			dup2(held->terminal[standard], standard);
		close_fd(&held->terminal[standard]);
	}
}

static void show_held_output(struct held_output *held)
{
	char buffer[BUFSIZ];
	for (ssize_t size;
	     (size = pread(fileno(held->file), buffer, sizeof buffer, held->shown)) > 0;
	     held->shown += size)
		fwrite(buffer, 1, size, stderr);
}

static struct target *open_target(struct top *top, GError **error)
{
	AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	divert(&top->held, STDIN_FILENO, nothing);
	divert(&top->held, STDOUT_FILENO, fileno(top->held.file));
	divert(&top->held, STDERR_FILENO, fileno(top->held.file));
	struct target *target = target_open(&top->settings->target, error);
	restore(&top->held);
	return target;
}

static void consume(void *self, const struct event *events, size_t count)
{
	struct top *top = self;
	if (!top->live) {
		g_array_append_vals(top->first_events, events, count);
		return;
	}
	live_consume(top->live, events, count);
	recent_consume(top->recent, events, count);
}

static void update(struct top *top, uint64_t now)
{
	struct recorder_status status = recorder_status(top->session->recorder);
	double elapsed = (double)(now - top->live->updated);
	live_update(top->live, now);
	const struct profile *profile = top->live->profile;
	g_autoptr(GString) summary = g_string_new(NULL);
	g_string_printf(summary, "%.0f s", (double)(now - top->session->started) / SECOND);
	if (profile->catalog->run.frequency)
		g_string_append_printf(summary, ", CPU ~%.0f%%",
				       100 * top->live->cpu_rate / SECOND);
	if (profile->resident_count)
		g_string_append_printf(
			summary, ", %s",
			text_bytes((double)profile->resident[profile->resident_count - 1].bytes)
				.text);
	g_string_append_printf(
		summary, ", %s calls/s, probes cost %.1f%% of a CPU, %s lost",
		text_count((double)(status.calls - top->status.calls) * SECOND / elapsed).text,
		100 * (double)(status.overhead - top->status.overhead) / elapsed,
		text_count((double)status.lost).text);
	top->status = status;
	screen_update(top->screen, summary->str);
}

static void save(struct top *top)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *time = output_name_time(g_get_real_time() * 1000);
	g_autofree char *path = g_strdup_printf("top-%s.btprof", time);
	uint64_t length;
	if (!recent_save(top->recent, path, &length, &error)) {
		screen_say(top->screen, "%s", error->message);
		return;
	}
	screen_say(top->screen, "Saved the last %s in %s", text_duration((double)length).text,
		   path);
	g_ptr_array_add(top->session->written, g_steal_pointer(&path));
}

static void toggle_tracing(struct top *top)
{
	g_autoptr(GError) error = NULL;
	const struct function_profile *row = screen_selection(top->screen);
	bool traced = !live_function(top->live, row->function)->traced;
	if (!recorder_set_traced(top->session->recorder, row->function, traced, &error)) {
		screen_say(top->screen, "%s", error->message);
		return;
	}
	struct live_function *function = live_function(top->live, row->function);
	function->traced = traced;
	function->switched = true;
	screen_say(top->screen, "%s %s", traced ? "Tracing" : "No longer tracing", row->name);
}

/* Returns whether to go on. */
static bool serve_keys(struct top *top)
{
	for (enum screen_request request; (request = screen_read_keys(top->screen));) {
		if (request == REQUEST_QUIT)
			return false;
		if (request == REQUEST_SAVE)
			save(top);
		else
			toggle_tracing(top);
	}
	return true;
}

static void watch(struct top *top, GError **error)
{
	struct session *session = top->session;
	while (session_poll(session, error) && !session_is_over(session)) {
		bool resized = false;
		if (signals_read(top->signals, top->target, &resized))
			return;
		if (resized)
			screen_resize(top->screen);
		uint64_t now = monotonic_now();
		if (now - top->live->updated >= SECOND)
			update(top, now);
		struct pollfd wakers[] = { { STDIN_FILENO, POLLIN },
					   { top->signals, POLLIN },
					   { recorder_fd(session->recorder), POLLIN } };
		poll(wakers, G_N_ELEMENTS(wakers), session_patience(session));
		if (wakers[0].revents & (POLLHUP | POLLERR) || !serve_keys(top)) {
			target_signal_command(top->target, SIGINT); /* as Ctrl-C would */
			return;
		}
	}
}

static bool run_session(struct top *top, GError **error)
{
	g_autoptr(GArray) first_events = g_array_new(FALSE, FALSE, sizeof(struct event));
	top->first_events = first_events;
	g_autoptr(Session) session = session_start(top->settings, top->target, top->settings->label,
						   (struct event_sink){ consume, top }, error);
	if (!session) {
		target_abort(top->target);
		return false;
	}
	top->session = session;
	top->live = live_create(session->catalog, top->settings->report.raw);
	top->recent = recent_create(session->catalog);
	consume(top, (const void *)first_events->data, first_events->len);
	top->screen = screen_open(top->live, error);
	if (top->screen) {
		divert(&top->held, STDERR_FILENO, fileno(top->held.file));
		watch(top, error);
		restore(&top->held);
		screen_close(top->screen);
	} else {
		target_abort(top->target);
	}
	show_held_output(&top->held);
	bool finished = session_finish(session, error);
	status_say_written(session);
	recent_destroy(top->recent);
	live_destroy(top->live);
	return finished;
}

static int run(struct top *top, GError **error)
{
	AUTO_CLOSE int signals = signals_open();
	top->signals = signals;
	top->target = open_target(top, error);
	if (!top->target)
		return 0;
	bool recorded = run_session(top, error);
	int status = wait_for_command(top->settings, top->target, signals);
	target_close(top->target);
	return recorded ? status : 0;
}

int command_top(int argc, char **argv, GError **error)
{
	struct argp parser = record_options_parser;
	parser.args_doc = "(-p PID | -a | --cgroup PATH | -- COMMAND...)";
	parser.doc = "Shows what each function does, second by second. Example:\n"
		     "  sudo btprof top -p PID"
		     "\v"
		     "Keys: arrows select; enter shows callers and callees; h the histogram; esc "
		     "goes back; t starts or stops tracing the selected function; s sorts; / "
		     "filters; w saves a capture; q quits and prints the table.";
	g_auto(RecordSettings) settings;
	record_settings_init(&settings, argv);
	settings.record.adjustable = true;
	int status;
	if (!cli_parse(&parser, "btprof top", argc, argv, &settings, &status))
		return status;
	if (!record_settings_complete(&settings, error) || !screen_check(error))
		return 0;
	settings.report.screen_taken = true;
	struct top top = { &settings, .held = { tmpfile(), .terminal = { -1, -1, -1 } } };
	if (!top.held.file) {
		fail_errno(error, "cannot make a temporary file");
		return 0;
	}
	fcntl(fileno(top.held.file), F_SETFD, FD_CLOEXEC);
	status = run(&top, error);
	show_held_output(&top.held);
	fclose(top.held.file);
	return status;
}
