/*
 * What an ELF file and its debug files say. All of it is untrusted. Everything is read on first
 * use, and DWARF only for the units asked about. Addresses are the file's own virtual addresses.
 * Strings live as long as the binary and are raw: they may hold any bytes. Not thread-safe.
 */
#pragma once

#include "base/error.h"
#include "base/owner.h"

#include <gelf.h>
#include <stdint.h>

/* Where the files that a binary names (debug links, sources) are sought, and with whose rights. */
struct file_access {
	int root;	    /* the process's root directory, or -1 for btprof's own */
	struct owner owner; /* the process's user */
};

struct binary;

/*
 * Fails, naming path and cause, unless it is 64-bit ELF for this machine. fd may be closed at once;
 * access.root must stay open for as long as it is the binary's root.
 */
struct binary *binary_open(int fd, const char *path, struct file_access access, GError **error);
void binary_close(struct binary *binary);
void binary_set_root(struct binary *binary, int root);
/* Lets go of its root and files. Pointers into them stay valid, and read as zeros. */
void binary_retire(struct binary *binary);
typedef struct binary Binary;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binary, binary_close)

const char *binary_path(const struct binary *binary);
const char *binary_soname(struct binary *binary); /* or NULL */
Elf *binary_elf(struct binary *binary);
uint64_t binary_entry_point(const struct binary *binary);
bool binary_is_go(struct binary *binary);
/* No symbol table beyond the dynamic one, here or in a debug file. */
bool binary_is_stripped(struct binary *binary);

const GElf_Phdr *binary_segments(const struct binary *binary, size_t *count);
bool binary_offset_of(const struct binary *binary, uint64_t address, uint64_t *offset);
bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t *address);
/* The file's bytes from address to the end of their segment, or NULL. */
const uint8_t *binary_bytes(struct binary *binary, uint64_t address, size_t *available);

/* A binary as one process maps it. */
struct loaded_object {
	struct binary *binary;
	uint64_t bias; /* address in the process minus address in the file */
};

struct section {
	const uint8_t *bytes;
	uint64_t address, size;
};

/* A loaded section by name. ".eh_frame" is found without section headers too. */
bool binary_section(struct binary *binary, const char *name, struct section *section);

#define STUB_SECTIONS ".plt", ".plt.sec", ".plt.got", ".iplt"
/* The dynamic loader's entry point has neither a function's symbol nor an .eh_frame range. */
#define LONGEST_START_CODE 80

enum symbol_flag {
	SYMBOL_IFUNC = 1, /* the address is that of a resolver */
	SYMBOL_COLD = 2,  /* a .cold part: reached by jumps, not a function */
	SYMBOL_CLONE = 4, /* .constprop, .isra, .llvm and so on */
	SYMBOL_PART = 8,  /* .part: the split-off rest of a function whose head may be inlined */
	SYMBOL_EXPORTED = 16,
	SYMBOL_OLD_VERSION = 32,  /* name@VERSION, not the default name@@VERSION */
	SYMBOL_GO = 64,		  /* compiled by Go */
	SYMBOL_GO_ASSEMBLY = 128, /* arguments on the stack, g not in its register */
	SYMBOL_LOCAL = 256,	  /* static or hidden */
};

struct symbol {
	const char *name; /* mangled, with any clone suffix, without version */
	uint64_t address;
	uint64_t size; /* from .eh_frame when the symbol table gives none; 0 if still unknown */
	uint32_t flags;
};

/* symbol may be NULL. */
static inline bool symbol_is_compiled_go(const struct symbol *symbol)
{
	return symbol && (symbol->flags & (SYMBOL_GO | SYMBOL_GO_ASSEMBLY)) == SYMBOL_GO;
}

/* Every defined function, by address; of several names for one address the best comes first. */
const struct symbol *binary_symbols(struct binary *binary, size_t *count);
/* The best name of the function that covers address, or NULL. */
const struct symbol *binary_symbol_at(struct binary *binary, uint64_t address);
/* Any defined symbol, data too, by its exact name. address and size may be NULL. */
bool binary_lookup(struct binary *binary, const char *name, uint64_t *address, uint64_t *size);
/* Demangled, without clone suffix or Rust hash; a C++ name keeps its parameter list. */
const char *binary_source_name(struct binary *binary, const struct symbol *symbol);

struct code_range {
	uint64_t address, size;
};

static inline bool code_range_holds(struct code_range range, uint64_t address)
{
	return address - range.address < range.size;
}

/* The extents of code that .eh_frame describes, by address: function bounds with no symbols. */
const struct code_range *binary_code_ranges(struct binary *binary, size_t *count);
const struct code_range *binary_code_range_at(struct binary *binary,
					      uint64_t address); /* or NULL */

/* A slot that the dynamic loader fills with an address. */
struct import {
	const char *name; /* NULL for an IRELATIVE slot */
	uint64_t slot;
	uint64_t resolver; /* for an IRELATIVE slot */
};

/* By slot. */
const struct import *binary_imports(struct binary *binary, size_t *count);
const struct import *binary_import_at(struct binary *binary, uint64_t slot); /* or NULL */
bool binary_has_import(struct binary *binary, const char *name);
/* The words of a range, as a process has them that maps the file at its own addresses; or NULL. */
uint64_t *binary_relocated_words(struct binary *binary, struct code_range range);
/* What a slot of the GOT that is no import points at, or 0. Rust calls its own functions so. */
uint64_t binary_fixed_pointer(struct binary *binary, uint64_t slot);

struct source_function {
	const char *name;
	const char *file; /* where it is declared; NULL if unknown */
	uint32_t line;
};

/*
 * The one description of a source function that tracing and sampling share: the same for its
 * aliases, clones, .cold parts and inlined copies. Code with no symbol is named "0xSTART" after
 * its .eh_frame range, a PLT stub "NAME@plt". False if nothing covers address.
 */
bool binary_function_at(struct binary *binary, uint64_t address, struct source_function *function);

struct source_frame {
	struct source_function function;
	const char *file; /* the position inside that function; NULL if unknown */
	uint32_t line;
};

/* The frames at address, outermost first; all but the first are inlined. Returns how many. */
size_t binary_frames_at(struct binary *binary, uint64_t address, struct source_frame *frames,
			size_t capacity);

/*
 * The names of the functions into which the named source function was inlined; often empty.
 * The array is the caller's. address is that of an out-of-line copy, or 0 if there is none.
 */
GPtrArray *binary_inlined_into(struct binary *binary, const char *name, uint64_t address);

struct line_row {
	uint64_t address;
	const char *file;
	uint32_t line;
	bool is_statement;
};

/* The line table's rows for a range of code, by address. The array is the caller's. */
GArray *binary_line_rows(struct binary *binary, struct code_range range);

/*
 * The lines of a source file that this binary names, or NULL. path_maps holds "FROM=TO" prefixes
 * and may be NULL. Only a regular text file that the invoking user could read is read.
 */
GStrv binary_read_source(struct binary *binary, const char *file, char *const *path_maps);
/* The same, for a file that a process names. */
GStrv source_file_read(struct file_access access, const char *file, char *const *path_maps);
