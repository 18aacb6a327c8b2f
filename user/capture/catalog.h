/*
 * The things that events name by id. The producer of a stream (a recording, a capture reader)
 * fills it and consumers read it. Tables only grow, ids are dense, and id 0 is an empty entry
 * that means "none". Strings are never NULL, are interned (equal text, equal pointer) and have
 * been through text_printable(), so a writer adds only its own format's escaping.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum function_kind {
	FUNCTION_NATIVE,
	FUNCTION_KERNEL,
	FUNCTION_PYTHON,
	FUNCTION_JIT,
	FUNCTION_MARKER, /* UNKNOWN_NAME, CUT_STACK_NAME */
	FUNCTION_KINDS,
};

#define UNKNOWN_NAME "[unknown]"
/* The root frame of a stack that could not be followed to the thread's first frame. */

#define CUT_STACK_NAME "[cut stack]"

/* Identified by all of its fields, so a traced and a sampled frame of one function agree. */
struct function {
	const char *name;   /* as in the CSV's function column; Python: module.qualname */
	const char *object; /* path of the executable or library; Python: the module's name */
	const char *file;
	uint32_t line;
	uint32_t kind;
};

struct location {
	const char *file;
	uint32_t function;
	uint32_t line;
	bool inlined; /* this frame was inlined into the one above it */
};

/* A stack is its innermost frame and the stack of that frame's caller. caller < its own id. */
struct stack {
	uint32_t caller;
	uint32_t location;
};

/* What calls nest on: a thread, or one fiber or goroutine (first seen on that thread). */
struct track {
	const char *thread_name, *process_name;
	uint32_t pid, tid;
	uint32_t fiber; /* 0 for the thread's own stack */
};

enum remark_kind {
	REMARK_TRACED, /* the function was asked for: it has a row even with no calls */
	REMARK_ALIAS,  /* text is the name to show for the function */
	REMARK_NOTE,   /* text goes in the function's note, or with function 0 under the table */
	REMARK_WITHIN, /* the function matched --within; with function 0, one may yet */
	REMARK_LINES,  /* the function matched --lines */
	REMARK_KINDS,
};

struct remark {
	const char *text;
	uint32_t function;
	uint32_t kind;
};

struct source_line {
	const char *file;
	const char *text; /* tabs expanded */
	uint32_t line;
};

enum run_feature {
	RUN_CALLS = 1 << 0,
	RUN_STACKS = 1 << 1,
	RUN_WAITS = 1 << 2,
	RUN_MEMORY = 1 << 3,
	RUN_HITS = 1 << 4,
	RUN_ARGUMENTS = 1 << 5,
	RUN_SLOW = 1 << 6,
};

/* How the run was recorded. Set before each EVENT_BEGIN. */
struct run {
	const char *label;
	const char *target;	/* the target's command line, or "all processes" */
	const char *invocation; /* btprof's own arguments */
	const char *host, *kernel;
	int64_t wall_offset; /* add to an event's time for ns since 1970 */
	uint64_t slow;	     /* the --slow threshold in ns, with RUN_SLOW */
	uint32_t pid;	     /* the first target process, or 0 */
	uint32_t frequency;  /* samples a second; 0 when sampling was off */
	uint32_t features;   /* enum run_feature */
};

struct catalog {
	struct run run;
	GArray *functions, *locations, *stacks, *tracks, *remarks, *source_lines;
	GArray *renamed_tracks; /* uint32_t ids, in the order of the renames */
	struct catalog_index *index;
};

struct catalog *catalog_create(void);
void catalog_destroy(struct catalog *catalog);
typedef struct catalog Catalog;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_destroy)

/* The interned, printable form of text; NULL counts as "". */
const char *catalog_string(struct catalog *catalog, const char *text);

/* These intern their strings and return the id of the equal entry, adding it if it is new. */
uint32_t catalog_add_function(struct catalog *catalog, struct function function);
uint32_t catalog_add_location(struct catalog *catalog, struct location location);
uint32_t catalog_add_stack(struct catalog *catalog, uint32_t caller, uint32_t location);
uint32_t catalog_add_remark(struct catalog *catalog, struct remark remark);
uint32_t catalog_add_source_line(struct catalog *catalog, struct source_line line);
/* Always a new track: thread ids are reused. */
uint32_t catalog_add_track(struct catalog *catalog, struct track track);
void catalog_rename_track(struct catalog *catalog, uint32_t id, const char *thread_name,
			  const char *process_name);

/* Leaves an empty entry in its place. No consumer may have read it yet. */
void catalog_withdraw_remark(struct catalog *catalog, uint32_t id);
/* A REMARK_NOTE about the present window. */
void catalog_note(struct catalog *catalog, uint32_t function, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
/* Between windows, when no consumer holds an id: drops what catalog_note() has added. */
void catalog_forget_notes(struct catalog *catalog);
/* The text of a line of an interned file, or NULL. */
const char *catalog_source_text(const struct catalog *catalog, const char *file, uint32_t line);

/* These pointers hold until the table next grows. */
#define catalog_function(catalog, id) (&g_array_index((catalog)->functions, struct function, id))
#define catalog_location(catalog, id) (&g_array_index((catalog)->locations, struct location, id))
#define catalog_stack(catalog, id) (&g_array_index((catalog)->stacks, struct stack, id))
#define catalog_track(catalog, id) (&g_array_index((catalog)->tracks, struct track, id))
#define catalog_remark(catalog, id) (&g_array_index((catalog)->remarks, struct remark, id))
/* A stack's innermost frame. */
#define catalog_frame(catalog, id) catalog_location(catalog, catalog_stack(catalog, id)->location)
