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

void json_begin_line(struct json *json)
{
	json_next(json, NULL);
	output_text(json->out, "\n{");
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

void json_number_if(struct json *json, const char *key, bool known, uint64_t value)
{
	json_next(json, key);
	if (known)
		output_uint(json->out, value);
	else
		output_text(json->out, "null");
}

void json_string(struct json *json, const char *key, const char *text)
{
	json_next(json, key);
	output_json_string(json->out, text);
}

void json_strings(struct json *json, const char *key, const GPtrArray *texts)
{
	json_begin(json, key, '[');
	for (guint i = 0; i < texts->len; i++)
		json_string(json, NULL, texts->pdata[i]);
	json_end(json, ']');
}

void json_numbers(struct json *json, const uint64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		json_number(json, NULL, values[i]);
}
