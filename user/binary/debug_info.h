/* A binary's DWARF, indexed one compilation unit at a time. */
#pragma once

#include "binary/binary.h"

#include <elfutils/libdw.h>

/* The code of a function, or of one inlined call in it. */
struct scope {
	Dwarf_Die die;
	uint32_t end;  /* the index after those of the scopes inside it */
	uint32_t host; /* the index of the function whose code this is; its own for a function */
};

struct unit {
	Dwarf_Die die;
	/* These are NULL until unit_index(). */
	GArray *scopes;	    /* each followed by those inside it */
	GArray *functions;  /* their ranges, by address */
	GHashTable *copies; /* an origin's Dwarf_Die.addr -> where an out-of-line copy starts */
	bool has_types, hosts_indexed;
};

struct debug_info {
	struct elf_file *file;
	Dwarf *dwarf, *shared;
	Dwarf *with_locations; /* NULL until debug_info_with_locations() */
	GArray *units;	       /* struct unit; empty if there is no DWARF */
	GArray *unit_ranges;
	uint64_t size;		  /* of all units, in bytes */
	GHashTable *paths;	  /* libdw's spelling, by pointer -> ours */
	GHashTable *descriptions; /* an origin's Dwarf_Die.addr -> struct source_function */
	GHashTable *inlinings;	  /* a plain name -> GArray of struct inlining */
	bool all_hosts_indexed;
};

struct debug_info *debug_info_of(struct binary *binary);
/* The indexed unit that covers address, or NULL. */
struct unit *debug_info_unit_at(struct binary *binary, uint64_t address);
/* The same entry in a handle that can read location lists, which are costly to unpack. */
bool debug_info_with_locations(struct binary *binary, Dwarf_Die *die);

void unit_index(struct binary *binary, struct unit *unit);
/* The function that covers address, or NULL. unit may be NULL. */
struct scope *unit_function_at(const struct unit *unit, uint64_t address);
#define unit_scope(unit, index) (&g_array_index((unit)->scopes, struct scope, index))

/* The entry that all copies of a function, inlined or not, refer to. */
Dwarf_Die die_origin(Dwarf_Die die);
/* These follow origins and specifications, and give NULL or 0 for what is absent. */
const char *die_string(Dwarf_Die *die, unsigned attribute);
uint64_t die_number(Dwarf_Die *die, unsigned attribute);
const char *die_file(struct binary *binary, Dwarf_Die *die, unsigned attribute);
/* A function's name from DWARF alone. Free with g_free. */
char *die_source_name(Dwarf_Die *die);

/* A path of a unit's line table, made absolute if the unit tells how, without "." or "..". */
const char *debug_info_path(struct binary *binary, Dwarf_Die *unit, const char *path);
