/* btprof TARGET [options] */
#include "base/system.h"
#include "cli/control_server.h"
#include "cli/signals.h"
#include "cli/status.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>

enum {
	OPTION_EVERY = 0x180,
	OPTION_CONTROL
};

static const struct argp_option options[] = {
	{ NULL, 0, NULL, 0, "Long and scripted runs:", 4 },
	{ "every", OPTION_EVERY, "TIME", 0, "Begin new outputs this often" },
	{ "control", OPTION_CONTROL, "SOCKET", 0, "Wait, with no probes in, for `btprof control`" },
	{ "version", 'V', NULL, 0, "Show the version", -1 },
	{ 0 },
};

static const char documentation[] =
	"Exact calls, times and call trees of a running process. Examples:\n"
	"  sudo btprof -p PID -f func1,func2       trace two functions until Ctrl-C\n"
	"  sudo btprof -p PID -d 10s -o cpu.html   sample for ten seconds\n"
	"  sudo btprof -f 'parse*' --tree -- ./prog\n"
	"  sudo btprof -p PID -f handle --slow 50ms --args\n"
	"  sudo btprof -p PID -f 'py:app.*' -o app.prof"
	"\v"
	"Other commands, each with its own --help:\n"
	"  btprof top TARGET              the table, live\n"
	"  btprof report CAPTURE          any view or export of a saved capture\n"
	"  btprof compare CAPTURE...      functions by runs\n"
	"  btprof list (-p PID | FILE)    what can be traced, and how\n"
	"  btprof control SOCKET ...      start or stop a run of --control\n"
	"  btprof doctor                  what this machine allows";

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct record_settings *settings = state->input;
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = settings;
		return 0;
	case OPTION_EVERY:
		if (cli_parse_duration(state, "--every", argument, &settings->every))
			return EINVAL;
		settings->every = MAX(settings->every, 1); /* so that 0 is refused as too short */
		return 0;
	case OPTION_CONTROL:
		settings->control = argument;
		return 0;
	case 'V':
		puts("btprof " BTPROF_VERSION);
		return CLI_ANSWERED;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static bool record(const struct record_settings *settings, struct target *target, int signals,
		   GError **error)
{
	g_autoptr(Session) session =
		session_start(settings, target, settings->label, (struct event_sink){ 0 }, error);
	if (!session) {
		target_abort(target);
		return false;
	}
	struct status status = { 0 };
	while (session_poll(session, error)) {
		status_update(&status, session);
		if (session_is_over(session) || signals_read(signals, target, NULL))
			break;
		struct pollfd wakers[] = { { signals, POLLIN },
					   { recorder_fd(session->recorder), POLLIN } };
		poll(wakers, G_N_ELEMENTS(wakers), session_patience(session));
	}
	status_clear(&status);
	bool finished = session_finish(session, error);
	status_say_written(session);
	return finished;
}

int command_record(int argc, char **argv, GError **error)
{
	static const struct argp_child children[] = { { &record_options_parser }, { 0 } };
	static const struct argp parser = { options, parse_option,
					    "(-p PID | -a | --cgroup PATH | -- COMMAND...)",
					    documentation, children };
	g_auto(RecordSettings) settings;
	record_settings_init(&settings, argv + 1);
	int status;
	if (!cli_parse(&parser, "btprof", argc, argv, &settings, &status))
		return status;
	if (!record_settings_complete(&settings, error))
		return 0;

	AUTO_CLOSE int signals = signals_open();
	struct target *target = target_open(&settings.target, error);
	if (!target)
		return 0;
	bool recorded = settings.control ? control_serve(&settings, target, signals, error)
					 : record(&settings, target, signals, error);

	status = wait_for_command(&settings, target, signals);
	target_close(target);
	return recorded ? status : 0;
}
