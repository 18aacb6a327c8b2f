#include "record/call_links.h"

#include "base/system.h"
#include "call_records.h"
#include "record/probes.h"

/* Longer than the kernel takes to close a link. */
#define CLOSING_TIME (60 * SECOND)

/* A link is replaced at this age, so that of two generations the newer can always be told. */
#define OLDEST (CALL_GENERATIONS / 4)

struct link {
	struct probe_group group;
	struct probe_set *set;
	uint32_t generation;
	bool stays;
};

struct call_links {
	struct image *image;
	GArray *links;
	uint32_t generation; /* grows at each update that attaches a link */
};

enum need {
	UNWANTED,
	WANTED,
	SERVED
};

static void link_clear(gpointer link)
{
	g_array_unref(((struct link *)link)->group.ids);
}

struct call_links *call_links_create(struct image *image)
{
	struct call_links *links = g_new(struct call_links, 1);
	*links = (struct call_links){ image, g_array_new(FALSE, FALSE, sizeof(struct link)) };
	g_array_set_clear_func(links->links, link_clear);
	return links;
}

void call_links_destroy(struct call_links *links)
{
	g_array_unref(links->links);
	g_free(links);
}

static bool attach(struct link *link, struct image *image, const struct call_linker *linker,
		   GError **error)
{
	const struct probe_group *group = &link->group;
	size_t count = group->ids->len;
	const uint32_t *ids = (const uint32_t *)group->ids->data;
	g_autofree uint64_t *offsets = g_new0(uint64_t, count);
	g_autofree uint64_t *payloads = g_new(uint64_t, count);
	g_autofree bool *refused = g_new0(bool, count);
	uint64_t generation = link->generation % CALL_GENERATIONS;
	for (size_t i = 0; i < count; i++) {
		const struct probe *probe = probe_table_get(linker->table, ids[i]);
		if (!binary_offset_of(group->binary, probe->address, &offsets[i]))
			return fail(error, "%s is damaged: its code lies outside the file",
				    binary_path(group->binary));
		payloads[i] = probe->payload | generation << CALL_PROBE_BITS | ids[i];
	}
	struct probe_request request = {
		.program = linker->program,
		.image = image,
		.object = g_hash_table_lookup(linker->objects, group->binary),
		.is_return = group->is_return,
		.count = count,
		.offsets = offsets,
		.payloads = payloads,
		.refused = refused,
	};
	/* Probes for every process may be changed while none maps the file. */
	if (!image)
		object_pin(request.object);
	link->set = probes_attach(linker->recording->probes, &request, error);
	for (size_t i = 0; i < count; i++)
		if (refused[i])
			catalog_add_remark(
				linker->recording->catalog,
				(struct remark){ "incomplete: the kernel refused a probe",
						 probe_table_get(linker->table, ids[i])->function,
						 REMARK_NOTE });
	return link->set;
}

/* A link stays if every probe in it is still wanted. Returns whether all do. */
static bool mark_staying(const struct call_links *links, uint8_t *needs)
{
	bool all = true;
	for (guint i = 0; i < links->links->len; i++) {
		struct link *link = &g_array_index(links->links, struct link, i);
		const GArray *ids = link->group.ids;
		link->stays = links->generation - link->generation < OLDEST;
		for (guint j = 0; link->stays && j < ids->len; j++)
			link->stays = needs[g_array_index(ids, uint32_t, j)] == WANTED;
		for (guint j = 0; link->stays && j < ids->len; j++)
			needs[g_array_index(ids, uint32_t, j)] = SERVED;
		all &= link->stays;
	}
	return all;
}

static bool has_link_like(const struct call_links *links, const struct probe_group *group)
{
	for (guint i = 0; i < links->links->len; i++) {
		const struct link *link = &g_array_index(links->links, struct link, i);
		if (link->group.binary == group->binary &&
		    link->group.is_return == group->is_return)
			return true;
	}
	return false;
}

/* Or serves one that has: a function's exits must not be attached long after its entry. */
static bool may_have_fired(const struct call_linker *linker, uint32_t id)
{
	const struct probe *probe = probe_table_get(linker->table, id);
	if (!linker->budget)
		return false;
	for (uint32_t i = 0; i < probe->sharer_count; i++)
		if (budget_has_charged(linker->budget, probe_sharers(probe)[i]))
			return true;
	return budget_has_charged(linker->budget, probe->function);
}

/*
 * A probe comes out only with its whole link, and putting thousands back in stalls the target. So
 * those that the budget may come for next are kept apart from those that have never fired.
 */
static bool attach_wanted(struct call_links *links, const struct call_linker *linker,
			  const struct probe_group *group, const uint8_t *needs, bool fired,
			  uint32_t generation, GError **error)
{
	g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	for (guint i = 0; i < group->ids->len; i++) {
		uint32_t id = g_array_index(group->ids, uint32_t, i);
		if (needs[id] == WANTED && fired == may_have_fired(linker, id))
			g_array_append_val(ids, id);
	}
	if (!ids->len)
		return true;
	struct link link = { { group->binary, group->is_return, ids }, NULL, generation, true };
	if (!attach(&link, links->image, linker, error))
		return false;
	g_array_ref(ids);
	g_array_append_val(links->links, link);
	links->generation = generation;
	return true;
}

/* Undoes an update. Part of a link that failed may still be closing, so its generation is spent. */
static void keep_only_older(struct call_links *links, uint32_t generation)
{
	for (guint i = 0; i < links->links->len; i++) {
		struct link *link = &g_array_index(links->links, struct link, i);
		link->stays = link->generation != generation;
	}
	links->generation = generation;
}

static void detach_rest(const struct call_links *links, struct probes *probes)
{
	bool uretprobes_go = false;
	for (guint i = 0; i < links->links->len;) {
		const struct link *link = &g_array_index(links->links, struct link, i);
		if (link->stays) {
			i++;
			continue;
		}
		uretprobes_go |= link->group.is_return;
		probes_detach(probes, link->set);
		g_array_remove_index(links->links, i);
	}
	/* They may have become unsafe, so a held process waits until they are out. */
	if (uretprobes_go && links->image && links->image->held)
		probes_settle(probes);
}

bool call_links_update(struct call_links *links, const struct call_linker *linker,
		       GPtrArray *groups, uint64_t *added, GError **error)
{
	g_autofree uint8_t *needs = g_malloc0(linker->table->probes->len);
	for (guint i = 0; i < groups->len; i++) {
		const struct probe_group *group = groups->pdata[i];
		*added += !has_link_like(links, group);
		for (guint j = 0; j < group->ids->len; j++)
			needs[g_array_index(group->ids, uint32_t, j)] = WANTED;
	}
	if (!mark_staying(links, needs))
		call_hits_expect_doubles(linker->hits, monotonic_now() + CLOSING_TIME);
	uint32_t generation = links->generation + 1;
	bool attached = true;
	for (guint i = 0; attached && i < groups->len; i++)
		attached = attach_wanted(links, linker, groups->pdata[i], needs, true, generation,
					 error) &&
			   attach_wanted(links, linker, groups->pdata[i], needs, false, generation,
					 error);
	if (!attached)
		keep_only_older(links, generation);
	detach_rest(links, linker->recording->probes);
	return attached;
}
