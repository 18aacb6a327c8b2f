/* From addresses to source functions and lines: symbols, DWARF and Go's table put together. */
#include "binary/debug_info.h"
#include "binary/go_table.h"
#include "binary/names.h"
#include "binary/private.h"

#include <dwarf.h>
#include <inttypes.h>

/* The most DWARF that is read only to complete a traced function's list of hosts. */
#define LARGEST_WHOLE_SEARCH (8 << 20)

/* An inlined call. */
struct inlining {
	struct unit *unit;
	uint32_t scope;
	uint32_t callee_line; /* tells most functions of one plain name apart */
};

static struct go_table *go_table_at(struct binary *binary, uint64_t address)
{
	struct go_table *go = go_table_of(binary);
	return go && go_table_covers(go, address) ? go : NULL;
}

static const char *symbol_name_at(struct binary *binary, uint64_t address)
{
	const struct symbol *symbol = binary_symbol_at(binary, address);
	return symbol ? binary_source_name(binary, symbols_principal(binary, symbol)) : NULL;
}

/* The linker may have merged an out-of-line copy into another function that has the same code. */
static const char *name_of_copy(struct binary *binary, struct unit *unit, Dwarf_Die *origin)
{
	uint64_t copy = GPOINTER_TO_SIZE(g_hash_table_lookup(unit->copies, origin->addr));
	const struct scope *owner = unit_function_at(unit, copy);
	return owner && die_origin(owner->die).addr == origin->addr ? symbol_name_at(binary, copy)
								    : NULL;
}

/* A function that has a symbol goes by it even where it is inlined, so that all copies agree. */
static const struct source_function *describe_scope(struct binary *binary, struct unit *unit,
						    const struct scope *scope)
{
	GHashTable *descriptions = binary->debug_info->descriptions;
	Dwarf_Die origin = die_origin(scope->die);
	struct source_function *function = g_hash_table_lookup(descriptions, origin.addr);
	if (function)
		return function;
	function = g_new(struct source_function, 1);
	function->name = name_of_copy(binary, unit, &origin);
	if (!function->name)
		function->name = binary_keep(binary, die_source_name(&origin));
	if (!function->name)
		function->name = "[unknown]";
	function->file = die_file(binary, &origin, DW_AT_decl_file);
	function->line = function->file ? (uint32_t)die_number(&origin, DW_AT_decl_line) : 0;
	g_hash_table_insert(descriptions, origin.addr, function);
	return function;
}

static struct line_row read_row(struct binary *binary, struct unit *unit, Dwarf_Line *line)
{
	struct line_row row = { 0 };
	int number = 0;
	bool is_end = true;
	dwarf_lineaddr(line, &row.address);
	if (dwarf_lineendsequence(line, &is_end) || is_end || dwarf_lineno(line, &number))
		return row;
	dwarf_linebeginstatement(line, &row.is_statement);
	row.file = debug_info_path(binary, &unit->die, dwarf_linesrc(line, NULL, NULL));
	row.line = (uint32_t)number;
	return row;
}

static struct line_row row_at(struct binary *binary, uint64_t address)
{
	struct unit *unit = debug_info_unit_at(binary, address);
	return read_row(binary, unit, unit ? dwarf_getsrc_die(&unit->die, address) : NULL);
}

/* Assembly and split DWARF have lines but no functions. */
static struct source_function describe_symbol(struct binary *binary, const struct symbol *symbol)
{
	symbol = symbols_principal(binary, symbol);
	struct line_row first = row_at(binary, symbol->address);
	return (struct source_function){ binary_source_name(binary, symbol),
					 first.file ? first.file
						    : symbols_distinction(binary, symbol),
					 first.line };
}

static const char *name_without_symbol(struct binary *binary, uint64_t address)
{
	const char *target = binary_stub_target(binary, address);
	if (target) {
		g_autofree char *name = name_in_source(target);
		return binary_keep(binary, g_strconcat(name, "@plt", NULL));
	}
	const struct code_range *range = binary_code_range_at(binary, address);
	uint64_t entry = binary_entry_point(binary);
	if (entry && (range ? range->address == entry : address - entry < LONGEST_START_CODE))
		return "_start";
	return range ? binary_keep(binary, g_strdup_printf("0x%" PRIx64, range->address)) : NULL;
}

