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
void json_end(struct json *json, char bracket);
void json_number(struct json *json, const char *key, uint64_t value);
/* NULL counts as "". */
void json_string(struct json *json, const char *key, const char *text);
void json_numbers(struct json *json, const uint64_t *values, size_t count);

#define JSON_NUMBERS(json, ...)                                                                    \
	json_numbers(json, (uint64_t[]){ __VA_ARGS__ }, G_N_ELEMENTS(((uint64_t[]){ __VA_ARGS__ })))
