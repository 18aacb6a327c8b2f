/* The names that Python functions go by, and the patterns that select them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Appends, as UTF-8, size bytes of a str whose characters have width bytes each. */
void python_text_append(GByteArray *text, const uint8_t *bytes, size_t size, size_t width);

bool python_module_is_script(const char *declared);
/* declared is __name__, or "". A script, and code with no module, is named after its file. */
char *python_module_name(const char *declared, const char *file);

/*
 * A name matches module.qualname or any end of it that follows a dot. So does a glob, except that
 * it never starts inside the module's name: json.* is not flask.json.*.
 */
bool python_name_matches(const char *pattern, bool is_glob, const char *whole, const char *module);

/* The classes and functions of one source file. Code objects before 3.11 do not know theirs. */
struct scopes;

struct scopes *scopes_parse(char *const *lines);
void scopes_destroy(struct scopes *scopes);
/* The bare name, unless the source has a definition of that name at that line. */
char *scopes_qualify(const struct scopes *scopes, const char *name, uint32_t first_line);
