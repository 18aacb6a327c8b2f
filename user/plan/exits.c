/*
 * Where to see a function return. Stepping a `ret` costs four times what an emulated branch does,
 * so each return is traced back through its epilogue to the branches that lead there.
 */
#include "plan/routine.h"

#define LONGEST_EPILOGUE 24
#define MOST_SITES_A_RETURN 16
/* A conditional site also traps when its branch goes the other way. Four cost as much as a step. */
#define MOST_WASTED_TRAPS 3
#define MOST_EXPLORATIONS 16

/* What can follow when a branch does not go towards the return. */
enum other_way {
	OTHER_WAY_UNEXPLORED,
	OTHER_WAY_DEAD_END, /* as after a failed stack-protector check */
	OTHER_WAY_RETURNS,
	OTHER_WAY_LOOPS,
};

struct exit_search {
	const struct body *body;
	GArray *sites;
	bool bold;	     /* use branches whose other way returns too */
	uint8_t *other_ways; /* for each step */
	unsigned explorations;
};

static enum other_way explore(const struct body *body, uint32_t branch, uint32_t start)
{
	g_autofree bool *seen = g_new0(bool, body->steps->len + 1);
	g_autofree uint32_t *pending = g_new(uint32_t, body->steps->len + 1);
	enum other_way way = start ? OTHER_WAY_DEAD_END : OTHER_WAY_RETURNS;
	size_t count = 0;
	for (pending[count++] = start; count;) {
		for (uint32_t number = pending[--count]; number && !seen[number];) {
			const struct step *step = body_step(body, number);
			if (number == branch || step->flags & STEP_DISPATCHES)
				return OTHER_WAY_LOOPS;
			if (step->instruction.flow == FLOW_RETURN ||
			    step->flags & (STEP_TAIL_CALL | STEP_ESCAPES))
				way = OTHER_WAY_RETURNS;
			seen[number] = true;
			if (step->jumps_to)
				pending[count++] = step->jumps_to;
			number = step->next;
		}
	}
	return way;
}

static enum other_way other_way_of(struct exit_search *search, uint32_t number, bool taken)
{
	const struct step *branch = body_step(search->body, number);
	uint8_t *way = &search->other_ways[2 * number + taken];
	if (*way == OTHER_WAY_UNEXPLORED)
		*way = search->explorations++ < MOST_EXPLORATIONS
			       ? explore(search->body, number,
					 taken ? branch->next : branch->jumps_to)
			       : OTHER_WAY_LOOPS;
	return *way;
}

static bool add_site(struct exit_search *search, const struct step *step, int32_t frame_offset,
		     uint8_t condition)
{
	struct site site;
	if (!site_on(search->body, step, SITE_EXIT, &site))
		return false;
	site.frame_offset = frame_offset;
	site.condition = condition;
	g_array_append_val(search->sites, site);
	return true;
}

static bool cover_branch(struct exit_search *search, uint32_t number, int32_t frame_offset,
			 bool taken)
{
	const struct step *step = body_step(search->body, number);
	if (step->instruction.probing != PROBING_EMULATED)
		return false;
	if (step->instruction.flow == FLOW_JUMP)
		return add_site(search, step, frame_offset, CONDITION_ALWAYS);
	if (!step->instruction.condition)
		return false;
	enum other_way way = other_way_of(search, number, taken);
	return (way == OTHER_WAY_DEAD_END || (way == OTHER_WAY_RETURNS && search->bold)) &&
	       add_site(search, step, frame_offset, step->instruction.condition ^ !taken);
}

/* The frame offset before the step, given the one after it. */
static int32_t offset_before(const struct step *step, int32_t after)
{
	struct stack_state moved =
		stack_after((struct stack_state){ 0, OFFSET_UNKNOWN }, &step->instruction);
	if (moved.sp != OFFSET_UNKNOWN)
		return ABS((int64_t)after + moved.sp) < INT32_MAX ? after + moved.sp
								  : OFFSET_UNKNOWN;
	bool agrees = stack_after(step->before, &step->instruction).sp == -after;
	return agrees && step->before.sp != OFFSET_UNKNOWN ? -step->before.sp : OFFSET_UNKNOWN;
}

static bool any_emulated(const GArray *sites, size_t first)
{
	for (size_t i = first; i < sites->len; i++)
		if (g_array_index(sites, struct site, i).emulated)
			return true;
	return false;
}

