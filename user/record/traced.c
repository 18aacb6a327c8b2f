#include "record/traced.h"

#include "record/frames.h"
#include "record/pairing.h"
#include "record/traced_rows.h"

struct traced {
	struct recording *recording;
	struct call_hits *hits;
	struct budget *budget;
	GHashTable *functions; /* struct function_plan -> catalog function */
	GHashTable *active;    /* the set of catalog functions with probes */
	GHashTable *stopped;   /* catalog function -> enum probes_change */
	GHashTable *exempt;    /* the set of catalog functions that the budget leaves alone */
};

struct traced *traced_create(struct recording *recording, struct call_hits *hits,
			     struct budget *budget)
{
	struct traced *traced = g_new(struct traced, 1);
	*traced = (struct traced){
		.recording = recording,
		.hits = hits,
		.budget = budget,
		.functions = g_hash_table_new(NULL, NULL),
		.active = g_hash_table_new(NULL, NULL),
		.stopped = g_hash_table_new(NULL, NULL),
		.exempt = g_hash_table_new(NULL, NULL),
	};
	return traced;
}

void traced_destroy(struct traced *traced)
{
	if (!traced)
		return;
	g_hash_table_unref(traced->functions);
	g_hash_table_unref(traced->active);
	g_hash_table_unref(traced->stopped);
	g_hash_table_unref(traced->exempt);
	g_free(traced);
}

static void put_on_budget(struct traced *traced, uint32_t function,
			  const struct function_plan *plan)
{
	/* Without its --within function a run would count nothing more. */
	if (plan->roles & ROLE_WITHIN ||
	    (plan->named_in_full && !traced->recording->options->budget_given))
		g_hash_table_add(traced->exempt, GUINT_TO_POINTER(function));
	budget_cover(traced->budget, function, !traced_is_exempt(traced, function));
}

uint32_t traced_add(struct traced *traced, const struct function_plan *plan)
{
	gpointer known = g_hash_table_lookup(traced->functions, plan);
	uint32_t function =
		known ? GPOINTER_TO_UINT(known)
		      : frames_function(traced->recording->frames, plan->binary, &plan->source);
	gpointer key = GUINT_TO_POINTER(function);
	if (g_hash_table_contains(traced->stopped, key))
		return 0;
	if (known)
		return function;
	g_hash_table_insert(traced->functions, (gpointer)plan, key);
	traced_row_add(traced->recording->catalog, function, plan->roles, plan->alias, plan->note);
	if (plan->method != METHOD_NONE)
		g_hash_table_add(traced->active, key);
	if (traced->budget)
		put_on_budget(traced, function, plan);
	return function;
}

void traced_change(struct traced *traced, uint32_t function, enum probes_change change)
{
	gpointer key = GUINT_TO_POINTER(function);
	bool added = change == PROBES_ADDED;
	if (added) {
		g_hash_table_remove(traced->stopped, key);
		g_hash_table_add(traced->active, key);
	} else {
		g_hash_table_insert(traced->stopped, key, GUINT_TO_POINTER(change));
		g_hash_table_remove(traced->active, key);
		pairing_forget_function(traced->recording->pairing, function);
	}
	if (traced->budget)
		budget_cover(traced->budget, function,
			     added && !traced_is_exempt(traced, function));
	call_hits_mute(traced->hits, function, !added);
	traced_row_announce(traced->recording, function, change);
}

bool traced_was_planned(const struct traced *traced, uint32_t function)
{
	return g_hash_table_contains(traced->active, GUINT_TO_POINTER(function)) ||
	       g_hash_table_contains(traced->stopped, GUINT_TO_POINTER(function));
}

bool traced_is_exempt(const struct traced *traced, uint32_t function)
{
	return g_hash_table_contains(traced->exempt, GUINT_TO_POINTER(function));
}

uint32_t traced_count(const struct traced *traced)
{
	return g_hash_table_size(traced->active);
}

static void announce(gpointer function, gpointer change, gpointer recording)
{
	traced_row_announce(recording, GPOINTER_TO_UINT(function), GPOINTER_TO_UINT(change));
}

void traced_begin_window(struct traced *traced)
{
	g_hash_table_foreach(traced->stopped, announce, traced->recording);
}
