#include "target/tracer.h"

#include "base/system.h"
#include "target/procfs.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
#define HOLD_SIGNALS (SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGCHLD))
#define IGNORED_BY_DEFAULT (HOLD_SIGNALS | SIGNAL_BIT(SIGCONT))

struct tracer {
	pid_t command;
	int status; /* the command's, or -1 */
	pthread_t thread;
	int seize_errno;
	sem_t seized, answered;
	int stop_ready; /* an eventfd */
	struct stop stop;
	unsigned answer;
};

static long trace(int request, pid_t tid, long address, long data)
{
	return syscall(SYS_ptrace, request, tid, address, data);
}

/* The thread ends by being cancelled, which may happen only where it waits. */
static void allow_cancel(bool allow)
{
	pthread_setcancelstate(allow ? PTHREAD_CANCEL_ENABLE : PTHREAD_CANCEL_DISABLE, NULL);
}

static unsigned ask(struct tracer *tracer, enum stop_kind kind, pid_t tid)
{
	tracer->stop = (struct stop){ kind, tid };
	eventfd_write(tracer->stop_ready, 1);
	allow_cancel(true);
	TEMP_FAILURE_RETRY(sem_wait(&tracer->answered));
	allow_cancel(false);
	return tracer->answer;
}

bool thread_can_be_held(uint32_t tid)
{
	struct task_status status;
	return proc_status(tid, &status) && (~status.blocked & HOLD_SIGNALS);
}

#ifdef __x86_64__
static bool is_ignored(pid_t tid, int signal)
{
	struct task_status status;
	return proc_status(tid, &status) &&
	       (SIGNAL_BIT(signal) & (status.ignored | (IGNORED_BY_DEFAULT & ~status.caught)));
}

/*
 * The kernel drops an ignored signal unseen, unless the thread is traced: then it wakes the thread,
 * and calls such as epoll_wait fail with EINTR. Have the call made again instead.
 */
static void undo_interruption(pid_t tid, int signal)
{
	const long restart_unless_handled = 514; /* the kernel's ERESTARTNOHAND */
	struct user_regs_struct registers = { 0 };
	if (trace(PTRACE_GETREGS, tid, 0, (long)&registers) || (long)registers.rax != -EINTR ||
	    (long)registers.orig_rax < 0 || registers.orig_rax == SYS_close ||
	    !is_ignored(tid, signal))
		return;
	trace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), -restart_unless_handled);
}
#else
/* Here the call's result has replaced its first argument, so it cannot be made again. */
static void undo_interruption(pid_t tid, int signal)
{
}
#endif

static bool may_be_hold(pid_t tid, int signal)
{
	siginfo_t info = { 0 };
	return (SIGNAL_BIT(signal) & HOLD_SIGNALS) &&
	       !trace(PTRACE_GETSIGINFO, tid, 0, (long)&info) && info.si_code == SI_KERNEL;
}

static bool is_main_thread(pid_t tid)
{
	return !tgkill(tid, tid, 0) || errno != ESRCH;
}

static unsigned ask_at_exec(struct tracer *tracer, pid_t pid)
{
	/* A thread that took its process's id obeys ptrace only once this stop is waited for. */
	waitid(P_PID, pid, &(siginfo_t){ 0 }, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
	return ask(tracer, STOP_EXEC, pid);
}

static void serve_stop(struct tracer *tracer, pid_t tid, int event, int signal)
{
	unsigned answer = 0;
	if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
		/* Stopped by job control: it stays so until SIGCONT. */
		trace(PTRACE_LISTEN, tid, 0, 0);
		return;
	}
	if (event == PTRACE_EVENT_EXEC)
		answer = ask_at_exec(tracer, tid);
	else if (event == PTRACE_EVENT_STOP && is_main_thread(tid))
		answer = ask(tracer, STOP_FORK, tid);
	else if (!event && may_be_hold(tid, signal))
		answer = ask(tracer, STOP_SIGNAL, tid);
	if (!event)
		undo_interruption(tid, signal);
	trace(answer & ANSWER_LET_GO ? PTRACE_DETACH : PTRACE_CONT, tid, 0,
	      event || (answer & ANSWER_SWALLOW) ? 0 : signal);
}

/* Until its tracer has waited for a dead process, its parent cannot. */
static void serve_exit(struct tracer *tracer, pid_t tid)
{
	int status;
	if (waitpid(tid, &status, __WALL | __WNOTHREAD | WNOHANG) != tracer->command)
		return;
	tracer->status = status;
	tracer->command = 0;
}

static bool next_report(siginfo_t *report)
{
	/* A stop that is only looked at keeps its signal, should btprof be killed just then. */
	int options = WEXITED | WNOWAIT | __WALL | __WNOTHREAD;
	allow_cancel(true);
	long failed = TEMP_FAILURE_RETRY(waitid(P_ALL, 0, report, options));
	allow_cancel(false);
	return !failed;
}

static void *serve(void *data)
{
	struct tracer *tracer = data;
	allow_cancel(false);
	/* The command waits for this thread at each of its signals. */
	setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
	long options =
		PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;
	tracer->seize_errno = trace(PTRACE_SEIZE, tracer->command, 0, options) ? errno : 0;
	sem_post(&tracer->seized);
	for (siginfo_t report; next_report(&report);) {
		if (report.si_code == CLD_TRAPPED || report.si_code == CLD_STOPPED)
			serve_stop(tracer, report.si_pid, report.si_status >> 8,
				   report.si_status & 0xff);
		else
			serve_exit(tracer, report.si_pid);
	}
	return NULL;
}

static void tracer_free(struct tracer *tracer)
{
	close_fd(&tracer->stop_ready);
	sem_destroy(&tracer->answered);
	sem_destroy(&tracer->seized);
	g_free(tracer);
}

struct tracer *tracer_create(pid_t command, GError **error)
{
	struct tracer *tracer = g_new0(struct tracer, 1);
	tracer->command = command;
	tracer->status = -1;
	sem_init(&tracer->seized, false, 0);
	sem_init(&tracer->answered, false, 0);
	tracer->stop_ready = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (tracer->stop_ready < 0 ||
	    (errno = pthread_create(&tracer->thread, NULL, serve, tracer))) {
		fail_errno(error, "cannot start a thread");
		tracer_free(tracer);
		return NULL;
	}
	TEMP_FAILURE_RETRY(sem_wait(&tracer->seized));
	if (!tracer->seize_errno)
		return tracer;
	fail(error, "cannot hold the command with ptrace (%s): start it yourself and use -p",
	     g_strerror(tracer->seize_errno));
	pthread_join(tracer->thread, NULL);
	tracer_free(tracer);
	return NULL;
}

void tracer_destroy(struct tracer *tracer, int *status)
{
	/* When a tracer ends, the kernel detaches all that it traced and lets them run. */
	pthread_cancel(tracer->thread);
	pthread_join(tracer->thread, NULL);
	if (tracer->status >= 0)
		*status = tracer->status;
	tracer_free(tracer);
}

int tracer_fd(const struct tracer *tracer)
{
	return tracer->stop_ready;
}

bool tracer_take_stop(struct tracer *tracer, struct stop *stop)
{
	eventfd_t count;
	if (eventfd_read(tracer->stop_ready, &count))
		return false;
	*stop = tracer->stop;
	return true;
}

void tracer_answer(struct tracer *tracer, unsigned flags)
{
	tracer->answer = flags;
	sem_post(&tracer->answered);
}
