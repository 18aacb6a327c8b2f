/*
 * Where to see a function leave. Stepping a `ret` or an indirect jump costs at least four times
 * what an emulated branch does, so each is traced back through its epilogue to the branches that
 * lead there. A site on a conditional branch also traps when that goes the other way. It is kept
 * only if no call then pays more than it would for one step.
 */
#include "plan/routine.h"

#define LONGEST_EPILOGUE 40
#define MOST_SITES_AN_EXIT 16
#define TRAPS_IN_A_STEP 4
/* Giving up one branch can spoil others. After so many rounds, all that can trap in vain go. */
#define MOST_ROUNDS 6
/*
 * Go makes no tail calls, so most of its functions have a return that follows a call and must be
 * stepped. Such a path may pay this much more, or it would spoil all the early returns.
 */
#define EXTRA_TRAPS_IN_GO 3

/* What the search knows of a step. */
struct mark {
	uint8_t cost;  /* in traps, of the sites on it */
	uint8_t ahead; /* the most that a path from it on can cost; stops rising above .allowed */
	bool banned;
};

struct exit_search {
	const struct body *body;
	GArray *sites;
	size_t first;	    /* in sites */
	struct mark *marks; /* by step number */
	bool is_go;
	unsigned allowed; /* the most traps that a call may pay for its exit */
};

/* A place on the way to an exit, and the site that it would have. */
struct way_out {
	enum site_kind kind;
	int32_t frame_offset;
	uint8_t result_register;
	int distance;
};

static bool add_site(struct exit_search *search, const struct step *step, struct way_out way,
		     uint8_t condition)
{
	struct site site;
	if (!site_on(search->body, step, way.kind, &site))
		return false;
	site.frame_offset = way.frame_offset;
	site.result_register = way.result_register;
	site.condition = condition;
	g_array_append_val(search->sites, site);
	return true;
}

