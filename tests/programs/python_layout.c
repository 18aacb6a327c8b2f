/*
 * Built against one CPython's own headers, this prints that version's row of btprof's table, as
 * "FIELD IN_THE_HEADERS IN_THE_TABLE" lines.
 */
#define Py_BUILD_CORE 1
#define NDEBUG 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif

#include "python/layout.h"

#ifdef Py_GIL_DISABLED
#define FREE_THREADED true
#else
#define FREE_THREADED false
#endif

static const struct python_layout *row;

#define SHOW(field, value) printf("%s %zu %zu\n", #field, (size_t)(value), (size_t)row->field)
#define AT(field, type, member) SHOW(at.field, offsetof(type, member))
#define STATED(field, member) SHOW(stated_at.field, offsetof(_Py_DebugOffsets, member))

static void show_threads(void)
{
	AT(runtime_interpreters, _PyRuntimeState, interpreters.head);
	AT(interpreter_next, PyInterpreterState, next);
#if PY_MINOR_VERSION >= 11
	AT(interpreter_threads, PyInterpreterState, threads.head);
	AT(thread_chunk, PyThreadState, datastack_chunk);
#else
	AT(interpreter_threads, PyInterpreterState, tstate_head);
#endif
	AT(thread_next, PyThreadState, next);
	AT(thread_interpreter, PyThreadState, interp);
	AT(thread_id, PyThreadState, thread_id);
#if PY_MINOR_VERSION >= 13
	AT(thread_frame, PyThreadState, current_frame);
#elif PY_MINOR_VERSION >= 11
	AT(thread_frame, PyThreadState, cframe);
	SHOW(at.cframe_frame, offsetof(_PyCFrame, current_frame) + 1);
#else
	AT(thread_frame, PyThreadState, frame);
#endif
}

static void show_frames(void)
{
#if PY_MINOR_VERSION >= 11
	AT(frame_previous, _PyInterpreterFrame, previous);
	AT(frame_globals, _PyInterpreterFrame, f_globals);
	AT(frame_owner, _PyInterpreterFrame, owner);
	AT(frame_object_frame, PyFrameObject, f_frame);
#else
	SHOW(frame_size, sizeof(PyFrameObject));
	AT(frame_previous, PyFrameObject, f_back);
	AT(frame_code, PyFrameObject, f_code);
	AT(frame_globals, PyFrameObject, f_globals);
	AT(frame_instruction, PyFrameObject, f_lasti);
#endif
#if PY_MINOR_VERSION >= 13
	AT(frame_code, _PyInterpreterFrame, f_executable);
	AT(frame_instruction, _PyInterpreterFrame, instr_ptr);
#elif PY_MINOR_VERSION >= 11
	AT(frame_code, _PyInterpreterFrame, f_code);
	AT(frame_instruction, _PyInterpreterFrame, prev_instr);
#endif
#if PY_MINOR_VERSION == 11
	AT(frame_is_entry, _PyInterpreterFrame, is_entry);
#endif
#if PY_MINOR_VERSION >= 14 && FREE_THREADED
	AT(frame_code_copy, _PyInterpreterFrame, tlbc_index);
	AT(code_copies, PyCodeObject, co_tlbc);
#endif
}

static void show_code(void)
{
	AT(code_file, PyCodeObject, co_filename);
	AT(code_name, PyCodeObject, co_name);
	AT(code_first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION >= 10
	AT(code_lines, PyCodeObject, co_linetable);
#else
	AT(code_lines, PyCodeObject, co_lnotab);
#endif
#if PY_MINOR_VERSION >= 11
	SHOW(code_size, offsetof(PyCodeObject, co_code_adaptive));
	AT(code_qualified_name, PyCodeObject, co_qualname);
	AT(code_handlers, PyCodeObject, co_exceptiontable);
	AT(code_instructions, PyCodeObject, co_code_adaptive);
	AT(code_first_traceable, PyCodeObject, _co_firsttraceable);
#else
	SHOW(code_size, sizeof(PyCodeObject));
#endif
#if PY_MINOR_VERSION >= 12
	AT(code_version, PyCodeObject, co_version);
#endif
}

static void show_objects(void)
{
	AT(object_type, PyObject, ob_type);
	AT(object_size, PyVarObject, ob_size);
	AT(bytes_data, PyBytesObject, ob_sval);
	AT(string_hash, PyASCIIObject, hash);
	AT(string_state, PyASCIIObject, state);
	SHOW(at.string_ascii_data, sizeof(PyASCIIObject));
	SHOW(at.string_compact_data, sizeof(PyCompactUnicodeObject));
	PyASCIIObject string = { .state.kind = 1 };
	unsigned state;
	memcpy(&state, &string.state, sizeof(state));
	SHOW(at.string_kind_bit, __builtin_ctz(state));
	AT(dict_keys, PyDictObject, ma_keys);
	/* Older versions install no header for a dict's keys. */
#if PY_MINOR_VERSION >= 11
	AT(keys_index_size, PyDictKeysObject, dk_log2_index_bytes);
	AT(keys_kind, PyDictKeysObject, dk_kind);
	AT(keys_indices, PyDictKeysObject, dk_indices);
#endif
}

static void show_stated(void)
{
#if PY_MINOR_VERSION >= 13
	STATED(runtime_interpreters, runtime_state.interpreters_head);
	STATED(interpreter_next, interpreter_state.next);
	STATED(interpreter_threads, interpreter_state.threads_head);
	STATED(thread_next, thread_state.next);
	STATED(thread_interpreter, thread_state.interp);
	STATED(thread_id, thread_state.thread_id);
	STATED(thread_chunk, thread_state.datastack_chunk);
	STATED(thread_frame, thread_state.current_frame);
	STATED(frame_previous, interpreter_frame.previous);
	STATED(frame_code, interpreter_frame.executable);
	STATED(frame_instruction, interpreter_frame.instr_ptr);
	STATED(frame_owner, interpreter_frame.owner);
	STATED(code_file, code_object.filename);
	STATED(code_lines, code_object.linetable);
	STATED(code_first_line, code_object.firstlineno);
#endif
}

int main(void)
{
	static const struct python_layout none;
	row = python_layout_find(PY_MINOR_VERSION, FREE_THREADED) ?: &none;
	show_threads();
	show_frames();
	show_code();
	show_objects();
	show_stated();
	printf("unused %u %u\n", row->first_unused, row->last_unused);
	for (const struct python_opcode *opcode = row->opcodes; opcode && opcode->name; opcode++)
		printf("opcode %s %u\n", opcode->name, opcode->number);
	return 0;
}
