#include "record/call_hits.h"

#include "base/id_map.h"
#include "record/arguments.h"
#include "record/frames.h"
#include "record/pairing.h"
#include "record/stacks.h"

/* What one hit recorded ahead of its call record. */
struct preamble {
	uint64_t time;
	uint32_t site;
	uint16_t gaps;
	uint32_t stack;
	char *arguments, *result;
};

struct call_site {
	uint64_t return_address;
	uint32_t image, generation; /* whose mappings named it */
	uint32_t stack;
};

enum shortcut {
	NOT_EXAMINED,
	NO_SHORTCUT,
	PLAIN_ENTRY,
	PLAIN_EXIT,
};

/* All that a hit needs, in one place, for a probe that is one entry or one exit, as most are. */
struct plain_probe {
	struct action action;
	uint32_t before, after;
	enum shortcut shortcut;
	bool on_budget;
};

static const struct preamble no_preamble;

struct call_hits {
	struct recording *recording;
	const struct probe_table *table;
	struct budget *budget;
	struct arguments *arguments;
	GHashTable *preambles;	    /* tid -> struct preamble */
	GArray *muted;		    /* bool, by function */
	GArray *plain_probes;	    /* by probe id */
	GHashTable *line_hits;	    /* location -> count */
	struct id_map shared_costs; /* the id of a probe with sharers -> ns */
	uint64_t doubles_until;
	struct id_map last_sites; /* tid -> site, while doubles are expected */
	struct call_site recent_sites[1024];
};

static void preamble_destroy(gpointer data)
{
	struct preamble *preamble = data;
	g_free(preamble->arguments);
	g_free(preamble->result);
	g_free(preamble);
}

struct call_hits *call_hits_create(struct recording *recording, const struct probe_table *table,
				   struct budget *budget, struct arguments *arguments)
{
	struct call_hits *hits = g_new(struct call_hits, 1);
	*hits = (struct call_hits){
		.recording = recording,
		.table = table,
		.budget = budget,
		.arguments = arguments,
		.preambles = g_hash_table_new_full(NULL, NULL, NULL, preamble_destroy),
		.muted = g_array_new(FALSE, TRUE, sizeof(bool)),
		.plain_probes = g_array_new(FALSE, TRUE, sizeof(struct plain_probe)),
		.line_hits = g_hash_table_new(NULL, NULL),
	};
	return hits;
}

void call_hits_destroy(struct call_hits *hits)
{
	if (!hits)
		return;
	g_hash_table_unref(hits->preambles);
	g_array_unref(hits->muted);
	g_array_unref(hits->plain_probes);
	g_hash_table_unref(hits->line_hits);
	id_map_clear(&hits->shared_costs);
	id_map_clear(&hits->last_sites);
	g_free(hits);
}

void call_hits_mute(struct call_hits *hits, uint32_t function, bool muted)
{
	if (function >= hits->muted->len)
		g_array_set_size(hits->muted, function + 1);
	g_array_index(hits->muted, bool, function) = muted;
	g_array_set_size(hits->plain_probes, 0);
}

static bool is_muted(const struct call_hits *hits, uint32_t function)
{
	return function < hits->muted->len && g_array_index(hits->muted, bool, function);
}

void call_hits_expect_doubles(struct call_hits *hits, uint64_t until)
{
	hits->doubles_until = MAX(hits->doubles_until, until);
}

/* The kernel runs the newest link first, so the copies of one hit follow each other. */
static bool is_double(struct call_hits *hits, const struct record *record,
		      const struct probe *probe)
{
	if (G_LIKELY(record->time > hits->doubles_until))
		return false;
	uint32_t *slot = id_map_slot(&hits->last_sites, record->tid), last_site = *slot;
	*slot = record->site;
	const struct probe *last = probe_table_get(hits->table, CALL_PROBE_OF(last_site));
	uint32_t older_by = (CALL_GENERATION_OF(last_site) - CALL_GENERATION_OF(record->site)) %
			    CALL_GENERATIONS;
	return last && older_by && older_by < CALL_GENERATIONS / 2 &&
	       last->binary == probe->binary && last->address == probe->address &&
	       last->is_return == probe->is_return;
}

