/* Import tables and quick searches tell what a whole module can do, without decoding it. */
#include "plan/call_graph.h"
#include "plan/process.h"

#define MOST_HANDLER_CALLEES 128
#define STUB_ALIGNMENT 8
#define LOOK_AHEAD 32
#define MOST_CODE_READ_WHOLE (64 << 10)

/*
 * These hold stack switches, exception handlers or hand-written frames, but none of that touches
 * another module's frames unless that module imports something which is looked for below.
 */
static const char *const runtimes[] = {
	"libc",	       "libm",	       "libpthread",  "ld-linux*", "ld-musl*",
	"libgcc_s",    "libstdc++",    "libc++",      "libc++abi", "libunwind",
	"libjemalloc", "libtcmalloc*", "libmimalloc", "libcrypto", "libssl",
	"libgcrypt",   "libgnutls",    "libnettle",   "libffi",	   "libmvec",
};

static const char context_functions[] =
	"swapcontext setcontext makecontext ASYNC_start_job SSL_waiting_for_async "
	"SSL_get_all_async_fds SSL_get_changed_async_fds SSL_set_async_callback __morestack "
	"__splitstack_makecontext";
static const char unwinding_functions[] =
	"_Unwind_RaiseException __cxa_throw __cxa_begin_catch __gxx_personality_v0 "
	"rust_eh_personality __gnat_personality_v0 unw_resume _ULx86_64_resume _ULaarch64_resume";
static const char instrumentation[] = "mcount _mcount __fentry__ __asan_init __tsan_init";
static const char handler_setters[] = "sigaction signal __sysv_signal sigset";
static const char process_enders[] = "abort exit _exit _Exit raise kill pthread_kill tgkill";

bool module_is_runtime(const struct module *module)
{
	for (size_t i = 0; binary_soname(module->binary) && i < G_N_ELEMENTS(runtimes); i++)
		if (module_is_named(module, runtimes[i]))
			return true;
	return false;
}

static bool is_static(struct module *module)
{
	size_t count;
	const struct import *imports = binary_imports(module->binary, &count);
	while (count--)
		if (imports[count].name)
			return false;
	return binary_entry_point(module->binary) && !binary_soname(module->binary);
}

/* A static program holds only those parts of its libraries that it uses. */
static bool uses_any(struct module *module, const char *list)
{
	g_auto(GStrv) names = g_strsplit(list, " ", 0);
	bool linked_in = is_static(module);
	for (char **name = names; *name; name++)
		if (module_import(module, *name) || (linked_in && module_symbol(module, *name)))
			return true;
	return false;
}

struct function_search {
	struct module *module;
	GArray *functions;
	uint64_t last_examined;
	struct id_map wanted; /* slots and stubs */
	struct code_range stubs;
};

static void add_function_at(struct function_search *search, uint64_t address)
{
	struct extent extent;
	if (!module_extent_at(search->module, address, &extent))
		g_array_append_val(search->functions, address);
	else if (extent.code.address != search->last_examined)
		g_array_append_val(search->functions, extent.code.address);
	search->last_examined = extent.code.address;
}

static void search_text(struct function_search *search,
			void (*search_code)(struct code, candidate_found *, void *),
			candidate_found *found)
{
	g_autoptr(GArray) text = module_text(search->module);
	for (size_t i = 0; i < text->len; i++)
		search_code(g_array_index(text, struct code, i), found, search);
}

/* Assembly that declares no function at all: trust the bytes if they go on like a switch. */
static bool looks_like_switch(struct module *module, uint64_t address)
{
	struct code code = module_bytes(module, address);
	struct instruction instruction;
	for (int i = 0; i < 32 && decode(module->decoder, code, &instruction); i++) {
		if (!i && !(instruction.written & REGISTER_BIT(STACK_POINTER)))
			return false;
		if (!instruction_is_brief(&instruction))
			return instruction.flow != FLOW_NEXT && instruction.flow != FLOW_TRAP;
		code = code_from(code, instruction_end(&instruction));
	}
	return false;
}

static void note_stack_load(void *context, uint64_t address, uint64_t target)
{
	struct function_search *search = context;
	struct section text;
	struct extent extent;
	if (module_extent_at(search->module, address, &extent)) {
		const struct routine *routine = routine_at(search->module, extent.code.address);
		if (routine && routine->flags & ROUTINE_LOADS_STACK)
			add_function_at(search, address);
	} else if ((!binary_section(search->module->binary, ".text", &text) ||
		    address - text.address < text.size) &&
		   looks_like_switch(search->module, address)) {
		add_function_at(search, address);
	}
}

void module_find_stack_loaders(struct module *module, GArray *functions)
{
	search_text(&(struct function_search){ module, functions }, search_stack_loads,
		    note_stack_load);
}

