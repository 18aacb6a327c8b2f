/* Writes JSON and keeps track of its commas. A key is plain text, or NULL inside an array. */
#pragma once

#include "export/output.h"

struct json {
	struct output *out;
	bool needs_comma;
};

/* Begins a value that the caller writes. */
void json_next(struct json *json, const char *key);
void json_begin(struct json *json, const char *key, char bracket);
/* An object in an array, on a line of its own. */
void json_begin_line(struct json *json);
void json_end(struct json *json, char bracket);
void json_number(struct json *json, const char *key, uint64_t value);
/* null, unless it is known. */
void json_number_if(struct json *json, const char *key, bool known, uint64_t value);
void json_string(struct json *json, const char *key, const char *text);
void json_strings(struct json *json, const char *key, const GPtrArray *texts);
void json_numbers(struct json *json, const uint64_t *values, size_t count);

#define JSON_NUMBERS(json, ...)                                                                    \
	json_numbers(json, (uint64_t[]){ __VA_ARGS__ }, G_N_ELEMENTS(((uint64_t[]){ __VA_ARGS__ })))
