#include "binary/debug_info.h"

#include "binary/names.h"
#include "binary/private.h"
#include "binary/sorted.h"

#include <dwarf.h>

#define DEEPEST_NESTING 256
#define LONGEST_CHAIN 16

/* The code of a unit or a function, with its index. */
struct indexed_range {
	struct code_range range;
	uint32_t index;
};

/* libdw unpacks every section that it knows of at once, and skips those without contents. */
static void show_sections(struct elf_file *file, const char *const *names, bool shown)
{
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) ||
		    !g_strv_contains(names, elf_file_section_name(file, &header)))
			continue;
		header.sh_type = shown ? SHT_PROGBITS : SHT_NOBITS;
		gelf_update_shdr(section, &header);
	}
}

static const char *const location_sections[] = { ".debug_loc", ".debug_loclists", NULL };

/* Without the alternate link, libdw has no path to open by itself. */
static Dwarf *begin_dwarf(struct elf_file *file)
{
	static const char *const unused[] = { ".gnu_debugaltlink",
					      ".debug_aranges",
					      ".debug_frame",
					      ".debug_macro",
					      ".debug_macinfo",
					      ".debug_pubnames",
					      NULL };
	if (!file)
		return NULL;
	show_sections(file, unused, false);
	show_sections(file, location_sections, false);
	Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	elf_file_release(file);
	return dwarf;
}

/* Code that the linker dropped keeps its entries, at addresses near 0 or -1. */
static bool is_code(const struct binary *binary, uint64_t address)
{
	const GElf_Phdr *segment = elf_file_segment_at(binary->file, address);
	return segment && segment->p_flags & PF_X && address >= sizeof(Elf64_Ehdr);
}

/* Returns where the first range starts, or 0 if there is none. */
static uint64_t add_ranges(const struct binary *binary, Dwarf_Die *die, uint32_t index,
			   GArray *ranges)
{
	Dwarf_Addr base, start, end, first = 0;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		struct indexed_range range = { { start, end - start }, index };
		if (end <= start || !is_code(binary, start))
			continue;
		g_array_append_val(ranges, range);
		first = first ? first : start;
	}
	return first;
}

/* Templates and merged functions make several claims to one piece of code. The first holds. */
static void sort_ranges(GArray *ranges)
{
	sorted_sort(ranges, offsetof(struct indexed_range, range.address));
	struct indexed_range *all = (struct indexed_range *)ranges->data;
	guint kept = 0;
	for (guint i = 0; i < ranges->len; i++)
		if (!kept || all[i].range.address != all[kept - 1].range.address ||
		    all[i].range.size > all[kept - 1].range.size)
			all[kept++] = all[i];
	g_array_set_size(ranges, kept);
}

/* Asking for a unit's sub-entry would make libdw open split DWARF files by itself. */
static void list_units(struct binary *binary, struct debug_info *info)
{
	Dwarf_CU *cursor = NULL;
	struct unit unit = { 0 };
	while (!dwarf_get_units(info->dwarf, cursor, &cursor, NULL, NULL, &unit.die, NULL)) {
		if (!unit.die.addr ||
		    !add_ranges(binary, &unit.die, info->units->len, info->unit_ranges))
			continue;
		g_array_append_val(info->units, unit);
		info->size = dwarf_dieoffset(&unit.die);
	}
	sort_ranges(info->unit_ranges);
}

struct debug_info *debug_info_of(struct binary *binary)
{
	if (binary->debug_info)
		return binary->debug_info;
	struct debug_info *info = binary->debug_info = g_new0(struct debug_info, 1);
	info->units = g_array_new(FALSE, FALSE, sizeof(struct unit));
	info->unit_ranges = g_array_new(FALSE, FALSE, sizeof(struct indexed_range));
	info->paths = g_hash_table_new(NULL, NULL);
	info->descriptions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	info->inlinings =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
	struct elf_file *separate = debug_file_separate(binary);
	info->file = separate ? separate : binary->file;
	info->shared = begin_dwarf(debug_file_shared(binary, info->file));
	info->dwarf = begin_dwarf(info->file);
	if (!info->dwarf)
		return info;
	if (info->shared)
		dwarf_setalt(info->dwarf, info->shared);
	list_units(binary, info);
	return info;
}