static bool cover_branch(struct exit_search *search, uint32_t number, struct way_out way,
			 bool taken)
{
	const struct step *step = body_step(search->body, number);
	if (step->instruction.probing != PROBING_EMULATED)
		return false;
	if (step->instruction.flow == FLOW_JUMP)
		return add_site(search, step, way, CONDITION_ALWAYS);
	return step->instruction.condition && !search->marks[number].banned &&
	       add_site(search, step, way, step->instruction.condition ^ !taken);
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

/* Vector registers, which hold floating-point results, are not read at an exit. */
static bool result_is_ready_before(const struct instruction *instruction,
				   struct planner_options options, struct way_out *way)
{
	if (!options.entry_at_start || way->kind != SITE_EXIT)
		return true;
	/* What it writes to memory may be a result too, as posix_memalign's is. */
	if (!options.result_anywhere)
		return !(instruction->written & RESULT_REGISTERS) &&
		       !(instruction->uses_memory && !instruction->written &&
			 instruction->base != STACK_POINTER);
	if (!(instruction->written & REGISTER_BIT(way->result_register)))
		return true;
	way->result_register = instruction->base;
	return instruction->operation == OPERATION_COPY && !instruction->displacement &&
	       !instruction->indexed && instruction->base < RESULT_REGISTER_LIMIT &&
	       instruction->base != STACK_POINTER;
}

static bool any_emulated(const GArray *sites, size_t first)
{
	for (size_t i = first; i < sites->len; i++)
		if (g_array_index(sites, struct site, i).emulated)
			return true;
	return false;
}

static bool cover(struct exit_search *search, const struct step *step, struct way_out way);

/* NOLINTNEXTLINE(misc-no-recursion): at most LONGEST_EPILOGUE deep */
static bool cover_ways_in(struct exit_search *search, const struct step *step, struct way_out way)
{
	const struct body *body = search->body;
	if (step->flags & STEP_ENTERED || way.distance++ == LONGEST_EPILOGUE)
		return false;
	unsigned jumpers = 0;
	for (uint32_t number = step->first_jumper; number;
	     number = body_step(body, number)->next_jumper)
		if (++jumpers > MOST_SITES_AN_EXIT || !cover_branch(search, number, way, true))
			return false;

	const struct step *previous = body_step(body, step->previous);
	if (!previous)
		return true;
	if (previous->instruction.flow == FLOW_BRANCH)
		return cover_branch(search, step->previous, way, false);
	way.frame_offset = offset_before(previous, way.frame_offset);
	return instruction_is_brief(&previous->instruction) && way.frame_offset != OFFSET_UNKNOWN &&
	       result_is_ready_before(&previous->instruction, body->module->options, &way) &&
	       cover(search, previous, way);
}

/* Adds sites of which exactly one counts each time that the step is reached. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool cover(struct exit_search *search, const struct step *step, struct way_out way)
{
	size_t first = search->sites->len;
	enum probing probing = step->instruction.probing;
	if (probing != PROBING_EMULATED && cover_ways_in(search, step, way) &&
	    (probing == PROBING_NEVER || any_emulated(search->sites, first)))
		return true;
	g_array_set_size(search->sites, first);
	return add_site(search, step, way, CONDITION_ALWAYS);
}

static bool cover_exits(struct exit_search *search)
{
	bool complete = true;
	g_array_set_size(search->sites, search->first);
	FOR_EACH_STEP(step, search->body)
		if (step->instruction.flow == FLOW_RETURN)
			complete &= cover(search, step, (struct way_out){ SITE_EXIT });
		else if (step->instruction.flow == FLOW_INDIRECT_JUMP &&
			 step->flags & STEP_ESCAPES && step->before.sp != OFFSET_UNKNOWN)
			complete &= cover(search, step,
					  (struct way_out){ SITE_ESCAPE, -step->before.sp });
	return complete;
}

/* Go calls these only while a stack grows or the collector runs. */
static bool is_rare_in_go(const struct body *body, const struct step *step)
{
	const struct symbol *callee = step->instruction.flow == FLOW_CALL
					      ? binary_symbol_at(body->module->binary, step->callee)
					      : NULL;
	return callee && (g_str_has_prefix(callee->name, "runtime.morestack") ||
			  g_str_has_prefix(callee->name, "runtime.gcWriteBarrier"));
}

/* The step can be followed by a path that costs this much. */
static void raise_ahead(struct exit_search *search, GArray *raised, uint32_t number, unsigned after)
{
	struct mark *mark = &search->marks[number];
	uint8_t ahead = MIN(after + mark->cost, search->allowed + 1);
	if (!number || ahead <= mark->ahead ||
	    (search->is_go && is_rare_in_go(search->body, body_step(search->body, number))))
		return;
	mark->ahead = ahead;
	g_array_append_val(raised, number);
}

/* Spreads the sites' costs backwards. A site in a loop adds to itself until it is too dear. */
static void find_costs_ahead(struct exit_search *search)
{
	const struct body *body = search->body;
	g_autoptr(GArray) raised = g_array_new(false, false, sizeof(uint32_t));
	for (uint32_t number = 1; number <= body->steps->len; number++) {
		search->marks[number].ahead = 0;
		if (search->marks[number].cost)
			raise_ahead(search, raised, number, 0);
	}
	unsigned after_dispatch = 0;
	while (raised->len) {
		uint32_t number = g_array_index(raised, uint32_t, --raised->len);
		const struct step *step = body_step(body, number);
		unsigned ahead = search->marks[number].ahead;
		raise_ahead(search, raised, step->previous, ahead);
		for (uint32_t jumper = step->first_jumper; jumper;
		     jumper = body_step(body, jumper)->next_jumper)
			raise_ahead(search, raised, jumper, ahead);
		if (number == 1 || !(step->flags & STEP_ENTERED) || ahead <= after_dispatch)
			continue;
		after_dispatch = ahead;
		for (uint32_t jump = 1; jump <= body->steps->len; jump++)
			if (body_step(body, jump)->flags & STEP_DISPATCHES)
				raise_ahead(search, raised, jump, ahead);
	}
}

/* Returns whether any site has a condition. */
static bool mark_costs(struct exit_search *search)
{
	const struct body *body = search->body;
	bool conditional = false;
	for (uint32_t number = 1; number <= body->steps->len; number++)
		search->marks[number].cost = !!(body_step(body, number)->flags & STEP_TAIL_CALL);
	for (size_t i = search->first; i < search->sites->len; i++) {
		const struct site *site = &g_array_index(search->sites, struct site, i);
		search->marks[body_step_covering(body, site->address)].cost =
			site->emulated ? 1 : TRAPS_IN_A_STEP;
		conditional |= site->condition;
	}
	return conditional;
}

/* The entry probe can share a trap with a site on the first branch. */
static uint32_t first_branch(const struct body *body)
{
	uint32_t number = 1;
	for (int i = 0; i < LONGEST_RUN; i++) {
		const struct step *step = body_step(body, number);
		if (!instruction_is_brief(&step->instruction) || !step->next)
			return number;
		number = step->next;
		if (body_step(body, number)->first_jumper ||
		    body_step(body, number)->flags & STEP_ENTERED)
			break;
	}
	return 0;
}

/* Bans the branches from which a call can cost too much. Returns whether there were any. */
static bool ban_dear_branches(struct exit_search *search)
{
	if (!mark_costs(search))
		return false;
	find_costs_ahead(search);
	bool any = false;
	uint32_t shared = first_branch(search->body);
	for (size_t i = search->first; i < search->sites->len; i++) {
		const struct site *site = &g_array_index(search->sites, struct site, i);
		uint32_t number = body_step_covering(search->body, site->address);
		if (site->condition && number != shared &&
		    search->marks[number].ahead > search->allowed)
			any = search->marks[number].banned = true;
	}
	return any;
}

/* A branch whose two ways end the call alike needs no condition. */
static void join_opposites(struct exit_search *search)
{
	GArray *sites = search->sites;
	struct id_map seen = { 0 };
	size_t kept = search->first;
	for (size_t i = kept; i < sites->len; i++) {
		struct site site = g_array_index(sites, struct site, i);
		uint32_t *slot = id_map_slot(&seen, site.address);
		struct site *other = *slot ? &g_array_index(sites, struct site, *slot - 1) : NULL;
		if (other && other->kind == site.kind &&
		    other->result_register == site.result_register) {
			other->condition = CONDITION_ALWAYS;
		} else {
			g_array_index(sites, struct site, kept++) = site;
			*slot = kept;
		}
	}
	g_array_set_size(sites, kept);
	id_map_clear(&seen);
}

bool find_exits(const struct body *body, GArray *sites)
{
	g_autofree struct mark *marks = g_new0(struct mark, body->steps->len + 1);
	struct exit_search search = { body, sites, sites->len, marks, body_is_compiled_go(body) };
	search.allowed = TRAPS_IN_A_STEP + (search.is_go ? EXTRA_TRAPS_IN_GO : 0);
	bool complete = cover_exits(&search);
	for (int round = 1; ban_dear_branches(&search); round++) {
		complete = cover_exits(&search);
		if (round == MOST_ROUNDS)
			search.allowed = 1;
	}
	join_opposites(&search);
	return complete;
}
