#include "binary/elf_file.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Real files have about a dozen; each address lookup goes through them. */
#define MOST_SEGMENTS 256

static void *map_zeros(void *address, size_t size, int flags)
{
	return mmap(address, size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
}

/* A mapped file has been cut: its lost page becomes zeros, and the read is tried again. */
static void replace_lost_page(int number, siginfo_t *info, void *context)
{
	size_t page = (size_t)getpagesize();
	char *start = (char *)info->si_addr - (uintptr_t)info->si_addr % page;
	if (info->si_code != BUS_ADRERR || map_zeros(start, page, MAP_FIXED) == MAP_FAILED) {
		(void)signal(SIGBUS, SIG_DFL);
		(void)raise(SIGBUS);
	}
}

/* A page of zeros follows the file, to end any string whose own end is overwritten later. */
static size_t mapping_size(size_t file_size)
{
	return file_size + (size_t)getpagesize();
}

/* Writable, as libelf edits headers, and as the kernel puts no breakpoints in such a mapping. */
static uint8_t *map_file(int fd, size_t size)
{
	struct sigaction action = { .sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO };
	sigaction(SIGBUS, &action, NULL);
	void *bytes = map_zeros(NULL, mapping_size(size), 0);
	if (bytes == MAP_FAILED)
		return NULL;
	if (mmap(bytes, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, fd,
		 0) != MAP_FAILED)
		return bytes;
	munmap(bytes, mapping_size(size));
	return NULL;
}

static struct reader read_range(const struct elf_file *file, uint64_t offset, uint64_t size,
				uint64_t address)
{
	struct reader rest = reader_from(reader_of(file->bytes, file->size, 0), offset);
	return reader_of(rest.failed ? NULL : reader_bytes(&rest, size), size, address);
}

static bool check_header(struct elf_file *file, const char *path, GError **error)
{
	const GElf_Ehdr *header = &file->header;
	struct reader start = reader_of(file->bytes, file->size, 0);
	if (!memcmp(file->bytes, "#!", 2))
		return fail(error, "%s is a script, not an ELF file: name its interpreter", path);
	if (memcmp(file->bytes, ELFMAG, SELFMAG) != 0)
		return fail(error, "%s is not an ELF file", path);
	if (file->bytes[EI_CLASS] == ELFCLASS32)
		return fail(error, "%s is 32-bit code, and btprof reads only 64-bit code", path);
	if (!reader_copy(&start, &file->header, sizeof(file->header)))
		return fail(error, "%s is cut short inside its ELF header", path);
	if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
	    header->e_machine != THIS_MACHINE)
		return fail(error, "%s is code for another kind of machine", path);
	return true;
}

static void read_segments(struct elf_file *file)
{
	size_t count = MIN(file->header.e_phnum, MOST_SEGMENTS);
	struct reader table = read_range(file, file->header.e_phoff, count * sizeof(GElf_Phdr), 0);
	for (GElf_Phdr segment; reader_copy(&table, &segment, sizeof(segment));) {
		if (segment.p_offset > file->size)
			continue;
		segment.p_filesz = MIN(segment.p_filesz, file->size - segment.p_offset);
		g_array_append_val(file->segments, segment);
	}
}

static bool load(struct elf_file *file, int fd, const char *path, GError **error)
{
	struct stat status;
	if (fstat(fd, &status))
		return fail_errno(error, "cannot read %s", path);
	if (!S_ISREG(status.st_mode) || !status.st_size)
		return fail(error, "%s is not an ELF file", path);
	file->size = (size_t)status.st_size;
	file->bytes = map_file(fd, file->size);
	if (!file->bytes)
		return fail_errno(error, "cannot read %s", path);
	if (!check_header(file, path, error))
		return false;
	elf_version(EV_CURRENT);
	file->elf = elf_memory((char *)file->bytes, file->size);
	if (!file->elf)
		return fail(error, "%s is a damaged ELF file: %s", path, elf_errmsg(-1));
	read_segments(file);
	return true;
}

struct elf_file *elf_file_open(int fd, const char *path, GError **error)
{
	struct elf_file *file = g_new0(struct elf_file, 1);
	file->segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));
	if (!load(file, fd, path, error))
		g_clear_pointer(&file, elf_file_close);
	return file;
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	if (file->bytes)
		munmap(file->bytes, mapping_size(file->size));
	g_array_unref(file->segments);
	g_free(file);
}

/* The section headers, which come last and may have been edited, must stay. */
void elf_file_release(const struct elf_file *file)
{
	size_t page = (size_t)getpagesize();
	madvise(file->bytes, MIN(file->header.e_shoff, file->size) / page * page, MADV_DONTNEED);
}

void elf_file_blank(const struct elf_file *file)
{
	if (file)
		map_zeros(file->bytes, file->size, MAP_FIXED);
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header)
{
	size_t names;
	const char *name = elf_getshdrstrndx(file->elf, &names)
				   ? NULL
				   : elf_strptr(file->elf, names, header->sh_name);
	return name ? name : "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; file && (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    !strcmp(elf_file_section_name(file, header), name))
			return section;
	return NULL;
}