void debug_info_destroy(struct debug_info *info)
{
	for (guint i = 0; i < info->units->len; i++) {
		struct unit *unit = &g_array_index(info->units, struct unit, i);
		g_clear_pointer(&unit->scopes, g_array_unref);
		g_clear_pointer(&unit->functions, g_array_unref);
		g_clear_pointer(&unit->copies, g_hash_table_unref);
	}
	g_array_unref(info->units);
	g_array_unref(info->unit_ranges);
	g_hash_table_unref(info->paths);
	g_hash_table_unref(info->descriptions);
	g_hash_table_unref(info->inlinings);
	dwarf_end(info->with_locations);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared);
	g_free(info);
}

bool debug_info_with_locations(struct binary *binary, Dwarf_Die *die)
{
	struct debug_info *info = debug_info_of(binary);
	if (!info->with_locations) {
		show_sections(info->file, location_sections, true);
		info->with_locations = dwarf_begin_elf(info->file->elf, DWARF_C_READ, NULL);
		if (info->with_locations && info->shared)
			dwarf_setalt(info->with_locations, info->shared);
	}
	return dwarf_offdie(info->with_locations, dwarf_dieoffset(die), die);
}

static bool follow(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Die next;
	if (!dwarf_formref_die(dwarf_attr(die, name, &attribute), &next))
		return false;
	*die = next;
	return true;
}

Dwarf_Die die_origin(Dwarf_Die die)
{
	for (int i = 0; i < LONGEST_CHAIN && follow(&die, DW_AT_abstract_origin); i++)
		continue;
	return die;
}

struct walk {
	struct binary *binary;
	struct unit *unit;
};

#define NO_HOST UINT32_MAX

static bool may_hold_code(int tag)
{
	return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
	       tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
	       tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type ||
	       tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static bool add_function(const struct walk *walk, Dwarf_Die *die)
{
	struct unit *unit = walk->unit;
	uint64_t start = add_ranges(walk->binary, die, unit->scopes->len, unit->functions);
	if (start)
		g_hash_table_insert(unit->copies, die_origin(*die).addr, GSIZE_TO_POINTER(start));
	return start;
}

static void add_scopes(const struct walk *walk, Dwarf_Die *parent, uint32_t host, int depth)
{
	GArray *scopes = walk->unit->scopes;
	Dwarf_Die die;
	if (depth > DEEPEST_NESTING || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);
		walk->unit->has_types |= tag == DW_TAG_base_type || tag == DW_TAG_formal_parameter;
		if (!may_hold_code(tag))
			continue;
		uint32_t index = scopes->len;
		struct scope scope = { die, .host = host };
		if (tag == DW_TAG_subprogram)
			scope.host = add_function(walk, &die) ? index : NO_HOST;
		bool is_scope = scope.host != NO_HOST &&
				(tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine);
		if (is_scope)
			g_array_append_val(scopes, scope);
		add_scopes(walk, &die, scope.host, depth + 1);
		if (is_scope)
			unit_scope(walk->unit, index)->end = scopes->len;
	} while (!dwarf_siblingof(&die, &die));
}

void unit_index(struct binary *binary, struct unit *unit)
{
	if (unit->scopes)
		return;
	unit->scopes = g_array_new(FALSE, FALSE, sizeof(struct scope));
	unit->functions = g_array_new(FALSE, FALSE, sizeof(struct indexed_range));
	unit->copies = g_hash_table_new(NULL, NULL);
	add_scopes(&(struct walk){ binary, unit }, &unit->die, NO_HOST, 0);
	sort_ranges(unit->functions);
}

