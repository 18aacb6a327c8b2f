/* All that differs between versions of CPython. */
#pragma once

#include "cpython.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum line_format {
	LINES_LNOTAB,	 /* 3.9 */
	LINES_RANGES,	 /* 3.10 */
	LINES_LOCATIONS, /* from 3.11 */
};

/* An opcode whose handler is probed. */
struct python_opcode {
	const char *name;
	uint8_t number;
	uint8_t kind; /* enum python_site_kind */
};

struct python_layout {
	uint8_t minor;
	bool free_threaded;
	uint8_t line_format;
	/* The tp_basicsize of code objects and, while they are what runs, of frame objects. */
	uint16_t code_size, frame_size;
	/* The longest run of unused opcodes. By their one handler the dispatch table is known. */
	uint8_t first_unused, last_unused;
	/* Ends with a NULL name. NULL while each call is a native call of the eval loop. */
	const struct python_opcode *opcodes;
	struct python_offsets at;
	/*
	 * From 3.13: where in _PyRuntime the interpreter itself states each offset. Those of
	 * interpreters and threads, which patch releases may move, are taken from there alone.
	 */
	struct python_offsets stated_at;
};

/* NULL for a version that is not supported. */
const struct python_layout *python_layout_find(unsigned minor, bool free_threaded);

#define PYTHON_SUPPORTED_VERSIONS "3.9 to 3.15"
