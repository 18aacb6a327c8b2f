#include "binary/go_table.h"

#include "binary/private.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define INLINE_INDEX_TABLE 2 /* PCDATA_InlTreeIndex */
#define INLINE_TREE_DATA 3   /* FUNCDATA_InlTree */
#define FLAG_ASSEMBLY 4
#define DEEPEST_INLINING 128

/* Words of runtime.moduledata. */
enum {
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_FUNCTION_DATA_1_18 = 38,
	MODULE_FUNCTION_DATA_1_20 = 40,
};

struct go_table {
	const struct elf_file *file;
	uint32_t magic; /* 0 if the binary has no table */
	uint8_t instruction_size;
	size_t count;
	uint64_t text, function_data; /* what offsets count from, since 1.18 */
	struct reader names, unit_files, files, values, functions;
	GHashTable *by_name; /* name -> index + 1; NULL until needed */
	GHashTable *hosts;   /* inlined name -> GPtrArray of names; NULL until needed */
};

struct go_function {
	const char *name;
	uint64_t entry;
	uint32_t stack_table, file_table, line_table, inline_table; /* offsets in .values */
	uint32_t unit, line;
	uint64_t inline_tree;
	uint8_t flags;
};

struct inlined_call {
	const char *name;
	uint64_t call_site;
	uint32_t line; /* of the callee's declaration, since 1.20 */
};

/* A table that gives a value for each run of a function's instructions. */
struct value_cursor {
	struct reader rest;
	uint64_t start, end;
	uint32_t value;
	uint8_t instruction_size;
};

static const char *string_at(struct reader table, uint64_t offset)
{
	table = reader_from(table, offset);
	return reader_string(&table);
}

static uint32_t u32_at(struct reader table, uint64_t index)
{
	table = reader_from(table, index * sizeof(uint32_t));
	return reader_u32(&table);
}

/* In a position-independent program a pointer's value may be in its relocation alone. */
static uint64_t pointer_at(const struct elf_file *file, uint64_t address)
{
	struct reader word = elf_file_read_at(file, address),
		      relocations = elf_file_relocations(file);
	uint64_t value = reader_u64(&word);
	for (Elf64_Rela entry; !value && reader_copy(&relocations, &entry, sizeof(entry));)
		if (entry.r_offset == address)
			return (uint64_t)entry.r_addend;
	return value;
}

/* The first place that a relocation fills with value, or 0. */
static uint64_t relocated_to(const struct elf_file *file, uint64_t value)
{
	struct reader relocations = elf_file_relocations(file);
	for (Elf64_Rela entry; reader_copy(&relocations, &entry, sizeof(entry));)
		if ((uint64_t)entry.r_addend == value)
			return entry.r_offset;
	return 0;
}

/* runtime.moduledata begins with pointers to the table and to its names. 0 if not found. */
static uint64_t find_module(const struct go_table *table, uint64_t header)
{
	const struct elf_file *file = table->file;
	uint64_t names = reader_address(&table->names), module = relocated_to(file, header);
	if (module && pointer_at(file, module + MODULE_NAMES * sizeof(uint64_t)) == names)
		return module;
	for (guint i = file->segments->len; i--;) {
		const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;
		struct reader words = elf_file_read_at(file, (segment->p_vaddr + 7) & ~UINT64_C(7));
		for (uint64_t previous = 0; reader_left(&words);) {
			uint64_t word = reader_u64(&words);
			if (previous == header && word == names)
				return reader_address(&words) - 2 * sizeof(uint64_t);
			previous = word;
		}
	}
	return 0;
}

static void read_bases(struct go_table *table, uint64_t header)
{
	uint64_t module = find_module(table, header);
	size_t data =
		table->magic == MAGIC_1_18 ? MODULE_FUNCTION_DATA_1_18 : MODULE_FUNCTION_DATA_1_20;
	if (!module)
		return;
	table->text = pointer_at(table->file, module + MODULE_TEXT * sizeof(uint64_t));
	table->function_data = pointer_at(table->file, module + data * sizeof(uint64_t));
}

static size_t index_word_size(uint32_t magic)
{
	return magic == MAGIC_1_16 ? sizeof(uint64_t) : sizeof(uint32_t);
}