bool binary_function_at(struct binary *binary, uint64_t address, struct source_function *function)
{
	struct source_frame frame;
	struct go_table *go = go_table_at(binary, address);
	if (go && go_table_frames_at(go, address, &frame, 1)) {
		*function = frame.function;
		return true;
	}
	const struct symbol *symbol = binary_symbol_at(binary, address);
	struct unit *unit = debug_info_unit_at(binary, address);
	const struct scope *scope = unit_function_at(unit, address);
	if (scope) {
		*function = *describe_scope(binary, unit, scope);
		if (symbol)
			function->name = symbol_name_at(binary, address);
	} else if (symbol) {
		*function = describe_symbol(binary, symbol);
	} else {
		*function = (struct source_function){ name_without_symbol(binary, address) };
	}
	return function->name;
}

static struct scope *inlined_call_at(struct unit *unit, const struct scope *outer, uint64_t address)
{
	for (uint32_t i = (uint32_t)(outer - unit_scope(unit, 0)) + 1; i < outer->end;) {
		struct scope *inner = unit_scope(unit, i);
		if (inner->host != i && dwarf_haspc(&inner->die, address) > 0)
			return inner;
		i = inner->end;
	}
	return NULL;
}

static bool same_function(const struct source_function *one, const struct source_function *other)
{
	return one->line == other->line && !g_strcmp0(one->file, other->file) &&
	       !strcmp(one->name, other->name);
}

/* GCC describes the body of a split function, or of a clone, as inlined into itself. */
static bool is_own_body(const struct source_frame *outer, const struct source_function *inner,
			struct scope *call)
{
	if (!same_function(&outer->function, inner))
		return false;
	uint64_t line = die_number(&call->die, DW_AT_call_line);
	uint64_t column = die_number(&call->die, DW_AT_call_column);
	return !line ||
	       (line == inner->line && column == die_number(&call->die, DW_AT_decl_column));
}

size_t binary_frames_at(struct binary *binary, uint64_t address, struct source_frame *frames,
			size_t capacity)
{
	struct go_table *go = go_table_at(binary, address);
	if (go)
		return go_table_frames_at(go, address, frames, capacity);
	if (!capacity || !binary_function_at(binary, address, &frames->function))
		return 0;
	struct unit *unit = debug_info_unit_at(binary, address);
	struct source_frame *last = frames;
	for (struct scope *scope = unit_function_at(unit, address);
	     scope && (scope = inlined_call_at(unit, scope, address));) {
		const struct source_function *callee = describe_scope(binary, unit, scope);
		if (is_own_body(last, callee, scope))
			continue;
		last->file = die_file(binary, &scope->die, DW_AT_call_file);
		last->line = (uint32_t)die_number(&scope->die, DW_AT_call_line);
		if (last + 1 == frames + capacity)
			return capacity;
		(++last)->function = *callee;
	}
	struct line_row row = row_at(binary, address);
	last->file = row.file;
	last->line = row.line;
	return (size_t)(last - frames) + 1;
}

static void index_hosts(struct binary *binary, struct unit *unit)
{
	GHashTable *inlinings = binary->debug_info->inlinings;
	if (unit->hosts_indexed)
		return;
	unit->hosts_indexed = true;
	unit_index(binary, unit);
	for (uint32_t i = 0; i < unit->scopes->len; i++) {
		struct scope *scope = unit_scope(unit, i);
		const char *name = scope->host == i ? NULL : die_string(&scope->die, DW_AT_name);
		if (!name)
			continue;
		GArray *calls = g_hash_table_lookup(inlinings, name);
		if (!calls) {
			calls = g_array_new(FALSE, FALSE, sizeof(struct inlining));
			g_hash_table_insert(inlinings, (gpointer)name, calls);
		}
		struct inlining call = { unit, i,
					 (uint32_t)die_number(&scope->die, DW_AT_decl_line) };
		g_array_append_val(calls, call);
	}
}

static void index_all_hosts(struct binary *binary)
{
	struct debug_info *info = debug_info_of(binary);
	for (guint i = 0; !info->all_hosts_indexed && i < info->units->len; i++)
		index_hosts(binary, &g_array_index(info->units, struct unit, i));
	info->all_hosts_indexed = true;
}

static const struct source_function *callee_of(struct binary *binary, const struct inlining *call)
{
	return describe_scope(binary, call->unit, unit_scope(call->unit, call->scope));
}

static void add_host(struct binary *binary, const struct inlining *call, GHashTable *hosts)
{
	struct scope *scope = unit_scope(call->unit, call->scope);
	struct source_frame host = { *describe_scope(binary, call->unit,
						     unit_scope(call->unit, scope->host)) };
	if (!is_own_body(&host, callee_of(binary, call), scope))
		g_hash_table_add(hosts, (gpointer)host.function.name);
}