static bool cover(struct exit_search *search, const struct step *step, int32_t frame_offset,
		  int distance);

/* NOLINTNEXTLINE(misc-no-recursion): at most LONGEST_EPILOGUE deep */
static bool cover_ways_in(struct exit_search *search, const struct step *step, int32_t frame_offset,
			  int distance)
{
	const struct body *body = search->body;
	if (step->flags & STEP_ENTERED || distance == LONGEST_EPILOGUE)
		return false;
	unsigned jumpers = 0;
	for (uint32_t number = step->first_jumper; number;
	     number = body_step(body, number)->next_jumper)
		if (++jumpers > MOST_SITES_A_RETURN ||
		    !cover_branch(search, number, frame_offset, true))
			return false;
	const struct step *previous = body_step(body, step->previous);
	if (!previous)
		return true;
	if (previous->instruction.flow == FLOW_BRANCH)
		return cover_branch(search, step->previous, frame_offset, false);
	/* Vector registers, which hold floating-point results, are not read at an exit. */
	if (!instruction_is_brief(&previous->instruction) ||
	    (body->module->keep_results && previous->instruction.written & RESULT_REGISTERS))
		return false;
	int32_t offset = offset_before(previous, frame_offset);
	return offset != OFFSET_UNKNOWN && cover(search, previous, offset, distance + 1);
}

/* Adds sites of which exactly one counts each time that the step is reached. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool cover(struct exit_search *search, const struct step *step, int32_t frame_offset,
		  int distance)
{
	size_t first = search->sites->len;
	enum probing probing = step->instruction.probing;
	if (probing != PROBING_EMULATED && cover_ways_in(search, step, frame_offset, distance) &&
	    (probing == PROBING_NEVER || any_emulated(search->sites, first)))
		return true;
	g_array_set_size(search->sites, first);
	return add_site(search, step, frame_offset, CONDITION_ALWAYS);
}

static bool cover_returns(struct exit_search *search)
{
	bool complete = true;
	FOR_EACH_STEP(step, search->body)
		if (step->instruction.flow == FLOW_RETURN)
			complete &= cover(search, step, 0, 0);
	return complete;
}

/* A branch whose two ways both end the call needs no condition. */
static void join_opposites(GArray *sites, size_t first)
{
	for (size_t i = first; i < sites->len; i++) {
		struct site *site = &g_array_index(sites, struct site, i);
		for (size_t j = i + 1; site->condition && j < sites->len; j++) {
			if (g_array_index(sites, struct site, j).address == site->address) {
				site->condition = CONDITION_ALWAYS;
				g_array_remove_index_fast(sites, j);
			}
		}
	}
}

/* The entry probe traps at this address anyway. */
static uint64_t first_emulated(const struct body *body)
{
	const struct step *step = body_step(body, 1);
	while (step->instruction.probing != PROBING_EMULATED &&
	       instruction_is_brief(&step->instruction) && step->next)
		step = body_step(body, step->next);
	return step->instruction.address;
}

/* Whether no path is stepped, and none traps in vain too often. */
static bool is_cheap(struct exit_search *search, size_t first)
{
	unsigned wasted = 0;
	uint64_t free_of_charge = first_emulated(search->body);
	for (size_t i = first; i < search->sites->len; i++) {
		const struct site *site = &g_array_index(search->sites, struct site, i);
		if (!site->emulated)
			return false;
		size_t number = body_step_covering(search->body, site->address);
		const uint8_t *ways = &search->other_ways[2 * number];
		wasted += site->condition && site->address != free_of_charge &&
			  ways[0] != OTHER_WAY_DEAD_END && ways[1] != OTHER_WAY_DEAD_END;
	}
	return wasted <= MOST_WASTED_TRAPS;
}

bool find_exits(const struct body *body, GArray *sites)
{
	size_t first = sites->len;
	g_autofree uint8_t *other_ways = g_new0(uint8_t, 2 * ((size_t)body->steps->len + 1));
	struct exit_search search = { body, sites, true, other_ways };
	bool complete = cover_returns(&search);
	join_opposites(sites, first);
	if (complete && is_cheap(&search, first))
		return true;
	g_array_set_size(sites, first);
	search.bold = false;
	return cover_returns(&search);
}
