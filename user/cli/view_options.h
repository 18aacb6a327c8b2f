/* The options that choose views and outputs, for every command that makes a report. */
#pragma once

#include "cli/cli.h"

/* A child parser for -o, --sort, --slow and the like. Its input is a struct report_options. */
extern const struct argp view_options_parser;

/* The argument of --top, where 0 stands for every row. */
error_t cli_parse_top(const struct argp_state *state, const char *text, uint32_t *top);
error_t cli_parse_source_map(const struct argp_state *state, char *text, GPtrArray *maps);
