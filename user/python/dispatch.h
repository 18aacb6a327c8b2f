/* Finds the table through which the eval loop jumps to each opcode's handler. */
#pragma once

#include "python/interpreter.h"

#define OPCODE_COUNT 256

bool dispatch_table_find(struct interpreter *interpreter, uint64_t handlers[OPCODE_COUNT],
			 GError **error);
