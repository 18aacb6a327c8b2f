/* A binary as the planner sees it: its code, and indexes that are each built on first use. */
#pragma once

#include "base/id_map.h"
#include "binary/decode.h"
#include "plan/plan.h"

struct module {
	struct binary *binary;
	struct decoder *decoder; /* shared */
	struct planner_options options;
	GHashTable *routines;  /* by address; routine.c fills it */
	struct traits *traits; /* traits.c fills it */

	size_t symbol_lookups;
	GHashTable *symbols_by_name, *imports_by_name;
	GArray *exception_tables;
	GArray *untouchable;
	struct crossings *crossings;
};

struct module *module_create(struct binary *binary, struct decoder *decoder,
			     struct planner_options options);
void module_destroy(struct module *module);

/* The file's bytes from address to the end of their segment; empty if there are none. */
struct code module_bytes(struct module *module, uint64_t address);
/* Each executable segment's code, as struct code. The caller's array. */
GArray *module_text(struct module *module);

/* A function or a part of one. */
struct extent {
	struct code code;
	const struct symbol *symbol; /* or NULL */
};

bool module_extent_at(struct module *module, uint64_t address, struct extent *extent);
bool module_starts_function(struct module *module, uint64_t address);
/* The function of this name that other objects would bind to, else any; or NULL. */
const struct symbol *module_symbol(struct module *module, const char *name);
/* The named function's first import, or NULL. */
const struct import *module_import(struct module *module, const char *name);
/* What the PLT stub at address jumps to, or NULL if it is no stub. */
const struct import *module_stub_import(struct module *module, uint64_t address);
/* "libssl" is the short name of libssl.so.3. */
bool module_is_named(const struct module *module, const char *name);

struct landing_pad {
	uint64_t address;
	struct code_range calls; /* an exception from these lands here */
};

/* Appends those of the extent that starts at address. */
void module_landing_pads(struct module *module, uint64_t address, GArray *pads);
/* Why a breakpoint here would change what the program does, or NULL. */
const char *module_untouchable(struct module *module, uint64_t address);

/* Whether a neighbouring function jumps to this address. */
bool module_is_entered_from_outside(struct module *module, uint64_t address);
void crossings_destroy(struct crossings *crossings);

/* Whether name is among the words of a list such as "abort exit _exit". */
bool is_listed(const char *name, const char *list);
