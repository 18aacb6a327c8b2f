#include "binary/reader.h"

#include <dwarf.h>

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
