/* The slots that the dynamic loader fills, and the PLT stubs that jump through them. */
#include "binary/private.h"
#include "binary/sorted.h"

#if defined(__x86_64__)
enum {
	JUMP_SLOT = R_X86_64_JUMP_SLOT,
	GLOBAL_SLOT = R_X86_64_GLOB_DAT,
	RESOLVED_SLOT = R_X86_64_IRELATIVE,
	FIXED_SLOT = R_X86_64_RELATIVE,
};
#elif defined(__aarch64__)
enum {
	JUMP_SLOT = R_AARCH64_JUMP_SLOT,
	GLOBAL_SLOT = R_AARCH64_GLOB_DAT,
	RESOLVED_SLOT = R_AARCH64_IRELATIVE,
	FIXED_SLOT = R_AARCH64_RELATIVE,
};
#endif

static void add_imports(struct binary *binary, struct reader relocations)
{
	struct symbol_table table = elf_file_dynamic_symbols(binary->file);
	for (Elf64_Rela entry; reader_copy(&relocations, &entry, sizeof(entry));) {
		struct import import = { .slot = entry.r_offset };
		uint32_t type = ELF64_R_TYPE(entry.r_info);
		if (type == RESOLVED_SLOT) {
			import.resolver = (uint64_t)entry.r_addend;
		} else if (type == JUMP_SLOT || type == GLOBAL_SLOT) {
			struct reader symbol = reader_from(
				table.entries, ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym));
			import.name = symbol_table_name(&table, reader_u32(&symbol));
		} else {
			continue;
		}
		g_array_append_val(binary->imports, import);
	}
}

static GArray *imports(struct binary *binary)
{
	const struct elf_file *file = binary->file;
	if (binary->imports)
		return binary->imports;
	binary->imports = g_array_new(FALSE, FALSE, sizeof(struct import));
	if (elf_file_dynamic(file, DT_RELASZ) || elf_file_dynamic(file, DT_PLTRELSZ)) {
		add_imports(binary, elf_file_relocations(file));
		add_imports(binary, elf_file_read_table(file, DT_JMPREL, DT_PLTRELSZ));
	} else {
		/* A static program applies its own; linkers disagree on the section's name. */
		add_imports(binary, elf_file_read_named(file, ".rela.plt"));
		add_imports(binary, elf_file_read_named(file, ".rela.iplt"));
		add_imports(binary, elf_file_read_named(file, ".rela.dyn"));
	}
	sorted_sort(binary->imports, offsetof(struct import, slot));
	return binary->imports;
}

const struct import *binary_imports(struct binary *binary, size_t *count)
{
	*count = imports(binary)->len;
	return (const struct import *)binary->imports->data;
}

const struct import *binary_import_at(struct binary *binary, uint64_t slot)
{
	return sorted_find(imports(binary), offsetof(struct import, slot), slot);
}

bool binary_has_import(struct binary *binary, const char *name)
{
	for (guint i = 0; i < imports(binary)->len; i++)
		if (!g_strcmp0(g_array_index(binary->imports, struct import, i).name, name))
			return true;
	return false;
}

uint64_t *binary_relocated_words(struct binary *binary, struct code_range range)
{
	struct reader rest = elf_file_read_at(binary->file, range.address);
	uint64_t *words = g_memdup2(reader_bytes(&rest, range.size), range.size);
	struct reader relocations = elf_file_relocations(binary->file);
	/* lld leaves such a word 0 in the file. */
	for (Elf64_Rela entry; words && reader_copy(&relocations, &entry, sizeof(entry));) {
		uint64_t index = (entry.r_offset - range.address) / sizeof(*words);
		if (ELF64_R_TYPE(entry.r_info) == FIXED_SLOT && index < range.size / sizeof(*words))
			words[index] = (uint64_t)entry.r_addend;
	}
	return words;
}

uint64_t binary_fixed_pointer(struct binary *binary, uint64_t slot)
{
	uint64_t index = (slot - binary->got_range.address) / sizeof(*binary->got);
	if (index >= binary->got_range.size / sizeof(*binary->got) ||
	    binary_import_at(binary, slot))
		return 0;
	if (!binary->got)
		binary->got = binary_relocated_words(binary, binary->got_range);
	return binary->got ? binary->got[index] : 0;
}

#if defined(__x86_64__)
/* Every linker's stub holds one `jmp *slot(%rip)`. */
static const struct import *stub_import(struct binary *binary, struct reader stubs, uint64_t offset)
{
	enum {
		JUMP_THROUGH_RIP = 0x25ff,
		SHORT_STUB = 8,
		LONG_STUB = 16
	};
	for (uint64_t size = SHORT_STUB; size <= LONG_STUB; size *= 2) {
		for (uint64_t at = offset / size * size; at < (offset / size + 1) * size; at++) {
			struct reader code = reader_from(stubs, at);
			if (reader_u16(&code) != JUMP_THROUGH_RIP)
				continue;
			int32_t distance = (int32_t)reader_u32(&code);
			const struct import *import = binary_import_at(
				binary, reader_address(&code) + (uint64_t)distance);
			if (import)
				return import;
		}
	}
	return NULL;
}
#elif defined(__aarch64__)
/* A stub begins `adrp x16, page; ldr x17, [x16, offset]`, perhaps after a `bti c`. */
static const struct import *stub_import(struct binary *binary, struct reader stubs, uint64_t offset)
{
	const uint32_t bti_c = 0xd503245f, adrp_x16 = 0x90000010, adrp_mask = 0x9f00001f;
	for (uint64_t back = 0; back < 6 * sizeof(uint32_t); back += sizeof(uint32_t)) {
		struct reader code = reader_from(stubs, offset - offset % 4 - back);
		uint32_t adrp = reader_u32(&code);
		if (adrp == bti_c)
			adrp = reader_u32(&code);
		if ((adrp & adrp_mask) != adrp_x16)
			continue;
		uint64_t page = (reader_address(&code) - sizeof(uint32_t)) >> 12;
		int32_t pages = (int32_t)((adrp >> 5 << 2 | (adrp >> 29 & 3)) << 11) >> 11;
		uint64_t index = reader_u32(&code) >> 10 & 0xfff;
		return binary_import_at(binary, ((page + (uint64_t)pages) << 12) +
							index * sizeof(uint64_t));
	}
	return NULL;
}
#endif

const char *binary_stub_target(struct binary *binary, uint64_t address)
{
	static const char *const sections[] = { STUB_SECTIONS };
	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
		struct reader stubs = elf_file_read_named(binary->file, sections[i]);
		uint64_t offset = address - reader_address(&stubs);
		if (offset >= reader_left(&stubs))
			continue;
		const struct import *import = stub_import(binary, stubs, offset);
		if (!import)
			return "(lazy binding)";
		if (import->name)
			return import->name;
		const struct symbol *resolver = binary_symbol_at(binary, import->resolver);
		return resolver ? resolver->name : "(ifunc)";
	}
	return NULL;
}
