#include "binary/eh_frame.h"

#include <dwarf.h>

#define NO_CIE UINT64_MAX
#define LONGEST_AUGMENTATION 8

static uint64_t read_number(struct reader *reader, uint8_t format)
{
	switch (format) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return reader_u64(reader);
	case DW_EH_PE_uleb128:
		return reader_uleb(reader);
	case DW_EH_PE_udata2:
		return reader_u16(reader);
	case DW_EH_PE_udata4:
		return reader_u32(reader);
	case DW_EH_PE_sleb128:
		return (uint64_t)reader_sleb(reader);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)reader_u16(reader);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)reader_u32(reader);
	default:
		reader_fail(reader);
		return 0;
	}
}

uint64_t reader_pointer(struct reader *reader, uint8_t encoding)
{
	if (encoding == DW_EH_PE_omit)
		return 0;
	uint64_t position = reader_address(reader);
	uint64_t value = read_number(reader, encoding & 0x0f);
	switch (encoding & 0x70) {
	case DW_EH_PE_absptr:
		return value;
	case DW_EH_PE_pcrel:
		return value ? position + value : 0;
	default:
		reader_fail(reader);
		return 0;
	}
}

/* The body of the next entry; it has failed at the terminator. */
static struct reader take_entry(struct reader *rest)
{
	uint64_t length = reader_u32(rest);
	if (length == UINT32_MAX)
		length = reader_u64(rest);
	if (!length)
		reader_fail(rest);
	return rest->failed ? *rest : reader_take(rest, length);
}

static bool read_augmentation(struct cie *cie, const char *letters, struct reader data)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			cie->pointer_encoding = reader_u8(&data);
		else if (*letters == 'L')
			cie->lsda_encoding = reader_u8(&data);
		else if (*letters == 'P')
			cie->personality = reader_pointer(&data, reader_u8(&data));
		else if (*letters == 'S')
			cie->is_signal_frame = true;
		else if (*letters != 'B' && *letters != 'G') /* arm64's, which carry no data */
			return false;
	}
	return !data.failed;
}

static bool read_cie(struct reader section, uint64_t offset, struct cie *cie)
{
	struct reader rest = reader_from(section, offset);
	struct reader body = take_entry(&rest);
	*cie = (struct cie){ .offset = NO_CIE, .lsda_encoding = DW_EH_PE_omit };
	if (reader_u32(&body) != 0)
		return false;
	uint8_t version = reader_u8(&body);
	if (body.failed || !memchr(body.at, 0, MIN(reader_left(&body), LONGEST_AUGMENTATION)))
		return false;
	const char *letters = reader_string(&body);
	cie->code_alignment = reader_uleb(&body);
	cie->data_alignment = reader_sleb(&body);
	cie->return_register = version == 1 ? reader_u8(&body) : reader_uleb(&body);
	cie->has_augmentation_data = letters[0] == 'z';
	if (cie->has_augmentation_data
		    ? !read_augmentation(cie, letters + 1, reader_take(&body, reader_uleb(&body)))
		    : letters[0] != '\0')
		return false;
	if (body.failed || (version != 1 && version != 3))
		return false;
	cie->instructions = body;
	cie->offset = offset;
	return true;
}

static bool read_fde(struct eh_frame_cursor *cursor, struct reader body, struct fde *fde)
{
	uint64_t position = (uint64_t)(body.at - cursor->section.at);
	uint32_t distance = reader_u32(&body);
	struct cie *cie = &cursor->cie;
	if (!distance || distance > position)
		return false;
	if (cie->offset != position - distance &&
	    !read_cie(cursor->section, position - distance, cie))
		return false;
	*fde = (struct fde){ .cie = cie };
	fde->range.address = reader_pointer(&body, cie->pointer_encoding);
	fde->range.size = reader_pointer(&body, cie->pointer_encoding & 0x0f);
	if (cie->has_augmentation_data) {
		struct reader data = reader_take(&body, reader_uleb(&body));
		fde->lsda = reader_pointer(&data, cie->lsda_encoding);
	}
	fde->instructions = body;
	return !body.failed && fde->range.address &&
	       fde->range.address + fde->range.size > fde->range.address;
}

struct eh_frame_cursor eh_frame_begin(struct section section)
{
	struct reader all = reader_of(section.bytes, section.size, section.address);
	return (struct eh_frame_cursor){ .section = all, .rest = all, .cie.offset = NO_CIE };
}

bool eh_frame_next(struct eh_frame_cursor *cursor, struct fde *fde)
{
	while (reader_left(&cursor->rest)) {
		struct reader body = take_entry(&cursor->rest);
		if (!body.failed && read_fde(cursor, body, fde))
			return true;
	}
	return false;
}
