/* Copies into the catalog the source text that views show. */
#pragma once

#include "record/source.h"

struct source_lines *source_lines_create(struct catalog *catalog,
					 const struct record_options *options);
void source_lines_destroy(struct source_lines *lines);

/* Tells which binary a catalog function came from. */
void source_lines_know(struct source_lines *lines, uint32_t function, struct binary *binary);
/* As frames_add_source_lines(). */
void source_lines_add(struct source_lines *lines);

/* Puts lines first to last, counted from 1, of a file of count lines into the catalog. */
void source_lines_copy(struct catalog *catalog, const char *path, char *const *lines,
		       uint32_t count, uint32_t first, uint32_t last);
