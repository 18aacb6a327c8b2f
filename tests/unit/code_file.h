/* Builds a small ELF file in memory, whose functions are given as bytes. */
#pragma once

#include "binary/binary.h"

#define CODE_ADDRESS 0x1000

struct code_symbol {
	const char *name;
	uint64_t offset, size;
};

/* A shared object with these functions, and with the code at CODE_ADDRESS. */
struct binary *code_file_open(const void *code, size_t size, const struct code_symbol *symbols,
			      size_t count);
