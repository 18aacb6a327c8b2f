#include "record/probe_table.h"

#include "base/id_map.h"
#include "base/order.h"
#include "call_records.h"

#include <string.h>

static size_t probe_size(size_t action_count, size_t sharer_count)
{
	return sizeof(struct probe) + action_count * sizeof(struct action) +
	       sharer_count * sizeof(uint32_t);
}

static guint probe_hash(gconstpointer data)
{
	const struct probe *probe = data;
	return id_map_mix(probe->address ^ (uintptr_t)probe->binary) >> 32;
}

static gboolean probe_equal(gconstpointer one, gconstpointer other)
{
	const struct probe *probe = one;
	return !memcmp(one, other, sizeof *probe) &&
	       !memcmp(one, other, probe_size(probe->action_count, probe->sharer_count));
}

void probe_table_init(struct probe_table *table)
{
	table->probes = g_ptr_array_new_with_free_func(g_free);
	table->ids = g_hash_table_new(probe_hash, probe_equal);
	g_ptr_array_add(table->probes, NULL);
}

void probe_table_clear(struct probe_table *table)
{
	g_clear_pointer(&table->ids, g_hash_table_unref);
	g_clear_pointer(&table->probes, g_ptr_array_unref);
}

static int compare_links(const struct site *one, const struct site *other)
{
	/* Returns first: a uretprobe must be in before its entry is. */
	int order = ORDER(one->kind != SITE_RETURN, other->kind != SITE_RETURN);
	return order ? order : ORDER((uintptr_t)one->binary, (uintptr_t)other->binary);
}

static int compare_traps(const struct site *one, const struct site *other)
{
	int order = compare_links(one, other);
	return order ? order : ORDER(one->address, other->address);
}

static gint compare_wanted(gconstpointer first, gconstpointer second)
{
	static const uint8_t turn[] = {
		[SITE_RESUME] = 0, [SITE_UNWOUND] = 1, [SITE_ENTRY] = 2,
		[SITE_LOOP] = 3,   [SITE_HIT] = 4,     [SITE_EXIT] = 5,
		[SITE_RETURN] = 5, [SITE_ESCAPE] = 6,  [SITE_SUSPEND] = 7,
	};
	const struct wanted_site *one = first, *other = second;
	int order = compare_traps(one->site, other->site);
	order = order ? order : ORDER(turn[one->site->kind], turn[other->site->kind]);
	order = order ? order : ORDER(one->site->condition, other->site->condition);
	order = order ? order : ORDER(one->subject, other->subject);
	return order ? order : ORDER(one->function, other->function);
}

static bool repeats_last_action(const struct probe *probe, const struct action *action)
{
	const struct action *last =
		probe->action_count ? &probe->actions[probe->action_count - 1] : NULL;
	return last && last->kind == action->kind && last->condition == action->condition &&
	       (action->kind != SITE_HIT || last->subject == action->subject);
}

static void add_action(struct probe *probe, const struct wanted_site *wanted)
{
	const struct site *site = wanted->site;
	struct action action = {
		.frame_offset = site->kind == SITE_RETURN ? -POPPED_BY_RETURN : site->frame_offset,
		.subject = wanted->subject,
		.kind = site->kind,
		.condition = site->condition,
		.brevity = wanted->plan ? wanted->plan->brevity : BREVITY_UNKNOWN,
		.tail_calls = wanted->plan && wanted->plan->tail_calls,
		.count_only = wanted->plan && wanted->plan->method == METHOD_COUNT_ONLY,
	};
	probe->payload |= wanted->holds;
	probe->permanent |= wanted->permanent;
	if (!probe->function || site->kind == SITE_ENTRY)
		probe->function = wanted->function;
	if (wanted->holds == CALL_HOLDS || repeats_last_action(probe, &action))
		return;
	probe->actions[probe->action_count++] = action;
	probe->payload |=
		(site->goroutine ? CALL_IN_GO : 0) |
		(site->kind == SITE_SUSPEND || site->kind == SITE_RESUME ? CALL_SWITCHES_STACK
									 : 0) |
		(site->kind == SITE_ENTRY ? CALL_IS_ENTRY : 0) |
		(site->kind == SITE_EXIT ? CALL_IS_EXIT : 0) |
		(site->kind == SITE_RETURN ? CALL_IS_RETURN : 0);
}

