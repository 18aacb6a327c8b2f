/* A made-up ELF file around the bytes of an .eh_frame. Its addresses equal its offsets. */
#pragma once

#include "binary/binary.h"

#define UNWIND_FILE_CODE 0x1000
#define UNWIND_FILE_CODE_SIZE 0x1000

struct binary *unwind_file_create(const void *eh_frame, size_t size);
