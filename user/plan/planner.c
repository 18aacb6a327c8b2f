#include "plan/call_graph.h"
#include "plan/function.h"

#define MOST_REMEMBERED_PLANS 64

struct planner {
	struct planner_options options;
	struct matcher *matcher;
	struct decoder *decoder;
	GHashTable *modules;   /* by binary */
	GHashTable *functions; /* every distinct struct function_plan so far */
	GHashTable *plans;     /* by the key of a process's view */
	GStringChunk *strings;
};

static guint hash_function(const void *data)
{
	const struct function_plan *function = data;
	return id_map_mix(function->address ^ (uintptr_t)function->binary) >> 32;
}

static bool same_site(const struct site *one, const struct site *other)
{
	return one->binary == other->binary && one->address == other->address &&
	       one->kind == other->kind && one->condition == other->condition;
}

static gboolean same_function(const void *left, const void *right)
{
	const struct function_plan *one = left, *other = right;
	if (one->binary != other->binary || one->address != other->address ||
	    one->method != other->method || one->roles != other->roles ||
	    g_strcmp0(one->alias, other->alias) || one->sites->len != other->sites->len)
		return false;
	for (size_t i = 0; i < one->sites->len; i++)
		if (!same_site(&g_array_index(one->sites, struct site, i),
			       &g_array_index(other->sites, struct site, i)))
			return false;
	return true;
}

static void function_destroy(void *data)
{
	struct function_plan *function = data;
	g_array_unref(function->sites);
	g_free(function);
}

struct planner *planner_create(GPtrArray *patterns, struct planner_options options)
{
	struct planner *planner = g_new0(struct planner, 1);
	planner->options = options;
	planner->matcher = matcher_create(patterns);
	planner->decoder = decoder_create();
	planner->modules = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)module_destroy);
	planner->functions =
		g_hash_table_new_full(hash_function, same_function, function_destroy, NULL);
	planner->plans = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
					       (GDestroyNotify)plan_destroy);
	planner->strings = g_string_chunk_new(4096);
	return planner;
}

void planner_destroy(struct planner *planner)
{
	g_hash_table_unref(planner->plans);
	g_hash_table_unref(planner->functions);
	matcher_destroy(planner->matcher);
	g_hash_table_unref(planner->modules);
	decoder_destroy(planner->decoder);
	g_string_chunk_free(planner->strings);
	g_free(planner);
}

void plan_destroy(struct plan *plan)
{
	g_ptr_array_unref(plan->functions);
	g_array_unref(plan->stack_sites);
	g_array_unref(plan->replan_sites);
	g_free(plan);
}

static struct module *module_of(struct planner *planner, struct binary *binary)
{
	struct module *module = g_hash_table_lookup(planner->modules, binary);
	if (!module) {
		module = module_create(binary, planner->decoder, planner->options);
		g_hash_table_insert(planner->modules, binary, module);
	}
	return module;
}

static const char *join_notes(struct planner *planner, const char *first, const char *second)
{
	if (!first)
		return g_string_chunk_insert_const(planner->strings, second);
	g_autofree char *both = g_strconcat(first, "; ", second, NULL);
	return g_string_chunk_insert_const(planner->strings, both);
}

static void note_inlined_copies(struct planner *planner, struct function_plan *function)
{
	g_autoptr(GPtrArray) hosts =
		binary_inlined_into(function->binary, function->source.name, function->address);
	if (!hosts->len)
		return;
	g_autofree char *others =
		hosts->len > 1 ? g_strdup_printf(" and %u more", hosts->len - 1) : g_strdup("");
	g_autofree char *note =
		g_strdup_printf("also inlined into %s%s: those calls are not counted",
				(const char *)hosts->pdata[0], others);
	function->note = join_notes(planner, function->note, note);
}

