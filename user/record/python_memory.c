#include "record/python_memory.h"

#include "base/reader.h"

/*
 * A page that BPF could not read has never been touched, so it is as the file has it: it holds
 * a module that is frozen into the interpreter. That serves once the process has gone.
 */
static bool python_copy(const struct python_runtime *runtime, void *bytes, size_t size,
			uint64_t address)
{
	const struct python_process *process = (const struct python_process *)runtime;
	if (!process->image->ended && image_read(process->image, address, bytes, size))
		return true;
	size_t available = 0;
	const uint8_t *in_file = binary_bytes(process->build->interpreter->binary,
					      address - process->bias, &available);
	struct reader reader = reader_of(in_file, available, 0);
	return reader_copy(&reader, bytes, size);
}

#define PYTHON_READER static
#define python_loop(limit, step, context)                                                          \
	for (uint32_t index = 0; index < (limit); index++)                                         \
		if (step(index, context))                                                          \
	break
#include "python_readers.h"

enum python_check python_check_layout(const struct python_process *process)
{
	const struct python_runtime *runtime = &process->runtime;
	const struct python_offsets *at = &runtime->at;
	uint64_t interpreter = python_word(runtime->address + at->runtime_interpreters);
	if (!interpreter)
		return PYTHON_NOT_STARTED;
	uint64_t thread = python_word(interpreter + at->interpreter_threads);
	if (python_word(thread + at->thread_interpreter) != interpreter)
		return PYTHON_DISAGREES;
	uint64_t frame = python_thread_frame(runtime, thread);
	if (!frame || python_frame_owner(runtime, frame) >= PYTHON_OWNED_BY_C)
		return PYTHON_NOT_STARTED;
	uint64_t type = python_word(python_frame_code(runtime, frame) + at->object_type);
	return type == runtime->code_type ? PYTHON_AGREES : PYTHON_DISAGREES;
}

bool python_read_piece(const struct python_process *process, struct python_piece *piece)
{
	piece->header.flags = 0;
	if (piece->object)
		python_fill_piece(&process->runtime, piece);
	return piece->object && !(piece->header.flags & PYTHON_PIECE_UNREAD) &&
	       piece->offset <= piece->size;
}

static void read_frame(struct python_process *process, uint64_t frame, struct python_frame *read)
{
	const struct python_runtime *runtime = &process->runtime;
	uint64_t code = python_frame_code(runtime, frame);
	read->instruction = python_frame_instruction(runtime, frame, code);
	read->code = python_code_id(runtime, process->image->pid, code);
	struct python_description description = { runtime, .id = read->code };
	if (id_map_get(&process->code_index, read->code) ||
	    !python_begin_description(&description, frame))
		return;
	for (bool last = false; !last;) {
		struct python_piece piece = { 0 };
		last = python_next_piece(&description, &piece);
		python_process_take_piece(process, &piece);
	}
}

bool python_read_frames(struct python_process *process, uint64_t thread_pointer, GArray *frames)
{
	const struct python_runtime *runtime = &process->runtime;
	uint64_t thread = python_search_thread(runtime, thread_pointer);
	uint64_t frame = thread ? python_thread_frame(runtime, thread) : 0;
	for (; frame > PYTHON_FRAME_UNREAD && frames->len < PYTHON_MAX_DEPTH;
	     frame = python_frame_caller(runtime, frame)) {
		struct python_frame read = { 0 };
		if (python_frame_classify(runtime, frame, &read))
			read_frame(process, frame, &read);
		g_array_append_val(frames, read);
	}
	return !frame;
}