static bool read_header(struct go_table *table, struct reader all)
{
	struct reader header = all;
	uint32_t magic = reader_u32(&header);
	if ((magic != MAGIC_1_16 && magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
	    reader_u16(&header))
		return false;
	table->instruction_size = reader_u8(&header);
	if (reader_u8(&header) != sizeof(uint64_t))
		return false;
	table->count = reader_u64(&header);
	reader_u64(&header); /* how many files */
	table->text = magic == MAGIC_1_16 ? 0 : reader_u64(&header);
	table->names = reader_from(all, reader_u64(&header));
	table->unit_files = reader_from(all, reader_u64(&header));
	table->files = reader_from(all, reader_u64(&header));
	table->values = reader_from(all, reader_u64(&header));
	table->functions = reader_from(all, reader_u64(&header));
	if (header.failed || !table->count ||
	    table->count >= reader_left(&table->functions) / (2 * index_word_size(magic)))
		return false;
	table->magic = magic;
	if (magic != MAGIC_1_16)
		read_bases(table, reader_address(&all));
	return true;
}

/* An external linker merges the table into other data. */
static void find_header(struct go_table *table)
{
	if (read_header(table, elf_file_read_named(table->file, ".gopclntab")) ||
	    read_header(table, elf_file_read_named(table->file, ".data.rel.ro.gopclntab")))
		return;
	struct reader data = elf_file_read_named(table->file, ".data.rel.ro");
	while (reader_left(&data) && !read_header(table, data))
		reader_u64(&data);
}

struct go_table *go_table_of(struct binary *binary)
{
	if (!binary->go_table) {
		binary->go_table = g_new0(struct go_table, 1);
		binary->go_table->file = binary->file;
		if (binary_is_go(binary))
			find_header(binary->go_table);
	}
	return binary->go_table->magic ? binary->go_table : NULL;
}

void go_table_destroy(struct go_table *table)
{
	g_clear_pointer(&table->by_name, g_hash_table_unref);
	g_clear_pointer(&table->hosts, g_hash_table_unref);
	g_free(table);
}

size_t go_table_count(const struct go_table *table)
{
	return table->count;
}

/* The index is pairs of an entry point and the offset of that function's record. */
static uint64_t index_word(const struct go_table *table, size_t word)
{
	struct reader at = reader_from(table->functions, word * index_word_size(table->magic));
	return table->magic == MAGIC_1_16 ? reader_u64(&at) : reader_u32(&at);
}

static uint64_t entry_of(const struct go_table *table, size_t index)
{
	return table->text + index_word(table, 2 * index);
}

static uint64_t read_inline_tree(const struct go_table *table, struct reader data)
{
	if (table->magic == MAGIC_1_16) {
		uint64_t first = (reader_address(&data) + 7) & ~UINT64_C(7);
		data = elf_file_read_at(table->file, first + INLINE_TREE_DATA * sizeof(uint64_t));
		return reader_u64(&data);
	}
	uint32_t offset = u32_at(data, INLINE_TREE_DATA);
	return offset == UINT32_MAX || !table->function_data ? 0 : table->function_data + offset;
}

/* C functions that Go's own linker placed have a record, but no tables. */
static bool read_function(const struct go_table *table, size_t index, struct go_function *function)
{
	struct reader record = reader_from(table->functions, index_word(table, 2 * index + 1));
	*function = (struct go_function){ .entry = entry_of(table, index) };
	reader_bytes(&record, index_word_size(table->magic));
	function->name = string_at(table->names, reader_u32(&record));
	reader_u64(&record); /* the size of the arguments, and where deferred calls run */
	function->stack_table = reader_u32(&record);
	function->file_table = reader_u32(&record);
	function->line_table = reader_u32(&record);
	uint64_t table_count = reader_u32(&record);
	function->unit = reader_u32(&record);
	function->line = table->magic == MAGIC_1_20 ? reader_u32(&record) : 0;
	function->flags = reader_u16(&record) >> 8;
	unsigned data_count = reader_u16(&record) >> 8;
	function->inline_table =
		u32_at(reader_take(&record, table_count * sizeof(uint32_t)), INLINE_INDEX_TABLE);
	if (data_count > INLINE_TREE_DATA && function->inline_table)
		function->inline_tree = read_inline_tree(table, record);
	return !record.failed && *function->name && function->stack_table;
}

static struct value_cursor values_begin(const struct go_table *table, uint32_t offset,
					uint64_t entry)
{
	return (struct value_cursor){ reader_from(table->values, offset ? offset : UINT64_MAX), 0,
				      entry, UINT32_MAX, table->instruction_size };
}

static bool values_next(struct value_cursor *cursor)
{
	uint32_t change = (uint32_t)reader_uleb(&cursor->rest);
	if (!change && cursor->start)
		return false;
	cursor->value += (change >> 1) ^ -(change & 1);
	cursor->start = cursor->end;
	cursor->end += (uint32_t)reader_uleb(&cursor->rest) * (uint64_t)cursor->instruction_size;
	return !cursor->rest.failed && cursor->end > cursor->start;
}

/* UINT32_MAX if there is none. */
static uint32_t value_at(const struct go_table *table, const struct go_function *function,
			 uint32_t offset, uint64_t address)
{
	struct value_cursor cursor = values_begin(table, offset, function->entry);
	while (values_next(&cursor))
		if (address < cursor.end)
			return cursor.value;
	return UINT32_MAX;
}

static const char *file_at(const struct go_table *table, const struct go_function *function,
			   uint64_t address)
{
	uint32_t index = value_at(table, function, function->file_table, address);
	if (index == UINT32_MAX)
		return NULL;
	const char *file = string_at(table->files,
				     u32_at(table->unit_files, (uint64_t)function->unit + index));
	return *file ? file : NULL;
}

static uint32_t line_at(const struct go_table *table, const struct go_function *function,
			uint64_t address)
{
	uint32_t line = value_at(table, function, function->line_table, address);
	return line == UINT32_MAX ? 0 : line;
}

bool go_table_symbol(const struct go_table *table, size_t index, struct symbol *symbol)
{
	struct go_function function;
	uint64_t next = entry_of(table, index + 1);
	if (!read_function(table, index, &function) || next <= function.entry)
		return false;
	/* The index counts the padding after a function; its tables do not. */
	struct value_cursor cursor = values_begin(table, function.stack_table, function.entry);
	while (cursor.end < next && values_next(&cursor))
		continue;
	*symbol = (struct symbol){ function.name, function.entry,
				   MIN(cursor.end, next) - function.entry, SYMBOL_GO };
	if (function.flags & FLAG_ASSEMBLY)
		symbol->flags |= SYMBOL_GO_ASSEMBLY;
	return true;
}

size_t go_table_index_at(const struct go_table *table, uint64_t address)
{
	size_t low = 0, high = table->count;
	if (address < entry_of(table, low) || address >= entry_of(table, high))
		return table->count;
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;
		*(entry_of(table, middle) <= address ? &low : &high) = middle;
	}
	return low;
}