static struct code_range stub_range(struct module *module)
{
	static const char *const names[] = { STUB_SECTIONS };
	uint64_t start = UINT64_MAX, end = 0;
	struct section section;
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		if (binary_section(module->binary, names[i], &section)) {
			start = MIN(start, section.address);
			end = MAX(end, section.address + section.size);
		}
	}
	return (struct code_range){ start, end > start ? end - start : 0 };
}

static void note_use(void *context, uint64_t address, uint64_t target)
{
	struct function_search *search = context;
	if (id_map_get(&search->wanted, target) &&
	    address - search->stubs.address >= search->stubs.size)
		add_function_at(search, address);
}

/* The addresses of the functions that call any of these imports. */
static GArray *users_of(struct module *module, const char *imports)
{
	struct function_search search = { module, g_array_new(false, false, sizeof(uint64_t)),
					  .stubs = stub_range(module) };
	size_t count;
	for (const struct import *import = binary_imports(module->binary, &count); count--;
	     import++)
		if (is_listed(import->name, imports))
			*id_map_slot(&search.wanted, import->slot) = 1;
	for (uint64_t at = 0; at < search.stubs.size; at += STUB_ALIGNMENT) {
		const struct import *import = module_stub_import(module, search.stubs.address + at);
		if (import && id_map_get(&search.wanted, import->slot))
			*id_map_slot(&search.wanted, search.stubs.address + at) = 1;
	}
	search_text(&search, search_branches, note_use);
	id_map_clear(&search.wanted);
	return search.functions;
}

static bool precedes_signal_call(const struct body *body, const struct step *step)
{
	for (int i = 0; step && i < LOOK_AHEAD; i++, step = body_step(body, step->next))
		if (instruction_is_call(&step->instruction) || step->flags & STEP_TAIL_CALL)
			return step->import && step->import->name &&
			       strstr(step->import->name, "sig");
	return false;
}

/* The functions whose addresses are taken where signal handlers are installed: all, or the sure. */
static GPtrArray *signal_handlers(struct module *module, bool only_sure)
{
	GPtrArray *handlers = g_ptr_array_new();
	g_autoptr(GArray) users = users_of(module, handler_setters);
	for (size_t i = 0; i < users->len; i++) {
		g_autoptr(Body) body = body_read(module, g_array_index(users, uint64_t, i));
		if (!body)
			continue;
		FOR_EACH_STEP(step, body)
			if (!only_sure || precedes_signal_call(body, step))
				add_routine_named_by(body, step, handlers);
	}
	return handlers;
}

/* Whether backtraces are taken only under signal handlers, and those end the process. */
static bool only_reports_crashes(struct module *module)
{
	g_autoptr(GArray) users = users_of(module, BACKTRACE_FUNCTIONS);
	g_autoptr(GPtrArray) reached = signal_handlers(module, true);
	size_t unexplained = users->len;
	bool ends = false;
	for (size_t i = 0; (unexplained || !ends) && i < MIN(reached->len, MOST_HANDLER_CALLEES);
	     i++) {
		const struct routine *routine = reached->pdata[i];
		for (size_t j = 0; j < users->len; j++)
			unexplained -= g_array_index(users, uint64_t, j) == routine->address;
		for (size_t j = 0; j < routine->calls->len; j++) {
			const struct call *call = &g_array_index(routine->calls, struct call, j);
			if (call->import)
				ends |= is_listed(call->import->name, process_enders);
			else
				add_routine(reached, module, call->address);
		}
	}
	return users->len && !unexplained && ends;
}

static bool is_used_only_by(struct module *module, const char *import, const char *crate,
			    const char *other_crate)
{
	g_autoptr(GArray) users = users_of(module, import);
	for (size_t i = 0; i < users->len; i++) {
		const struct symbol *symbol =
			binary_symbol_at(module->binary, g_array_index(users, uint64_t, i));
		const char *name = symbol ? binary_source_name(module->binary, symbol) : "";
		if (!g_str_has_prefix(name, crate) && !g_str_has_prefix(name, other_crate))
			return false;
	}
	return users->len;
}

/* Rust gives every thread a signal stack, on which only its report of an overflow runs. */
static bool only_reports_overflows(struct module *module)
{
	/* A thread gives that stack up in its start closure, whose shim is core's. */
	return module_symbol(module, "rust_eh_personality") &&
	       is_used_only_by(module, "sigaction", "std::", "std::") &&
	       is_used_only_by(module, "sigaltstack", "std::", "core::ops::function::");
}

static bool unwinds_rather_than_switches(struct module *module, uint64_t function)
{
	const struct routine *routine = routine_at(module, function);
	if (routine && !(routine->flags & ROUTINE_LOADS_FOREIGN_STACK))
		return true;
	const struct symbol *symbol = binary_symbol_at(module->binary, function);
	return symbol && (is_listed(symbol->name, "__longjmp ____longjmp_chk __longjmp_cancel") ||
			  g_str_has_prefix(symbol->name, "_Unwind_") ||
			  g_str_has_prefix(symbol->name, "__libunwind_") ||
			  g_str_has_prefix(symbol->name, "_dl_"));
}

