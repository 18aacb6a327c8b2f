#include "python/sites.h"

#include "binary/sorted.h"
#include "binary/straight.h"
#include "python/dispatch.h"

#include <inttypes.h>

struct finder {
	struct interpreter *interpreter;
	GArray *sites;
};

/* Instructions from one that is known to be a boundary to the end of their function. */
struct run_of_code {
	const struct instruction *first, *end;
};

/* .first is NULL unless an instruction begins at address. */
static struct run_of_code run_from(GArray *code, uint64_t address)
{
	const struct instruction *first =
		sorted_find(code, offsetof(struct instruction, address), address);
	return (struct run_of_code){ first,
				     first ? &g_array_index(code, struct instruction, code->len)
					   : NULL };
}

static bool add_site(struct finder *finder, const struct instruction *instruction, uint8_t kind,
		     uint16_t pushed, GError **error)
{
	if (instruction->probing == PROBING_NEVER)
		return fail(error, "the kernel cannot probe its instruction at %#" PRIx64,
			    instruction->address);
	for (size_t i = 0; i < finder->sites->len; i++) {
		const struct python_site *site =
			&g_array_index(finder->sites, struct python_site, i);
		if (site->address == instruction->address)
			return site->kind == kind ||
			       fail(error, "two of its handlers share the code at %#" PRIx64,
				    site->address);
	}
	struct python_site site = { instruction->address, pushed, kind,
				    instruction->probing == PROBING_EMULATED };
	g_array_append_val(finder->sites, site);
	return true;
}

/* In straight code that keeps these registers, the first instruction of those cheapest to probe. */
static const struct instruction *cheapest(struct run_of_code run, uint32_t kept)
{
	const struct instruction *best = run.first;
	struct straight straight = STRAIGHT_START;
	for (const struct instruction *at = run.first; at < run.end && !(straight.written & kept);
	     at++) {
		if (at->probing == PROBING_EMULATED)
			return at;
		if (best->probing == PROBING_NEVER)
			best = at;
		if (!straight_pass(&straight, at))
			break;
	}
	return best;
}

static uint16_t pushed_before(const struct instruction *first, const struct instruction *site)
{
	struct straight straight = STRAIGHT_START;
	for (const struct instruction *at = first; at < site; at++)
		straight_pass(&straight, at);
	return straight.stack.sp == OFFSET_UNKNOWN ? 0 : CLAMP(-straight.stack.sp, 0, UINT16_MAX);
}

/* A handler begins by noting in the frame which instruction runs. The rest of the run, if so. */
static struct run_of_code after_noting(const struct python_offsets *offsets, struct run_of_code run)
{
	for (const struct instruction *at = run.first; at + 1 < run.end && at->flow == FLOW_NEXT;
	     at++)
		if (at->operation == OPERATION_STORE && at->base != STACK_POINTER &&
		    at->displacement == offsets->frame_instruction)
			return (struct run_of_code){ at + 1, run.end };
	return run;
}

enum frame_state {
	FRAME_CURRENT,
	FRAME_POPPED,
	FRAME_IN_DOUBT,
};

/* A handler pops its frame by loading frame->previous and storing that as the current frame. */
static enum frame_state frame_state_at(const struct python_offsets *offsets,
				       const struct instruction *first,
				       const struct instruction *site)
{
	enum frame_state state = FRAME_CURRENT;
	uint32_t holders = 0;
	for (const struct instruction *at = first; at < site; at++) {
		bool in_heap = at->uses_memory && !at->indexed && at->base != STACK_POINTER;
		if (at->operation == OPERATION_STORE) {
			bool is_current =
				offsets->cframe_frame
					? !at->indexed
					: in_heap && at->displacement == offsets->thread_frame;
			if (is_current && at->source != NO_REGISTER &&
			    holders & REGISTER_BIT(at->source))
				return FRAME_POPPED;
			continue;
		}
		holders &= ~at->written;
		if (in_heap && at->displacement == offsets->frame_previous) {
			state = FRAME_IN_DOUBT;
			if (at->operation == OPERATION_LOAD)
				holders |= at->written;
		} else if (in_heap && at->operation == OPERATION_OTHER && at->written &&
			   at->displacement + 8 == offsets->frame_previous) {
			state = FRAME_IN_DOUBT; /* it may load a pair */
		}
	}
	return state;
}

static bool add_handler(struct finder *finder, const struct python_opcode *opcode, uint64_t address,
			GError **error)
{
	/* In a tail-calling build each handler is a function of its own. */
	g_autoptr(GArray) apart = interpreter_in_eval(finder->interpreter, address)
					  ? NULL
					  : interpreter_code_around(finder->interpreter, address);
	struct run_of_code run = run_from(apart ?: finder->interpreter->instructions, address);
	if (!run.first)
		return fail(error, "its handler of %s cannot be decoded", opcode->name);
	const struct python_offsets *offsets = &finder->interpreter->at;
	uint8_t kind = opcode->kind;
	const struct instruction *site =
		cheapest(kind == PYTHON_LEAVING ? run : after_noting(offsets, run), 0);
	if (kind == PYTHON_LEAVING) {
		enum frame_state state = frame_state_at(offsets, run.first, site);
		if (state == FRAME_POPPED)
			kind = PYTHON_LEFT;
		else if (state == FRAME_IN_DOUBT)
			site = run.first;
	}
	return add_site(finder, site, kind, pushed_before(run.first, site), error);
}

