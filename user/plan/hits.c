/*
 * Executions of a line, as gcov counts them: how often control enters the basic blocks that hold
 * the line from one that does not, plus how often it goes round a loop among those blocks.
 */
#include "binary/sorted.h"
#include "plan/function.h"

struct position {
	const char *file;
	uint32_t line;
};

struct block {
	uint32_t first, last; /* steps */
	GArray *lines;	      /* struct position */
};

struct hit_search {
	const struct body *body;
	GPtrArray *rows; /* for each part, its struct line_row */
	GArray *blocks;
	uint32_t *block_of; /* by step: the index in blocks */
	GArray *sites;
};

static bool holds(const struct block *block, struct position position)
{
	for (size_t i = 0; i < block->lines->len; i++) {
		const struct position *held = &g_array_index(block->lines, struct position, i);
		if (held->line == position.line && !g_strcmp0(held->file, position.file))
			return true;
	}
	return false;
}

static void add_line(struct block *block, struct position position)
{
	if (position.line && position.file && !holds(block, position))
		g_array_append_val(block->lines, position);
}

static void add_hit(struct hit_search *search, const struct step *step, uint8_t condition,
		    struct position position)
{
	struct site site;
	if (!site_on(search->body, step, SITE_HIT, &site))
		return;
	site.condition = condition;
	site.file = position.file;
	site.line = position.line;
	g_array_append_val(search->sites, site);
}

/* Counts how often control runs on into the step. Padding takes no probe, so it is passed over. */
static void add_hit_above(struct hit_search *search, const struct step *step,
			  struct position position)
{
	const struct step *above = body_step(search->body, step->previous);
	while (above->instruction.probing == PROBING_NEVER &&
	       above->instruction.flow == FLOW_NEXT && above->previous && !above->first_jumper &&
	       !(above->flags & STEP_ENTERED))
		above = body_step(search->body, above->previous);
	uint8_t taken = above->instruction.condition;
	add_hit(search, above, taken ? taken ^ 1 : CONDITION_ALWAYS, position);
}

/* The rows that begin at address, or else the one that goes on there. Returns how many. */
static size_t rows_at(const struct hit_search *search, uint64_t address,
		      const struct line_row **first)
{
	for (size_t i = 0; i < search->body->parts->len; i++) {
		if (!code_holds(g_array_index(search->body->parts, struct part, i).extent.code,
				address))
			continue;
		GArray *rows = search->rows->pdata[i];
		size_t end = sorted_count_up_to(rows, offsetof(struct line_row, address), address);
		if (!end)
			break;
		size_t start = end - 1;
		while (start && g_array_index(rows, struct line_row, start - 1).address == address)
			start--;
		*first = &g_array_index(rows, struct line_row, start);
		return end - start;
	}
	return 0;
}

/*
 * A statement with no code, such as a break, takes the address of whatever follows. If that is a
 * join with an earlier line, the statement belongs to the way in from above alone.
 */
static bool trails_previous_block(const struct body *body, const struct step *step,
				  const struct line_row *row, const struct line_row *last)
{
	const struct step *previous = body_step(body, step->previous);
	return step->first_jumper && previous && previous->instruction.flow == FLOW_NEXT &&
	       previous->instruction.operation != OPERATION_NOP && row->line > last->line;
}

static void add_lines_of(struct hit_search *search, struct block *block, const struct step *step)
{
	const struct line_row *rows;
	size_t count = rows_at(search, step->instruction.address, &rows);
	for (size_t i = 0; i < count; i++) {
		struct position position = { rows[i].file, rows[i].line };
		if (!rows[i].is_statement)
			continue;
		if (trails_previous_block(search->body, step, &rows[i], &rows[count - 1]))
			add_hit_above(search, step, position);
		else
			add_line(block, position);
	}
}

static bool starts_block(const struct body *body, const struct step *step)
{
	const struct step *previous = body_step(body, step->previous);
	return !previous || step->first_jumper || step->flags & STEP_ENTERED ||
	       previous->instruction.flow != FLOW_NEXT;
}

static void find_blocks(struct hit_search *search)
{
	const struct body *body = search->body;
	for (uint32_t first = 1; first <= body->steps->len; first++) {
		if (!starts_block(body, body_step(body, first)))
			continue;
		struct block block = { first, 0,
				       g_array_new(false, false, sizeof(struct position)) };
		for (uint32_t number = first; number;) {
			const struct step *step = body_step(body, number);
			search->block_of[number] = search->blocks->len;
			block.last = number;
			if (step->instruction.operation != OPERATION_NOP ||
			    step->instruction.length == SHORTEST_INSTRUCTION)
				add_lines_of(search, &block, step);
			number = step->next && !starts_block(body, body_step(body, step->next))
					 ? step->next
					 : 0;
		}
		g_array_append_val(search->blocks, block);
	}
}

