/* One ELF file in memory: a binary or a debug file. */
#pragma once

#include "base/reader.h"
#include "binary/binary.h"

#include <gelf.h>

#if defined(__x86_64__)
#define THIS_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define THIS_MACHINE EM_AARCH64
#endif

struct elf_file {
	uint8_t *bytes;
	size_t size;
	Elf *elf;
	GElf_Ehdr header;
	GArray *segments; /* GElf_Phdr */
};

/* Needs fd only during the call. If the file is cut later, the missing part reads as zeros. */
struct elf_file *elf_file_open(int fd, const char *path, GError **error);
void elf_file_close(struct elf_file *file);
/* Stops counting as ours the pages that have been read, such as those of packed sections. */
void elf_file_release(const struct elf_file *file);
/* Lets go of the file, whose bytes read as zeros from then on. file may be NULL. */
void elf_file_blank(const struct elf_file *file);

/* The first section of that name or type that has contents, or NULL. file may be NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
Elf_Scn *elf_file_section_of_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header);
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);
const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);
/* The loaded segment whose bytes in the file include address, or NULL. */
const GElf_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address);

/* These give a failed reader for what is not in the file. */
struct reader elf_file_read_section(const struct elf_file *file, const GElf_Shdr *header);
struct reader elf_file_read_named(const struct elf_file *file, const char *name);
struct reader elf_file_read_at(const struct elf_file *file, uint64_t address);
struct reader elf_file_build_id(const struct elf_file *file);

/* The value of a tag of the dynamic section, or 0. */
uint64_t elf_file_dynamic(const struct elf_file *file, int64_t tag);

/* The table whose address and size these two tags give. */
struct reader elf_file_read_table(const struct elf_file *file, int64_t start_tag, int64_t size_tag);

static inline struct reader elf_file_relocations(const struct elf_file *file)
{
	return elf_file_read_table(file, DT_RELA, DT_RELASZ);
}

struct symbol_table {
	struct reader entries, names, versions;
};

/* Each is empty if the file, which may be NULL, has none. */
struct symbol_table elf_file_static_symbols(const struct elf_file *file);
struct symbol_table elf_file_dynamic_symbols(const struct elf_file *file);

/* Without a limit, many symbols that share one endless name would take quadratic time. */
#define LONGEST_SYMBOL_NAME (64 << 10)

static inline const char *symbol_table_name(const struct symbol_table *table, uint64_t offset)
{
	struct reader name = reader_from(table->names, offset);
	name = reader_take(&name, MIN(reader_left(&name), LONGEST_SYMBOL_NAME));
	return reader_string(&name);
}
