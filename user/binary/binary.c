#include "binary/private.h"

#include "base/system.h"
#include "binary/eh_frame.h"
#include "binary/sorted.h"

/* A descriptor that is never open, so that no path leads anywhere. */
#define NO_ROOT INT_MAX

static bool check_loadable(const struct elf_file *file, const char *path, GError **error)
{
	if (file->header.e_type != ET_EXEC && file->header.e_type != ET_DYN)
		return fail(error, "%s is neither an executable nor a shared library", path);
	return elf_file_segment(file, PT_LOAD) ||
	       fail(error, "%s is a damaged ELF file: it has nothing to load", path);
}

static void read_basics(struct binary *binary)
{
	const struct elf_file *file = binary->file;
	struct symbol_table table = elf_file_dynamic_symbols(file);
	const char *soname = symbol_table_name(&table, elf_file_dynamic(file, DT_SONAME));
	binary->soname = *soname ? g_string_chunk_insert(binary->strings, soname) : NULL;
	GElf_Shdr header;
	binary->is_go = elf_file_section(file, ".go.buildinfo", &header) ||
			elf_file_section(file, ".note.go.buildid", &header) ||
			elf_file_section(file, ".gopclntab", &header);
	struct reader got = elf_file_read_named(file, ".got");
	binary->got_range = (struct code_range){ reader_address(&got), reader_left(&got) };
}

struct binary *binary_open(int fd, const char *path, struct file_access access, GError **error)
{
	g_autoptr(Binary) binary = g_new0(struct binary, 1);
	binary->path = g_strdup(path);
	binary->strings = g_string_chunk_new(1 << 12);
	binary->access = access;
	binary->file = elf_file_open(fd, path, error);
	if (!binary->file || !check_loadable(binary->file, path, error))
		return NULL;
	read_basics(binary);
	return g_steal_pointer(&binary);
}

void binary_close(struct binary *binary)
{
	if (!binary)
		return;
	g_clear_pointer(&binary->go_table, go_table_destroy);
	g_clear_pointer(&binary->debug_info, debug_info_destroy);
	g_clear_pointer(&binary->symbols, symbols_destroy);
	g_clear_pointer(&binary->debug_files, debug_files_destroy);
	g_clear_pointer(&binary->code_ranges, g_array_unref);
	g_clear_pointer(&binary->imports, g_array_unref);
	g_free(binary->got);
	g_string_chunk_free(binary->strings);
	elf_file_close(binary->file);
	g_free(binary->path);
	g_free(binary);
}

void binary_set_root(struct binary *binary, int root)
{
	binary->access.root = root;
}

void binary_retire(struct binary *binary)
{
	binary_set_root(binary, NO_ROOT);
	elf_file_blank(binary->file);
	if (binary->debug_files)
		debug_files_blank(binary->debug_files);
}

const char *binary_keep(struct binary *binary, char *text)
{
	g_autofree char *owned = text;
	return owned ? g_string_chunk_insert_const(binary->strings, owned) : NULL;
}

const char *binary_path(const struct binary *binary)
{
	return binary->path;
}

const char *binary_soname(struct binary *binary)
{
	return binary->soname;
}

bool binary_is_go(struct binary *binary)
{
	return binary->is_go;
}

Elf *binary_elf(struct binary *binary)
{
	return binary->file->elf;
}

uint64_t binary_entry_point(const struct binary *binary)
{
	return binary->file->header.e_entry;
}

const GElf_Phdr *binary_segments(const struct binary *binary, size_t *count)
{
	*count = binary->file->segments->len;
	return (const GElf_Phdr *)binary->file->segments->data;
}

bool binary_offset_of(const struct binary *binary, uint64_t address, uint64_t *offset)
{
	const GElf_Phdr *segment = elf_file_segment_at(binary->file, address);
	if (segment)
		*offset = address - segment->p_vaddr + segment->p_offset;
	return segment;
}

/* lld and mold pack segments, so the page at which a mapping starts may begin in another one. */
static const GElf_Phdr *segment_of_offset(const struct elf_file *file, uint64_t offset)
{
	const GElf_Phdr *found = NULL;
	uint64_t page = (uint64_t)getpagesize();
	for (guint i = 0; i < file->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
		if (segment->p_type != PT_LOAD)
			continue;
		bool inside = offset - segment->p_offset < segment->p_filesz;
		if (segment->p_flags & PF_X &&
		    (inside || offset == segment->p_offset / page * page))
			return segment;
		if (inside && !found)
			found = segment;
	}
	return found;
}

bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t *address)
{
	const GElf_Phdr *segment = segment_of_offset(binary->file, offset);
	if (segment)
		*address = offset - segment->p_offset + segment->p_vaddr;
	return segment;
}

const uint8_t *binary_bytes(struct binary *binary, uint64_t address, size_t *available)
{
	struct reader rest = elf_file_read_at(binary->file, address);
	*available = reader_left(&rest);
	return rest.failed ? NULL : rest.at;
}

static struct reader eh_frame_by_segment(const struct elf_file *file)
{
	const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
	if (!segment)
		return reader_of(NULL, 0, 0);
	struct reader index = elf_file_read_at(file, segment->p_vaddr);
	uint8_t encoding = reader_u32(&index) >> 8;
	uint64_t address = reader_pointer(&index, encoding);
	return index.failed ? index : elf_file_read_at(file, address);
}

bool binary_section(struct binary *binary, const char *name, struct section *section)
{
	struct reader bytes = elf_file_read_named(binary->file, name);
	if (bytes.failed && !strcmp(name, ".eh_frame"))
		bytes = eh_frame_by_segment(binary->file);
	*section = (struct section){ bytes.at, reader_address(&bytes), reader_left(&bytes) };
	return !bytes.failed;
}

static GArray *code_ranges(struct binary *binary)
{
	if (binary->code_ranges)
		return binary->code_ranges;
	binary->code_ranges = g_array_new(FALSE, FALSE, sizeof(struct code_range));
	struct section section;
	binary_section(binary, ".eh_frame", &section);
	struct eh_frame_cursor cursor = eh_frame_begin(section);
	for (struct fde fde; eh_frame_next(&cursor, &fde);)
		g_array_append_val(binary->code_ranges, fde.range);
	sorted_sort(binary->code_ranges, offsetof(struct code_range, address));
	return binary->code_ranges;
}

const struct code_range *binary_code_ranges(struct binary *binary, size_t *count)
{
	*count = code_ranges(binary)->len;
	return (const struct code_range *)binary->code_ranges->data;
}

const struct code_range *binary_code_range_at(struct binary *binary, uint64_t address)
{
	return sorted_range_at(code_ranges(binary), address);
}
