#include "profile/tallies.h"

/* Debt is forgotten past this many intervals' probe cost. */
#define DEBT_INTERVALS 256

/* The first calls of a lane, which it is quicker to look through than to keep in a map. */
#define SHALLOW 8

enum openness {
	CLOSED = 1,
	OPEN
};

static void free_lane(void *pointer)
{
	struct lane *lane = pointer;
	for (uint32_t i = 0; i < lane->depth; i++)
		g_free(lane->calls[i].arguments);
	g_free(lane->calls);
	g_free(lane->result);
	id_map_clear(&lane->openness);
	g_free(lane);
}

static void clear_function_tally(void *element)
{
	struct function_tally *tally = *(struct function_tally **)element;
	histogram_clear(&tally->durations);
	g_free(tally);
}

static void clear_site(void *element)
{
	g_free(*(struct site **)element);
}

struct collector *collector_create(const struct catalog *catalog, struct collector_options options)
{
	struct collector *collector = g_new(struct collector, 1);
	*collector = (struct collector){
		.catalog = catalog,
		.options = options,
		.remarks = options.whole ? options.whole->remarks : remarks_create(),
		.paths = keyed_of(struct path),
		.functions = keyed_of(struct function_tally *),
		.sites = keyed_of(struct site *),
		.stacks = keyed_of(struct stack_tally),
		.hits = keyed_of(struct hit_tally),
		.lanes = g_ptr_array_new_with_free_func(free_lane),
		.idle_lanes = g_ptr_array_new(),
	};
	g_array_set_clear_func(collector->functions.records, clear_function_tally);
	g_array_set_clear_func(collector->sites.records, clear_site);
	keyed_index(&collector->paths, 0);
	return collector;
}

void collector_destroy(struct collector *collector)
{
	if (!collector)
		return;
	if (!collector->options.whole)
		remarks_destroy(collector->remarks);
	keyed_clear(&collector->paths);
	keyed_clear(&collector->functions);
	keyed_clear(&collector->sites);
	keyed_clear(&collector->stacks);
	keyed_clear(&collector->hits);
	id_map_clear(&collector->track_lanes);
	g_ptr_array_unref(collector->lanes);
	g_ptr_array_unref(collector->idle_lanes);
	heap_clear(&collector->heap);
	g_free(collector->timeline.calls);
	g_free(collector->resident.points);
	g_free(collector);
}

bool collector_has_within(const struct collector *collector)
{
	return collector->remarks->has_within && !collector->options.ignore_within;
}

bool collector_is_within(const struct collector *collector, uint32_t function)
{
	return remarks_about(collector->remarks, function)->within;
}

static struct lane *switch_lane(struct collector *collector, uint32_t track)
{
	struct lane *lane = collector->lane;
	if (lane && !lane->depth) {
		id_map_remove(&collector->track_lanes, lane->track);
		g_ptr_array_add(collector->idle_lanes, lane);
	}
	uint32_t *number = id_map_slot(&collector->track_lanes, track);
	if (*number) {
		lane = collector->lanes->pdata[*number - 1];
	} else if (collector->idle_lanes->len) {
		lane = g_ptr_array_steal_index_fast(collector->idle_lanes,
						    collector->idle_lanes->len - 1);
	} else {
		lane = g_new0(struct lane, 1);
		g_ptr_array_add(collector->lanes, lane);
		lane->number = collector->lanes->len;
	}
	*number = lane->number;
	lane->track = track;
	collector->lane = lane;
	return lane;
}

static inline struct lane *lane_of(struct collector *collector, const struct event *event)
{
	struct lane *lane = collector->lane;
	return lane && lane->track == event->track ? lane : switch_lane(collector, event->track);
}

static struct function_tally *function_tally_for(struct collector *collector, uint32_t function)
{
	struct function_tally **tally =
		keyed_get(&collector->functions, struct function_tally *, function);
	if (!*tally) {
		*tally = g_new0(struct function_tally, 1);
		(*tally)->function = function;
	}
	return *tally;
}

