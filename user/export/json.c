#include "export/json.h"

void json_next(struct json *json, const char *key)
{
	if (json->needs_comma)
		output_char(json->out, ',');
	json->needs_comma = true;
	if (key)
		output_printf(json->out, "\"%s\":", key);
}

void json_begin(struct json *json, const char *key, char bracket)
{
	json_next(json, key);
	output_char(json->out, bracket);
	json->needs_comma = false;
}

void json_end(struct json *json, char bracket)
{
	output_char(json->out, bracket);
	json->needs_comma = true;
}

void json_number(struct json *json, const char *key, uint64_t value)
{
	json_next(json, key);
	output_uint(json->out, value);
}

void json_string(struct json *json, const char *key, const char *text)
{
	json_next(json, key);
	output_json_string(json->out, text ? text : "");
}

void json_numbers(struct json *json, const uint64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		json_number(json, NULL, values[i]);
}
