#include "plan/module.h"

#define LARGEST_EXTENT (16 << 20)
#define LONGEST_STUB 6
#define LOOKUPS_WORTH_AN_INDEX 16

struct module *module_create(struct binary *binary, struct decoder *decoder,
			     struct planner_options options)
{
	struct module *module = g_new0(struct module, 1);
	module->binary = binary;
	module->decoder = decoder;
	module->options = options;
	return module;
}

void module_destroy(struct module *module)
{
	g_clear_pointer(&module->routines, g_hash_table_unref);
	g_clear_pointer(&module->symbols_by_name, g_hash_table_unref);
	g_clear_pointer(&module->imports_by_name, g_hash_table_unref);
	g_clear_pointer(&module->exception_tables, g_array_unref);
	g_clear_pointer(&module->untouchable, g_array_unref);
	g_clear_pointer(&module->crossings, crossings_destroy);
	g_free(module->traits);
	g_free(module);
}

bool is_listed(const char *name, const char *list)
{
	size_t length = name ? strlen(name) : 0;
	for (const char *at = list; length && (at = strstr(at, name)); at++)
		if ((at == list || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

struct code module_bytes(struct module *module, uint64_t address)
{
	size_t size = 0;
	const uint8_t *bytes = binary_bytes(module->binary, address, &size);
	return (struct code){ bytes, bytes ? size : 0, address };
}

GArray *module_text(struct module *module)
{
	GArray *text = g_array_new(false, false, sizeof(struct code));
	size_t count;
	for (const GElf_Phdr *segment = binary_segments(module->binary, &count); count--;
	     segment++) {
		struct code code = module_bytes(module, segment->p_vaddr);
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && code.size)
			g_array_append_val(text, code);
	}
	return text;
}

/* A symbol of unknown size is taken to reach the next one. */
static const struct symbol *unsized_symbol_at(struct module *module, uint64_t address,
					      struct code_range *range)
{
	size_t count, low = 0;
	const struct symbol *symbols = binary_symbols(module->binary, &count);
	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (symbols[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || symbols[low - 1].size)
		return NULL;
	range->address = symbols[low - 1].address;
	range->size = low < count ? symbols[low].address - range->address : LARGEST_EXTENT;
	return &symbols[low - 1];
}

bool module_extent_at(struct module *module, uint64_t address, struct extent *extent)
{
	struct code_range range = { 0 };
	const struct symbol *symbol = binary_symbol_at(module->binary, address);
	if (symbol && symbol->size) {
		range = (struct code_range){ symbol->address, symbol->size };
	} else {
		const struct code_range *found = binary_code_range_at(module->binary, address);
		if (found)
			range = *found;
		symbol = found ? NULL : unsized_symbol_at(module, address, &range);
	}
	*extent = (struct extent){ module_bytes(module, range.address), symbol };
	extent->code.size = MIN(extent->code.size, MIN(range.size, LARGEST_EXTENT));
	return code_holds(extent->code, address);
}

bool module_starts_function(struct module *module, uint64_t address)
{
	struct extent extent;
	struct section stubs;
	if (binary_section(module->binary, ".plt", &stubs) && address - stubs.address < stubs.size)
		return false;
	return module_extent_at(module, address, &extent) && extent.code.address == address;
}

static int binding_rank(const struct symbol *symbol)
{
	return !(symbol->flags & SYMBOL_EXPORTED) ? 0 : symbol->flags & SYMBOL_OLD_VERSION ? 1 : 2;
}

static const struct symbol *better_binding(const struct symbol *known, const struct symbol *other)
{
	return !known || binding_rank(other) > binding_rank(known) ? other : known;
}

const struct symbol *module_symbol(struct module *module, const char *name)
{
	size_t count;
	const struct symbol *symbols = binary_symbols(module->binary, &count), *found = NULL;
	if (++module->symbol_lookups < LOOKUPS_WORTH_AN_INDEX) {
		for (size_t i = 0; i < count; i++)
			if (symbols[i].name[0] == name[0] && !strcmp(symbols[i].name, name))
				found = better_binding(found, &symbols[i]);
		return found;
	}
	if (!module->symbols_by_name) {
		module->symbols_by_name = g_hash_table_new(g_str_hash, g_str_equal);
		for (size_t i = 0; i < count; i++) {
			char *key = (char *)symbols[i].name;
			found = g_hash_table_lookup(module->symbols_by_name, key);
			g_hash_table_insert(module->symbols_by_name, key,
					    (void *)better_binding(found, &symbols[i]));
		}
	}
	return g_hash_table_lookup(module->symbols_by_name, name);
}

const struct import *module_import(struct module *module, const char *name)
{
	if (!module->imports_by_name) {
		size_t count;
		const struct import *imports = binary_imports(module->binary, &count);
		module->imports_by_name = g_hash_table_new(g_str_hash, g_str_equal);
		while (count--)
			if (imports[count].name)
				g_hash_table_insert(module->imports_by_name,
						    (char *)imports[count].name,
						    (void *)&imports[count]);
	}
	return g_hash_table_lookup(module->imports_by_name, name);
}

const struct import *module_stub_import(struct module *module, uint64_t address)
{
	struct code code = module_bytes(module, address);
	struct instruction instruction;
	uint64_t page = 0, slot = 0;
	for (int i = 0; i < LONGEST_STUB && decode(module->decoder, code, &instruction); i++) {
		if (instruction.uses_memory)
			slot = instruction.target ?: page + instruction.displacement;
		else if (instruction.target)
			page = instruction.target;
		if (instruction.flow == FLOW_INDIRECT_JUMP)
			break;
		if (instruction.flow != FLOW_NEXT || instruction.stack_change ||
		    instruction.written & ~STUB_REGISTERS ||
		    instruction.operation == OPERATION_STORE)
			return NULL;
		code = code_from(code, instruction_end(&instruction));
	}
	const struct import *import = slot ? binary_import_at(module->binary, slot) : NULL;
	if (!import || instruction.flow != FLOW_INDIRECT_JUMP)
		return NULL;
	/* With -fno-plt, a function can be a stub in all but name. mold names its stubs "f$plt". */
	const struct symbol *symbol = binary_symbol_at(module->binary, address);
	return symbol && symbol->address == address && !strchr(symbol->name, '$') ? NULL : import;
}

bool module_is_named(const struct module *module, const char *name)
{
	const char *soname = binary_soname(module->binary);
	return file_answers_to(binary_path(module->binary), name) ||
	       (soname && file_answers_to(soname, name));
}
