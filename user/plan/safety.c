/*
 * A uretprobe replaces the return address on the stack, and the kernel keeps the true ones in a
 * list that it assumes to be in the order of one stack. These rules say when that does no harm.
 */
#include "plan/call_graph.h"
#include "plan/process.h"

/* They are jumped to, or called with a stack that is no caller's. */
static const char entered_without_call[] =
	"_start _dl_start_user __start_context __startcontext thread_start clone_start "
	"_dl_runtime_resolve _dl_runtime_resolve_fxsave _dl_runtime_resolve_xsave "
	"_dl_runtime_resolve_xsavec _dl_runtime_profile _dl_runtime_profile_sse "
	"_dl_runtime_profile_avx _dl_runtime_profile_avx512 runtime.goexit runtime.rt0_go";

/* Known by name, for when a library is not at hand or the cause is not in plain sight. */
static const char need_return_address[] =
	"setjmp _setjmp sigsetjmp __sigsetjmp vfork __vfork __libc_vfork clone __clone clone3 "
	"__clone3 getcontext swapcontext dlopen dlmopen dlsym dlvsym dl_iterate_phdr backtrace "
	"__backtrace mcount _mcount __fentry__ syscall";

static const char *name_of(const struct routine *routine)
{
	const struct symbol *symbol = binary_symbol_at(routine->module->binary, routine->address);
	return symbol && symbol->address == routine->address ? symbol->name : NULL;
}

const char *missing_return_address(const struct routine *routine)
{
	const char *name = name_of(routine);
	if (routine->address == binary_entry_point(routine->module->binary) ||
	    (name && (name[0] == '_' || name[0] == 'r' || strstr(name, "_start")) &&
	     is_listed(name, entered_without_call)))
		return "is not entered by a call";
	return NULL;
}

static const char *process_hazard(struct process *process)
{
	if (process->view->uretprobes_fatal)
		return "the kernel cannot be trusted with uretprobes here";
	if (process->view->loading)
		return "the program is still being loaded";
	const struct traits *traits = process_traits(process);
	if (process->runs_go)
		return "Go moves its stacks";
	if (traits->is_opaque)
		return "the program is static and stripped";
	if (traits->switches_stacks)
		return "the program switches stacks";
	if (traits->uses_signal_stack)
		return "the program handles signals on another stack";
	if (traits->throws_from_handler)
		return "a signal handler throws exceptions";
	if (traits->cancels_anywhere && (traits->unwinds || traits->cleans_up))
		return "a thread can be cancelled at any instruction";
	return NULL;
}

static const char *own_hazard(const struct routine *routine)
{
	if (routine->flags & (ROUTINE_UNDECODABLE | ROUTINE_INCOMPLETE))
		return "not all of its code is understood";
	if (routine->flags & ROUTINE_LOADS_STACK)
		return "it switches stacks";
	if (routine->flags & ROUTINE_USES_RETURN_ADDRESS ||
	    is_listed(name_of(routine), need_return_address))
		return "it uses its return address";
	return missing_return_address(routine);
}

/* A function that is jumped to finds the replaced return address as its own. */
static const char *tail_hazard(struct process *process, struct routine *first)
{
	if (!(first->flags & ROUTINE_TAIL_CALLS))
		return NULL;
	g_autoptr(GPtrArray) routines = g_ptr_array_new();
	g_ptr_array_add(routines, first);
	for (guint i = 0, earliest; i < routines->len; i++) {
		const struct routine *routine = routines->pdata[i];
		if (g_ptr_array_find(routines, routine, &earliest) && earliest < i)
			continue;
		if (i == MOST_TAIL_CALLEES || (i && own_hazard(routine)))
			return "it jumps to a function that needs its return address";
		if (routine->flags & ROUTINE_ESCAPES &&
		    process_traits(process)->reads_return_addresses)
			return "it may jump to a function that needs its return address";
		for (size_t j = 0; j < routine->calls->len; j++) {
			const struct call *call = &g_array_index(routine->calls, struct call, j);
			if (!call->is_tail)
				continue;
			if (call->import && is_listed(call->import->name, need_return_address))
				return "it jumps to a function that needs its return address";
			process_resolve(process, routine->module, call, routines);
		}
	}
	return NULL;
}

/* For a function that may run any code that the process has. */
static const char *callee_hazard(struct process *process, struct routine *routine)
{
	const struct traits *traits = process_traits(process);
	const struct traits *own = module_traits(routine->module);
	if (traits->unwinds ||
	    (own->cleans_up && own->is_runtime && !module_is_named(routine->module, "libc")))
		return "an exception can cross it";
	if (traits->cancels && (traits->cleans_up || own->cleans_up))
		return "its thread can be cancelled";
	if (traits->prints_backtraces)
		return "the program reads its own stack";
	if (module_traits(process->modules[0])->loads_libraries &&
	    routine->flags & (ROUTINE_CALLS_UNKNOWN | ROUTINE_ESCAPES))
		return "it can call a library that is yet to be loaded";
	uint8_t reach = routine_reach(routine);
	if (reach & REACH_ITSELF)
		return "it is recursive";
	/* A longjmp up one stack does no harm, but nothing shows that it stays on one. */
	if (reach & REACH_LONGJMP)
		return "a longjmp can leave it";
	return reach & REACH_FRAME_WALK ? "it calls code that reads the stack" : NULL;
}

const char *uretprobe_hazard(struct process *process, struct routine *routine, bool never_unwound)
{
	const char *hazard = process_hazard(process) ?: own_hazard(routine);
	if (!hazard && routine->flags & ROUTINE_LOOPS_TO_ENTRY)
		hazard = "its first instruction is in a loop";
	if (!hazard && !never_unwound && !routine_is_closed(routine))
		hazard = callee_hazard(process, routine);
	return hazard ?: tail_hazard(process, routine);
}
