/* Where to probe an interpreter so as to see each Python call begin and end. */
#pragma once

#include "python/interpreter.h"

struct python_site {
	uint64_t address;
	uint8_t kind; /* enum python_site_kind */
	bool emulated;
};

/* struct python_site, in the caller's array. Fails, with the cause, rather than miss calls. */
GArray *python_sites_find(struct interpreter *interpreter, GError **error);
