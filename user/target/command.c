#include "target/command.h"

#include "base/owner.h"
#include "base/system.h"

#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* Worked out before the fork, after which the child may not allocate. */
struct launch {
	char *const *words;
	GStrv environment;
	bool changes_user;
	struct owner owner;
	gid_t *groups;
	int group_count;
};

/* What the child sends if it cannot become the command. */
struct launch_failure {
	bool changing_user;
	int cause;
};

static void launch_clear(struct launch *launch)
{
	g_strfreev(launch->environment);
	g_free(launch->groups);
}

static void adopt_account(struct launch *launch, const struct passwd *account)
{
	const char *const settings[][2] = {
		{ "HOME", account->pw_dir },
		{ "USER", account->pw_name },
		{ "LOGNAME", account->pw_name },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
		launch->environment =
			g_environ_setenv(launch->environment, settings[i][0], settings[i][1], true);
	g_autofree char *name = g_strdup(account->pw_name);
	while (getgrouplist(name, launch->owner.gid, launch->groups, &launch->group_count) < 0)
		launch->groups = g_renew(gid_t, launch->groups, launch->group_count);
}

static bool launch_prepare(struct launch *launch, const char *user, GError **error)
{
	launch->environment = g_get_environ();
	launch->owner = owner_invoking();
	if (user && !owner_named(user, &launch->owner, error))
		return false;
	launch->changes_user = launch->owner.uid != geteuid();
	const struct passwd *account = launch->changes_user ? getpwuid(launch->owner.uid) : NULL;
	if (account)
		adopt_account(launch, account);
	return true;
}

/* btprof blocks these for itself. */
static void unblock_signals(void)
{
	static const int taken[] = { SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGWINCH, SIGXFSZ };
	sigset_t set;
	sigemptyset(&set);
	for (size_t i = 0; i < G_N_ELEMENTS(taken); i++)
		sigaddset(&set, taken[i]);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

static bool change_user(const struct launch *launch)
{
	return !setgroups(launch->group_count, launch->groups) && !setgid(launch->owner.gid) &&
	       !setuid(launch->owner.uid);
}

static G_NORETURN void become_command(const struct launch *launch, int channel)
{
	char go;
	if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) != 1)
		_exit(EXIT_FAILURE);
	struct launch_failure failure = { 0 };
	failure.changing_user = launch->changes_user && !change_user(launch);
	if (!failure.changing_user) {
		unblock_signals();
		execvpe(launch->words[0], launch->words, launch->environment);
	}
	failure.cause = errno;
	send(channel, &failure, sizeof failure, MSG_NOSIGNAL);
	_exit(EXIT_FAILURE);
}

static bool explain_failure(const struct launch *launch, int channel, GError **error)
{
	const char *name = launch->words[0];
	struct launch_failure failure;
	if (recv(channel, &failure, sizeof failure, MSG_DONTWAIT) != sizeof failure)
		return fail(error, "'%s' was killed before it began", name);
	errno = failure.cause;
	if (failure.changing_user)
		return fail_errno(error, "cannot run '%s' as user %u", name, launch->owner.uid);
	if (errno == ENOENT && strchr(name, '/') && !access(name, F_OK))
		return fail(error, "cannot run '%s': its interpreter or loader is missing", name);
	if (errno == ENOENT)
		return fail(error, "no such command: '%s'%s", name,
			    access(name, X_OK) ? ""
					       : " (put ./ before a program in this directory)");
	if (errno == EACCES && launch->changes_user)
		return fail(error, "user %u may not run '%s': check its mode, or use --user root",
			    launch->owner.uid, name);
	return fail_errno(error, "cannot run '%s'", name);
}

static bool run_to_first_instruction(struct command *command)
{
	struct pollfd waits[] = {
		{ .fd = tracer_fd(command->tracer), .events = POLLIN },
		{ .fd = command->pidfd, .events = POLLIN },
	};
	while (TEMP_FAILURE_RETRY(poll(waits, G_N_ELEMENTS(waits), -1)) > 0 && !waits[1].revents) {
		struct stop stop;
		if (tracer_take_stop(command->tracer, &stop) && stop.kind == STOP_EXEC)
			return true;
		tracer_answer(command->tracer, 0);
	}
	return false;
}

static bool launch_run(const struct launch *launch, struct command *command, GError **error)
{
	int channel[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel))
		return fail_errno(error, "cannot start '%s'", launch->words[0]);
	AUTO_CLOSE int ours = channel[0];
	command->pid = fork();
	if (!command->pid) {
		close(ours);
		become_command(launch, channel[1]);
	}
	close(channel[1]);
	if (command->pid < 0)
		return fail_errno(error, "cannot start '%s'", launch->words[0]);
	/* Were SIGCHLD ignored, the kernel would throw the command's status away. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP },
		  NULL);
	command->pidfd = (int)syscall(SYS_pidfd_open, command->pid, 0);
	if (command->pidfd < 0)
		return fail_errno(error, "cannot watch '%s'", launch->words[0]);
	command->tracer = tracer_create(command->pid, error);
	if (!command->tracer)
		return false;
	send(ours, "", 1, MSG_NOSIGNAL);
	return run_to_first_instruction(command) || explain_failure(launch, ours, error);
}

struct command *command_start(char *const *words, const char *user, GError **error)
{
	__attribute__((cleanup(launch_clear))) struct launch launch = { .words = words };
	struct command *command = g_new(struct command, 1);
	*command = (struct command){ .pidfd = -1, .status = -1 };
	if (launch_prepare(&launch, user, error) && launch_run(&launch, command, error))
		return command;
	if (command->pid > 0)
		command_wait(command);
	command_destroy(command);
	return NULL;
}

void command_destroy(struct command *command)
{
	command_let_go(command);
	close_fd(&command->pidfd);
	g_free(command);
}

void command_let_go(struct command *command)
{
	if (command->tracer)
		tracer_destroy(g_steal_pointer(&command->tracer), &command->status);
}

static bool await_end(const struct command *command, int milliseconds)
{
	struct pollfd end = { .fd = command->pidfd, .events = POLLIN };
	return end.fd < 0 || TEMP_FAILURE_RETRY(poll(&end, 1, milliseconds)) > 0;
}

bool command_has_ended(const struct command *command)
{
	return await_end(command, 0);
}

void command_signal(const struct command *command, int signal)
{
	syscall(SYS_pidfd_send_signal, command->pidfd, signal, NULL, 0);
}

int command_wait(struct command *command)
{
	command_let_go(command);
	/* Waiting any sooner could take a last ptrace stop, and its signal with it. */
	await_end(command, -1);
	if (command->status < 0 && waitpid(command->pid, &command->status, 0) < 0)
		return EXIT_FAILURE;
	return WIFSIGNALED(command->status) ? 128 + WTERMSIG(command->status)
					    : WEXITSTATUS(command->status);
}