static struct function_plan *plan_function(struct planner *planner, struct process *process,
					   const struct match *match)
{
	struct function_plan function = {
		.binary = match->module->binary,
		.address = match->address,
		.roles = match->roles,
		.named_in_full = match->named_in_full,
		.method = METHOD_NONE,
		.reason = match->refusal ?: "its first instruction is not understood",
		.sites = g_array_new(false, false, sizeof(struct site)),
	};
	if (!binary_function_at(function.binary, match->described_at, &function.source))
		function.source.name = match->name ?: "[unknown]";
	if (match->is_ifunc)
		function.source.name = match->name;
	function.alias = match->alias;
	if (!function.alias && match->name && strcmp(match->name, function.source.name) != 0)
		function.alias = match->name;
	struct routine *routine = match->refusal || planner->options.names_only
					  ? NULL
					  : routine_at(match->module, match->address);
	if (routine)
		function.note = plan_probes(process, routine, &function);

	struct function_plan *known = g_hash_table_lookup(planner->functions, &function);
	if (known) {
		g_array_unref(function.sites);
		return known;
	}
	if (function.method == METHOD_NONE) {
		g_autofree char *note = g_strconcat("not traced: ", function.reason, NULL);
		function.note = join_notes(planner, NULL, note);
	} else if (!match->is_ifunc) {
		note_inlined_copies(planner, &function);
	}
	known = g_memdup2(&function, sizeof function);
	g_hash_table_add(planner->functions, known);
	return known;
}

/* By main(), every IFUNC that is not bound lazily has chosen. */
static void add_replan_site(struct process *process, GArray *sites)
{
	const struct symbol *symbol = module_symbol(process->modules[0], "main");
	const struct routine *routine =
		symbol ? routine_at(process->modules[0], symbol->address) : NULL;
	struct site site;
	if (routine && find_entry(routine, (struct entry_rules){ 0 }, &site))
		g_array_append_val(sites, site);
}

static struct plan *make_plan(struct planner *planner, const struct process_view *view)
{
	struct plan *plan = g_new(struct plan, 1);
	plan->functions = g_ptr_array_new();
	plan->stack_sites = g_array_new(false, false, sizeof(struct site));
	plan->replan_sites = g_array_new(false, false, sizeof(struct site));

	g_autofree struct module **modules = g_new(struct module *, view->count);
	for (size_t i = 0; i < view->count; i++)
		modules[i] = module_of(planner, view->objects[i].binary);
	struct process process = { view, modules };
	bool undecided, can_be_left = false;
	g_autoptr(GArray) matches = matcher_find(planner->matcher, &process, &undecided);
	for (size_t i = 0; i < matches->len; i++) {
		const struct match *match = &g_array_index(matches, struct match, i);
		/* It runs nothing until its libraries are there, which decide its plan. */
		if (view->loading && match->module == modules[0])
			continue;
		struct function_plan *function = plan_function(planner, &process, match);
		g_ptr_array_add(plan->functions, function);
		can_be_left = can_be_left ||
			      (function->method <= METHOD_EXITS &&
			       !routine_is_closed(routine_at(match->module, match->address)));
	}
	if (can_be_left && !view->loading && !planner->options.never_unwound)
		find_stack_sites(&process, plan->stack_sites);
	if (undecided && view->read && !view->loading)
		add_replan_site(&process, plan->replan_sites);
	return plan;
}

static char *key_of(const struct process_view *view)
{
	GString *key = g_string_new(NULL);
	g_string_printf(key, "%d%d", view->uretprobes_fatal, view->loading);
	for (size_t i = 0; i < view->count; i++)
		g_string_append_printf(key, " %p", (void *)view->objects[i].binary);
	return g_string_free(key, false);
}

struct plan *planner_plan(struct planner *planner, const struct process_view *process)
{
	g_autofree char *key = key_of(process);
	struct plan *plan = g_hash_table_lookup(planner->plans, key);
	if (!plan) {
		plan = make_plan(planner, process);
		if (plan->replan_sites->len)
			return plan;
		if (g_hash_table_size(planner->plans) == MOST_REMEMBERED_PLANS)
			g_hash_table_remove_all(planner->plans);
		g_hash_table_insert(planner->plans, g_steal_pointer(&key), plan);
	}
	struct plan copy = { g_ptr_array_copy(plan->functions, NULL, NULL),
			     g_array_copy(plan->stack_sites), g_array_copy(plan->replan_sites) };
	return g_memdup2(&copy, sizeof copy);
}

bool planner_check_matched(struct planner *planner, bool final, GError **error)
{
	return matcher_check(planner->matcher, final, error);
}

GArray *plan_sites_of(struct binary *binary, uint64_t address, struct planner_options options)
{
	g_autoptr(GPtrArray) patterns = patterns_create();
	struct planner *planner = planner_create(patterns, options);
	struct module *module = module_of(planner, binary);
	struct process_view view = { &(struct loaded_object){ binary }, 1 };
	struct function_plan function = { .sites = g_array_new(false, false, sizeof(struct site)) };
	struct routine *routine = routine_at(module, address);
	if (routine)
		plan_probes(&(struct process){ &view, &module }, routine, &function);
	planner_destroy(planner);
	return function.sites;
}