struct unit *debug_info_unit_at(struct binary *binary, uint64_t address)
{
	struct debug_info *info = debug_info_of(binary);
	const struct indexed_range *range = sorted_range_at(info->unit_ranges, address);
	if (!range)
		return NULL;
	struct unit *unit = &g_array_index(info->units, struct unit, range->index);
	unit_index(binary, unit);
	return unit;
}

struct scope *unit_function_at(const struct unit *unit, uint64_t address)
{
	const struct indexed_range *range = unit ? sorted_range_at(unit->functions, address) : NULL;
	return range ? unit_scope(unit, range->index) : NULL;
}

const char *die_string(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}

uint64_t die_number(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word number;
	return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number) ? 0 : number;
}

const char *debug_info_path(struct binary *binary, Dwarf_Die *unit, const char *path)
{
	GHashTable *paths = binary->debug_info->paths;
	const char *known = g_hash_table_lookup(paths, path);
	if (known || !path)
		return known;
	const char *directory = die_string(unit, DW_AT_comp_dir);
	bool is_whole = g_path_is_absolute(path) || !directory ||
			(g_str_has_prefix(path, directory) && path[strlen(directory)] == '/');
	g_autofree char *joined =
		is_whole ? g_strdup(path) : g_build_filename(directory, path, NULL);
	g_autofree char *tidy = g_canonicalize_filename(joined, "/");
	known = g_string_chunk_insert_const(binary->strings, tidy + !g_path_is_absolute(joined));
	g_hash_table_insert(paths, (gpointer)path, (gpointer)known);
	return known;
}

/* dwarf_decl_file() refuses file 0, which is a file like any other in DWARF 5. */
const char *die_file(struct binary *binary, Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word index;
	Dwarf_Half version;
	Dwarf_Die unit;
	Dwarf_Files *files;
	if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &index) ||
	    !dwarf_cu_die(found.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
	    (!index && version < 5) || dwarf_getsrcfiles(&unit, &files, NULL))
		return NULL;
	return debug_info_path(binary, &unit, dwarf_filesrc(files, index, NULL, NULL));
}

/* Moves parent to its child that is or holds die. */
static bool descend_towards(Dwarf_Die *parent, const Dwarf_Die *die)
{
	Dwarf_Die child, next;
	if (dwarf_child(parent, &child) || child.addr > die->addr)
		return false;
	while (!dwarf_siblingof(&child, &next) && next.addr <= die->addr)
		child = next;
	*parent = child;
	return true;
}

static bool is_c(int language)
{
	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

static void append_qualifiers(GString *name, Dwarf_Die declaration)
{
	for (int i = 0; i < LONGEST_CHAIN && follow(&declaration, DW_AT_specification); i++)
		continue;
	Dwarf_Die outer;
	if (!dwarf_diecu(&declaration, &outer, NULL, NULL) || is_c(dwarf_srclang(&outer)))
		return;
	for (int depth = 0; depth < DEEPEST_NESTING && descend_towards(&outer, &declaration) &&
			    outer.addr != declaration.addr;
	     depth++) {
		const char *part = dwarf_diename(&outer);
		int tag = dwarf_tag(&outer);
		if (!part && tag != DW_TAG_lexical_block)
			part = tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed type}";
		if (part)
			g_string_append_printf(name, "%s::", part);
	}
}

char *die_source_name(Dwarf_Die *die)
{
	const char *mangled = die_string(die, DW_AT_linkage_name);
	const char *plain = die_string(die, DW_AT_name);
	if (!mangled)
		mangled = die_string(die, DW_AT_MIPS_linkage_name);
	if (mangled &&
	    (!plain || g_str_has_prefix(mangled, "_Z") || g_str_has_prefix(mangled, "_R")))
		return name_in_source(mangled);
	if (!plain)
		return NULL;
	GString *name = g_string_new(NULL);
	append_qualifiers(name, die_origin(*die));
	return g_string_free(g_string_append(name, plain), FALSE);
}