static bool add_function_entry(struct finder *finder, GArray *code, uint64_t address, uint8_t kind,
			       GError **error)
{
	struct run_of_code run = run_from(code, address);
	if (!run.first)
		return fail(error, "its function at %#" PRIx64 " cannot be decoded", address);
	return add_site(finder, cheapest(run, ARGUMENT_REGISTERS), kind, 0, error);
}

static bool eval_calls(struct interpreter *interpreter, const char *name, uint64_t address)
{
	if (binary_has_import(interpreter->binary, name))
		return true;
	GArray *code = interpreter_eval_code(interpreter);
	for (size_t i = 0; i < code->len; i++)
		if (g_array_index(code, struct instruction, i).target == address)
			return true;
	return false;
}

/* From 3.11 a call from Python stays in the same native frame, but it runs these handlers. */
static bool add_handlers(struct finder *finder, GError **error)
{
	struct interpreter *interpreter = finder->interpreter;
	const struct python_layout *layout = interpreter->layout;
	uint64_t handlers[OPCODE_COUNT];
	if (!dispatch_table_find(interpreter, handlers, error))
		return false;
	for (const struct python_opcode *opcode = layout->opcodes; opcode->name; opcode++) {
		uint64_t handler = handlers[opcode->number];
		/* Without a JIT this handler only aborts, and may share its code with others. */
		g_autoptr(GError) cause = NULL;
		if (!add_handler(finder, opcode, handler, &cause) &&
		    opcode->kind != PYTHON_COMPILED)
			return fail(error, "%s", cause->message);
	}

	static const char name[] = "PyTraceBack_Here";
	uint64_t address, size;
	bool tail_calling = !interpreter_in_eval(interpreter, handlers[layout->opcodes->number]);
	if (!binary_lookup(interpreter->binary, name, &address, &size) ||
	    !(tail_calling || eval_calls(interpreter, name, address)))
		return fail(error, "its eval loop does not call %s, so exceptions would be missed",
			    name);
	g_autoptr(GArray) code = interpreter_code_around(interpreter, address);
	return add_function_entry(finder, code, address, PYTHON_EXCEPTION, error);
}

static bool leaves_eval(struct interpreter *interpreter, const struct instruction *instruction)
{
	if (instruction->flow == FLOW_JUMP)
		return !interpreter_in_eval(interpreter, instruction->target);
	/* A tail call through the GOT has a fixed slot; the dispatch of an opcode has not. */
	if (instruction->flow == FLOW_INDIRECT_JUMP)
		return instruction->target && !instruction->indexed;
	return instruction->flow == FLOW_RETURN;
}

/*
 * A return is single-stepped, so this probes the branches and calls that lead into its epilogue.
 * It does no harm that a branch may go the other way: PYTHON_LEFT is true wherever it stands.
 */
static bool add_exit(struct finder *finder, struct run_of_code all, const struct instruction *exit,
		     GError **error)
{
	const struct instruction *start = exit;
	while (start > all.first && start[-1].flow == FLOW_NEXT &&
	       start[-1].operation != OPERATION_STORE)
		start--;
	const struct instruction *before = start - 1;
	if (exit->probing == PROBING_EMULATED || start == all.first ||
	    (instruction_falls_through(before) && before->probing != PROBING_EMULATED))
		return add_site(finder, exit, PYTHON_LEFT, 0, error);
	if (instruction_falls_through(before) && !add_site(finder, before, PYTHON_LEFT, 0, error))
		return false;
	for (const struct instruction *at = all.first; at < all.end; at++)
		if (instruction_is_jump(at) && at->target >= start->address &&
		    at->target <= exit->address && !add_site(finder, at, PYTHON_LEFT, 0, error))
			return false;
	return true;
}

/* No uretprobe: greenlets move native stacks, and Python nests deeper than the kernel allows. */
static bool add_eval_function(struct finder *finder, GError **error)
{
	struct interpreter *interpreter = finder->interpreter;
	GArray *code = interpreter_eval_code(interpreter);
	if (!add_function_entry(finder, code, interpreter->eval.address, PYTHON_EVALUATE, error))
		return false;
	const struct instruction *first = (const struct instruction *)code->data;
	struct run_of_code all = { first, first + code->len };
	for (const struct instruction *at = all.first; at < all.end; at++)
		if (leaves_eval(interpreter, at) && !add_exit(finder, all, at, error))
			return false;
	return finder->sites->len > 1 || fail(error, "no return was found in its eval loop");
}

GArray *python_sites_find(struct interpreter *interpreter, GError **error)
{
	g_autoptr(GArray) sites = g_array_new(false, false, sizeof(struct python_site));
	struct finder finder = { interpreter, sites };
	if (interpreter->layout->opcodes ? add_handlers(&finder, error)
					 : add_eval_function(&finder, error))
		return g_steal_pointer(&sites);
	g_prefix_error(error,
		       "Python calls cannot be traced in %s: ", binary_path(interpreter->binary));
	return NULL;
}
