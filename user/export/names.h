/* Names as views and exports show them: measured, shortened and numbered. */
#pragma once

#include "capture/catalog.h"

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* The terminal columns that text takes. */
int text_width(const char *text);
/* The end of the longest start of text that fits in width. */
const char *text_fit(const char *text, int width);
/* Gives up the text's end, if it does not fit. */
char *text_cut(const char *text, int width);
/* Gives up parameters, then template arguments, then the name's start, until it fits. */
char *name_shortened(const char *name, int width);

char *name_without_parameters(const char *name);

/* The last component of a path, inside that path. */
const char *short_path(const char *path);
/* "file.c:12", without folders; failing that, the function's object. */
char *source_place(const struct catalog *catalog, uint32_t function, const char *file,
		   uint32_t line);

/* The printable "name=value" items of an EVENT_VALUES text, which may be NULL. */
GStrv values_split(const char *values);

GHashTable *name_numbers_create(void);
/* Numbers names from 1, in order of their first use. Returns whether this is that use. */
bool name_number(GHashTable *numbers, const char *name, uint32_t *number);
