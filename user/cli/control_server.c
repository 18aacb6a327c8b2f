#include "cli/control_server.h"

#include "base/system.h"
#include "base/text.h"
#include "cli/control_protocol.h"
#include "cli/signals.h"
#include "cli/status.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

struct server {
	const struct record_settings *settings;
	struct target *watched;
	struct target_options run_target;
	struct target *target; /* of the present run */
	struct session *session;
	struct status status;
	GString *written; /* by runs that have ended, and not yet told to a client */
	bool untold_run;  /* one ended by itself, so the next stop is no error */
	struct owner owner;
	struct sockaddr_un address;
	int listener;
};

/* With the owner's rights and no others, so that the path cannot lead root anywhere. */
static bool as_owner(struct server *server, bool (*act)(struct server *server))
{
	gid_t gid = setfsgid(server->owner.gid);
	uid_t uid = setfsuid(server->owner.uid);
	bool done = act(server);
	int cause = errno;
	setfsuid(uid);
	setfsgid(gid);
	errno = cause;
	return done;
}

static bool remove_socket(struct server *server)
{
	struct stat file;
	return !lstat(server->address.sun_path, &file) && S_ISSOCK(file.st_mode) &&
	       !unlink(server->address.sun_path);
}

static bool bind_socket(struct server *server)
{
	AUTO_CLOSE int other = control_connect(&server->address);
	if (other < 0 && errno == ECONNREFUSED)
		remove_socket(server); /* left by a btprof that was killed */
	/* The file takes its mode from the socket. */
	return !fchmod(server->listener, S_IRUSR | S_IWUSR) &&
	       !bind(server->listener, (const struct sockaddr *)&server->address,
		     sizeof server->address);
}

static bool open_socket(struct server *server, GError **error)
{
	const char *path = server->settings->control;
	if (!control_address(path, &server->address, error))
		return false;
	server->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (server->listener >= 0 && as_owner(server, bind_socket) &&
	    !listen(server->listener, SOMAXCONN))
		return true;
	if (errno == EADDRINUSE)
		return fail(
			error,
			"%s is in use: end the btprof that listens there, or choose another path",
			path);
	return fail_errno(error, "cannot listen on %s (choose a folder that you can write to)",
			  path);
}

/* *error may hold the failure that ends the run. */
static bool end_run(struct server *server, GError **error)
{
	if (!server->session)
		return true;
	status_clear(&server->status);
	bool finished = session_finish(server->session, error);
	status_say_written(server->session);
	const GPtrArray *paths = server->session->written;
	for (guint i = 0; i < paths->len; i++) {
		/* The client may be in another folder. */
		g_autofree char *path = g_canonicalize_filename(paths->pdata[i], NULL);
		g_autofree char *printable = text_printable(path);
		g_string_append_printf(server->written, "%s\n", printable);
	}
	g_clear_pointer(&server->session, session_destroy);
	g_clear_pointer(&server->target, target_close);
	server->untold_run = true;
	return finished;
}

static bool start_run(struct server *server, const char *name, GError **error)
{
	server->target = target_open(&server->run_target, error);
	if (server->target)
		server->session = session_start(server->settings, server->target,
						*name ? name : server->settings->label,
						(struct event_sink){ 0 }, error);
	if (!server->session) {
		g_clear_pointer(&server->target, target_close);
		return false;
	}
	server->status = (struct status){ 0 };
	status_update(&server->status, server->session);
	return true;
}

static bool obey(struct server *server, const char *request, GError **error)
{
	if (g_str_has_prefix(request, CONTROL_START))
		return end_run(server, error) &&
		       start_run(server, request + strlen(CONTROL_START), error);
	if (strcmp(request, CONTROL_STOP) != 0)
		return fail(error, "the request is neither start nor stop");
	if (!server->session && !server->untold_run)
		return fail(
			error,
			"no run is going on: begin one with `btprof control SOCKET start NAME`");
	return end_run(server, error);
}

static bool is_from_owner(const struct server *server, int connection)
{
	struct ucred peer;
	socklen_t size = sizeof peer;
	return !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
	       (peer.uid == 0 || peer.uid == server->owner.uid);
}

static void answer(struct server *server)
{
	AUTO_CLOSE int connection = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
	if (connection < 0 || !is_from_owner(server, connection))
		return;
	/* A client that says nothing must not hold up the run. */
	const struct timeval patience = { .tv_sec = 1 };
	setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
	setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
	g_autoptr(GString) request =
		control_receive(connection, strlen(CONTROL_START) + CONTROL_LONGEST_NAME);
	if (!request || !request->len)
		return;
	g_autoptr(GError) error = NULL;
	bool obeyed = obey(server, request->str, &error);
	g_autoptr(GString) reply = g_string_new(obeyed ? server->written->str : error->message);
	control_send(connection, g_string_prepend_c(reply, obeyed ? 0 : ERROR_FAILED));
	g_string_truncate(server->written, 0);
	server->untold_run = false;
}

static void advance_run(struct server *server)
{
	g_autoptr(GError) error = NULL;
	if (session_poll(server->session, &error) && !session_is_over(server->session))
		status_update(&server->status, server->session);
	else if (!end_run(server, &error))
		say("%s", error->message);
}

static bool serve(struct server *server, int signals, GError **error)
{
	target_release(server->watched);
	say("waiting on %s with no probes in", server->settings->control);
	while (!signals_read(signals, server->watched, NULL) && !target_finished(server->watched)) {
		struct pollfd wakers[] = {
			{ server->listener, POLLIN },
			{ signals, POLLIN },
			{ target_fd(server->watched), POLLIN },
			{ server->session ? recorder_fd(server->session->recorder) : -1, POLLIN },
		};
		poll(wakers, G_N_ELEMENTS(wakers), SESSION_POLL_MS);
		target_poll(server->watched);
		target_forget(server->watched, UINT64_MAX);
		if (server->session)
			advance_run(server);
		if (wakers[0].revents)
			answer(server);
	}
	return end_run(server, error);
}

bool control_serve(const struct record_settings *settings, struct target *target, int signals,
		   GError **error)
{
	g_autoptr(GString) written = g_string_new(NULL);
	g_autoptr(GArray) command = g_array_new(FALSE, FALSE, sizeof(pid_t));
	struct server server = { settings,
				 target,
				 settings->target,
				 .written = written,
				 .owner = owner_invoking(),
				 .listener = -1 };
	bool served = open_socket(&server, error);
	if (served) {
		served = target_listen(target, (struct target_listener){ 0 }, error);
		if (settings->target.kind == TARGET_COMMAND) {
			pid_t pid = (pid_t)target_first_pid(target);
			server.run_target = (struct target_options){
				TARGET_PIDS, g_array_append_val(command, pid), .children = true
			};
		}
		served = served && serve(&server, signals, error);
		as_owner(&server, remove_socket);
	} else {
		target_abort(target);
	}
	close_fd(&server.listener);
	return served;
}
