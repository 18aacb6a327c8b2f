/* btprof control SOCKET (start NAME | stop) */
#include "base/system.h"
#include "cli/cli.h"
#include "cli/control_protocol.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define START_UP_TIME (3 * SECOND)
#define RETRY_US 20000

static error_t collect_word(int key, char *argument, struct argp_state *state)
{
	if (key != ARGP_KEY_ARG)
		return ARGP_ERR_UNKNOWN;
	g_ptr_array_add(state->input, argument);
	return 0;
}

static bool compose(const GPtrArray *words, GString *request, GError **error)
{
	const char *verb = words->len > 1 ? words->pdata[1] : "";
	if (!g_ascii_strcasecmp(verb, "stop") && words->len == 2) {
		g_string_assign(request, CONTROL_STOP);
		return true;
	}
	if (g_ascii_strcasecmp(verb, "start") || words->len > 3)
		return fail_usage(error, "write: btprof control SOCKET (start NAME | stop)");
	const char *name = words->len == 3 ? words->pdata[2] : "";
	g_string_printf(request, CONTROL_START "%s", name);
	return strlen(name) <= CONTROL_LONGEST_NAME ||
	       fail_usage(error, "a run's name may have up to %d bytes", CONTROL_LONGEST_NAME);
}

/* A script may say start on the line after the one that put btprof in the background. */
static int connect_when_listening(const struct sockaddr_un *address, const GString *request)
{
	bool waits = g_str_has_prefix(request->str, CONTROL_START);
	uint64_t deadline = monotonic_now() + START_UP_TIME;
	int connection;
	while ((connection = control_connect(address)) < 0 && waits &&
	       (errno == ENOENT || errno == ECONNREFUSED) && monotonic_now() < deadline)
		g_usleep(RETRY_US);
	return connection;
}

static bool ask(const char *path, const GString *request, GError **error)
{
	struct sockaddr_un address;
	if (!control_address(path, &address, error))
		return false;
	AUTO_CLOSE int connection = connect_when_listening(&address, request);
	if (connection < 0 && errno == EACCES)
		return fail(error, "%s belongs to another user: only its owner may use it", path);
	if (connection < 0)
		return fail_errno(error, "no btprof listens on %s (start one with --control)",
				  path);
	g_autoptr(GString) reply =
		control_send(connection, request) ? control_receive(connection, G_MAXSSIZE) : NULL;
	if (!reply || !reply->len)
		return fail(error,
			    "the btprof on %s ended, or refused this user, without an answer",
			    path);
	if (reply->str[0])
		return fail(error, "%s", reply->str + 1);
	return (fputs(reply->str + 1, stdout) != EOF && !fflush(stdout)) ||
	       fail_errno(error, "cannot write standard output");
}

int command_control(int argc, char **argv, GError **error)
{
	static const struct argp parser = {
		.parser = collect_word,
		.args_doc = "SOCKET start [NAME]\nSOCKET stop",
		.doc = "Brackets a region for a btprof that was started with --control SOCKET.\v"
		       "start returns once probes are live, after ending any run. Each prints the "
		       "paths that it wrote, one a line.",
	};
	g_autoptr(GPtrArray) words = g_ptr_array_new();
	g_autoptr(GString) request = g_string_new(NULL);
	int status;
	if (cli_parse(&parser, "btprof control", argc, argv, words, &status) &&
	    compose(words, request, error))
		ask(words->pdata[0], request, error);
	return status;
}
