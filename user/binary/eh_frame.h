/* The entries of .eh_frame: one FDE for each range of code, each with its CIE's fields. */
#pragma once

#include "base/reader.h"
#include "binary/binary.h"

/*
 * A pointer in a DW_EH_PE_* encoding, absolute or relative to itself. An indirect one gives the
 * address of its slot. DW_EH_PE_omit reads nothing and gives 0; so does a stored 0, "no pointer".
 */
uint64_t reader_pointer(struct reader *reader, uint8_t encoding);

struct cie {
	uint64_t offset; /* in the section: identifies it */
	struct reader instructions;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_register;
	uint64_t personality; /* the routine, or its slot; 0 if there is none */
	uint8_t pointer_encoding, lsda_encoding;
	bool has_augmentation_data;
	bool is_signal_frame;
};

struct fde {
	struct code_range range;
	struct reader instructions;
	uint64_t lsda;	       /* the address of its exception table, or 0 */
	const struct cie *cie; /* holds until the next eh_frame_next() */
};

struct eh_frame_cursor {
	struct reader section, rest;
	struct cie cie; /* the last one used */
};

struct eh_frame_cursor eh_frame_begin(struct section section);
/* In the section's order, not by address. Skips malformed and empty entries. */
bool eh_frame_next(struct eh_frame_cursor *cursor, struct fde *fde);
