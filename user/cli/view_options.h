#pragma once

#include "cli/cli.h"

/* The argument of --top, where 0 stands for every row. */
error_t cli_parse_top(const struct argp_state *state, const char *text, uint32_t *top);