static bool switches_by_hand(struct module *module)
{
	g_autoptr(GArray) loaders = g_array_new(false, false, sizeof(uint64_t));
	module_find_stack_loaders(module, loaders);
	for (size_t i = 0; i < loaders->len; i++)
		if (!unwinds_rather_than_switches(module, g_array_index(loaders, uint64_t, i)))
			return true;
	return false;
}

static bool throws_directly(const struct routine *routine)
{
	for (size_t i = 0; routine && i < routine->calls->len; i++)
		if (!g_strcmp0(call_name(routine, &g_array_index(routine->calls, struct call, i)),
			       "__cxa_throw"))
			return true;
	return false;
}

static bool throws(const struct routine *routine)
{
	/* One that never returns may leave the throwing to a helper. */
	for (size_t i = 0; !(routine->flags & ROUTINE_RETURNS) && i < routine->calls->len; i++) {
		const struct call *call = &g_array_index(routine->calls, struct call, i);
		if (!call->import && throws_directly(routine_at(routine->module, call->address)))
			return true;
	}
	return throws_directly(routine);
}

static bool throws_from_handler(struct module *module)
{
	if (!uses_any(module, "__cxa_throw") || !uses_any(module, handler_setters))
		return false;
	g_autoptr(GPtrArray) handlers = signal_handlers(module, false);
	for (size_t i = 0; i < handlers->len; i++)
		if (throws(handlers->pdata[i]))
			return true;
	return false;
}

/* What a call through a pointer may lead to. Only a small program is quick to read whole. */
static uint32_t flags_of_all_functions(struct module *module)
{
	struct section text;
	if (binary_soname(module->binary) || !binary_section(module->binary, ".text", &text) ||
	    text.size > MOST_CODE_READ_WHOLE)
		return 0;
	uint32_t flags = 0;
	size_t count;
	for (const struct symbol *symbol = binary_symbols(module->binary, &count); count--;
	     symbol++) {
		const struct routine *routine =
			symbol->flags & SYMBOL_COLD ? NULL : routine_at(module, symbol->address);
		if (routine && !missing_return_address(routine))
			flags |= routine->flags;
	}
	return flags;
}

static void examine(struct module *module, struct traits *traits)
{
	struct section section;
	traits->cleans_up = binary_section(module->binary, ".gcc_except_table", &section);
	traits->is_runtime = module_is_runtime(module);
	if (traits->is_runtime || binary_is_go(module->binary))
		return;
	/* C's handlers only clean up; any other language's can catch. */
	traits->unwinds = uses_any(module, unwinding_functions) ||
			  (traits->cleans_up && !uses_any(module, "__gcc_personality_v0"));
	traits->throws_from_handler = throws_from_handler(module);
	traits->cancels = uses_any(module, "pthread_cancel pthread_exit thrd_exit");
	traits->cancels_anywhere = uses_any(module, "pthread_setcanceltype");
	traits->switches_stacks = uses_any(module, context_functions) || switches_by_hand(module);
	traits->switches_by_longjmp = !is_static(module) && uses_any(module, "makecontext") &&
				      uses_any(module, LONGJMP_FUNCTIONS);
	traits->uses_signal_stack =
		uses_any(module, "sigaltstack") && !only_reports_overflows(module);
	traits->loads_libraries = uses_any(module, "dlopen dlmopen");
	uint32_t flags = flags_of_all_functions(module);
	traits->reads_return_addresses = flags & ROUTINE_USES_RETURN_ADDRESS;
	traits->prints_backtraces =
		!traits->unwinds &&
		(flags & ROUTINE_WALKS_FRAMES || uses_any(module, instrumentation) ||
		 (uses_any(module, BACKTRACE_FUNCTIONS) && !only_reports_crashes(module)));
	traits->is_opaque = is_static(module) && binary_is_stripped(module->binary);
}

const struct traits *module_traits(struct module *module)
{
	if (!module->traits) {
		module->traits = g_new0(struct traits, 1);
		examine(module, module->traits);
	}
	return module->traits;
}

const struct traits *process_traits(struct process *process)
{
	struct traits *all = &process->traits;
	for (size_t i = 0; !process->traits_known && i < process->view->count; i++) {
		struct module *module = process->modules[i];
		const struct traits *one = module_traits(module);
		process->runs_go |= binary_is_go(module->binary);
		all->switches_stacks |= one->switches_stacks;
		all->switches_by_longjmp |= one->switches_by_longjmp;
		all->uses_signal_stack |= one->uses_signal_stack;
		all->throws_from_handler |= one->throws_from_handler;
		all->unwinds |= one->unwinds;
		all->cleans_up |= one->cleans_up && !one->is_runtime;
		all->cancels |= one->cancels;

		all->cancels_anywhere |= one->cancels_anywhere;
		all->prints_backtraces |= one->prints_backtraces;
		all->reads_return_addresses |= one->reads_return_addresses;
		all->is_opaque |= one->is_opaque;
	}
	process->traits_known = true;
	return all;
}
