/* A command that btprof starts. */
#pragma once

#include "target/tracer.h"

struct command {
	pid_t pid;
	int pidfd;	       /* readable once it has ended */
	struct tracer *tracer; /* NULL once btprof has let go */
	int status;	       /* as from waitpid; -1 until known */
};

/*
 * Runs words as user, or as the invoking user if that is NULL, up to the first instruction. The
 * tracer's stop there has been taken, and awaits its answer.
 */
struct command *command_start(char *const *words, const char *user, GError **error);
void command_destroy(struct command *command);

void command_let_go(struct command *command);
bool command_has_ended(const struct command *command);
void command_signal(const struct command *command, int signal);
/* Lets go, waits, and returns the status as a shell gives it. */
int command_wait(struct command *command);
