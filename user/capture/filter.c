#include "capture/filter.h"

#define BATCH_SIZE 512

/* One track's part of the stream. */
struct lane {
	GArray *open;	   /* the ENTERs of chosen calls that have not ended; NULL if never any */
	uint32_t sent;	   /* how many of them have been sent and not closed */
	uint32_t overhead; /* of dropped events, owed to the next one that is sent */
	bool kept;
	bool just_entered; /* a chosen call */
	char *values;	   /* held back until the next event shows whose they are */
};

struct filtered_stack {
	uint32_t id;
	bool has_chosen;
};

struct filter {
	struct catalog *catalog;
	struct filter_rules rules; /* .from and .to become times at EVENT_BEGIN */
	struct event_sink next;
	uint64_t start, length;
	GByteArray *verdicts;
	GArray *stacks, *lanes;
	GHashTable *kept_processes;
	guint remarks_seen, renames_seen;
	size_t batched;
	struct event batch[BATCH_SIZE];
};

static void clear_lane(gpointer data)
{
	struct lane *lane = data;
	g_clear_pointer(&lane->open, g_array_unref);
	g_free(lane->values);
}

static bool is_chosen(const struct filter *filter, uint32_t function)
{
	return filter->verdicts->data[function] == VERDICT_CHOSEN;
}

static void judge_track(struct filter *filter, uint32_t id)
{
	const struct track *track = catalog_track(filter->catalog, id);
	struct lane *lane = &g_array_index(filter->lanes, struct lane, id);
	lane->kept = lane->kept || !id || filter->rules.keeps_track(filter->rules.self, track);
	if (lane->kept)
		g_hash_table_add(filter->kept_processes, GUINT_TO_POINTER(track->pid));
}

static void filter_stack(struct filter *filter, uint32_t id)
{
	struct stack stack = *catalog_stack(filter->catalog, id);
	struct filtered_stack result =
		g_array_index(filter->stacks, struct filtered_stack, stack.caller);
	uint32_t function = catalog_frame(filter->catalog, id)->function;
	result.has_chosen |= is_chosen(filter, function);
	if (filter->verdicts->data[function] != VERDICT_EXCLUDED)
		result.id = catalog_add_stack(filter->catalog, result.id, stack.location);
	g_array_append_val(filter->stacks, result);
}

static void follow_catalog(struct filter *filter)
{
	struct catalog *catalog = filter->catalog;
	while (filter->verdicts->len < catalog->functions->len) {
		uint8_t verdict =
			filter->rules.judge_function(filter->rules.self, filter->verdicts->len);
		g_byte_array_append(filter->verdicts, &verdict, 1);
	}
	while (filter->stacks->len < catalog->stacks->len)
		filter_stack(filter, filter->stacks->len);
	while (filter->lanes->len < catalog->tracks->len)
		judge_track(filter,
			    g_array_set_size(filter->lanes, filter->lanes->len + 1)->len - 1);
	while (filter->renames_seen < catalog->renamed_tracks->len)
		judge_track(filter, g_array_index(catalog->renamed_tracks, uint32_t,
						  filter->renames_seen++));
	for (; filter->remarks_seen < catalog->remarks->len; filter->remarks_seen++) {
		const struct remark *remark = catalog_remark(catalog, filter->remarks_seen);
		if (!is_chosen(filter, remark->function) && remark->kind != REMARK_ALIAS)
			catalog_withdraw_remark(catalog, filter->remarks_seen);
	}
}

struct filter *filter_create(struct catalog *catalog, struct filter_rules rules,
			     struct event_sink next)
{
	struct filter *filter = g_new0(struct filter, 1);
	filter->catalog = catalog;
	filter->rules = rules;
	filter->next = next;
	filter->verdicts = g_byte_array_append(g_byte_array_new(), &(uint8_t){ VERDICT_CHOSEN }, 1);
	filter->stacks =
		g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct filtered_stack)), 1);
	filter->lanes = g_array_new(FALSE, TRUE, sizeof(struct lane));
	g_array_set_clear_func(filter->lanes, clear_lane);
	filter->kept_processes = g_hash_table_new(NULL, NULL);
	return filter;
}