Elf_Scn *elf_file_section_of_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; file && (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return section;
	return NULL;
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
	for (guint i = 0; i < file->segments->len; i++)
		if (g_array_index(file->segments, GElf_Phdr, i).p_type == type)
			return &g_array_index(file->segments, GElf_Phdr, i);
	return NULL;
}

const GElf_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address)
{
	for (guint i = 0; i < file->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

struct reader elf_file_read_section(const struct elf_file *file, const GElf_Shdr *header)
{
	return read_range(file, header->sh_offset, header->sh_size, header->sh_addr);
}

struct reader elf_file_read_named(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;
	return elf_file_section(file, name, &header) ? elf_file_read_section(file, &header)
						     : reader_of(NULL, 0, 0);
}

static struct reader read_segment(const struct elf_file *file, const GElf_Phdr *segment)
{
	return segment ? read_range(file, segment->p_offset, segment->p_filesz, segment->p_vaddr)
		       : reader_of(NULL, 0, 0);
}

struct reader elf_file_read_at(const struct elf_file *file, uint64_t address)
{
	struct reader segment = read_segment(file, elf_file_segment_at(file, address));
	return reader_from(segment, address - reader_address(&segment));
}

static struct reader find_build_id(struct reader notes)
{
	for (Elf64_Nhdr note; reader_copy(&notes, &note, sizeof(note));) {
		const uint8_t *owner = reader_bytes(&notes, (note.n_namesz + 3ULL) & ~3ULL);
		struct reader value = reader_take(&notes, note.n_descsz);
		if (owner && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof("GNU") &&
		    !memcmp(owner, "GNU", sizeof("GNU")))
			return value;
		reader_bytes(&notes, -note.n_descsz & 3);
	}
	return notes;
}

struct reader elf_file_build_id(const struct elf_file *file)
{
	struct reader id = find_build_id(elf_file_read_named(file, ".note.gnu.build-id"));
	for (guint i = 0; id.failed && i < file->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
		if (segment->p_type == PT_NOTE)
			id = find_build_id(read_segment(file, segment));
	}
	return id;
}

uint64_t elf_file_dynamic(const struct elf_file *file, int64_t tag)
{
	struct reader entries = read_segment(file, elf_file_segment(file, PT_DYNAMIC));
	for (Elf64_Dyn entry; reader_copy(&entries, &entry, sizeof(entry)) && entry.d_tag;)
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	return 0;
}

static struct reader read_dynamic(const struct elf_file *file, int64_t tag)
{
	uint64_t address = elf_file_dynamic(file, tag);
	return address ? elf_file_read_at(file, address) : reader_of(NULL, 0, 0);
}

struct reader elf_file_read_table(const struct elf_file *file, int64_t start_tag, int64_t size_tag)
{
	struct reader rest = read_dynamic(file, start_tag);
	return reader_take(&rest, elf_file_dynamic(file, size_tag));
}

struct symbol_table elf_file_static_symbols(const struct elf_file *file)
{
	GElf_Shdr entries, names;
	if (!elf_file_section_of_type(file, SHT_SYMTAB, &entries) ||
	    !gelf_getshdr(elf_getscn(file->elf, entries.sh_link), &names))
		return (struct symbol_table){ 0 };
	return (struct symbol_table){ elf_file_read_section(file, &entries),
				      elf_file_read_section(file, &names) };
}

/* The last chain of the GNU hash table ends at the last symbol. */
static uint64_t count_by_gnu_hash(struct reader table)
{
	uint32_t buckets = reader_u32(&table), first = reader_u32(&table);
	uint64_t filter_words = reader_u32(&table), last = 0;
	reader_bytes(&table, sizeof(uint32_t) + filter_words * sizeof(uint64_t));
	for (uint32_t i = 0; i < buckets && !table.failed; i++) {
		uint32_t start = reader_u32(&table);
		last = MAX(last, start);
	}
	if (last < first)
		return first;
	reader_bytes(&table, (last - first) * sizeof(uint32_t));
	while (!(reader_u32(&table) & 1) && !table.failed)
		last++;
	return last + 1;
}

static uint64_t count_dynamic_symbols(const struct elf_file *file)
{
	GElf_Shdr section;
	if (elf_file_section_of_type(file, SHT_DYNSYM, &section))
		return section.sh_size / sizeof(Elf64_Sym);
	struct reader chains = reader_from(read_dynamic(file, DT_HASH), sizeof(uint32_t));
	return chains.failed ? count_by_gnu_hash(read_dynamic(file, DT_GNU_HASH))
			     : reader_u32(&chains);
}

struct symbol_table elf_file_dynamic_symbols(const struct elf_file *file)
{
	struct reader entries = read_dynamic(file, DT_SYMTAB);
	return (struct symbol_table){
		reader_take(&entries, count_dynamic_symbols(file) * sizeof(Elf64_Sym)),
		elf_file_read_table(file, DT_STRTAB, DT_STRSZ),
		read_dynamic(file, DT_VERSYM),
	};
}