static uint32_t call_site(struct call_hits *hits, const struct hit *hit, uint64_t return_address)
{
	struct image *image = hit->image;
	struct call_site *recent = &hits->recent_sites[(id_map_mix(return_address) >> 32) %
						       G_N_ELEMENTS(hits->recent_sites)];
	if (recent->return_address == return_address && recent->image == image->serial &&
	    recent->generation == image->generation)
		return recent->stack;
	uint32_t stack = frames_push_user(hits->recording->frames, 0, image, return_address - 1,
					  hit->record->time);
	if (hit->record->time > image->changed)
		*recent = (struct call_site){ return_address, image->serial, image->generation,
					      stack };
	return stack;
}

static struct entry entry_of(struct call_hits *hits, const struct hit *hit,
			     const struct action *action, const struct preamble *preamble)
{
	const struct call_record *call = (const struct call_record *)hit->record;
	bool tail_called = call->header.flags & CALL_TAIL_CALLED;
	struct entry entry = {
		.function = action->subject,
		.return_address = tail_called ? 0 : call->return_address,
		.arguments = preamble->arguments,
		.generation = CALL_GENERATION_OF(call->header.site),
		.brevity = action->brevity,
		.tail_called = tail_called,
		.tail_calls = action->tail_calls,
		.count_only = action->count_only,
	};
	if (preamble->stack) {
		entry.stack = preamble->stack;
		entry.flags = ENTER_WHOLE_STACK;
	} else if (entry.return_address && !action->count_only) {
		entry.stack = call_site(hits, hit, entry.return_address);
	}
	return entry;
}

static void count_line(struct call_hits *hits, uint32_t location)
{
	gpointer key = GUINT_TO_POINTER(location);
	gsize count = GPOINTER_TO_SIZE(g_hash_table_lookup(hits->line_hits, key));
	g_hash_table_insert(hits->line_hits, key, GSIZE_TO_POINTER(count + 1));
}

static void act(struct call_hits *hits, const struct hit *hit, const struct action *action,
		const struct preamble *preamble)
{
	struct pairing *pairing = hits->recording->pairing;
	switch ((enum site_kind)action->kind) {
	case SITE_ENTRY: {
		struct entry entry = entry_of(hits, hit, action, preamble);
		pairing_enter(pairing, hit, &entry);
		return;
	}
	case SITE_RETURN:
	case SITE_EXIT:
		return pairing_exit(pairing, hit, EXIT_RETURNED, preamble->result);
	case SITE_ESCAPE:
		return pairing_escape(pairing, hit);
	case SITE_LOOP:
		return pairing_loop(pairing, hit);
	case SITE_UNWOUND:
		return pairing_unwound(pairing, hit);
	case SITE_SUSPEND:
		return pairing_suspend(pairing, hit);
	case SITE_RESUME:
		return pairing_resume(pairing, hit);
	case SITE_HIT:
		count_line(hits, action->subject);
		return pairing_pass(pairing, hit);
	}
}

static void set_costs(struct hit *hit, const struct probe *probe, const struct probe_costs *costs)
{
	uint32_t trap = probe->emulated ? costs->emulated : costs->stepped;
	if (probe->is_return) {
		const struct return_cost *cost =
			probe->emulated ? &costs->emulated_return : &costs->stepped_return;
		hit->before = cost->before + (probe->armed_alone ? trap : 0);
		hit->after = cost->after;
	} else {
		hit->before = costs->before;
		hit->after = trap - costs->before;
	}
}

static void charge_budget(struct call_hits *hits, const struct hit *hit, const struct probe *probe)
{
	uint32_t cost = hit->before + hit->after;
	budget_charge(hits->budget, probe->function, hit->record->tid, cost);
	if (!probe->sharer_count || !cost)
		return;
	uint32_t *sum = id_map_slot(&hits->shared_costs, CALL_PROBE_OF(hit->record->site));
	*sum = MIN((uint64_t)*sum + cost, UINT32_MAX);
}

GArray *call_hits_costly_sharers(struct call_hits *hits, uint64_t least_cost)
{
	GArray *sharers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	for (uint32_t id = 1; hits->shared_costs.count && id < hits->table->probes->len; id++) {
		const struct probe *probe = probe_table_get(hits->table, id);
		if (id_map_get(&hits->shared_costs, id) > least_cost &&
		    is_muted(hits, probe->function))
			g_array_append_vals(sharers, probe_sharers(probe), probe->sharer_count);
	}
	id_map_clear(&hits->shared_costs);
	return sharers;
}

