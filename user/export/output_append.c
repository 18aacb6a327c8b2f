/* The ways of appending to an output's buffer. */
#include "export/output.h"

#include <stdio.h>

void output_bytes(struct output *output, const void *bytes, size_t size)
{
	for (const char *from = bytes; size;) {
		char *at = output_reserve(output, 1);
		size_t part = MIN(size, (size_t)(output->end - at));
		output->at = mempcpy(at, from, part);
		from += part;
		size -= part;
	}
}

void output_printf(struct output *output, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	size_t room = output->end - output->at;
	size_t length = vsnprintf(output->at, room, format, arguments);
	va_end(arguments);
	if (length < room) {
		output->at += length;
		return;
	}
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	output_text(output, text);
}

void append_json_string(GString *json, const char *text)
{
	g_string_append_c(json, '"');
	for (const char *at = text; *at; at++) {
		if (*at == '"' || *at == '\\')
			g_string_append_c(json, '\\');
		if ((unsigned char)*at < ' ' || *at == '<')
			g_string_append_printf(json, "\\u%04x", *at);
		else
			g_string_append_c(json, *at);
	}
	g_string_append_c(json, '"');
}

void output_json_string(struct output *output, const char *text)
{
	g_autoptr(GString) json = g_string_new(NULL);
	append_json_string(json, text);
	output_bytes(output, json->str, json->len);
}

void output_markup(struct output *output, const char *text)
{
	g_autofree char *escaped = g_markup_escape_text(text, -1);
	output_text(output, escaped);
}

/* The digits of a value under 10^8, one a byte, the first in the lowest byte. */
static uint64_t eight_digits(uint64_t value)
{
	uint64_t fours = value / 10000 | value % 10000 << 32;
	uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007f;
	uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
	uint64_t tens = twos * 103 >> 10 & 0xf000f000f000f;
	return tens | (twos - tens * 10) << 8;
}

static char *put_digits(char *at, uint64_t digits, unsigned skipped)
{
	uint64_t text = GUINT64_TO_LE((digits | 0x3030303030303030) >> 8 * skipped);
	memcpy(at, &text, sizeof text);
	return at + sizeof text - skipped;
}

/* Eight digits at a time, as a trace is mostly numbers. */
char *put_decimal(char *at, uint64_t value)
{
	const uint64_t block = 100000000;
	if (value >= block)
		return put_digits(put_decimal(at, value / block), eight_digits(value % block), 0);
	uint64_t digits = eight_digits(value);
	return put_digits(at, digits, __builtin_ctzll(digits | UINT64_C(1) << 56) / 8);
}
