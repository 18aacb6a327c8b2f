/* One process that runs CPython, and the code objects that BPF has described in it. */
#pragma once

#include "base/id_map.h"
#include "python/interpreter.h"
#include "record/source.h"

/* One file that holds an interpreter. */
struct python_build {
	struct interpreter *interpreter; /* NULL if it is not understood */
	struct object *object;
	bool is_application; /* a program that has CPython linked in, and code of its own */
	GHashTable *scopes;  /* a source file's path -> struct scopes */
	GArray *sites;	     /* struct python_site; NULL until calls are traced */
	bool untraceable;
	bool confirmed; /* a process has been seen to agree with its layout, or told of as not */
};

struct python_code {
	uint64_t id;
	char *name, *module, *file; /* NULL until every part has come */
	GByteArray *parts[PYTHON_PARTS];
	GArray *lines;	     /* struct line_range */
	uint32_t *locations; /* in the catalog, by line range; 0 until needed */
	uint32_t function;   /* in the catalog; 0 until needed */
	uint32_t first_line;
	int32_t first_traceable;
	uint32_t next_part, next_offset; /* the piece that is due */
	bool is_script;
	bool is_stale; /* not described again since its verdict was withdrawn */
	bool wanted;   /* its calls are traced */
};

struct python_process {
	struct python_runtime runtime; /* first: the shared readers know the process by it */
	struct recording *recording;
	struct image *image;
	struct python_build *build;
	uint64_t bias;
	int codes_map;
	GPtrArray *codes;	  /* struct python_code */
	struct id_map code_index; /* by id, from 1 */
	uint32_t codes_kept;	  /* by the last sweep */
	uint64_t sweep_due;	  /* or 0 */
	uint32_t failed_checks;	  /* in a row */
	struct id_map open_calls;
	struct id_map fibers; /* by thread id: the greenlet that it was last seen in */
	bool has_greenlets;
	struct probe_set *probes;
	/* The source file that was read last. */
	char *source_path;
	GStrv source;
};

struct python_process *python_process_create(struct recording *recording, struct image *image,
					     struct python_build *build, int codes_map);
void python_process_destroy(struct python_process *process);

/* Now and then forgets the code objects that no longer run. now is that of the records read. */
void python_process_sweep(struct python_process *process, uint64_t now);

/* Follows the record's thread into another greenlet, if it has switched. */
void python_process_follow_fiber(struct python_process *process, const struct record *record,
				 uint32_t fiber);

/* Returns the code object if this piece ends a description of it. Give a verdict then. */
struct python_code *python_process_take_piece(struct python_process *process,
					      const struct python_piece *piece);
/* Tells BPF whether calls of the code are wanted, and that it need not be described again. */
void python_process_give_verdict(struct python_process *process, struct python_code *code);
/* Undoes the mark that says that the code was described on the record's ring. */
void python_process_forget_sent(const struct python_process *process, const struct record *record,
				uint64_t id);

/* The code that a record names. NULL if its description was lost; it is then asked for again. */
struct python_code *python_process_code(struct python_process *process, const struct record *record,
					uint64_t id);

/* The code's function as the catalog would have it. The strings are the code's. */
struct function python_code_describe(const struct python_code *code);
uint32_t python_code_function(struct python_process *process, struct python_code *code);
uint32_t python_code_location(struct python_process *process, struct python_code *code,
			      int32_t instruction);
/* Puts the text of all of its lines into the catalog. */
void python_code_add_source(struct python_process *process, struct python_code *code);