static struct site *site_create(struct collector *collector, const struct site *outer,
				const struct event *event)
{
	struct site *site = g_new(struct site, 1);
	*site = (struct site){ function_tally_for(collector, event->call.function),
			       event->call.function, .stack = event->call.stack };
	place_site(collector, site, outer, event->flags & ENTER_WHOLE_STACK);
	return site;
}

static inline bool site_is(const struct site *site, uint32_t outer_path, const struct event *event)
{
	return site->function == event->call.function && site->stack == event->call.stack &&
	       site->outer_path == outer_path;
}

static inline struct site *site_for(struct collector *collector, const struct site *outer,
				    const struct event *event, struct site *likely)
{
	uint32_t outer_path = outer ? outer->path : 0;
	if (likely && site_is(likely, outer_path, event))
		return likely;
	uint64_t hash = id_map_mix(id_pair(event->call.function, event->call.stack));
	for (uint64_t key = hash + outer_path;; key++) {
		struct site **site = keyed_get(&collector->sites, struct site *, key);
		if (G_UNLIKELY(!*site))
			*site = site_create(collector, outer, event);
		if (site_is(*site, outer_path, event))
			return *site;
	}
}

/* Returns whether the call that is about to be opened is its function's only one on the lane. */
static inline bool claim_outermost(struct lane *lane, uint32_t function)
{
	for (uint32_t i = 0; i < MIN(lane->depth, SHALLOW); i++)
		if (lane->calls[i].function == function)
			return false;
	if (lane->depth < SHALLOW)
		return true;
	uint32_t *openness = id_map_slot(&lane->openness, function), before = *openness;
	*openness = OPEN;
	return before != OPEN;
}

/*
 * Charges the time since the lane's last event to its innermost call. Noise makes some intervals
 * shorter than their probe cost and others longer, so cutting them off at zero would overcharge.
 * The shortfall is owed instead by the site's next intervals, a little from each.
 */
static inline void charge_interval(struct collector *collector, struct lane *lane,
				   struct site *site, const struct event *event)
{
	uint64_t elapsed = event->time > lane->time ? event->time - lane->time : 0;
	uint64_t overhead = event->call.overhead;
	uint64_t taken = MIN(elapsed, overhead + MIN(site->debt, overhead));
	if (taken <= overhead && site->debt > overhead * DEBT_INTERVALS)
		overhead = taken;
	site->debt += overhead - taken;
	collector->overhead += taken;
	uint64_t charged = collector->options.raw ? elapsed : elapsed - taken;
	site->self += charged;
	lane->clock += charged;
	lane->time += elapsed;
}

/* A call that was ended, only to be opened again under other parents, is not unfinished. */
static void resume(struct function_tally *tally)
{
	if (tally->ends[EXIT_UNFINISHED] && !--tally->ends[EXIT_UNFINISHED])
		tally->longest_unfinished = 0;
}

static inline void enter(struct collector *collector, const struct event *event)
{
	struct lane *lane = lane_of(collector, event);
	struct site *outer = NULL;
	uint32_t last_outer = 0;
	if (lane->depth) {
		outer = lane->calls[lane->depth - 1].site;
		last_outer = lane->calls[lane->depth - 1].last_outer;
		charge_interval(collector, lane, outer, event);
	} else if (collector_has_within(collector) &&
		   !collector_is_within(collector, event->call.function)) {
		return;
	} else {
		lane->time = event->time;
	}
	if (lane->depth == lane->capacity) {
		lane->capacity = lane->capacity * 2 + 4;
		lane->calls = g_renew(struct open_call, lane->calls, lane->capacity);
	}
	bool outermost = claim_outermost(lane, event->call.function);
	bool continued = event->flags & ENTER_CONTINUED;
	struct site *site = lane->latest = site_for(collector, outer, event, lane->latest);
	if (continued && event->time > collector->begin)
		resume(site->tally);
	site->calls += !continued;
	site->outer_calls += outermost && !continued;
	lane->depth++;
	lane->calls[lane->depth - 1] = (struct open_call){
		.site = site,
		.start = lane->time,
		.start_clock = lane->clock,
		.function = site->function,
		.last_outer = outermost ? lane->depth : last_outer,
		.outermost = outermost,
		.continued = continued,
	};
}

