/* The functions of all of a binary's symbol tables, as one list. */
#include "binary/private.h"

#include "base/order.h"
#include "binary/go_table.h"
#include "binary/names.h"
#include "binary/sorted.h"

#include <inttypes.h>

#define VERSION_HIDDEN 0x8000
/* How far back a function may be that encloses smaller ones, as in hand-written assembly. */
#define NESTING_REACH 8
/* Names lie in no useful order, so each is fetched this many symbols before it is read. */
#define PREFETCH_DISTANCE 16

struct entry {
	struct symbol symbol;
	const char *file; /* of a static function, if the table tells; one pointer for each file */
};

struct detail {
	const char *file;
	const char *source_name; /* NULL until asked for */
	const struct symbol *next_namesake;
};

struct symbols {
	GArray *list;		/* struct symbol */
	struct detail *details; /* in the same order */
	GHashTable *namesakes;	/* stem -> the first symbol that has it; NULL until needed */
};

static struct symbol_table static_table(struct binary *binary)
{
	struct symbol_table table = elf_file_static_symbols(binary->file);
	if (!reader_left(&table.entries))
		table = elf_file_static_symbols(debug_file_separate(binary));
	if (!reader_left(&table.entries))
		table = elf_file_static_symbols(debug_file_embedded(binary));
	return table;
}

bool binary_is_stripped(struct binary *binary)
{
	struct symbol_table table = static_table(binary);
	return !reader_left(&table.entries) && !go_table_of(binary);
}

static bool is_defined(const Elf64_Sym *raw)
{
	return raw->st_shndx != SHN_UNDEF && raw->st_name && raw->st_value;
}

/* Assembly often declares no type: there, a global label that begins an FDE is a function. */
static bool is_function(struct binary *binary, const Elf64_Sym *raw)
{
	int type = ELF64_ST_TYPE(raw->st_info);
	if (type != STT_NOTYPE)
		return type == STT_FUNC || type == STT_GNU_IFUNC;
	const GElf_Phdr *segment = elf_file_segment_at(binary->file, raw->st_value);
	if (!segment || !(segment->p_flags & PF_X) || ELF64_ST_BIND(raw->st_info) == STB_LOCAL)
		return false;
	const struct code_range *range = binary_code_range_at(binary, raw->st_value);
	return range && range->address == raw->st_value;
}

static struct entry make_entry(struct binary *binary, const Elf64_Sym *raw, const char *name)
{
	struct entry entry = { { name, raw->st_value, raw->st_size } };
	if (ELF64_ST_BIND(raw->st_info) == STB_LOCAL)
		entry.symbol.flags |= SYMBOL_LOCAL;
	const char *version = strchr(name, '@');
	if (version) {
		entry.symbol.name =
			g_string_chunk_insert_len(binary->strings, name, version - name);
		entry.symbol.flags |= version[1] == '@' ? 0 : SYMBOL_OLD_VERSION;
	}
	if (ELF64_ST_TYPE(raw->st_info) == STT_GNU_IFUNC)
		entry.symbol.flags |= SYMBOL_IFUNC;
	entry.symbol.flags |= name_flags(entry.symbol.name);
	return entry;
}

static void prefetch_name(const struct symbol_table *table)
{
	struct reader later = reader_from(table->entries, PREFETCH_DISTANCE * sizeof(Elf64_Sym));
	__builtin_prefetch(reader_from(table->names, reader_u32(&later)).at);
}

