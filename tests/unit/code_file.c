#include "code_file.h"

#include "base/system.h"

#include <string.h>
#include <sys/mman.h>

#ifdef __x86_64__
#define MACHINE EM_X86_64
#else
#define MACHINE EM_AARCH64
#endif

enum {
	TEXT = 1,
	STRINGS,
	SYMBOLS,
	SECTIONS
};

static void append_section(GByteArray *file, Elf64_Shdr *section, const void *bytes, size_t size)
{
	static const uint8_t zeros[8];
	g_byte_array_append(file, zeros, -file->len % sizeof zeros);
	section->sh_offset = file->len;
	section->sh_size = size;
	g_byte_array_append(file, bytes, size);
}

static void append_symbols(GByteArray *file, Elf64_Shdr *sections,
			   const struct code_symbol *symbols, size_t count)
{
	g_autoptr(GString) strings = g_string_new_len("\0.text", sizeof "\0.text");
	g_autofree Elf64_Sym *table = g_new0(Elf64_Sym, count + 1);
	for (size_t i = 0; i < count; i++) {
		table[i + 1] = (Elf64_Sym){
			strings->len, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0,
			TEXT,	      CODE_ADDRESS + symbols[i].offset,	   symbols[i].size
		};
		g_string_append_len(strings, symbols[i].name, (gssize)strlen(symbols[i].name) + 1);
	}
	append_section(file, &sections[STRINGS], strings->str, strings->len);
	append_section(file, &sections[SYMBOLS], table, (count + 1) * sizeof *table);
}

struct binary *code_file_open(const void *code, size_t size, const struct code_symbol *symbols,
			      size_t count)
{
	Elf64_Shdr listing, sections[SECTIONS] = {
		[TEXT] = { 1, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, CODE_ADDRESS },
		[STRINGS] = { .sh_type = SHT_STRTAB },
		[SYMBOLS] = { .sh_type = SHT_SYMTAB,
			      .sh_link = STRINGS,
			      .sh_info = 1,
			      .sh_entsize = sizeof(Elf64_Sym) },
	};
	g_autoptr(GByteArray) file = g_byte_array_new_take(g_malloc0(CODE_ADDRESS), CODE_ADDRESS);
	append_section(file, &sections[TEXT], code, size);
	append_symbols(file, sections, symbols, count);
	append_section(file, &listing, sections, sizeof sections);

	struct {
		Elf64_Ehdr file;
		Elf64_Phdr segment;
	} headers = {
		{ .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			       EV_CURRENT },
		  .e_type = ET_DYN,
		  .e_machine = MACHINE,
		  .e_version = EV_CURRENT,
		  .e_phoff = sizeof(Elf64_Ehdr),
		  .e_shoff = listing.sh_offset,
		  .e_ehsize = sizeof(Elf64_Ehdr),
		  .e_phentsize = sizeof(Elf64_Phdr),
		  .e_phnum = 1,
		  .e_shentsize = sizeof(Elf64_Shdr),
		  .e_shnum = SECTIONS,
		  .e_shstrndx = STRINGS },
		{ PT_LOAD, PF_R | PF_X, CODE_ADDRESS, CODE_ADDRESS, CODE_ADDRESS, size, size,
		  CODE_ADDRESS },
	};
	memcpy(file->data, &headers, sizeof headers);
	AUTO_CLOSE int fd = memfd_create("code", MFD_CLOEXEC);
	if (write(fd, file->data, file->len) != file->len)
		return NULL;
	return binary_open(fd, "/lib/libcode.so", (struct file_access){ -1, owner_invoking() },
			   NULL);
}
