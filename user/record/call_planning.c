#include "record/call_planning.h"

#include "call_records.h"
#include "record/image_plan.h"

#include <inttypes.h>

/* The dynamic loader calls it before and after each change of its list of objects. */
#define LOADER_HOOK "_dl_debug_state"

struct call_planning {
	struct recording *recording;
	struct traced *traced;
	GPtrArray *planners; /* the options' first, then one for each function added later */
	GHashTable *objects;
	/* With -a, of all processes so far: */
	GHashTable *everywhere; /* the set of struct function_plan */
	GArray *stack_sites_everywhere;
	GHashTable *stack_site_keys; /* the set of those */
};

static void add_planner(struct call_planning *planning, GPtrArray *patterns)
{
	const struct record_options *options = planning->recording->options;
	struct planner_options how = {
		.entry_at_start = options->arguments,
		/* A probe for every process would also land in those where it is not safe. */
		.no_uretprobes = options->all_processes,
	};
	g_ptr_array_add(planning->planners, planner_create(patterns, how));
}

struct call_planning *call_planning_create(struct recording *recording, struct traced *traced)
{
	struct call_planning *planning = g_new(struct call_planning, 1);
	*planning = (struct call_planning){
		.recording = recording,
		.traced = traced,
		.planners = g_ptr_array_new_with_free_func((GDestroyNotify)planner_destroy),
		.objects = g_hash_table_new(NULL, NULL),
		.everywhere = g_hash_table_new(NULL, NULL),
		.stack_site_keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.stack_sites_everywhere = g_array_new(FALSE, FALSE, sizeof(struct site)),
	};
	add_planner(planning, recording->options->patterns);
	return planning;
}

void call_planning_destroy(struct call_planning *planning)
{
	if (!planning)
		return;
	g_ptr_array_unref(planning->planners);
	g_hash_table_unref(planning->objects);
	g_hash_table_unref(planning->everywhere);
	g_array_unref(planning->stack_sites_everywhere);
	g_hash_table_unref(planning->stack_site_keys);
	g_free(planning);
}

bool call_planning_check(struct call_planning *planning, bool final, GError **error)
{
	return planner_check_matched(planning->planners->pdata[0], final, error);
}

void call_planning_add_function(struct call_planning *planning, const struct function *function)
{
	struct pattern *pattern = g_new(struct pattern, 1);
	*pattern = (struct pattern){
		.text = g_strdup(function->name),
		.object = g_strdup(function->object),
		.name = g_strdup(function->name),
		.roles = ROLE_TRACE,
	};
	g_autoptr(GPtrArray) patterns = patterns_create();
	g_ptr_array_add(patterns, pattern);
	add_planner(planning, patterns);
}

GHashTable *call_planning_objects(const struct call_planning *planning)
{
	return planning->objects;
}

void wanted_sites_init(struct wanted_sites *wanted)
{
	wanted->sites = g_array_new(FALSE, FALSE, sizeof(struct wanted_site));
	wanted->plans = g_ptr_array_new_with_free_func((GDestroyNotify)plan_destroy);
}

void wanted_sites_clear(struct wanted_sites *wanted)
{
	g_array_unref(wanted->sites);
	g_ptr_array_unref(wanted->plans);
}

static void want_all(struct wanted_sites *wanted, const GArray *sites, uint64_t holds)
{
	for (guint i = 0; i < sites->len; i++) {
		struct wanted_site site = { &g_array_index(sites, struct site, i), .holds = holds };
		g_array_append_val(wanted->sites, site);
	}
}

static bool want_function(struct call_planning *planning, const struct function_plan *plan,
			  bool can_hold, struct wanted_sites *wanted)
{
	uint32_t function = traced_add(planning->traced, plan);
	for (guint i = 0; function && i < plan->sites->len; i++) {
		const struct site *site = &g_array_index(plan->sites, struct site, i);
		struct wanted_site next = { site, plan, function, function,
					    traced_is_exempt(planning->traced, function) };
		if (site->kind == SITE_HIT)
			next.subject = catalog_add_location(
				planning->recording->catalog,
				(struct location){ site->file, function, site->line });
		if (site->kind == SITE_ENTRY && plan->method == METHOD_URETPROBE && can_hold)
			next.holds = CALL_HOLDS_IF_DEEP;
		g_array_append_val(wanted->sites, next);
	}
	return function;
}

static void add_loader_hooks(const GArray *objects, GArray *sites)
{
	for (guint i = 0; i < objects->len; i++) {
		struct site site = { g_array_index(objects, struct loaded_object, i).binary,
				     .kind = SITE_HIT };
		if (binary_lookup(site.binary, LOADER_HOOK, &site.address, NULL))
			g_array_append_val(sites, site);
	}
}

/* Probes for every process stay in for the next one that maps the file, so plans only add up. */
static void widen_to_everywhere(struct call_planning *planning, struct plan *plan)
{
	for (guint i = 0; i < plan->functions->len; i++)
		g_hash_table_add(planning->everywhere, plan->functions->pdata[i]);
	GArray *known = planning->stack_sites_everywhere;
	for (guint i = 0; i < plan->stack_sites->len; i++) {
		const struct site *site = &g_array_index(plan->stack_sites, struct site, i);
		char *key = g_strdup_printf("%p %" PRIx64 " %u", (void *)site->binary,
					    site->address, site->kind);
		if (g_hash_table_add(planning->stack_site_keys, key))
			g_array_append_vals(known, site, 1);
	}

	g_ptr_array_set_size(plan->functions, 0);
	GHashTableIter each;
	g_hash_table_iter_init(&each, planning->everywhere);
	for (gpointer function; g_hash_table_iter_next(&each, &function, NULL);)
		g_ptr_array_add(plan->functions, function);
	g_array_append_vals(g_array_set_size(plan->stack_sites, 0), known->data, known->len);
}

void call_planning_add_image(struct call_planning *planning, struct image *image, bool deep,
			     struct wanted_sites *wanted)
{
	g_autoptr(GArray) objects = image_loaded_objects(image);
	for (guint i = 0; i < objects->len; i++) {
		struct binary *binary = g_array_index(objects, struct loaded_object, i).binary;
		g_hash_table_insert(planning->objects, binary, image_object_of(image, binary));
	}
	bool can_hold = planning->recording->options->started_command;
	for (guint i = 0; i < planning->planners->len; i++) {
		struct plan *plan = plan_image(planning->planners->pdata[i], image, deep);
		g_ptr_array_add(wanted->plans, plan);
		if (planning->recording->options->all_processes)
			widen_to_everywhere(planning, plan);
		bool any = false;
		for (guint j = 0; j < plan->functions->len; j++)
			any |= want_function(planning, plan->functions->pdata[j], can_hold, wanted);
		if (any)
			want_all(wanted, plan->stack_sites, 0);
		if (can_hold && i == 0)
			add_loader_hooks(objects, plan->replan_sites);
		if (can_hold)
			want_all(wanted, plan->replan_sites, CALL_HOLDS);
	}
}
