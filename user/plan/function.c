#include "plan/function.h"

#include "plan/call_graph.h"

struct planning {
	struct process *process;
	struct planner_options options;
	struct routine *routine;
	GArray *sites;
	bool escapes, leaves_module, incomplete;
};

static const char *refusal_of(const struct routine *routine)
{
	const struct symbol *symbol = binary_symbol_at(routine->module->binary, routine->address);
	const char *name = symbol ? symbol->name : "";
	if (is_listed(name, "__restore_rt runtime.sigreturn runtime.sigreturn__sigaction"))
		return "unwinders recognize it by its bytes";
	if (g_str_has_prefix(name, "Builtins_"))
		return "V8 copies its code";
	return module_untouchable(routine->module, routine->address);
}

static bool holds_goroutine(const struct routine *routine)
{
	return symbol_is_compiled_go(binary_symbol_at(routine->module->binary, routine->address));
}

static const char *hazard_of(const struct planning *planning, struct routine *routine,
			     bool harmless)
{
	if (planning->options.no_uretprobes)
		return "uretprobes are turned off";
	return uretprobe_hazard(planning->process, routine,
				harmless || planning->options.never_unwound);
}

static void add_site(struct planning *planning, struct site site, enum site_kind kind)
{
	site.kind = kind;
	g_array_append_val(planning->sites, site);
}

static void add_escape(struct planning *planning, const struct call *call)
{
	*(call->import ? &planning->leaves_module : &planning->escapes) = true;
	if (call->jump.binary)
		add_site(planning, call->jump, SITE_ESCAPE);
}

static bool exits_are_cheap(const struct routine *routine)
{
	return !(routine->flags & (ROUTINE_EXITS_STEPPED | ROUTINE_TAIL_CALLS));
}

/* Callees from `first` on are those of this call. */
static bool add_uretprobe_for_tail(struct planning *planning, const struct call *call,
				   const GPtrArray *callees, size_t first)
{
	bool harmless = call->import && import_is_harmless(call->import);
	for (size_t i = first; i < callees->len; i++)
		if (hazard_of(planning, callees->pdata[i], harmless))
			return false;
	/* At the jump, it spares the callee's other callers; but it cannot have a condition. */
	struct site site = call->jump;
	if (!site.binary || site.condition || site.frame_offset) {
		const struct routine *callee = callees->pdata[first];
		if (callees->len > first + 1 || exits_are_cheap(callee) ||
		    !find_entry(callee, (struct entry_rules){ .at_top = true }, &site) ||
		    !site.emulated)
			return false;
	}
	add_site(planning, site, SITE_RETURN);
	return true;
}

static bool is_understood(const GPtrArray *callees, size_t first)
{
	for (size_t i = first; i < callees->len; i++)
		if (((const struct routine *)callees->pdata[i])->flags & ROUTINE_UNDECODABLE)
			return false;
	return callees->len <= MOST_TAIL_CALLEES;
}

static void follow_tail_call(struct planning *planning, const struct routine *caller,
			     const struct call *call, GPtrArray *pending)
{
	size_t first = pending->len;
	if (!process_resolve(planning->process, caller->module, call, pending) ||
	    !is_understood(pending, first))
		add_escape(planning, call);
	else if (!add_uretprobe_for_tail(planning, call, pending, first))
		return;
	g_ptr_array_set_size(pending, (int)first);
}

static void add_own_exits(struct planning *planning, const struct routine *routine)
{
	planning->escapes |=
		routine->flags & ROUTINE_ESCAPES && !(routine->flags & ROUTINE_LOADS_STACK);
	planning->incomplete |= routine->flags & ROUTINE_INCOMPLETE;
	for (size_t i = 0; i < routine->sites->len; i++) {
		struct site site = g_array_index(routine->sites, struct site, i);
		if (site.kind != SITE_LOOP || routine == planning->routine)
			add_site(planning, site, site.kind);
	}
}

/* The function's exits, and those of every function that it can end by jumping to. */
static void add_exits(struct planning *planning)
{
	g_autoptr(GPtrArray) pending = g_ptr_array_new();
	g_ptr_array_add(pending, planning->routine);
	for (guint i = 0, first; i < pending->len; i++) {
		const struct routine *routine = pending->pdata[i];
		if (g_ptr_array_find(pending, routine, &first) && first < i)
			continue;
		add_own_exits(planning, routine);
		for (size_t j = 0; j < routine->calls->len; j++) {
			const struct call *call = &g_array_index(routine->calls, struct call, j);
			if (call->is_tail)
				follow_tail_call(planning, routine, call, pending);
		}
	}
}

/* GCC moves the rest of a function to NAME.part.0. From its own head, that is no second call. */
static void add_part_continuations(struct planning *planning)
{
	const struct routine *routine = planning->routine;
	struct binary *binary = routine->module->binary;
	const struct symbol *head = binary_symbol_at(binary, routine->address);
	for (size_t i = 0; head && !(head->flags & SYMBOL_PART) && i < routine->calls->len; i++) {
		const struct call *call = &g_array_index(routine->calls, struct call, i);
		const struct symbol *part =
			call->import ? NULL : binary_symbol_at(binary, call->address);
		if (!part || !(part->flags & SYMBOL_PART) || !call->jump.binary ||
		    strcmp(binary_source_name(binary, part), binary_source_name(binary, head)) != 0)
			continue;
		add_site(planning, call->jump, SITE_LOOP);
	}
}

