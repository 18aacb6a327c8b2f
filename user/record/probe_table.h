/* Turns a plan's sites into probes: one trap for each address, and a list of what a hit means. */
#pragma once

#include "record/source.h"

struct action {
	int32_t frame_offset;
	uint32_t subject; /* the function of an entry or exit; the location of a SITE_HIT */
	uint8_t kind;	  /* enum site_kind */
	uint8_t condition, brevity;
	bool tail_calls, count_only;
};

/* Never changes, so a record means the same however late it is read. Equal probes share an id. */
struct probe {
	struct binary *binary;
	uint64_t address;
	uint64_t payload;  /* the cookie's flags */
	uint32_t function; /* one of those that it serves, or 0 */
	bool is_return, emulated;
	bool permanent;	  /* it serves a function that the budget leaves alone */
	bool armed_alone; /* a uretprobe whose arming trap no entry probe shares */
	uint32_t action_count, sharer_count;
	struct action actions[]; /* in the order in which they happen */
};

/* The functions that it serves besides .function, such as those that end by jumping to that. */
static inline const uint32_t *probe_sharers(const struct probe *probe)
{
	return (const uint32_t *)&probe->actions[probe->action_count];
}

/* Probes that can share a link. */
struct probe_group {
	struct binary *binary;
	bool is_return;
	GArray *ids; /* uint32_t: exits before entries, so no call is entered that cannot end */
};

struct probe_table {
	GPtrArray *probes; /* struct probe, by id; id 0 is unused */
	GHashTable *ids;
};

void probe_table_init(struct probe_table *table);
void probe_table_clear(struct probe_table *table);

static inline const struct probe *probe_table_get(const struct probe_table *table, uint32_t id)
{
	return id < table->probes->len ? table->probes->pdata[id] : NULL;
}

/* A site and what it is for. Several may share an address. */
struct wanted_site {
	const struct site *site;
	const struct function_plan *plan; /* NULL for a site that belongs to no function */
	uint32_t function, subject;
	bool permanent;
	uint64_t holds; /* CALL_HOLDS or CALL_HOLDS_IF_DEEP; with CALL_HOLDS there is no action */
};

/* Told of each function's entry and exit on a probe that is new to the table. */
typedef void new_probe_callback(void *context, uint32_t id, const struct wanted_site *wanted);

/* Sorts wanted. Returns struct probe_group, or NULL if there would be too many probes. */
GPtrArray *probe_table_group(struct probe_table *table, GArray *wanted, new_probe_callback *added,
			     void *context, GError **error);
