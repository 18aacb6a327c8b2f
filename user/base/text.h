/* Untrusted names made safe to show, and quantities as people write them. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Valid UTF-8 with control, bidirectional and invalid bytes written as \xNN. Free with g_free. */
char *text_printable(const char *untrusted);

/* A short string returned by value, so that it can stand in a printf argument. */
struct quantity {
	char text[24];
};

struct quantity text_duration(double nanoseconds); /* "1.25 ms" */
struct quantity text_bytes(double bytes);	   /* "3.50 MiB" */
struct quantity text_count(double count);	   /* "1.20 M" */

/* "50ms", "1.5 S", "1m30s", "2h"; a bare number is seconds. */
bool text_parse_duration(const char *text, uint64_t *nanoseconds, GError **error);
/* "10%" or "10" gives 0.1. */
bool text_parse_percent(const char *text, double *fraction, GError **error);