static bool applies(const struct call_hits *hits, const struct action *action, uint8_t flags)
{
	return site_condition_holds(action->condition, flags) &&
	       !(action->kind == SITE_ENTRY && is_muted(hits, action->subject));
}

static void act_at_frame(struct call_hits *hits, struct hit *hit, const struct action *action,
			 uint64_t sp, const struct preamble *preamble)
{
	hit->frame = G_UNLIKELY(action->frame_offset == BEYOND_EVERY_FRAME)
			     ? UINT64_MAX
			     : sp + action->frame_offset;
	act(hits, hit, action, preamble);
}

/* The first action that applies is charged what came before the timestamp, the last the rest. */
static void take_hit(struct call_hits *hits, struct hit *hit, const struct probe *probe,
		     const struct preamble *preamble)
{
	const struct call_record *call = (const struct call_record *)hit->record;
	const struct action *last = NULL;
	for (uint32_t i = 0; i < probe->action_count; i++) {
		if (!applies(hits, &probe->actions[i], call->header.flags))
			continue;
		if (G_UNLIKELY(last)) {
			struct hit earlier = *hit;
			earlier.after = hit->before = 0;
			act_at_frame(hits, &earlier, last, call->sp, preamble);
		}
		last = &probe->actions[i];
	}
	if (G_LIKELY(last))
		act_at_frame(hits, hit, last, call->sp, preamble);
	else
		pairing_pass(hits->recording->pairing, hit);
}

void call_hits_take_preamble(struct call_hits *hits, struct image *image,
			     const struct record *record, size_t size)
{
	gpointer tid = GUINT_TO_POINTER(record->tid);
	struct preamble *preamble = g_hash_table_lookup(hits->preambles, tid);
	/* The call record that an earlier preamble belonged to may have been lost. */
	if (!preamble || preamble->site != record->site || preamble->gaps != record->gaps) {
		preamble = g_new(struct preamble, 1);
		*preamble = (struct preamble){ record->time, record->site, record->gaps };
		g_hash_table_insert(hits->preambles, tid, preamble);
	}
	if (record->kind == RECORD_CALL_STACK) {
		preamble->stack =
			stacks_resolve_callers(hits->recording->stacks, image, record, size).stack;
		return;
	}
	char **text = arguments_is_result(record) ? &preamble->result : &preamble->arguments;
	g_free(*text);
	*text = arguments_format(hits->arguments, record, size);
}

static enum shortcut shortcut_for(const struct call_hits *hits, const struct probe *probe)
{
	const struct action *action = probe->actions;
	if (probe->action_count != 1 || action->count_only ||
	    action->frame_offset == BEYOND_EVERY_FRAME)
		return NO_SHORTCUT;
	if (action->kind == SITE_ENTRY && !is_muted(hits, action->subject))
		return PLAIN_ENTRY;
	return action->kind == SITE_EXIT || action->kind == SITE_RETURN ? PLAIN_EXIT : NO_SHORTCUT;
}

static void examine(struct call_hits *hits, const struct hit *hit, const struct probe *probe)
{
	uint32_t id = CALL_PROBE_OF(hit->record->site);
	if (id >= hits->plain_probes->len)
		g_array_set_size(hits->plain_probes, id + 1);
	struct plain_probe *plain = &g_array_index(hits->plain_probes, struct plain_probe, id);
	if (plain->shortcut != NOT_EXAMINED)
		return;
	plain->shortcut = shortcut_for(hits, probe);
	if (plain->shortcut != NO_SHORTCUT)
		*plain = (struct plain_probe){ probe->actions[0], hit->before, hit->after,
					       plain->shortcut, hits->budget && !probe->permanent };
}

/* Flattened, so that a hit stays in registers on its way through pairing. */
__attribute__((flatten, noinline)) static void take_record(struct call_hits *hits,
							   struct image *image,
							   const struct call_record *call,
							   const struct preamble *preamble)
{
	const struct record *record = &call->header;
	const struct probe *probe = probe_table_get(hits->table, CALL_PROBE_OF(record->site));
	if (!probe || is_double(hits, record, probe))
		return;
	struct hit hit = { image, record, .goroutine = call->goroutine,
			   .on_signal_stack = record->flags & CALL_ON_SIGNAL_STACK };
	set_costs(&hit, probe, &hits->recording->costs);
	examine(hits, &hit, probe);
	if (preamble->time)
		hit.before += record->time - preamble->time;
	if (hits->budget && budget_is_in_use(hits->budget) && !probe->permanent)
		charge_budget(hits, &hit, probe);
	take_hit(hits, &hit, probe, preamble);
}

