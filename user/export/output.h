/*
 * A buffered output file. Appends cannot fail: the first error is kept, later bytes are dropped,
 * and output_commit() reports it. Until it is committed or published the file has no name, so
 * whatever stood at its path survives a failed run. export/output_path.h says which paths are
 * followed, and who owns the result.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <string.h>

/* The most that output_reserve() can be asked for. */
#define OUTPUT_RESERVE_LIMIT 4096
/* The longest number that put_decimal() writes. */
#define DECIMAL_LIMIT 20

struct output {
	char *at, *end; /* the free part of the buffer */
};

/* "-" is stdout. Makes missing folders. */
struct output *output_open(const char *path, bool gzip, GError **error);
/* Takes over fd. name is for messages. */
struct output *output_from_fd(int fd, const char *name);
/* Writes the rest and puts the file in place. Only output_destroy() may follow. */
bool output_commit(struct output *output, GError **error);
/* Without a commit or a publish, leaves no file behind. */
void output_destroy(struct output *output);
typedef struct output Output;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_destroy)

/* Writes what is buffered and puts the file in place now: it stays, even after kill -9. */
void output_publish(struct output *output);
/* The first failure, or NULL. */
const GError *output_error(const struct output *output);
const char *output_name(const struct output *output); /* the path, as given */
bool output_is_stdout(const struct output *output);   /* under any name */
uint64_t output_size(const struct output *output);    /* bytes appended, before compression */

/* Hands the buffer to the kernel. */
void output_flush(struct output *output);
void output_bytes(struct output *output, const void *bytes, size_t size);
void output_printf(struct output *output, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* In quotes. text is UTF-8. '<' is escaped too, so the result can stand inside a script element. */
void output_json_string(struct output *output, const char *text);
/* The same, for text that is written many times. */
void append_json_string(GString *json, const char *text);
/* Text for XML or HTML content, or for an attribute in quotes. */
void output_markup(struct output *output, const char *text);

/* Room for size bytes. Write them, then set output->at to their end. */
static inline char *output_reserve(struct output *output, size_t size)
{
	if (G_UNLIKELY((size_t)(output->end - output->at) < size))
		output_flush(output);
	return output->at;
}

/* Returns the end of the digits. May write past it, up to DECIMAL_LIMIT bytes in all. */
char *put_decimal(char *at, uint64_t value);

static inline void output_char(struct output *output, char character)
{
	*output_reserve(output, 1) = character;
	output->at++;
}

static inline void output_text(struct output *output, const char *text)
{
	output_bytes(output, text, strlen(text));
}

static inline void output_uint(struct output *output, uint64_t value)
{
	output->at = put_decimal(output_reserve(output, DECIMAL_LIMIT), value);
}