static bool is_deleting_variant(const char *name, const char *plain)
{
	return g_str_has_suffix(name, "D0Ev") &&
	       (g_str_has_suffix(plain, "D1Ev") || g_str_has_suffix(plain, "D2Ev")) &&
	       !strncmp(name, plain, strlen(name) - strlen("0Ev"));
}

/* For `delete`, C++ has a variant of a destructor that begins by calling the plain one. */
static void add_destructor_continuation(struct planning *planning)
{
	const struct routine *routine = planning->routine;
	const struct symbol *symbol = binary_symbol_at(routine->module->binary, routine->address);
	if (!symbol || !routine->calls->len)
		return;
	const struct call *call = &g_array_index(routine->calls, struct call, 0);
	const char *callee = call_name(routine, call);
	if (callee && call->jump.binary && call->jump.address < routine->first_join &&
	    is_deleting_variant(symbol->name, callee))
		add_site(planning, call->jump, SITE_LOOP);
}

static uint32_t arguments_wanted(struct planner_options options)
{
	if (!options.entry_at_start)
		return 0;
	return options.first_argument_only ? REGISTER_BIT(FIRST_ARGUMENT) : ARGUMENT_REGISTERS;
}

static enum brevity brevity_of(const struct routine *routine)
{
	struct site exit;
	if (find_entry(routine, (struct entry_rules){ .at_exit = true, .before_faults = true },
		       &exit))
		return BREVITY_CERTAIN;
	return find_entry(routine, (struct entry_rules){ .at_exit = true }, &exit)
		       ? BREVITY_STRAIGHT
		       : BREVITY_UNKNOWN;
}

static void choose_method(struct planning *planning, struct function_plan *plan)
{
	struct routine *routine = planning->routine;
	struct entry_rules rules = {
		.untouched = arguments_wanted(planning->options),
		.before_faults = process_traits(planning->process)->throws_from_handler,
	};
	struct site entry, top;
	if ((plan->reason = refusal_of(routine)))
		return;
	if (!find_entry(routine, rules, &entry)) {
		plan->reason = "the kernel cannot probe its first instructions";
		return;
	}
	const char *hazard = hazard_of(planning, routine, false);
	rules.at_top = true;
	top = entry;
	if (!hazard && entry.frame_offset && !find_entry(routine, rules, &top))
		hazard = "the kernel cannot probe its first instruction";
	if (!hazard && entry.emulated && !top.emulated && exits_are_cheap(routine))
		hazard = "no instruction needs to be stepped this way";

	/* Where the straight code at the start holds an exit, one trap serves both. */
	rules.at_top = false;
	rules.at_exit = true;
	if (hazard)
		find_entry(routine, rules, &entry);

	add_site(planning, hazard ? entry : top, SITE_ENTRY);
	add_part_continuations(planning);
	add_destructor_continuation(planning);
	if (!hazard) {
		plan->brevity = top.emulated ? BREVITY_UNKNOWN : brevity_of(routine);
		plan->method = METHOD_URETPROBE;
		plan->reason = routine_is_closed(routine) ? "it calls nothing that could unwind"
							  : "nothing in the program unwinds it";
		add_site(planning, top, SITE_RETURN);
	} else if (missing_return_address(routine) || routine->flags & ROUTINE_UNDECODABLE) {
		plan->method = METHOD_COUNT_ONLY;
		plan->reason =
			missing_return_address(routine) ?: "not all of its code is understood";
	} else {
		plan->method = METHOD_EXITS;
		plan->reason = hazard;
		add_exits(planning);
	}
}

const char *plan_probes(struct process *process, struct routine *routine,
			struct function_plan *plan)
{
	struct planning planning = { process, routine->module->options, routine, plan->sites };
	plan->method = METHOD_NONE;
	plan->tail_calls = routine->flags & ROUTINE_TAIL_CALLS;
	choose_method(&planning, plan);
	if (plan->roles & ROLE_HITS && plan->method != METHOD_NONE)
		find_hits(routine->module, routine->address, plan->sites);
	bool goroutine = holds_goroutine(routine);
	for (size_t i = 0; i < plan->sites->len; i++)
		g_array_index(plan->sites, struct site, i).goroutine = goroutine;

	if (plan->method == METHOD_COUNT_ONLY)
		return "counted but not timed";
	if (planning.incomplete)
		return "some exits cannot be probed";
	if (planning.escapes)
		return "time after an indirect tail call is not counted";
	if (planning.leaves_module)
		return "time after a tail call into a library that is not loaded is not counted";
	return routine->flags & ROUTINE_LOOPS_TO_ENTRY ? "probed in each round of its loop" : NULL;
}
