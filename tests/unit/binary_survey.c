#include "binary_survey.h"

#include "memory_file.h"

#include "base/system.h"
#include "binary/file_access.h"
#include "binary/signature.h"

#include <string.h>

#define MOST_SURVEYED 200

static void survey_address(struct binary *binary, uint64_t address)
{
	struct source_frame frames[8];
	struct source_function function;
	size_t count = binary_frames_at(binary, address, frames, G_N_ELEMENTS(frames));
	g_assert(count <= G_N_ELEMENTS(frames));
	g_assert(binary_function_at(binary, address, &function) == (count > 0));
	g_assert(!count || !strcmp(function.name, frames[0].function.name));
	uint64_t offset;
	size_t available;
	g_assert(binary_offset_of(binary, address, &offset) ==
		 !!binary_bytes(binary, address, &available));
}

static void survey_symbol(struct binary *binary, const struct symbol *symbol)
{
	const char *name = binary_source_name(binary, symbol);
	g_assert(name && binary_symbol_at(binary, symbol->address)->address == symbol->address);
	survey_address(binary, symbol->address);
	survey_address(binary, symbol->address + symbol->size / 2);
	g_ptr_array_unref(binary_inlined_into(binary, name, symbol->address));
	g_array_unref(
		binary_line_rows(binary, (struct code_range){ symbol->address, symbol->size }));
	g_array_unref(signature_parameters(binary, symbol->address));
	g_array_unref(signature_result(binary, symbol->address));
}

size_t binary_survey(const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = memory_file(bytes, size);
	g_autoptr(GError) error = NULL;
	g_autoptr(Binary) binary =
		binary_open(fd, "/nonexistent/file", file_access_invoking(), &error);
	g_assert(!binary == !!error);
	if (!binary)
		return 0;
	size_t count, found;
	const struct code_range *ranges = binary_code_ranges(binary, &count);
	for (size_t i = 0; i < MIN(count, MOST_SURVEYED); i++)
		survey_address(binary, ranges[i].address + ranges[i].size - 1);
	const struct symbol *symbols = binary_symbols(binary, &found);
	for (size_t i = 0; i < MIN(found, MOST_SURVEYED); i++)
		survey_symbol(binary, &symbols[i]);
	const struct import *imports = binary_imports(binary, &count);
	for (size_t i = 1; i < count; i++)
		g_assert(imports[i - 1].slot <= imports[i].slot);
	binary_soname(binary);
	binary_is_stripped(binary);
	binary_lookup(binary, "main", NULL, NULL);
	g_ptr_array_unref(binary_inlined_into(binary, "everywhere", 0));
	return found;
}
