#include "cli/signals.h"

#include "cli/session.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

int signals_open(void)
{
	sigset_t watched;
	sigemptyset(&watched);
	sigaddset(&watched, SIGINT);
	sigaddset(&watched, SIGTERM);
	sigaddset(&watched, SIGWINCH);
	struct sigaction hangup;
	sigaction(SIGHUP, NULL, &hangup);
	if (hangup.sa_handler != SIG_IGN) /* as under nohup */
		sigaddset(&watched, SIGHUP);

	/* A failed write is then an error to report. */
	sigset_t blocked = watched;
	sigaddset(&blocked, SIGPIPE);
	sigaddset(&blocked, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &blocked, NULL);
	return signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC);
}

bool signals_read(int signals, struct target *target, bool *resized)
{
	bool ends = false;
	for (struct signalfd_siginfo info; read(signals, &info, sizeof info) == sizeof info;) {
		if (info.ssi_signo == SIGWINCH) {
			if (resized)
				*resized = true;
			continue;
		}
		ends = true;
		if (info.ssi_code != SI_KERNEL)
			target_signal_command(target, (int)info.ssi_signo);
	}
	return ends;
}

int wait_for_command(const struct record_settings *settings, struct target *target, int signals)
{
	if (settings->target.kind != TARGET_COMMAND)
		return 0;
	target_stop_holding(target);
	for (target_poll(target); !target_finished(target); target_poll(target)) {
		struct pollfd wakers[] = { { signals, POLLIN }, { target_fd(target), POLLIN } };
		poll(wakers, G_N_ELEMENTS(wakers), SESSION_POLL_MS);
		signals_read(signals, target, NULL);
		target_forget(target, UINT64_MAX);
	}
	return target_wait_command(target);
}
