#include "record/call_links.h"

#include "base/system.h"
#include "call_records.h"
#include "record/probes.h"

/* Longer than the kernel takes to close a link. */
#define CLOSING_TIME (60 * SECOND)

struct link {
	const struct probe_group *group;
	struct probe_set *set;
	uint32_t generation; /* how many links it has replaced */
};

struct call_links {
	struct image *image;
	GPtrArray *groups; /* keeps the links' groups */
	GArray *links;
};

struct call_links *call_links_create(struct image *image)
{
	struct call_links *links = g_new(struct call_links, 1);
	*links = (struct call_links){ image, g_ptr_array_new(),
				      g_array_new(FALSE, FALSE, sizeof(struct link)) };
	return links;
}

void call_links_destroy(struct call_links *links)
{
	g_ptr_array_unref(links->groups);
	g_array_unref(links->links);
	g_free(links);
}

static bool attach(struct link *link, struct image *image, const struct call_linker *linker,
		   GError **error)
{
	const struct probe_group *group = link->group;
	size_t count = group->ids->len;
	const uint32_t *ids = (const uint32_t *)group->ids->data;
	g_autofree uint64_t *offsets = g_new0(uint64_t, count);
	g_autofree uint64_t *payloads = g_new(uint64_t, count);
	g_autofree bool *refused = g_new0(bool, count);
	uint64_t generation = link->generation % (1U << CALL_GENERATION_BITS);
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

static struct link *find_link(const struct call_links *links, const struct probe_group *group)
{
	for (guint i = 0; i < links->links->len; i++) {
		struct link *link = &g_array_index(links->links, struct link, i);
		if (link->group->binary == group->binary &&
		    link->group->is_return == group->is_return)
			return link;
	}
	return NULL;
}

static void detach_rest(const struct call_links *links, struct probes *probes)
{
	bool uretprobes_go = false;
	for (guint i = 0; i < links->links->len; i++) {
		const struct link *link = &g_array_index(links->links, struct link, i);
		uretprobes_go |= link->set && link->group->is_return;
		probes_detach(probes, link->set);
	}
	/* They may have become unsafe, so a held process waits until they are out. */
	if (uretprobes_go && links->image && links->image->held)
		probes_settle(probes);
}

bool call_links_update(struct call_links *links, const struct call_linker *linker,
		       GPtrArray *groups, uint64_t *added, GError **error)
{
	g_autoptr(GArray) updated = g_array_new(FALSE, FALSE, sizeof(struct link));
	for (guint i = 0; i < groups->len; i++) {
		struct link link = { groups->pdata[i] }, *old = find_link(links, link.group);
		if (old && old->set && probe_group_equal(old->group, link.group)) {
			link.generation = old->generation;
			link.set = g_steal_pointer(&old->set);
		} else if (old) {
			link.generation = old->generation + 1;
			call_hits_expect_doubles(linker->hits, monotonic_now() + CLOSING_TIME);
		}
		*added += !old;
		if (!link.set && !attach(&link, links->image, linker, error))
			return false;
		g_array_append_val(updated, link);
	}
	detach_rest(links, linker->recording->probes);
	g_ptr_array_unref(links->groups);
	g_array_unref(links->links);
	links->groups = g_ptr_array_ref(groups);
	links->links = g_steal_pointer(&updated);
	return true;
}
