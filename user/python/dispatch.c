#include "python/dispatch.h"

#include <gelf.h>

/* A switch statement's table can share one target among many slots, but has few targets. */
#define MIN_DISTINCT_HANDLERS 128

static bool is_code(struct binary *binary, uint64_t address)
{
	size_t count;
	const struct code_range *ranges = binary_code_ranges(binary, &count);
	return count && address >= ranges[0].address &&
	       address < ranges[count - 1].address + ranges[count - 1].size;
}

/* Both ends of the run of unused opcodes must be right: one slot off, every handler is wrong. */
static bool is_table(const struct interpreter *interpreter, const uint64_t *slots)
{
	const struct python_layout *layout = interpreter->layout;
	uint64_t unknown = slots[layout->first_unused];
	if (slots[layout->last_unused] != unknown || slots[layout->first_unused - 1] == unknown ||
	    slots[layout->last_unused + 1] == unknown)
		return false;
	for (unsigned i = layout->first_unused; i < layout->last_unused; i++)
		if (slots[i] != unknown)
			return false;
	g_autoptr(GHashTable) distinct = g_hash_table_new(g_int64_hash, g_int64_equal);
	for (unsigned i = 0; i < OPCODE_COUNT; i++) {
		if (!is_code(interpreter->binary, slots[i]))
			return false;
		g_hash_table_add(distinct, (void *)&slots[i]);
	}
	return g_hash_table_size(distinct) >= MIN_DISTINCT_HANDLERS;
}

bool dispatch_table_find(struct interpreter *interpreter, uint64_t handlers[OPCODE_COUNT],
			 GError **error)
{
	Elf *elf = binary_elf(interpreter->binary);
	const size_t size = OPCODE_COUNT * sizeof *handlers;
	bool found = false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_PROGBITS ||
		    (header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) != SHF_ALLOC ||
		    header.sh_addr % sizeof *handlers || header.sh_size < size)
			continue;
		g_autofree uint64_t *words = binary_relocated_words(
			interpreter->binary, (struct code_range){ header.sh_addr, header.sh_size });
		for (size_t i = 0; words && i + OPCODE_COUNT <= header.sh_size / sizeof *words;
		     i++) {
			if (!is_table(interpreter, words + i))
				continue;
			if (found && memcmp(handlers, words + i, size) != 0)
				return fail(error, "it has more than one eval loop");
			memcpy(handlers, words + i, size);
			found = true;
		}
	}
	return found || fail(error, "it has no table of opcode handlers (it may have been built "
				    "--without-computed-gotos)");
}