static bool function_at(const struct go_table *table, uint64_t address,
			struct go_function *function)
{
	size_t index = go_table_index_at(table, address);
	return index < table->count && read_function(table, index, function);
}

bool go_table_covers(const struct go_table *table, uint64_t address)
{
	struct go_function function;
	return function_at(table, address, &function);
}

static bool is_wrapper(const struct go_table *table, const struct go_function *function)
{
	return !g_strcmp0(file_at(table, function, function->entry), "<autogenerated>");
}

bool go_table_is_wrapper(const struct go_table *table, uint64_t address)
{
	struct go_function function;
	return function_at(table, address, &function) && is_wrapper(table, &function);
}

/* A function shares its name with the wrapper that adapts it to the other calling convention. */
static size_t index_named(struct go_table *table, const char *name)
{
	if (!table->by_name) {
		table->by_name = g_hash_table_new(g_str_hash, g_str_equal);
		struct go_function function;
		for (size_t i = 0; i < table->count; i++)
			if (read_function(table, i, &function) &&
			    !(g_hash_table_contains(table->by_name, function.name) &&
			      is_wrapper(table, &function)))
				g_hash_table_insert(table->by_name, (gpointer)function.name,
						    GSIZE_TO_POINTER(i + 1));
	}
	return GPOINTER_TO_SIZE(g_hash_table_lookup(table->by_name, name)) - 1;
}

bool go_table_find(struct go_table *table, const char *name, struct symbol *symbol)
{
	size_t index = index_named(table, name);
	return index < table->count && go_table_symbol(table, index, symbol);
}

