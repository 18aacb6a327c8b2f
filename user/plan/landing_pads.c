/* Where a function's exception table says that its handlers are. */
#include "binary/eh_frame.h"
#include "binary/sorted.h"
#include "plan/module.h"

#include <dwarf.h>

struct exception_table {
	uint64_t function, address;
};

static GArray *exception_tables(struct module *module)
{
	if (module->exception_tables)
		return module->exception_tables;
	GArray *tables = g_array_new(false, false, sizeof(struct exception_table));
	struct section section;
	if (binary_section(module->binary, ".eh_frame", &section)) {
		struct eh_frame_cursor cursor = eh_frame_begin(section);
		for (struct fde fde; eh_frame_next(&cursor, &fde);) {
			struct exception_table table = { fde.range.address, fde.lsda };
			if (fde.lsda)
				g_array_append_val(tables, table);
		}
	}
	sorted_sort(tables, offsetof(struct exception_table, function));
	return module->exception_tables = tables;
}

void module_landing_pads(struct module *module, uint64_t address, GArray *pads)
{
	const struct exception_table *table = sorted_find(
		exception_tables(module), offsetof(struct exception_table, function), address);
	if (!table)
		return;
	struct code bytes = module_bytes(module, table->address);
	struct reader header = reader_of(bytes.bytes, bytes.size, bytes.address);
	uint64_t base = reader_pointer(&header, reader_u8(&header)) ?: address;
	if (reader_u8(&header) != DW_EH_PE_omit)
		reader_uleb(&header); /* where the types are */
	uint8_t encoding = reader_u8(&header);
	struct reader calls = reader_take(&header, reader_uleb(&header));
	while (reader_left(&calls)) {
		struct landing_pad pad;
		pad.calls.address = address + reader_pointer(&calls, encoding);
		pad.calls.size = reader_pointer(&calls, encoding);
		pad.address = base + reader_pointer(&calls, encoding);
		reader_uleb(&calls); /* the action */
		if (pad.address != base && !calls.failed)
			g_array_append_val(pads, pad);
	}
}
