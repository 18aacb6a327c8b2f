/* The subcommands. Each takes its arguments with its name first, and returns the exit status. */
#pragma once

#include "base/error.h"

#include <argp.h>
#include <errno.h>
#include <stdint.h>

int command_record(int argc, char **argv, GError **error);
int command_top(int argc, char **argv, GError **error);
int command_report(int argc, char **argv, GError **error);
int command_compare(int argc, char **argv, GError **error);
int command_list(int argc, char **argv, GError **error);
int command_control(int argc, char **argv, GError **error);
int command_doctor(int argc, char **argv, GError **error);

/*
 * Parses with argp, adding --help. usage_name is as in "btprof report". Returns false when the
 * command is over: *status is then 0 after --help, or 2 after an error that has been printed.
 */
bool cli_parse(const struct argp *parser, const char *usage_name, int argc, char **argv,
	       void *input, int *status);

/* From an argp callback: the request has been answered, as --help is, and the command is over. */
#define CLI_ANSWERED ECANCELED

/* For argp callbacks: `return cli_refuse(state, "...")` prints the one line and ends parsing. */
error_t cli_refuse(const struct argp_state *state, const char *format, ...) G_GNUC_PRINTF(2, 3);
error_t cli_parse_duration(const struct argp_state *state, const char *option, const char *text,
			   uint64_t *nanoseconds);
error_t cli_parse_count(const struct argp_state *state, const char *option, const char *text,
			uint32_t least, uint32_t most, uint32_t *count);