static void announce(struct collector *collector, struct lane *lane, struct open_call *open,
		     enum exit_kind kind)
{
	struct call call = {
		.start = open->start,
		.end = lane->time,
		.duration = lane->clock - open->start_clock,
		.function = open->function,
		.track = lane->track,
		.depth = lane->depth,
		.exit = kind,
		.continued = open->continued,
	};
	if (collector->options.timeline && call.end - call.start >= collector->timeline.floor)
		timeline_add(&collector->timeline, &call);
	const struct call_observer *observer = &collector->options.observer;
	if (observer->call_ended)
		observer->call_ended(observer->self, &call, open->arguments, lane->result);
	g_clear_pointer(&open->arguments, g_free);
	g_clear_pointer(&lane->result, g_free);
}

/* Durations on their way to histograms. Added together, their cache misses overlap. */
struct durations {
	size_t count;
	struct duration {
		struct histogram *histogram;
		uint64_t value;
	} items[64];
};

static void add_durations(struct durations *durations)
{
	for (size_t i = 0; i < durations->count; i++)
		histogram_add(durations->items[i].histogram, durations->items[i].value);
	durations->count = 0;
}

static inline void leave(struct collector *collector, const struct event *event,
			 struct durations *durations)
{
	struct lane *lane = lane_of(collector, event);
	if (!lane->depth)
		return;
	struct open_call *open = &lane->calls[--lane->depth];
	struct site *site = open->site;
	struct function_tally *tally = site->tally;
	charge_interval(collector, lane, site, event);
	uint64_t duration = lane->clock - open->start_clock;
	site->total += duration;
	if (open->outermost) {
		site->outer_total += duration;
		if (lane->depth >= SHALLOW)
			id_map_probe(&lane->openness, open->function)->id = CLOSED;
	}
	enum exit_kind kind = MIN(event->flags, EXIT_UNFINISHED);
	tally->ends[kind]++;
	if (kind == EXIT_UNFINISHED)
		tally->longest_unfinished = MAX(tally->longest_unfinished, duration);
	else if (kind != EXIT_UNKNOWN && !open->continued)
		durations->items[durations->count++] =
			(struct duration){ &tally->durations, duration };
	if (durations->count == G_N_ELEMENTS(durations->items))
		add_durations(durations);
	if (collector->options.timeline || collector->options.observer.call_ended)
		announce(collector, lane, open, kind);
}

/* Arguments come straight after their ENTER and share its time; anything else is a result. */
static void keep_values(struct collector *collector, const struct event *event)
{
	struct lane *lane = lane_of(collector, event);
	if (!lane->depth || !collector->options.observer.call_ended)
		return;
	struct open_call *open = &lane->calls[lane->depth - 1];
	char **kept =
		!open->arguments && event->time <= open->start ? &open->arguments : &lane->result;
	g_free(*kept);
	*kept = g_strdup(event->values.text);
}

struct stack_tally *stack_tally_for(struct collector *collector, uint32_t path, uint32_t stack)
{
	struct stack_tally *tally =
		keyed_get(&collector->stacks, struct stack_tally, id_pair(path, stack));
	tally->path = path;
	tally->stack = stack;
	return tally;
}

/* The parts of a wait that fell after since: it was blocked first, and then runnable. */
static void add_wait_since(uint64_t waited[WAIT_KINDS], const struct event *event, uint64_t since)
{
	uint64_t room = event->time > since ? event->time - since : 0;
	uint64_t runnable = MIN(event->wait.runnable, room);
	waited[WAIT_PREEMPTED] += runnable;
	waited[MIN(event->flags, WAIT_OTHER)] += MIN(event->wait.blocked, room - runnable);
}

