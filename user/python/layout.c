/* tests/e2e/test_python_layouts.py derives these numbers again, from each version's headers. */
#include "python/layout.h"

static const struct python_opcode opcodes_3_11[] = {
	{ "RESUME", 151, PYTHON_RESUME },
	{ "RESUME_QUICK", 150, PYTHON_RESUME },
	{ "RETURN_VALUE", 83, PYTHON_LEAVING },
	{ "YIELD_VALUE", 86, PYTHON_LEAVING },
	{ "RERAISE", 119, PYTHON_RERAISE },
	{ "RAISE_VARARGS", 130, PYTHON_RAISE },
	{ 0 },
};

static const struct python_opcode opcodes_3_12[] = {
	{ "RESUME", 151, PYTHON_RESUME },
	{ "INSTRUMENTED_RESUME", 240, PYTHON_RESUME },
	{ "RETURN_VALUE", 83, PYTHON_LEAVING },
	{ "RETURN_CONST", 121, PYTHON_LEAVING },
	{ "YIELD_VALUE", 150, PYTHON_LEAVING },
	{ "INSTRUMENTED_RETURN_VALUE", 242, PYTHON_LEAVING },
	{ "INSTRUMENTED_RETURN_CONST", 247, PYTHON_LEAVING },
	{ "INSTRUMENTED_YIELD_VALUE", 243, PYTHON_LEAVING },
	{ "RERAISE", 119, PYTHON_RERAISE },
	{ "RAISE_VARARGS", 130, PYTHON_RAISE },
	{ 0 },
};

static const struct python_opcode opcodes_3_13[] = {
	{ "RESUME", 149, PYTHON_RESUME },
	{ "RESUME_CHECK", 207, PYTHON_RESUME },
	{ "INSTRUMENTED_RESUME", 236, PYTHON_RESUME },
	{ "RETURN_VALUE", 36, PYTHON_LEAVING },
	{ "RETURN_CONST", 103, PYTHON_LEAVING },
	{ "YIELD_VALUE", 118, PYTHON_LEAVING },
	{ "INSTRUMENTED_RETURN_VALUE", 239, PYTHON_LEAVING },
	{ "INSTRUMENTED_RETURN_CONST", 240, PYTHON_LEAVING },
	{ "INSTRUMENTED_YIELD_VALUE", 241, PYTHON_LEAVING },
	{ "RERAISE", 102, PYTHON_RERAISE },
	{ "RAISE_VARARGS", 101, PYTHON_RAISE },
	{ "ENTER_EXECUTOR", 70, PYTHON_COMPILED },
	{ 0 },
};

static const struct python_opcode opcodes_3_14[] = {
	{ "RESUME", 128, PYTHON_RESUME },
	{ "RESUME_CHECK", 196, PYTHON_RESUME },
	{ "INSTRUMENTED_RESUME", 245, PYTHON_RESUME },
	{ "RETURN_VALUE", 35, PYTHON_LEAVING },
	{ "YIELD_VALUE", 120, PYTHON_LEAVING },
	{ "INSTRUMENTED_RETURN_VALUE", 246, PYTHON_LEAVING },
	{ "INSTRUMENTED_YIELD_VALUE", 247, PYTHON_LEAVING },
	{ "RERAISE", 105, PYTHON_RERAISE },
	{ "RAISE_VARARGS", 104, PYTHON_RAISE },
	{ "ENTER_EXECUTOR", 255, PYTHON_COMPILED },
	{ 0 },
};

static const struct python_opcode opcodes_3_15[] = {
	{ "RESUME", 128, PYTHON_RESUME },
	{ "RESUME_CHECK", 200, PYTHON_RESUME },
	{ "RESUME_CHECK_JIT", 201, PYTHON_RESUME },
	{ "INSTRUMENTED_RESUME", 244, PYTHON_RESUME },
	{ "RETURN_VALUE", 33, PYTHON_LEAVING },
	{ "YIELD_VALUE", 119, PYTHON_LEAVING },
	{ "INSTRUMENTED_RETURN_VALUE", 245, PYTHON_LEAVING },
	{ "INSTRUMENTED_YIELD_VALUE", 246, PYTHON_LEAVING },
	{ "RERAISE", 104, PYTHON_RERAISE },
	{ "RAISE_VARARGS", 103, PYTHON_RAISE },
	{ "ENTER_EXECUTOR", 254, PYTHON_COMPILED },
	{ 0 },
};

/* clang-format off */

/* header is the size of a PyObject, which is larger without the GIL. */
#define OBJECTS(header, ascii, compact) \
	.object_type = (header) - 8, .object_size = (header), .bytes_data = (header) + 16, \
	.string_hash = (header) + 8, .string_state = (header) + 16, .dict_keys = (header) + 16, \
	.string_ascii_data = (header) + (ascii), .string_compact_data = (header) + (compact), \
	.thread_next = 8, .thread_interpreter = 16

#define UP_TO_3_10 \
	OBJECTS(16, 32, 56), .string_kind_bit = 2, .keys_size = 8, .keys_indices = 40, \
	.runtime_interpreters = 32, .interpreter_threads = 8, .thread_id = 176, .thread_frame = 24, \
	.frame_previous = 24, .frame_code = 32, .frame_globals = 48, \
	.code_first_line = 40, .code_file = 104, .code_name = 112, .code_lines = 120

