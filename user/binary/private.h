/* What the files that implement binary.h share. Each part is NULL until its first use. */
#pragma once

#include "binary/elf_file.h"

struct binary {
	char *path;
	struct file_access access;
	struct elf_file *file;
	/* These three are asked for at every function, so they are read at once. */
	const char *soname;
	bool is_go;
	struct code_range got_range;
	GStringChunk *strings;
	GArray *code_ranges, *imports;
	uint64_t *got; /* its words, relocated */
	struct debug_files *debug_files;
	struct symbols *symbols;
	struct debug_info *debug_info;
	struct go_table *go_table;
};

/* A string that lives as long as the binary. Frees text, which may be NULL. */
const char *binary_keep(struct binary *binary, char *text);
/* The name of the function that a PLT stub leads to, or NULL if address is in none. */
const char *binary_stub_target(struct binary *binary, uint64_t address);

/* Each may be NULL: the separate debug file; MiniDebugInfo; what dwz moved out of dwarf_file. */
struct elf_file *debug_file_separate(struct binary *binary);
struct elf_file *debug_file_embedded(struct binary *binary);
struct elf_file *debug_file_shared(struct binary *binary, const struct elf_file *dwarf_file);
void debug_files_blank(const struct debug_files *files);
void debug_files_destroy(struct debug_files *files);

/* The symbol that names the source function of a clone, .cold part or alias. */
const struct symbol *symbols_principal(struct binary *binary, const struct symbol *symbol);
/* What tells a static function from others of its name when there is no DWARF, or NULL. */
const char *symbols_distinction(struct binary *binary, const struct symbol *principal);
void symbols_destroy(struct symbols *symbols);

void debug_info_destroy(struct debug_info *info);
void go_table_destroy(struct go_table *table);
