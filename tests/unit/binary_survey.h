#pragma once

#include <stddef.h>

/*
 * Takes any bytes as an ELF file and asks all that binary.h can answer about it. Returns how many
 * functions it found. Aborts if an answer breaks the header's promises.
 */
size_t binary_survey(const void *bytes, size_t size);