#define FROM_3_11(header) \
	.keys_index_size = 9, .keys_kind = 10, .keys_indices = 32, \
	.frame_instruction = 56, .frame_object_frame = (header) + 8, \
	.code_handlers = (header) + 24, .code_file = (header) + 96, .code_name = (header) + 104, \
	.code_qualified_name = (header) + 112, .code_lines = (header) + 120

#define FROM_3_12(header) \
	OBJECTS(header, 24, 40), FROM_3_11(header), .frame_previous = 8, .frame_globals = 24, \
	.code_first_line = (header) + 52, .code_version = (header) + 76

#define STATED(thread, id, frame, code) { \
	.runtime_interpreters = 40, .interpreter_next = 64, .interpreter_threads = 72, \
	.thread_next = (thread), .thread_interpreter = (thread) + 8, .thread_frame = (thread) + 16, \
	.thread_id = (id), .thread_chunk = (id) + 16, \
	.frame_previous = (frame), .frame_code = (frame) + 8, \
	.frame_instruction = (frame) + 16, .frame_owner = (frame) + 32, \
	.code_file = (code), .code_lines = (code) + 24, .code_first_line = (code) + 32 }

#define VERSION_3_13 \
	.minor = 13, .line_format = LINES_LOCATIONS, .opcodes = opcodes_3_13, \
	.first_unused = 119, .last_unused = 148, .stated_at = STATED(168, 192, 232, 280)
#define VERSION_3_14 \
	.minor = 14, .line_format = LINES_LOCATIONS, .opcodes = opcodes_3_14, \
	.first_unused = 212, .last_unused = 233, .stated_at = STATED(192, 216, 256, 320)
#define VERSION_3_15 \
	.minor = 15, .line_format = LINES_LOCATIONS, .opcodes = opcodes_3_15, \
	.first_unused = 219, .last_unused = 232, .stated_at = STATED(192, 240, 320, 384)

static const struct python_layout layouts[] = {
	{ .minor = 9, .line_format = LINES_LNOTAB, .code_size = 176, .frame_size = 368,
	  .at = { UP_TO_3_10, .frame_instruction = 104 } },
	{ .minor = 10, .line_format = LINES_RANGES, .code_size = 176, .frame_size = 360,
	  .at = { UP_TO_3_10, .frame_instruction = 96 } },
	{ .minor = 11, .line_format = LINES_LOCATIONS, .code_size = 184, .opcodes = opcodes_3_11,
	  .first_unused = 181, .last_unused = 254,
	  .at = { OBJECTS(16, 32, 56), FROM_3_11(16), .string_kind_bit = 2,
		  .runtime_interpreters = 40, .interpreter_threads = 16,
		  .thread_id = 152, .thread_chunk = 296, .thread_frame = 56, .cframe_frame = 8 + 1,
		  .frame_globals = 8, .frame_code = 32, .frame_previous = 48,
		  .frame_is_entry = 68, .frame_owner = 69,
		  .code_first_line = 72, .code_first_traceable = 168, .code_instructions = 184 } },
	{ .minor = 12, .line_format = LINES_LOCATIONS, .code_size = 192, .opcodes = opcodes_3_12,
	  .first_unused = 177, .last_unused = 236,
	  .at = { FROM_3_12(16), .string_kind_bit = 2, .frame_owner = 70,
		  .runtime_interpreters = 40, .interpreter_threads = 72,
		  .thread_id = 136, .thread_chunk = 232, .thread_frame = 56, .cframe_frame = 0 + 1,
		  .code_first_traceable = 176, .code_instructions = 192 } },
	{ VERSION_3_13, .code_size = 200,
	  .at = { FROM_3_12(16), .string_kind_bit = 2, .frame_owner = 70,
		  .code_first_traceable = 184, .code_instructions = 200 } },
	{ VERSION_3_13, .free_threaded = true, .code_size = 216,
	  .at = { FROM_3_12(32), .string_kind_bit = 2, .frame_owner = 70,
		  .code_first_traceable = 200, .code_instructions = 216 } },
	{ VERSION_3_14, .code_size = 208,
	  .at = { FROM_3_12(16), .string_kind_bit = 2, .frame_owner = 74,
		  .code_first_traceable = 192, .code_instructions = 208 } },
	{ VERSION_3_14, .free_threaded = true, .code_size = 232,
	  .at = { FROM_3_12(32), .string_kind_bit = 8, .frame_owner = 78, .frame_code_copy = 72,
		  .code_first_traceable = 208, .code_copies = 224, .code_instructions = 232 } },
	{ VERSION_3_15, .code_size = 208,
	  .at = { FROM_3_12(16), .string_kind_bit = 2, .frame_owner = 74,
		  .code_first_traceable = 192, .code_instructions = 208 } },
};

/* clang-format on */

const struct python_layout *python_layout_find(unsigned minor, bool free_threaded)
{
	for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
		if (layouts[i].minor == minor && layouts[i].free_threaded == free_threaded)
			return &layouts[i];
	return NULL;
}