static void add_table(struct binary *binary, GArray *entries, struct symbol_table table,
		      uint32_t flags)
{
	const struct go_table *go = go_table_of(binary);
	const char *file = NULL;
	for (Elf64_Sym raw; reader_copy(&table.entries, &raw, sizeof(raw));) {
		uint16_t version = reader_u16(&table.versions);
		prefetch_name(&table);
		if (ELF64_ST_TYPE(raw.st_info) == STT_FILE) {
			const char *name = symbol_table_name(&table, raw.st_name);
			file = *name ? g_string_chunk_insert(binary->strings, name) : NULL;
		}
		if (!is_defined(&raw) || !is_function(binary, &raw))
			continue;
		const char *name = symbol_table_name(&table, raw.st_name);
		/* lld and mold give PLT stubs symbols. */
		if (!*name || g_str_has_suffix(name, "$plt") || g_str_has_suffix(name, "$pltgot") ||
		    (go && go_table_covers(go, raw.st_value)))
			continue;
		struct entry entry = make_entry(binary, &raw, name);
		entry.symbol.flags |= flags | (version & VERSION_HIDDEN ? SYMBOL_OLD_VERSION : 0);
		entry.file = entry.symbol.flags & SYMBOL_LOCAL ? file : NULL;
		g_array_append_val(entries, entry);
	}
}

static void add_go_functions(struct binary *binary, GArray *entries)
{
	const struct go_table *go = go_table_of(binary);
	struct entry entry = { 0 };
	for (size_t i = 0; go && i < go_table_count(go); i++)
		if (go_table_symbol(go, i, &entry.symbol))
			g_array_append_val(entries, entry);
}

/* Lower is better: the name that a programmer would write comes before a library's own. */
static uint64_t rank(const struct entry *entry)
{
	const struct symbol *symbol = &entry->symbol;
	uint64_t faults = !!(symbol->flags & (SYMBOL_COLD | SYMBOL_PART | SYMBOL_CLONE));
	faults = faults << 1 | !!(symbol->flags & SYMBOL_OLD_VERSION);
	faults = faults << 1 | !(symbol->flags & SYMBOL_EXPORTED);
	faults = faults << 8 | MIN(strspn(symbol->name, "_"), UINT8_MAX);
	faults = faults << 1 | !!(symbol->flags & SYMBOL_LOCAL);
	return faults << 32 | (uint32_t)strlen(symbol->name);
}

static int compare_names(gconstpointer one, gconstpointer other)
{
	return strcmp(((const struct entry *)one)->symbol.name,
		      ((const struct entry *)other)->symbol.name);
}

static int compare_ranks(gconstpointer one, gconstpointer other)
{
	uint64_t a = rank(one), b = rank(other);
	return ORDER(a, b) ?: compare_names(one, other);
}

/* Merges the equal names of one address and puts the best first. Returns how many remain. */
static size_t order_aliases(struct entry *aliases, size_t count)
{
	qsort(aliases, count, sizeof(*aliases), compare_names);
	size_t kept = 1;
	for (size_t i = 1; i < count; i++) {
		struct symbol *last = &aliases[kept - 1].symbol;
		if (compare_names(&aliases[kept - 1], &aliases[i])) {
			aliases[kept++] = aliases[i];
			continue;
		}
		uint32_t old = last->flags & aliases[i].symbol.flags & SYMBOL_OLD_VERSION;
		last->flags = ((last->flags | aliases[i].symbol.flags) & ~SYMBOL_OLD_VERSION) | old;
	}
	qsort(aliases, kept, sizeof(*aliases), compare_ranks);
	return kept;
}

static uint64_t size_by_eh_frame(struct binary *binary, uint64_t address)
{
	const struct code_range *range = binary_code_range_at(binary, address);
	return range ? range->address + range->size - address : 0;
}

static void add_aliases(struct binary *binary, struct entry *aliases, size_t count)
{
	struct symbols *symbols = binary->symbols;
	uint64_t size = 0;
	for (size_t i = 0; i < count; i++)
		size = MAX(size, aliases[i].symbol.size);
	if (!size)
		size = size_by_eh_frame(binary, aliases->symbol.address);
	if (count > 1)
		count = order_aliases(aliases, count);
	for (struct entry *alias = aliases; alias < aliases + count; alias++) {
		alias->symbol.size = size;
		symbols->details[symbols->list->len] = (struct detail){ alias->file };
		g_array_append_val(symbols->list, alias->symbol);
	}
}