/* Any instruction of a block tells how often the block runs. */
static const struct step *cheapest_step(const struct body *body, const struct block *block)
{
	const struct step *best = NULL;
	for (uint32_t number = block->first;; number = body_step(body, number)->next) {
		const struct step *step = body_step(body, number);
		if (step->instruction.probing == PROBING_EMULATED)
			return step;
		if (!best || best->instruction.probing == PROBING_NEVER)
			best = step;
		if (number == block->last)
			return best;
	}
}

static bool comes_from_line(const struct hit_search *search, uint32_t from,
			    struct position position)
{
	return holds(&g_array_index(search->blocks, struct block, search->block_of[from]),
		     position);
}

/* Whether control can go from the block to this step without leaving the line. */
static bool returns_within_line(const struct hit_search *search, const struct block *start,
				uint32_t goal, struct position position)
{
	g_autoptr(GPtrArray) reached = g_ptr_array_new();
	g_ptr_array_add(reached, (void *)start);
	for (size_t i = 0; i < reached->len; i++) {
		const struct block *block = reached->pdata[i];
		if (block->last == goal)
			return true;
		const struct step *last = body_step(search->body, block->last);
		for (int way = 0; way < 2; way++) {
			uint32_t number = way ? last->jumps_to : last->next;
			struct block *next = &g_array_index(search->blocks, struct block,
							    search->block_of[number]);
			if (number && holds(next, position) &&
			    !g_ptr_array_find(reached, next, NULL))
				g_ptr_array_add(reached, next);
		}
	}
	return false;
}

static bool jump_counts(const struct hit_search *search, uint32_t jumper, const struct block *block,
			struct position position)
{
	const struct instruction *jump = &body_step(search->body, jumper)->instruction;
	if (!comes_from_line(search, jumper, position))
		return true;
	struct source_frame call;
	return jump->target <= jump->address &&
	       !inlined_at(search->body->module->binary, jump->address, &call) &&
	       returns_within_line(search, block, jumper, position);
}

/* The flags do not tell the outcome of a branch that tests a register. */
static bool ways_in_are_told_apart(const struct body *body, const struct step *first)
{
	const struct step *way = body_step(body, first->previous);
	for (uint32_t jumper = first->first_jumper;; jumper = way->next_jumper) {
		if (way && way->instruction.flow == FLOW_BRANCH && !way->instruction.condition)
			return false;
		if (!(way = body_step(body, jumper)))
			return true;
	}
}

static void add_block_hits(struct hit_search *search, const struct block *block,
			   struct position position)
{
	const struct body *body = search->body;
	const struct step *first = body_step(body, block->first);
	const struct step *previous = body_step(body, first->previous);
	bool previous_counts = previous && !comes_from_line(search, first->previous, position);
	bool all_count = !previous || previous_counts;
	for (uint32_t jumper = first->first_jumper; jumper;
	     jumper = body_step(body, jumper)->next_jumper)
		all_count = all_count && jump_counts(search, jumper, block, position);
	if (all_count || first->flags & STEP_ENTERED || !ways_in_are_told_apart(body, first)) {
		add_hit(search, cheapest_step(body, block), CONDITION_ALWAYS, position);
		return;
	}
	if (previous_counts)
		add_hit_above(search, first, position);
	for (uint32_t number = first->first_jumper; number;
	     number = body_step(body, number)->next_jumper)
		if (jump_counts(search, number, block, position))
			add_hit(search, body_step(body, number),
				body_step(body, number)->instruction.condition, position);
}

static void clear_block(void *block)
{
	g_array_unref(((struct block *)block)->lines);
}

void find_hits(struct module *module, uint64_t address, GArray *sites)
{
	g_autoptr(Body) body = body_read(module, address);
	struct source_function function;
	if (!body || body->undecodable || !binary_function_at(module->binary, address, &function))
		return;
	g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	for (size_t i = 0; i < body->parts->len; i++) {
		struct code code = g_array_index(body->parts, struct part, i).extent.code;
		g_ptr_array_add(rows, own_statements(module->binary, code, &function));
	}
	g_autoptr(GArray) blocks = g_array_new(false, false, sizeof(struct block));
	g_array_set_clear_func(blocks, clear_block);
	g_autofree uint32_t *block_of = g_new0(uint32_t, body->steps->len + 1);
	struct hit_search search = { body, rows, blocks, block_of, sites };
	find_blocks(&search);
	if (!body_step(body, 1)->first_jumper)
		add_line(&g_array_index(blocks, struct block, 0),
			 (struct position){ function.file, function.line });
	for (size_t i = 0; i < blocks->len; i++) {
		const struct block *block = &g_array_index(blocks, struct block, i);
		for (size_t j = 0; j < block->lines->len; j++)
			add_block_hits(&search, block,
				       g_array_index(block->lines, struct position, j));
	}
}
