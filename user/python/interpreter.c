#include "python/interpreter.h"

#include "base/reader.h"
#include "binary/sorted.h"

/* In a PyTypeObject, tp_basicsize comes this far after ob_size. */
#define TYPE_BASIC_SIZE 16
#define MAX_EVAL_PARTS 16

static bool defines(struct binary *binary, const char *name)
{
	return binary_lookup(binary, name, NULL, NULL);
}

bool binary_holds_python(struct binary *binary)
{
	/* Every object of every process is asked, so spare most of them the reading of symbols. */
	static const char name[] = "PyEval_EvalCode";
	struct section names;
	if (binary_section(binary, ".dynstr", &names)
		    ? !memmem(names.bytes, names.size, name, sizeof name)
		    : !strstr(binary_path(binary), "python"))
		return false;
	return defines(binary, name) && defines(binary, "PyCode_Type");
}

/* The word at an offset in a variable, as the file initialises it; 0 if it does not. */
static uint64_t initial_word(struct binary *binary, const char *name, uint64_t offset)
{
	uint64_t address, size;
	size_t available = 0;
	if (!binary_lookup(binary, name, &address, &size))
		return 0;
	const uint8_t *bytes = binary_bytes(binary, address + offset, &available);
	struct reader reader = reader_of(bytes, available, 0);
	return reader_u64(&reader);
}

/* Py_Version came with 3.11. The two before it are known by a function that each added. */
static void find_layout(struct interpreter *interpreter, GError **error)
{
	struct binary *binary = interpreter->binary;
	uint32_t version = initial_word(binary, "Py_Version", 0);
	unsigned minor = version >> 16 & 0xff;
	bool free_threaded = defines(binary, "_Py_DecRefShared");
	if (version) {
		g_snprintf(interpreter->version, sizeof interpreter->version, "%u.%u.%u%s",
			   version >> 24, minor, version >> 8 & 0xff, free_threaded ? "t" : "");
	} else if (defines(binary, "PyFrame_GetCode")) {
		minor = defines(binary, "PyIter_Send") ? 10 : 9;
		g_snprintf(interpreter->version, sizeof interpreter->version, "3.%u", minor);
	} else {
		fail(error, "it is older than 3.9");
		return;
	}
	interpreter->layout = version >> 24 > 3 ? NULL : python_layout_find(minor, free_threaded);
	if (interpreter->layout)
		interpreter->at = interpreter->layout->at;
	else
		fail(error, "it is version %s", interpreter->version);
}

static bool take_stated_offsets(struct interpreter *interpreter)
{
	uint16_t stated_at[sizeof(struct python_offsets) / 2], at[G_N_ELEMENTS(stated_at)];
	memcpy(stated_at, &interpreter->layout->stated_at, sizeof stated_at);
	memcpy(at, &interpreter->at, sizeof at);
	for (size_t i = 0; i < G_N_ELEMENTS(at); i++) {
		if (!stated_at[i])
			continue;
		uint64_t stated = initial_word(interpreter->binary, "_PyRuntime", stated_at[i]);
		bool may_move = i < offsetof(struct python_offsets, frame_previous) / 2;
		if (may_move ? !stated || stated > UINT16_MAX : stated != at[i])
			return false;
		at[i] = stated;
	}
	memcpy(&interpreter->at, at, sizeof at);
	return true;
}

static bool check_layout(struct interpreter *interpreter, GError **error)
{
	struct binary *binary = interpreter->binary;
	const struct python_layout *layout = interpreter->layout;
	uint64_t size_at = layout->at.object_size + TYPE_BASIC_SIZE;
	if (initial_word(binary, "PyCode_Type", size_at) != layout->code_size ||
	    (layout->frame_size &&
	     initial_word(binary, "PyFrame_Type", size_at) != layout->frame_size) ||
	    !take_stated_offsets(interpreter))
		return fail(error, "its structures are not those of the released %s",
			    interpreter->version);
	if (!defines(binary, "_PyRuntime") ||
	    !binary_lookup(binary, "_PyEval_EvalFrameDefault", &interpreter->eval.address,
			   &interpreter->eval.size))
		return fail(error, "it does not export _PyRuntime and its eval loop");
	return true;
}

struct interpreter *interpreter_open(struct binary *binary, GError **error)
{
	g_autoptr(Interpreter) interpreter = g_new0(struct interpreter, 1);
	interpreter->binary = binary;
	find_layout(interpreter, error);
	if (interpreter->layout && check_layout(interpreter, error))
		return g_steal_pointer(&interpreter);
	g_prefix_error(error,
		       "the Python frames of %s cannot be read (CPython " PYTHON_SUPPORTED_VERSIONS
		       " can): ",
		       binary_path(binary));
	return NULL;
}

void interpreter_close(struct interpreter *interpreter)
{
	if (interpreter->eval_ranges) {
		g_array_unref(interpreter->eval_ranges);
		g_array_unref(interpreter->instructions);
	}
	g_free(interpreter);
}

/* Appends all of the range's instructions, or none. */
static void decode_range(struct binary *binary, struct code_range range, GArray *instructions)
{
	size_t available = 0, before = instructions->len;
	struct code code = { binary_bytes(binary, range.address, &available), range.size,
			     range.address };
	if (!code.bytes || available < range.size)
		return;
	struct decoder *decoder = decoder_create();
	struct instruction instruction;
	for (; code.size && decode(decoder, code, &instruction);
	     code = code_from(code, instruction_end(&instruction)))
		g_array_append_val(instructions, instruction);
	decoder_destroy(decoder);
	if (code.size)
		g_array_set_size(instructions, before);
}

GArray *interpreter_code_around(struct interpreter *interpreter, uint64_t address)
{
	GArray *instructions = g_array_new(false, false, sizeof(struct instruction));
	const struct code_range *range = binary_code_range_at(interpreter->binary, address);
	if (range)
		decode_range(interpreter->binary, *range, instructions);
	return instructions;
}

static void add_eval_part(struct interpreter *interpreter, const struct code_range *range)
{
	if (!range || interpreter->eval_ranges->len == MAX_EVAL_PARTS)
		return;
	g_array_append_val(interpreter->eval_ranges, *range);
	decode_range(interpreter->binary, *range, interpreter->instructions);
}

/* A stripped file has no name for the loop's cold part, but only the loop branches to it. */
GArray *interpreter_eval_code(struct interpreter *interpreter)
{
	if (interpreter->instructions)
		return interpreter->instructions;
	GArray *code = interpreter->instructions =
		g_array_new(false, false, sizeof(struct instruction));
	interpreter->eval_ranges = g_array_new(false, false, sizeof(struct code_range));
	add_eval_part(interpreter, &interpreter->eval);
	for (size_t i = 0; i < code->len; i++) {
		struct instruction instruction = g_array_index(code, struct instruction, i);
		if (instruction.flow == FLOW_BRANCH &&
		    !interpreter_in_eval(interpreter, instruction.target))
			add_eval_part(interpreter, binary_code_range_at(interpreter->binary,
									instruction.target));
	}
	sorted_sort(code, offsetof(struct instruction, address));
	return code;
}

bool interpreter_in_eval(struct interpreter *interpreter, uint64_t address)
{
	if (!interpreter->eval_ranges)
		interpreter_eval_code(interpreter);
	for (size_t i = 0; i < interpreter->eval_ranges->len; i++)
		if (code_range_holds(g_array_index(interpreter->eval_ranges, struct code_range, i),
				     address))
			return true;
	return false;
}
