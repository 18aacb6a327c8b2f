#include "unwind_file.h"

#include "base/system.h"
#include "unwind.h"

#include <sys/mman.h>

struct headers {
	Elf64_Ehdr file;
	Elf64_Phdr segment;
	Elf64_Shdr sections[3];
	char names[16];
};

struct binary *unwind_file_create(const void *eh_frame, size_t size)
{
	uint64_t start = UNWIND_FILE_CODE + UNWIND_FILE_CODE_SIZE;
	struct headers headers = {
		.file = { .e_ident = { ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB,
				       EV_CURRENT },
			  .e_type = ET_DYN,
			  .e_machine = UNWIND_X86_64 ? EM_X86_64 : EM_AARCH64,
			  .e_version = EV_CURRENT,
			  .e_phoff = offsetof(struct headers, segment),
			  .e_shoff = offsetof(struct headers, sections),
			  .e_ehsize = sizeof(Elf64_Ehdr),
			  .e_phentsize = sizeof(Elf64_Phdr),
			  .e_phnum = 1,
			  .e_shentsize = sizeof(Elf64_Shdr),
			  .e_shnum = 3,
			  .e_shstrndx = 1 },
		.segment = { .p_type = PT_LOAD,
			     .p_flags = PF_R | PF_X,
			     .p_filesz = start + size,
			     .p_memsz = start + size },
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct headers, names),
				 .sh_size = sizeof headers.names },
		.sections[2] = { .sh_name = 1,
				 .sh_type = SHT_PROGBITS,
				 .sh_flags = SHF_ALLOC,
				 .sh_addr = start,
				 .sh_offset = start,
				 .sh_size = size },
		.names = "\0.eh_frame",
	};
	AUTO_CLOSE int fd = memfd_create("unwind", MFD_CLOEXEC);
	if (ftruncate(fd, (off_t)start) || pwrite(fd, &headers, sizeof headers, 0) < 0 ||
	    pwrite(fd, eh_frame, size, (off_t)start) < 0)
		return NULL;
	return binary_open(fd, "unwind", (struct file_access){ .root = -1 }, NULL);
}
