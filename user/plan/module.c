#include "plan/module.h"

#include "binary/eh_frame.h"

#include <dwarf.h>
#include <stdlib.h>

#define LARGEST_EXTENT (16 << 20)
#define LONGEST_STUB 6
#define LOOKUPS_WORTH_AN_INDEX 16
/* Hand-written functions share code only with neighbours from the same source file. */
#define CHUNK_SIZE 32768

struct exception_table {
	uint64_t function, address;
};

struct module *module_create(struct binary *binary, struct decoder *decoder,
			     struct planner_options options)
{
	struct module *module = g_new0(struct module, 1);
	module->binary = binary;
	module->decoder = decoder;
	module->options = options;
	module->crossings = g_array_new(false, false, sizeof(struct crossing));
	return module;
}

void module_destroy(struct module *module)
{
	g_clear_pointer(&module->routines, g_hash_table_unref);
	g_clear_pointer(&module->symbols_by_name, g_hash_table_unref);
	g_clear_pointer(&module->imports_by_name, g_hash_table_unref);
	g_clear_pointer(&module->exception_tables, g_array_unref);
	g_clear_pointer(&module->untouchable, g_array_unref);
	g_array_unref(module->crossings);
	id_map_clear(&module->last_crossing);
	id_map_clear(&module->searched_chunks);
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
	Elf *elf = binary_elf(module->binary);
	size_t count = 0;
	const Elf64_Phdr *headers = elf_getphdrnum(elf, &count) ? NULL : elf64_getphdr(elf);
	for (size_t i = 0; headers && i < count; i++) {
		Elf64_Phdr header;
		memcpy(&header, (const char *)headers + i * sizeof header, sizeof header);
		struct code code = module_bytes(module, header.p_vaddr);
		if (header.p_type == PT_LOAD && header.p_flags & PF_X && code.size)
			g_array_append_val(text, code);
	}
	return text;
}

static int compare_to_range(const void *key, const void *element)
{
	uint64_t address = *(const uint64_t *)key;
	const struct code_range *range = element;
	return address < range->address ? -1 : address - range->address >= range->size;
}

/* For structures that begin with their address. */
static int compare_addresses(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
	return (a > b) - (a < b);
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
		size_t count;
		const struct code_range *ranges = binary_code_ranges(module->binary, &count);
		const struct code_range *found =
			count ? bsearch(&address, ranges, count, sizeof *ranges, compare_to_range)
			      : NULL;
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
	g_array_sort(tables, compare_addresses);
	return module->exception_tables = tables;
}

void module_landing_pads(struct module *module, uint64_t address, GArray *pads)
{
	GArray *tables = exception_tables(module);
	guint index;
	if (!g_array_binary_search(tables, &address, compare_addresses, &index))
		return;
	struct code bytes =
		module_bytes(module, g_array_index(tables, struct exception_table, index).address);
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

struct untouchable {
	struct code_range range;
	const char *reason;
};

static void forbid(struct module *module, uint64_t address, uint64_t size, const char *reason)
{
	struct untouchable untouchable = { { address, size }, reason };
	g_array_append_val(module->untouchable, untouchable);
}

static void find_untouchable(struct module *module)
{
	module->untouchable = g_array_new(false, false, sizeof(struct untouchable));
	struct section section;
	if (binary_section(module->binary, "__rseq_cs", &section)) {
		struct reader reader = reader_of(section.bytes, section.size, section.address);
		struct {
			uint64_t version_and_flags, start, size, abort;
		} sequence;
		while (reader_copy(&reader, &sequence, sizeof sequence))
			forbid(module, sequence.start, sequence.size, "is a restartable sequence");
	}
	const struct symbol *test = module_symbol(module, "BORINGSSL_integrity_test");
	uint64_t start, end, size;
	if (test && binary_lookup(module->binary, "BORINGSSL_bcm_text_start", &start, &size) &&
	    binary_lookup(module->binary, "BORINGSSL_bcm_text_end", &end, &size))
		forbid(module, start, end - start, "is checksummed by the program");
	g_array_sort(module->untouchable, compare_addresses);
}

const char *module_untouchable(struct module *module, uint64_t address)
{
	if (!module->untouchable)
		find_untouchable(module);
	GArray *all = module->untouchable;
	const struct untouchable *found =
		all->len ? bsearch(&address, all->data, all->len, sizeof *found, compare_to_range)
			 : NULL;
	return found ? found->reason : NULL;
}

struct crossing_search {
	struct module *module;
	struct extent around;
};

static void note_crossing(void *context, uint64_t address, uint64_t target)
{
	struct crossing_search *search = context;
	if (target - address + CHUNK_SIZE > 2 * CHUNK_SIZE)
		return;
	if (!code_holds(search->around.code, address) &&
	    !module_extent_at(search->module, address, &search->around))
		return;
	if (code_holds(search->around.code, target))
		return;
	uint32_t *last = id_map_slot(&search->module->last_crossing, target);
	struct crossing crossing = { address, *last };
	*last = g_array_append_val(search->module->crossings, crossing)->len;
}

static void search_chunk(struct module *module, uint64_t chunk)
{
	uint32_t *searched = id_map_slot(&module->searched_chunks, chunk);
	if (*searched)
		return;
	*searched = 1;
	g_autoptr(GArray) text = module_text(module);
	for (size_t i = 0; i < text->len; i++) {
		struct code code = g_array_index(text, struct code, i);
		uint64_t start = MAX(code.address, chunk * CHUNK_SIZE);
		if (!code_holds(code, start) || start / CHUNK_SIZE != chunk)
			continue;
		code = code_from(code, start);
		code.size = MIN(code.size, CHUNK_SIZE + 8);
		search_branches(code, note_crossing, &(struct crossing_search){ module });
	}
}

const struct crossing *module_next_crossing(struct module *module, uint64_t target,
					    const struct crossing *crossing)
{
	for (int near = -1; !crossing && near <= 1; near++)
		search_chunk(module, target / CHUNK_SIZE + near);
	uint32_t number =
		crossing ? crossing->previous : id_map_get(&module->last_crossing, target);
	return number ? &g_array_index(module->crossings, struct crossing, number - 1) : NULL;
}