static uint64_t frame_words(const struct probe *probe)
{
	int32_t furthest = 0;
	for (uint32_t i = 0; i < probe->action_count; i++)
		furthest = MAX(furthest, probe->actions[i].frame_offset);
	return MIN(furthest / 8, CALL_FRAME_FAR);
}

static bool has_entry_at(const struct function_plan *plan, uint64_t address)
{
	for (guint i = 0; i < plan->sites->len; i++) {
		const struct site *site = &g_array_index(plan->sites, struct site, i);
		if (site->kind == SITE_ENTRY && site->address == address)
			return true;
	}
	return false;
}

/* The id of the probe for these sites, which share an address. */
static uint32_t intern(struct probe_table *table, const struct wanted_site *wanted, size_t count,
		       new_probe_callback *added, void *context)
{
	g_autofree struct probe *probe = g_malloc0(probe_size(count, count));
	probe->binary = wanted->site->binary;
	probe->address = wanted->site->address;
	probe->is_return = wanted->site->kind == SITE_RETURN;
	probe->emulated = wanted->site->emulated;
	probe->armed_alone = probe->is_return && !has_entry_at(wanted->plan, probe->address);
	for (size_t i = 0; i < count; i++)
		add_action(probe, &wanted[i]);
	uint32_t *sharers = (uint32_t *)probe_sharers(probe);
	for (size_t i = 0; i < count; i++)
		if (wanted[i].function && wanted[i].function != probe->function)
			sharers[probe->sharer_count++] = wanted[i].function;
	probe->payload |= frame_words(probe) << CALL_FRAME_SHIFT;

	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(table->ids, probe));
	if (id)
		return id;
	id = table->probes->len;
	g_hash_table_insert(table->ids, probe, GUINT_TO_POINTER(id));
	g_ptr_array_add(table->probes, g_steal_pointer(&probe));
	for (size_t i = 0; i < count; i++)
		if (wanted[i].plan)
			added(context, id, &wanted[i]);
	return id;
}

static void group_destroy(gpointer data)
{
	struct probe_group *group = data;
	g_array_unref(group->ids);
	g_free(group);
}

static gint entries_last(gconstpointer one, gconstpointer other, gpointer table)
{
	return ORDER(probe_table_get(table, *(const uint32_t *)one)->payload & CALL_IS_ENTRY,
		     probe_table_get(table, *(const uint32_t *)other)->payload & CALL_IS_ENTRY);
}

GPtrArray *probe_table_group(struct probe_table *table, GArray *wanted, new_probe_callback *added,
			     void *context, GError **error)
{
	g_array_sort(wanted, compare_wanted);
	const struct wanted_site *sites = (const struct wanted_site *)wanted->data;
	g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(group_destroy);
	for (size_t at = 0; at < wanted->len;) {
		const struct site *first = sites[at].site;
		struct probe_group *group = g_new(struct probe_group, 1);
		*group = (struct probe_group){ first->binary, first->kind == SITE_RETURN,
					       g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
		g_ptr_array_add(groups, group);
		while (at < wanted->len && !compare_links(first, sites[at].site)) {
			size_t end = at + 1;
			while (end < wanted->len && !compare_traps(sites[at].site, sites[end].site))
				end++;
			uint32_t id = intern(table, &sites[at], end - at, added, context);
			g_array_append_val(group->ids, id);
			at = end;
		}
		g_array_sort_with_data(group->ids, entries_last, table);
	}
	if (table->probes->len > 1U << CALL_PROBE_BITS) {
		fail(error, "these functions need more than %u probes: narrow -f, or add -x",
		     1U << CALL_PROBE_BITS);
		return NULL;
	}
	return g_steal_pointer(&groups);
}
