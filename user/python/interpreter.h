/* What a file that holds CPython says of itself. Addresses are the file's own. */
#pragma once

#include "binary/binary.h"
#include "binary/decode.h"
#include "python/layout.h"

struct interpreter {
	struct binary *binary;
	const struct python_layout *layout;
	struct python_offsets at;
	char version[16];
	struct code_range eval; /* _PyEval_EvalFrameDefault */
	/* Filled by interpreter_eval_code(): the loop, and the parts split off it. */
	GArray *eval_ranges;  /* struct code_range */
	GArray *instructions; /* struct instruction, by address */
};

bool binary_holds_python(struct binary *binary);

/* Fails, saying what is not understood, unless the file agrees with a known layout. */
struct interpreter *interpreter_open(struct binary *binary, GError **error);
void interpreter_close(struct interpreter *interpreter);
typedef struct interpreter Interpreter;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Interpreter, interpreter_close)

/* The eval loop's instructions. */
GArray *interpreter_eval_code(struct interpreter *interpreter);
bool interpreter_in_eval(struct interpreter *interpreter, uint64_t address);

/* The instructions of the function or part that covers address; empty unless all of it decodes. */
GArray *interpreter_code_around(struct interpreter *interpreter, uint64_t address);
