/* The reader of untrusted bytes, with the pointers of .eh_frame and exception tables. */
#pragma once

#include "base/reader.h"

/*
 * A pointer in a DW_EH_PE_* encoding, absolute or relative to itself. An indirect one gives the
 * address of its slot. DW_EH_PE_omit reads nothing and gives 0; so does a stored 0, "no pointer".
 */
uint64_t reader_pointer(struct reader *reader, uint8_t encoding);
