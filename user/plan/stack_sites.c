/* The places where frames end without returning, and where a thread changes stacks. */
#include "plan/process.h"

#define LONGEST_LANDING 32

static const char *const runtime_loaders[] = {
	"longjmp",	  "__longjmp_chk",	  "_Unwind_RaiseException",
	"_Unwind_Resume", "_Unwind_ForcedUnwind", "_Unwind_Resume_or_Rethrow",
	"swapcontext",	  "setcontext",
};

/* Of the straight code after a load of sp, the step that leaves it, or the last before that. */
static const struct step *end_of_landing(const struct body *body, uint32_t first, int32_t *moved)
{
	const struct step *last = NULL, *step = body_step(body, first);
	struct straight straight = STRAIGHT_START;
	for (int i = 0; step && i < LONGEST_LANDING && straight.stack.sp != OFFSET_UNKNOWN; i++) {
		if (step->instruction.probing != PROBING_NEVER) {
			last = step;
			*moved = straight.stack.sp;
		}
		if (!straight_pass(&straight, &step->instruction))
			break;
		step = body_step(body, step->next);
	}
	return last;
}

static void add_site(GArray *sites, const struct body *body, const struct step *step,
		     enum site_kind kind, int32_t frame_offset)
{
	struct site site;
	if (!step || !site_on(body, step, kind, &site))
		return;
	site.frame_offset = frame_offset;
	g_array_append_val(sites, site);
}

static bool saves_stack_pointer(const struct body *body)
{
	FOR_EACH_STEP(step, body)
		if (step_stores_stack_pointer(body, step) &&
		    step->instruction.base != STACK_POINTER)
			return true;
	return false;
}

/* Whether the frames that the function leaves behind may be resumed. */
static bool suspends(struct process *process, const struct body *body, const char *name)
{
	if (strstr(name, "longjmp"))
		return process_traits(process)->switches_by_longjmp;
	return strstr(name, "context") || (!strstr(name, "nwind") && saves_stack_pointer(body));
}

static void add_loads(struct process *process, struct module *module, uint64_t function,
		      const char *name, GArray *sites)
{
	g_autoptr(Body) body = body_read(module, function);
	if (!body)
		return;
	bool switches = suspends(process, body, name);
	if (switches && !process_traits(process)->switches_stacks)
		return;
	FOR_EACH_STEP(step, body) {
		enum stack_load load = step_stack_load(body, step);
		if (!load)
			continue;
		int32_t moved = 0;
		const struct step *end = end_of_landing(body, step->next, &moved);
		if (switches && load == STACK_LOAD_FOREIGN) {
			add_site(sites, body, step, SITE_SUSPEND, 0);
			add_site(sites, body, end, SITE_RESUME, -moved);
		} else {
			/* Where a call pushes nothing, the frame at sp itself is gone. */
			add_site(sites, body, end, SITE_UNWOUND, 1);
		}
	}
}

static void add_runtime_sites(struct process *process, struct module *module, GArray *sites)
{
	for (size_t i = 0; i < G_N_ELEMENTS(runtime_loaders); i++) {
		const char *name = runtime_loaders[i];
		const struct symbol *symbol = module_symbol(module, name);
		const struct routine *routine = symbol ? routine_at(module, symbol->address) : NULL;
		if (!routine)
			continue;
		if (routine->flags & ROUTINE_LOADS_STACK) {
			add_loads(process, module, routine->address, name, sites);
			continue;
		}
		for (size_t j = 0; j < routine->calls->len; j++) {
			const struct call *call = &g_array_index(routine->calls, struct call, j);
			if (!call->import)
				add_loads(process, module, call->address, name, sites);
		}
	}
}

/* After a recovered panic, the function that deferred the recovery goes on by calling this. */
static void add_go_sites(struct module *module, GArray *sites)
{
	const struct symbol *symbol = module_symbol(module, "runtime.deferreturn");
	g_autoptr(Body) body = symbol ? body_read(module, symbol->address) : NULL;
	struct site site;
	if (body && site_on(body, body_step(body, 1), SITE_UNWOUND, &site)) {
		site.frame_offset = 1;
		site.goroutine = true;
		g_array_append_val(sites, site);
	}
}

/* runtime.Goexit ends every call of its goroutine, once the deferred ones have run. */
static void add_goexit_site(struct module *module, GArray *sites)
{
	const struct symbol *symbol = module_symbol(module, "runtime.Goexit");
	const struct routine *routine = symbol ? routine_at(module, symbol->address) : NULL;
	for (size_t i = 0; routine && i < routine->calls->len; i++) {
		const struct call *call = &g_array_index(routine->calls, struct call, i);
		if (!call->jump.binary || g_strcmp0(call_name(routine, call), "runtime.goexit1"))
			continue;
		struct site site = call->jump;
		site.kind = SITE_UNWOUND;
		site.frame_offset = BEYOND_EVERY_FRAME;
		site.goroutine = true;
		g_array_append_val(sites, site);
	}
}

static void add_own_sites(struct process *process, struct module *module, GArray *sites)
{
	g_autoptr(GArray) loaders = g_array_new(false, false, sizeof(uint64_t));
	module_find_stack_loaders(module, loaders);
	for (size_t i = 0; i < loaders->len; i++) {
		uint64_t function = g_array_index(loaders, uint64_t, i);
		const struct symbol *symbol = binary_symbol_at(module->binary, function);
		const char *name = symbol ? symbol->name : "";
		if (!g_str_has_prefix(name, "_dl_") &&
		    !is_listed(name, "__start_context __startcontext"))
			add_loads(process, module, function, name, sites);
	}
}

void find_stack_sites(struct process *process, GArray *sites)
{
	for (size_t i = 0; i < process->view->count; i++) {
		struct module *module = process->modules[i];
		if (binary_is_go(module->binary)) {
			add_go_sites(module, sites);
			add_goexit_site(module, sites);
		} else if (!module_is_runtime(module)) {
			add_own_sites(process, module, sites);
		} else if (module_is_named(module, "libc") || module_is_named(module, "libgcc_s") ||
			   module_is_named(module, "libunwind") ||
			   module_is_named(module, "ld-musl*")) {
			add_runtime_sites(process, module, sites);
		}
	}
}