static struct symbols *symbols_of(struct binary *binary)
{
	if (binary->symbols)
		return binary->symbols;
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	add_table(binary, entries, elf_file_dynamic_symbols(binary->file), SYMBOL_EXPORTED);
	add_table(binary, entries, static_table(binary), 0);
	add_go_functions(binary, entries);
	sorted_sort(entries, offsetof(struct entry, symbol.address));

	binary->symbols = g_new0(struct symbols, 1);
	binary->symbols->list =
		g_array_sized_new(FALSE, FALSE, sizeof(struct symbol), entries->len);
	binary->symbols->details = g_new(struct detail, entries->len);
	struct entry *all = (struct entry *)entries->data;
	for (size_t first = 0, end = 0; first < entries->len; first = end) {
		for (; end < entries->len && all[end].symbol.address == all[first].symbol.address;
		     end++)
			__builtin_prefetch(
				all[MIN(end + PREFETCH_DISTANCE, entries->len - 1)].symbol.name);
		add_aliases(binary, all + first, end - first);
	}
	return binary->symbols;
}

void symbols_destroy(struct symbols *symbols)
{
	g_array_unref(symbols->list);
	g_free(symbols->details);
	g_clear_pointer(&symbols->namesakes, g_hash_table_unref);
	g_free(symbols);
}

const struct symbol *binary_symbols(struct binary *binary, size_t *count)
{
	GArray *list = symbols_of(binary)->list;
	*count = list->len;
	return (const struct symbol *)list->data;
}

const struct symbol *binary_symbol_at(struct binary *binary, uint64_t address)
{
	GArray *list = symbols_of(binary)->list;
	const size_t key = offsetof(struct symbol, address);
	size_t count = sorted_count_up_to(list, key, address);
	for (int tries = 0; count && tries < NESTING_REACH; tries++) {
		uint64_t start = g_array_index(list, struct symbol, count - 1).address;
		count = start ? sorted_count_up_to(list, key, start - 1) : 0;
		const struct symbol *best = &g_array_index(list, struct symbol, count);
		if (address - start < MAX(best->size, 1))
			return best;
	}
	return NULL;
}

static bool look_up_in(struct symbol_table table, const char *name, Elf64_Sym *found)
{
	size_t size = strlen(name) + 1;
	bool any = false;
	/* Most names that are asked for are absent, which one pass over the text shows. */
	if (!reader_left(&table.names) ||
	    !memmem(table.names.at, reader_left(&table.names), name, size))
		return false;
	for (Elf64_Sym raw; reader_copy(&table.entries, &raw, sizeof(raw));) {
		uint16_t version = reader_u16(&table.versions);
		struct reader text = reader_from(table.names, raw.st_name);
		prefetch_name(&table);
		if (raw.st_shndx == SHN_UNDEF || reader_left(&text) < size ||
		    memcmp(text.at, name, size) != 0)
			continue;
		*found = raw;
		any = true;
		if (!(version & VERSION_HIDDEN) && ELF64_ST_BIND(raw.st_info) != STB_LOCAL)
			break;
	}
	return any;
}

bool binary_lookup(struct binary *binary, const char *name, uint64_t *address, uint64_t *size)
{
	Elf64_Sym raw = { 0 };
	struct go_table *go = go_table_of(binary);
	struct symbol symbol;
	if (look_up_in(elf_file_dynamic_symbols(binary->file), name, &raw) ||
	    look_up_in(static_table(binary), name, &raw))
		symbol = (struct symbol){ name, raw.st_value, raw.st_size };
	else if (!go || !go_table_find(go, name, &symbol))
		return false;
	if (address)
		*address = symbol.address;
	if (size)
		*size = symbol.size;
	return true;
}

static struct detail *detail_of(const struct symbols *symbols, const struct symbol *symbol)
{
	return &symbols->details[symbol - (const struct symbol *)symbols->list->data];
}