static bool read_inlined_call(const struct go_table *table, const struct go_function *function,
			      uint32_t index, struct inlined_call *call)
{
	if (!function->inline_tree || index == UINT32_MAX)
		return false;
	bool is_new = table->magic == MAGIC_1_20;
	uint64_t size = is_new ? 16 : 20, name_offset = is_new ? 4 : 12;
	struct reader record =
		elf_file_read_at(table->file, function->inline_tree + index * size + name_offset);
	call->name = string_at(table->names, reader_u32(&record));
	call->call_site = function->entry + reader_u32(&record);
	call->line = is_new ? reader_u32(&record) : 0;
	return !record.failed && *call->name;
}

static struct source_function describe(const struct go_table *table,
				       const struct go_function *function)
{
	return (struct source_function){ function->name, file_at(table, function, function->entry),
					 function->line
						 ? function->line
						 : line_at(table, function, function->entry) };
}

static struct source_function describe_inlined(struct go_table *table,
					       const struct inlined_call *call, const char *file)
{
	struct go_function copy;
	size_t index = index_named(table, call->name);
	if (index < table->count && read_function(table, index, &copy))
		return describe(table, &copy);
	return (struct source_function){ call->name, file, call->line };
}

size_t go_table_frames_at(struct go_table *table, uint64_t address, struct source_frame *frames,
			  size_t capacity)
{
	struct source_frame inner_first[DEEPEST_INLINING];
	struct go_function function;
	size_t count = 0;
	if (!function_at(table, address, &function))
		return 0;
	for (bool inlined = true; inlined; count++) {
		struct source_frame *frame = &inner_first[count];
		struct inlined_call call;
		frame->file = file_at(table, &function, address);
		frame->line = line_at(table, &function, address);
		inlined =
			count + 1 < DEEPEST_INLINING &&
			read_inlined_call(
				table, &function,
				value_at(table, &function, function.inline_table, address), &call);
		frame->function = inlined ? describe_inlined(table, &call, frame->file)
					  : describe(table, &function);
		address = inlined ? call.call_site : address;
	}
	for (size_t i = 0; i < MIN(count, capacity); i++)
		frames[i] = inner_first[count - 1 - i];
	return MIN(count, capacity);
}

static void index_hosts(struct go_table *table, const struct go_function *host, uint64_t end)
{
	struct value_cursor cursor = values_begin(table, host->inline_table, host->entry);
	while (cursor.end < end && values_next(&cursor)) {
		struct inlined_call call;
		if (!read_inlined_call(table, host, cursor.value, &call))
			continue;
		GPtrArray *hosts = g_hash_table_lookup(table->hosts, call.name);
		if (!hosts) {
			hosts = g_ptr_array_new();
			g_hash_table_insert(table->hosts, (gpointer)call.name, hosts);
		}
		if (!hosts->len || hosts->pdata[hosts->len - 1] != host->name)
			g_ptr_array_add(hosts, (gpointer)host->name);
	}
}

void go_table_add_hosts(struct go_table *table, const char *name, GHashTable *hosts)
{
	if (!table->hosts) {
		table->hosts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
						     (GDestroyNotify)g_ptr_array_unref);
		struct go_function host;
		for (size_t i = 0; i < table->count; i++)
			if (read_function(table, i, &host))
				index_hosts(table, &host, entry_of(table, i + 1));
	}
	GPtrArray *found = g_hash_table_lookup(table->hosts, name);
	for (guint i = 0; found && i < found->len; i++)
		g_hash_table_add(hosts, found->pdata[i]);
}

void go_table_add_line_rows(const struct go_table *table, struct code_range range, GArray *rows)
{
	struct go_function function;
	if (!function_at(table, range.address, &function))
		return;
	struct value_cursor cursor = values_begin(table, function.line_table, function.entry);
	while (values_next(&cursor) && cursor.start < range.address + range.size) {
		struct line_row row = { cursor.start, file_at(table, &function, cursor.start),
					cursor.value, true };
		if (row.address >= range.address && row.file)
			g_array_append_val(rows, row);
	}
}

unsigned go_table_stack_depths(const struct go_table *table, size_t index, struct code_range range,
			       GArray *depths)
{
	struct go_function function;
	read_function(table, index, &function);
	struct value_cursor cursor = values_begin(table, function.stack_table, function.entry);
	while (cursor.end < range.address + range.size && values_next(&cursor))
		g_array_append_vals(depths, &(struct go_stack_depth){ cursor.start, cursor.value },
				    1);
	return function.flags;
}
