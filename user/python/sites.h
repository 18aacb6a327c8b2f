/* Where to probe an interpreter so as to see each Python call begin and end. */
#pragma once

#include "python/interpreter.h"

struct python_site {
	uint64_t address;
	uint16_t pushed; /* bytes by which sp lies lower than at the start of the handler */
	uint8_t kind;	 /* enum python_site_kind */
	bool emulated;
};

/* struct python_site, in the caller's array. Fails, with the cause, rather than miss calls. */
GArray *python_sites_find(struct interpreter *interpreter, GError **error);