void filter_destroy(struct filter *filter)
{
	if (!filter)
		return;
	g_byte_array_unref(filter->verdicts);
	g_array_unref(filter->stacks);
	g_array_unref(filter->lanes);
	g_hash_table_unref(filter->kept_processes);
	g_free(filter);
}

static void flush(struct filter *filter)
{
	if (filter->batched)
		filter->next.consume(filter->next.self, filter->batch, filter->batched);
	filter->batched = 0;
}

static void send(struct filter *filter, struct event event)
{
	event.time = CLAMP(event.time, filter->rules.from, filter->rules.to);
	filter->batch[filter->batched++] = event;
	if (filter->batched == BATCH_SIZE || event.kind == EVENT_VALUES)
		flush(filter);
}

static bool in_range(const struct filter *filter, uint64_t time)
{
	return time >= filter->rules.from && time <= filter->rules.to;
}

static guint open_count(const struct lane *lane)
{
	return lane->open ? lane->open->len : 0;
}

/* Calls that began before the range continue into it. */
static void send_open_calls(struct filter *filter, struct lane *lane)
{
	while (lane->sent < open_count(lane)) {
		struct event enter = g_array_index(lane->open, struct event, lane->sent);
		if (enter.time > filter->rules.to)
			return;
		if (enter.time < filter->rules.from) {
			enter.flags |= ENTER_CONTINUED;
			enter.call.overhead = 0;
		}
		send(filter, enter);
		lane->sent++;
	}
}

static uint32_t filtered(const struct filter *filter, uint32_t stack)
{
	return g_array_index(filter->stacks, struct filtered_stack, stack).id;
}

static void take_enter(struct filter *filter, struct lane *lane, struct event event)
{
	if (!lane->open)
		lane->open = g_array_new(FALSE, FALSE, sizeof(struct event));
	event.call.stack = filtered(filter, event.call.stack);
	g_array_append_val(lane->open, event);
	if (event.time >= filter->rules.from)
		send_open_calls(filter, lane);
}

static void take_exit(struct filter *filter, struct lane *lane, struct event event)
{
	if (event.time >= filter->rules.from)
		send_open_calls(filter, lane);
	if (event.time > filter->rules.to) {
		event.flags = EXIT_UNFINISHED;
		event.call.overhead = 0;
	}
	if (lane->sent == lane->open->len) {
		if (lane->values && event.flags != EXIT_UNFINISHED)
			send(filter, (struct event){ EVENT_VALUES, 0, event.track, event.time,
						     .values.text = lane->values });
		send(filter, event);
		lane->sent--;
	}
	g_array_set_size(lane->open, lane->open->len - 1);
}

static void take_call(struct filter *filter, struct lane *lane, struct event event)
{
	bool chosen = is_chosen(filter, event.call.function);
	event.call.overhead =
		(uint32_t)MIN((uint64_t)lane->overhead + event.call.overhead, UINT32_MAX);
	lane->overhead =
		!chosen && lane->sent && in_range(filter, event.time) ? event.call.overhead : 0;
	if (chosen && event.kind == EVENT_ENTER)
		take_enter(filter, lane, event);
	else if (chosen && open_count(lane))
		take_exit(filter, lane, event);
	lane->just_entered = chosen && event.kind == EVENT_ENTER;
	g_clear_pointer(&lane->values, g_free);
}

/* Arguments come straight after their ENTER, with its time. Any other values are a result. */
static void take_values(struct filter *filter, struct lane *lane, const struct event *event)
{
	guint count = open_count(lane);
	if (!lane->just_entered ||
	    g_array_index(lane->open, struct event, count - 1).time != event->time) {
		g_free(lane->values);
		lane->values = g_strdup(event->values.text);
	} else if (lane->sent == count) {
		send(filter, *event);
	}
	lane->just_entered = false;
}