const char *binary_source_name(struct binary *binary, const struct symbol *symbol)
{
	if (symbol->flags & SYMBOL_GO || (symbol->name[0] != '_' && !strchr(symbol->name, '.')))
		return symbol->name;
	struct symbols *symbols = symbols_of(binary);
	if ((uintptr_t)symbol - (uintptr_t)symbols->list->data >=
	    symbols->list->len * sizeof(*symbol))
		return binary_keep(binary, name_in_source(symbol->name));
	struct detail *detail = detail_of(symbols, symbol);
	if (!detail->source_name) {
		g_autofree char *name = name_in_source(symbol->name);
		detail->source_name = g_string_chunk_insert(binary->strings, name);
	}
	return detail->source_name;
}

static guint hash_stem(gconstpointer name)
{
	guint hash = 0;
	for (size_t i = 0, length = name_stem_length(name); i < length; i++)
		hash = hash * 33 + ((const uint8_t *)name)[i];
	return hash;
}

static gboolean equal_stems(gconstpointer one, gconstpointer other)
{
	size_t length = name_stem_length(one);
	return length == name_stem_length(other) && !memcmp(one, other, length);
}

static const struct symbol *first_namesake(struct symbols *symbols, const struct symbol *symbol)
{
	if (!symbols->namesakes) {
		symbols->namesakes = g_hash_table_new(hash_stem, equal_stems);
		for (guint i = symbols->list->len; i--;) {
			struct symbol *each = &g_array_index(symbols->list, struct symbol, i);
			symbols->details[i].next_namesake =
				g_hash_table_lookup(symbols->namesakes, each->name);
			g_hash_table_insert(symbols->namesakes, (gpointer)each->name, each);
		}
	}
	return g_hash_table_lookup(symbols->namesakes, symbol->name);
}

static bool is_copy(const struct symbol *symbol)
{
	return symbol->flags & (SYMBOL_COLD | SYMBOL_PART | SYMBOL_CLONE) &&
	       symbol->name[name_stem_length(symbol->name)];
}

/* The original in the copy's own file, or else a global one, or else that file's first copy. */
static const struct symbol *original_of(struct symbols *symbols, const struct symbol *copy)
{
	const struct symbol *global = NULL, *first_copy = NULL;
	const char *file = detail_of(symbols, copy)->file;
	for (const struct symbol *other = first_namesake(symbols, copy); other;
	     other = detail_of(symbols, other)->next_namesake) {
		const char *other_file = detail_of(symbols, other)->file;
		if (other_file == file && !is_copy(other))
			return other;
		if (!other_file && !global && !is_copy(other))
			global = other;
		if (other_file == file && !first_copy)
			first_copy = other;
	}
	return global ? global : first_copy ? first_copy : copy;
}

const struct symbol *symbols_principal(struct binary *binary, const struct symbol *symbol)
{
	if (is_copy(symbol))
		symbol = original_of(binary->symbols, symbol);
	return binary_symbol_at(binary, symbol->address);
}

const char *symbols_distinction(struct binary *binary, const struct symbol *principal)
{
	struct symbols *symbols = binary->symbols;
	const struct detail *own = detail_of(symbols, principal);
	if (!(principal->flags & SYMBOL_LOCAL))
		return NULL;
	bool shares_name = principal->flags & SYMBOL_CLONE && !is_copy(principal);
	bool shares_file_name = shares_name;
	for (const struct symbol *other = first_namesake(symbols, principal); other;
	     other = detail_of(symbols, other)->next_namesake) {
		const char *file = detail_of(symbols, other)->file;
		if (other == principal || (is_copy(other) && file == own->file))
			continue;
		shares_name |= !is_copy(other) || own->file;
		shares_file_name |= !g_strcmp0(file, own->file);
	}
	if (!shares_name)
		return NULL;
	if (own->file && !shares_file_name)
		return own->file;
	/* A spreadsheet would take a leading @ for a formula. */
	if (!own->file)
		return binary_keep(binary, g_strdup_printf("0x%" PRIx64, principal->address));
	return binary_keep(binary, g_strdup_printf("%s@0x%" PRIx64, own->file, principal->address));
}
