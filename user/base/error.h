/* Errors travel as GError. A message is one line that names the cause and, if any, the remedy. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define BTPROF_ERROR g_quark_from_static_string("btprof")

/* The values are the exit statuses. */
enum error_code {
	ERROR_FAILED = 1,
	ERROR_USAGE = 2,
};

/* Each sets *error and returns false, so that a caller can `return fail(...)`. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool fail_usage(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Appends ": " and the text of errno. */
bool fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Prints "btprof: MESSAGE" on stderr, with control characters made visible. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);
