/* A catalog's remarks, gathered by function. */
#pragma once

#include "capture/catalog.h"

struct function_remarks {
	const char *alias;
	GString *note;
	bool traced, within, lines;
};

struct remarks {
	GArray *functions; /* struct function_remarks, by id */
	uint32_t read;
	bool has_within;
};

struct remarks *remarks_create(void);
void remarks_destroy(struct remarks *remarks);

/* Reads the remarks that the catalog has gained since the last call. */
void remarks_catch_up(struct remarks *remarks, const struct catalog *catalog);
const struct function_remarks *remarks_about(const struct remarks *remarks, uint32_t function);