static void take_cost(struct filter *filter, struct lane *lane, struct event *event,
		      uint32_t *stack)
{
	const struct filtered_stack *result =
		&g_array_index(filter->stacks, struct filtered_stack, *stack);
	if (filter->rules.needs_chosen && !result->has_chosen && !open_count(lane))
		return;
	*stack = result->id;
	send_open_calls(filter, lane);
	send(filter, *event);
}

/* How much of the span of that length that ends at end lies in the range. */
static uint64_t overlap(const struct filter *filter, uint64_t end, uint64_t length)
{
	uint64_t start = MAX(end - MIN(end, length), filter->rules.from);
	end = MIN(end, filter->rules.to);
	return end > start ? end - start : 0;
}

static void take_wait(struct filter *filter, struct lane *lane, struct event event)
{
	uint64_t woken = event.time - MIN(event.time, event.wait.runnable);
	event.wait.blocked = overlap(filter, woken, event.wait.blocked);
	event.wait.runnable = overlap(filter, event.time, event.wait.runnable);
	if (event.wait.blocked || event.wait.runnable)
		take_cost(filter, lane, &event, &event.wait.stack);
}

/* Any thread may free a block that a kept one allocated. */
static void take_free(struct filter *filter, const struct lane *lane, struct event event)
{
	uint32_t pid = catalog_track(filter->catalog, event.track)->pid;
	event.heap.stack = lane->kept ? filtered(filter, event.heap.stack) : 0;
	if (g_hash_table_contains(filter->kept_processes, GUINT_TO_POINTER(pid)))
		send(filter, event);
}

static void take_instant(struct filter *filter, struct lane *lane, struct event event)
{
	if (event.kind == EVENT_SAMPLE)
		take_cost(filter, lane, &event, &event.sample.stack);
	else if (event.kind == EVENT_ALLOCATE)
		take_cost(filter, lane, &event, &event.heap.stack);
	else if (event.kind != EVENT_HITS ||
		 is_chosen(filter,
			   catalog_location(filter->catalog, event.hits.location)->function))
		send(filter, event);
}

static uint64_t saturating_add(uint64_t one, uint64_t other)
{
	return one + MIN(other, UINT64_MAX - one);
}

static void take_bound(struct filter *filter, const struct event *event)
{
	if (event->kind == EVENT_BEGIN) {
		filter->start = event->time;
		filter->rules.from = saturating_add(event->time, filter->rules.from);
		filter->rules.to = saturating_add(event->time, filter->rules.to);
	}
	filter->length = event->time - filter->start;
	send(filter, *event);
}

static void take(struct filter *filter, const struct event *event)
{
	struct lane *lane = &g_array_index(filter->lanes, struct lane, event->track);
	if (event->kind == EVENT_BEGIN || event->kind == EVENT_END) {
		take_bound(filter, event);
	} else if (event->kind == EVENT_FREE) {
		if (in_range(filter, event->time))
			take_free(filter, lane, *event);
	} else if (!lane->kept) {
		return;
	} else if (event->kind == EVENT_ENTER || event->kind == EVENT_EXIT) {
		take_call(filter, lane, *event);
	} else if (event->kind == EVENT_VALUES) {
		take_values(filter, lane, event);
	} else if (event->kind == EVENT_WAIT) {
		take_wait(filter, lane, *event);
	} else if (event->kind == EVENT_PROBES) {
		if (event->time <= filter->rules.to && is_chosen(filter, event->probes.function))
			send(filter, *event);
	} else if (in_range(filter, event->time)) {
		take_instant(filter, lane, *event);
	}
}

static void consume(void *self, const struct event *events, size_t count)
{
	struct filter *filter = self;
	follow_catalog(filter);
	for (size_t i = 0; i < count; i++)
		take(filter, &events[i]);
	flush(filter);
}

struct event_sink filter_sink(struct filter *filter)
{
	return (struct event_sink){ consume, filter };
}

uint64_t filter_run_length(const struct filter *filter)
{
	return filter->length;
}