static void add_wait(struct collector *collector, const struct lane *lane, uint32_t path,
		     const struct event *event)
{
	uint64_t waited[WAIT_KINDS] = { 0 };
	add_wait_since(waited, event, collector->begin);
	uint64_t *costs = stack_tally_for(collector, path, event->wait.stack)->costs;
	for (int kind = 0; kind < WAIT_KINDS; kind++) {
		costs[COST_WAITED + kind] += waited[kind];
		costs[COST_WAIT] += waited[kind];
	}
	for (uint32_t depth = lane->depth; depth; depth--) {
		depth = lane->calls[depth - 1].last_outer;
		const struct open_call *open = &lane->calls[depth - 1];
		add_wait_since(open->site->tally->waited, event, open->start);
	}
}

static void add_sample(struct collector *collector, uint32_t path, const struct event *event)
{
	if (event->flags & SAMPLE_IN_PROBE) {
		collector->probe_samples++;
		return;
	}
	uint64_t *costs = stack_tally_for(collector, path, event->sample.stack)->costs;
	costs[COST_SAMPLES]++;
	costs[COST_CPU] += event->sample.period;
}

static void add_hits(struct collector *collector, const struct event *event)
{
	struct hit_tally *tally =
		keyed_get(&collector->hits, struct hit_tally, event->hits.location);
	tally->location = event->hits.location;
	tally->count += event->hits.count;
}

/* The events that are charged to a stack, under the call that is open. */
static void add_stack_cost(struct collector *collector, const struct event *event)
{
	uint64_t freed = event->kind == EVENT_FREE ? heap_release(collector, event) : 0;
	const struct lane *lane = lane_of(collector, event);
	if (!lane->depth && collector_has_within(collector))
		return;
	uint32_t path = lane->depth ? lane->calls[lane->depth - 1].site->path : 0;
	if (event->kind == EVENT_SAMPLE)
		add_sample(collector, path, event);
	else if (event->kind == EVENT_WAIT)
		add_wait(collector, lane, path, event);
	else if (event->kind == EVENT_ALLOCATE)
		heap_allocate(collector, path, event);
	else if (freed)
		stack_tally_for(collector, path, event->heap.stack)->costs[COST_FREED] += freed;
}

static void change_probes(struct collector *collector, const struct event *event)
{
	struct function_tally *tally = function_tally_for(collector, event->probes.function);
	bool added = event->flags == PROBES_ADDED;
	bool were_in = tally->probes_changed ? !tally->probes_out : !added;
	uint64_t since = MAX(tally->probes_changed, collector->begin);
	if (were_in && event->time > since)
		tally->traced_before += event->time - since;
	tally->probes_changed = MAX(event->time, since);
	tally->probes_out = !added;
	tally->over_budget = event->flags == PROBES_OVER_BUDGET;
}

static void consume_rare(struct collector *collector, const struct event *event)
{
	switch (event->kind) {
	case EVENT_BEGIN:
		collector->begin = event->time;
		break;
	case EVENT_END:
		break;
	case EVENT_VALUES:
		keep_values(collector, event);
		break;
	case EVENT_RESIDENT:
		resident_add(&collector->resident,
			     (struct resident_point){ event->time, event->resident.bytes });
		break;
	case EVENT_LOSS:
		collector->lost[MIN(event->flags, LOSS_OTHER)] += event->loss.count;
		break;
	case EVENT_HITS:
		add_hits(collector, event);
		break;
	case EVENT_PROBES:
		change_probes(collector, event);
		break;
	default:
		add_stack_cost(collector, event);
	}
}

/* Flattened, so that the histogram takes no call either. */
__attribute__((flatten)) void collector_consume(struct collector *collector,
						const struct event *events, size_t count)
{
	remarks_catch_up(collector->remarks, collector->catalog);
	struct durations durations;
	durations.count = 0;
	for (const struct event *event = events; event < events + count; event++) {
		collector->end = MAX(collector->end, event->time);
		if (event->kind == EVENT_ENTER)
			enter(collector, event);
		else if (event->kind == EVENT_EXIT)
			leave(collector, event, &durations);
		else
			consume_rare(collector, event);
	}
	add_durations(&durations);
}

static void consume(void *self, const struct event *events, size_t count)
{
	collector_consume(self, events, count);
}

struct event_sink collector_sink(struct collector *collector)
{
	return (struct event_sink){ consume, collector };
}