/* Other units see a function's body only in a header, in Rust, or through the linker. */
static bool may_be_inlined_elsewhere(struct binary *binary, struct unit *unit,
				     const struct scope *scope)
{
	const char *file = describe_scope(binary, unit, scope)->file;
	return die_origin(scope->die).cu != unit->die.cu ||
	       file != debug_info_path(binary, &unit->die, dwarf_diename(&unit->die));
}

static void add_hosts_of_copy(struct binary *binary, uint64_t address, GHashTable *hosts)
{
	struct unit *unit = debug_info_unit_at(binary, address);
	struct scope *scope = unit_function_at(unit, address);
	const char *name = scope ? die_string(&scope->die, DW_AT_name) : NULL;
	if (!name)
		return;
	index_hosts(binary, unit);
	if (binary->debug_info->size <= LARGEST_WHOLE_SEARCH &&
	    may_be_inlined_elsewhere(binary, unit, scope))
		index_all_hosts(binary);
	const struct source_function *function = describe_scope(binary, unit, scope);
	GArray *calls = g_hash_table_lookup(binary->debug_info->inlinings, name);
	for (guint i = 0; calls && i < calls->len; i++) {
		const struct inlining *call = &g_array_index(calls, struct inlining, i);
		if (call->callee_line == function->line &&
		    same_function(callee_of(binary, call), function))
			add_host(binary, call, hosts);
	}
}

/* People leave out parameter lists, template arguments and outer namespaces. */
static bool is_spelling_of(const char *typed, const char *name)
{
	size_t length = strlen(typed);
	for (const char *at = name; length && (at = strstr(at, typed)); at++)
		if ((at == name || at[-1] == ':') && strchr("(<", at[length]) &&
		    !memchr(name, '<', (size_t)(at - name)))
			return true;
	return false;
}

static void add_hosts_by_name(struct binary *binary, const char *typed, GHashTable *hosts)
{
	index_all_hosts(binary);
	GHashTableIter each;
	gpointer plain, found;
	g_hash_table_iter_init(&each, binary->debug_info->inlinings);
	while (g_hash_table_iter_next(&each, &plain, &found)) {
		GArray *calls = found;
		if (!memmem(typed, strlen(typed), plain, strcspn(plain, "<")))
			continue;
		for (guint i = 0; i < calls->len; i++) {
			const struct inlining *call = &g_array_index(calls, struct inlining, i);
			if (is_spelling_of(typed, callee_of(binary, call)->name))
				add_host(binary, call, hosts);
		}
	}
}

static int compare_strings(gconstpointer one, gconstpointer other)
{
	return strcmp(*(const char *const *)one, *(const char *const *)other);
}

GPtrArray *binary_inlined_into(struct binary *binary, const char *name, uint64_t address)
{
	g_autoptr(GHashTable) hosts = g_hash_table_new(g_str_hash, g_str_equal);
	struct go_table *go = address ? go_table_at(binary, address) : go_table_of(binary);
	if (go)
		go_table_add_hosts(go, name, hosts);
	else if (address)
		add_hosts_of_copy(binary, address, hosts);
	else
		add_hosts_by_name(binary, name, hosts);

	GPtrArray *names = g_ptr_array_new();
	GHashTableIter each;
	g_hash_table_iter_init(&each, hosts);
	for (gpointer host; g_hash_table_iter_next(&each, &host, NULL);)
		g_ptr_array_add(names, host);
	g_ptr_array_sort(names, compare_strings);
	return names;
}

static size_t first_row_from(Dwarf_Lines *lines, size_t count, uint64_t address)
{
	size_t low = 0, high = count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		Dwarf_Addr found = 0;
		dwarf_lineaddr(dwarf_onesrcline(lines, middle), &found);
		if (found < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

GArray *binary_line_rows(struct binary *binary, struct code_range range)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct line_row));
	struct go_table *go = go_table_at(binary, range.address);
	if (go) {
		go_table_add_line_rows(go, range, rows);
		return rows;
	}
	struct unit *unit = debug_info_unit_at(binary, range.address);
	Dwarf_Lines *lines;
	size_t count;
	if (!unit || dwarf_getsrclines(&unit->die, &lines, &count))
		return rows;
	for (size_t i = first_row_from(lines, count, range.address); i < count; i++) {
		struct line_row row = read_row(binary, unit, dwarf_onesrcline(lines, i));
		if (row.address - range.address >= range.size)
			break;
		if (row.file)
			g_array_append_val(rows, row);
	}
	return rows;
}
