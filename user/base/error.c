#include "base/error.h"

#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define FORMAT_INTO(message, format)                                                               \
	va_list arguments;                                                                         \
	va_start(arguments, format);                                                               \
	g_autofree char *message = g_strdup_vprintf(format, arguments);                            \
	va_end(arguments)

bool fail(GError **error, const char *format, ...)
{
	FORMAT_INTO(message, format);
	g_set_error_literal(error, BTPROF_ERROR, ERROR_FAILED, message);
	return false;
}

bool fail_usage(GError **error, const char *format, ...)
{
	FORMAT_INTO(message, format);
	g_set_error_literal(error, BTPROF_ERROR, ERROR_USAGE, message);
	return false;
}

bool fail_errno(GError **error, const char *format, ...)
{
	int cause = errno;
	FORMAT_INTO(message, format);
	return fail(error, "%s: %s", message, g_strerror(cause));
}

void say(const char *format, ...)
{
	FORMAT_INTO(message, format);
	g_autofree char *printable = text_printable(message);
	/* On a terminal the status line may be standing where this one goes. */
	fprintf(stderr, "%sbtprof: %s\n", isatty(STDERR_FILENO) ? "\r\033[K" : "", printable);
}