/* NULL if the record is out of the ordinary. */
static const struct plain_probe *plain_probe_of(const struct call_hits *hits,
						const struct record *record)
{
	uint32_t id = CALL_PROBE_OF(record->site);
	if (id >= hits->plain_probes->len || record->flags & ~CALL_CPU_FLAGS)
		return NULL;
	const struct plain_probe *plain =
		&g_array_index(hits->plain_probes, struct plain_probe, id);
	return plain->shortcut >= PLAIN_ENTRY &&
			       site_condition_holds(plain->action.condition, record->flags)
		       ? plain
		       : NULL;
}

static bool take_plain_record(struct call_hits *hits, struct image *image, struct lane *lane,
			      const struct call_record *call)
{
	const struct plain_probe *plain = plain_probe_of(hits, &call->header);
	if (!plain)
		return false;
	struct pairing *pairing = hits->recording->pairing;
	struct hit hit = { image, &call->header, call->sp + plain->action.frame_offset,
			   .before = plain->before, .after = plain->after };
	if (plain->shortcut == PLAIN_ENTRY) {
		struct entry entry = entry_of(hits, &hit, &plain->action, &no_preamble);
		if (!pairing_enter_nested(pairing, lane, &hit, &entry))
			return false;
	} else if (!pairing_exit_nested(pairing, lane, &hit)) {
		return false;
	}
	if (G_UNLIKELY(plain->on_budget))
		charge_budget(hits, &hit,
			      probe_table_get(hits->table, CALL_PROBE_OF(call->header.site)));
	return true;
}

/* Returns the first that it left. Flattened, so that what such hits never need drops out. */
__attribute__((flatten, noinline)) static const struct call_record *
take_plain_records(struct call_hits *hits, struct image *image, const struct call_record *call,
		   const struct call_record *end)
{
	uint16_t gaps = call->header.gaps;
	struct lane *lane = pairing_settled_lane(hits->recording->pairing, image, &call->header,
						 call->goroutine);
	while (lane && call < end && call->header.gaps == gaps &&
	       take_plain_record(hits, image, lane, call))
		call++;
	return call;
}

bool call_hits_take(struct call_hits *hits, struct image *image, const struct call_record *calls,
		    size_t count)
{
	/* A preamble is a record too, so only the first of these can have one. */
	gpointer tid = GUINT_TO_POINTER(calls->header.tid);
	bool has_preambles = hits->arguments || hits->recording->options->stacks;
	const struct preamble *found =
		has_preambles ? g_hash_table_lookup(hits->preambles, tid) : NULL;
	bool belongs = found && CALL_PROBE_OF(found->site) == CALL_PROBE_OF(calls->header.site) &&
		       found->gaps == calls->header.gaps;
	const struct preamble *preamble = belongs ? found : &no_preamble;

	bool deep = false;
	for (const struct call_record *call = calls, *end = calls + count; call < end;) {
		deep |= call->header.flags & CALL_DEEP;
		take_record(hits, image, call++, preamble);
		preamble = &no_preamble;
		if (call < end && call->header.time > hits->doubles_until &&
		    plain_probe_of(hits, &call->header))
			call = take_plain_records(hits, image, call, end);
	}
	if (found)
		g_hash_table_remove(hits->preambles, tid);
	return deep;
}

void call_hits_emit_lines(struct call_hits *hits, uint64_t now)
{
	GHashTableIter lines;
	g_hash_table_iter_init(&lines, hits->line_hits);
	for (gpointer location, count; g_hash_table_iter_next(&lines, &location, &count);)
		recording_emit(hits->recording,
			       (struct event){ EVENT_HITS, .time = now,
					       .hits = { GPOINTER_TO_UINT(location),
							 GPOINTER_TO_SIZE(count) } });
	g_hash_table_remove_all(hits->line_hits);
}
