/* Any bytes, taken as the .gopclntab of a file that holds nothing else, give consistent answers. */
#include "../unit/binary_survey.h"
#include "binary/elf_file.h"

#include <glib.h>
#include <stdint.h>
#include <string.h>

#define SECTION_NAMES "\0.gopclntab"

struct file {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Shdr sections[3];
	char names[16];
	uint8_t table[];
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t total = sizeof(struct file) + size;
	g_autofree struct file *file = g_malloc(total);
	*file = (struct file){
		.header = { { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			      EV_CURRENT },
			    .e_type = ET_EXEC,
			    .e_machine = THIS_MACHINE,
			    .e_phoff = offsetof(struct file, segment),
			    .e_phnum = 1,
			    .e_shoff = offsetof(struct file, sections),
			    .e_shnum = 3,
			    .e_shstrndx = 1 },
		.segment = { PT_LOAD, PF_R | PF_W | PF_X, .p_filesz = total },
		.sections[1] = { 0, SHT_STRTAB, .sh_offset = offsetof(struct file, names),
				 sizeof(SECTION_NAMES) },
		.sections[2] = { 1, SHT_PROGBITS, .sh_addr = sizeof(*file), sizeof(*file), size },
		.names = SECTION_NAMES,
	};
	memcpy(file->table, data, size);
	binary_survey(file, total);
	return 0;
}
