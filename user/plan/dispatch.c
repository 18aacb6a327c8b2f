/*
 * Indirect jumps. Jump tables come in too many shapes to read them all, so the code that they lead
 * to is sought in the gaps that direct control flow leaves. A gap counts as code only if it decodes
 * exactly from end to end, its branches land on instructions, and nothing refers to it as data.
 */
#include "base/reader.h"
#include "binary/sorted.h"
#include "plan/walk.h"

#define LONGEST_TABLE 65536
#define TABLE_LOOK_BACK 12

struct dispatch {
	struct walk *walk;
	struct body *body;
	struct stack_state state; /* at the first jump that stays inside */
	unsigned jumps, tables;
	struct id_map seen_tables;
	struct id_map boundaries; /* of the instructions in gaps that are code */
	struct id_map swept;	  /* of those in .cold parts, decoded from the start */
	struct id_map named;	  /* addresses that an operand in a gap names */
	GArray *data;		  /* addresses inside the function that an operand names */
	uint32_t examined_steps;
};

/* Entry `index` of a table of addresses (width 8), or of distances from the table (width 4). */
static uint64_t table_entry(struct code table, size_t width, size_t index)
{
	struct reader reader = reader_from(reader_of(table.bytes, table.size, 0), width * index);
	if (width == 8)
		return reader_u64(&reader);
	int32_t distance = (int32_t)reader_u32(&reader);
	return distance ? table.address + distance : 0;
}

/* Whether decoding the extent from its start arrives at address. */
static bool lies_on_sweep(struct dispatch *dispatch, struct code code, uint64_t address)
{
	struct instruction instruction;
	while (!id_map_get(&dispatch->swept, code.address) &&
	       decode(dispatch->body->module->decoder, code, &instruction)) {
		*id_map_slot(&dispatch->swept, code.address) = true;
		code = code_from(code, instruction_end(&instruction));
	}
	return id_map_get(&dispatch->swept, address);
}

/* A switch's unlikely cases lie in the .cold part, which nothing else need lead to. */
static bool is_cold_case(struct dispatch *dispatch, uint64_t address)
{
	struct body *body = dispatch->body;
	struct extent extent;
	if (!module_extent_at(body->module, address, &extent))
		return false;
	bool cold = extent.symbol ? extent.symbol->flags & SYMBOL_COLD
				  : address < body->entry && (extent.code.address == address ||
							      body_part_at(body, address));
	return cold && lies_on_sweep(dispatch, extent.code, address);
}

static bool is_in_entry_part(const struct body *body, uint64_t address)
{
	return address != body->entry &&
	       body_part_at(body, address) == body_part_at(body, body->entry);
}

static size_t table_width(struct body *body, struct code table)
{
	for (size_t width = 4; width <= 8; width += 4)
		for (size_t index = 0; index < 2; index++)
			if (is_in_entry_part(body, table_entry(table, width, index)))
				return width;
	return 0;
}

static bool names_data(const struct step *step)
{
	return step->instruction.target && step->instruction.flow != FLOW_CALL &&
	       !instruction_is_jump(&step->instruction);
}

/* The address of the table or slot that a jump takes its destination from, if that is plain. */
static uint64_t table_of(const struct body *body, const struct step *load)
{
	const struct step *base = body_last_writer(body, load, load->instruction.base);
	return load->instruction.target ?: base ? base->instruction.target : 0;
}

static bool stays_inside(struct body *body, const struct step *jump)
{
	if (jump->before.sp && jump->before.sp != OFFSET_UNKNOWN)
		return true;
	const struct step *load = jump->instruction.uses_memory
					  ? jump
					  : body_last_writer(body, jump, jump->instruction.base);
	if (!load)
		return jump->before.sp;
	const struct instruction *instruction = &load->instruction;
	if (!instruction->uses_memory)
		return instruction->operation == OPERATION_ADJUST ||
		       (instruction->operation == OPERATION_COPY && instruction->indexed) ||
		       is_in_entry_part(body, instruction->target);
	uint64_t table = instruction->indexed ? table_of(body, load) : 0;
	if (table && table_width(body, module_bytes(body->module, table)))
		return true;
	return instruction->indexed && jump->before.sp;
}

static bool follows_stack_load(const struct body *body, const struct step *jump)
{
	const struct step *writer = body_last_writer(body, jump, STACK_POINTER);
	return writer && jump->before.sp == OFFSET_UNKNOWN &&
	       writer->instruction.base != STACK_POINTER &&
	       writer->instruction.operation != OPERATION_ADJUST;
}

static void mark_dispatch(struct dispatch *dispatch, struct step *jump)
{
	jump->flags = (jump->flags & ~STEP_ESCAPES) | STEP_DISPATCHES;
	if (!dispatch->jumps++)
		dispatch->state = jump->before;
}

static void classify_jump(struct dispatch *dispatch, struct step *jump)
{
	struct body *body = dispatch->body;
	step_read_slot(body, jump);
	if (jump->import || jump->callee)
		jump->flags |= STEP_TAIL_CALL;
	else if (!follows_stack_load(body, jump) && stays_inside(body, jump))
		mark_dispatch(dispatch, jump);
	else
		jump->flags |= STEP_ESCAPES;
}

static void examine_new_steps(struct dispatch *dispatch)
{
	struct body *body = dispatch->body;
	while (dispatch->examined_steps < body->steps->len) {
		struct step *step = body_step(body, ++dispatch->examined_steps);
		if (step->instruction.flow == FLOW_INDIRECT_JUMP)
			classify_jump(dispatch, step);
		if (names_data(step) && body_part_at(body, step->instruction.target) &&
		    (step->instruction.uses_memory || !TABLES_COUNT_FROM_LABELS))
			g_array_append_val(dispatch->data, step->instruction.target);
	}
}

static bool is_data(const struct dispatch *dispatch, uint64_t start, uint64_t end)
{
	return sorted_count_up_to(dispatch->data, 0, end - 1) >
	       sorted_count_up_to(dispatch->data, 0, start - 1);
}

static bool lands_well(const struct body *body, const struct instruction *jump)
{
	const struct step *step = body_step(body, body_step_covering(body, jump->target));
	return step ? step->instruction.address == jump->target
		    : module_bytes(body->module, jump->target).size;
}

static bool is_padding(const struct instruction *instruction)
{
	return instruction->operation == OPERATION_NOP || instruction->flow == FLOW_TRAP;
}

/* Appends where the gap's blocks start. False if it is not plainly code. */
static bool read_gap(struct dispatch *dispatch, struct code gap, GArray *starts)
{
	struct body *body = dispatch->body;
	struct instruction instruction = { 0 };
	g_autoptr(GArray) boundaries = g_array_new(false, false, sizeof(uint64_t));
	for (bool at_start = true; gap.size; gap = code_from(gap, instruction_end(&instruction))) {
		if (!decode(body->module->decoder, gap, &instruction) ||
		    (instruction.operation == OPERATION_UNLIKELY && !is_padding(&instruction)) ||
		    (instruction_is_jump(&instruction) && !lands_well(body, &instruction)))
			return false;
		if (instruction.target && instruction.flow == FLOW_NEXT)
			*id_map_slot(&dispatch->named, instruction.target) = 1;
		g_array_append_val(boundaries, instruction.address);
		if (at_start && is_padding(&instruction))
			continue;
		if (at_start)
			g_array_append_val(starts, instruction.address);
		at_start = !instruction_falls_through(&instruction) ||
			   instruction_is_call(&instruction);
	}
	for (size_t i = 0; i < boundaries->len; i++)
		*id_map_slot(&dispatch->boundaries, g_array_index(boundaries, uint64_t, i)) = 1;
	return true;
}

/* The next run of bytes in the entry's part that no step covers; pass an empty one at first. */
static bool next_gap(const struct body *body, struct code *gap)
{
	const struct part *part = body_part_at(body, body->entry);
	struct code code = part->extent.code;
	size_t start = gap->size ? gap->address + gap->size - code.address : 0;
	while (start < code.size && part->steps[start])
		start++;
	size_t end = start;
	while (end < code.size && !part->steps[end])
		end++;
	*gap = (struct code){ code.bytes + start, end - start, code.address + start };
	return gap->size;
}

static bool has_unexplained_bytes(const struct body *body)
{
	struct instruction instruction;
	for (struct code gap = { 0 }; next_gap(body, &gap);)
		for (struct code rest = gap; rest.size;
		     rest = code_from(rest, instruction_end(&instruction)))
			if (!decode(body->module->decoder, rest, &instruction) ||
			    !is_padding(&instruction))
				return true;
	return false;
}

/* Where the blocks in the gaps start, in order. */
static GArray *find_blocks(struct dispatch *dispatch, bool *doubtful)
{
	GArray *starts = g_array_new(false, false, sizeof(uint64_t));
	sorted_sort(dispatch->data, 0);
	for (struct code gap = { 0 }; next_gap(dispatch->body, &gap);) {
		size_t before = starts->len;
		if (is_data(dispatch, gap.address, gap.address + gap.size) ||
		    !read_gap(dispatch, gap, starts)) {
			g_array_set_size(starts, before);
			*doubtful = true;
		}
	}
	return starts;
}

/* A jump through an array that only the loader fills, where nothing else explains some code. */
static void reconsider_escapes(struct dispatch *dispatch)
{
	FOR_EACH_STEP(step, dispatch->body) {
		if (step->instruction.flow != FLOW_INDIRECT_JUMP || !(step->flags & STEP_ESCAPES))
			continue;
		const struct step *load =
			step->instruction.uses_memory
				? step
				: body_last_writer(dispatch->body, step, step->instruction.base);
		if ((!load || load->instruction.indexed) &&
		    !follows_stack_load(dispatch->body, step))
			mark_dispatch(dispatch, step);
	}
}

static bool has_escaping_jump(const struct body *body)
{
	FOR_EACH_STEP(step, body)
		if (step->instruction.flow == FLOW_INDIRECT_JUMP && step->flags & STEP_ESCAPES)
			return true;
	return false;
}

static bool is_proven(const struct dispatch *dispatch, uint64_t address)
{
	return id_map_get(&dispatch->boundaries, address);
}

/*
 * A table's end is not known, so it is read while its entries are instructions that are proven
 * otherwise. Only a table in the midst of the function, which ends where code begins, is proof.
 */
static void read_table(struct dispatch *dispatch, uint64_t address, struct stack_state state)
{
	struct body *body = dispatch->body;
	struct code table = module_bytes(body->module, address);
	size_t width = table_width(body, table);
	if (!width || id_map_get(&dispatch->seen_tables, address))
		return;
	*id_map_slot(&dispatch->seen_tables, address) = 1;
	dispatch->tables++;
	bool inside = body_part_at(body, address);
	for (size_t i = 0; i < LONGEST_TABLE && !body_step_covering(body, address + i * width);
	     i++) {
		if (i && id_map_get(&dispatch->named, address + i * width))
			break;
		uint64_t entry = table_entry(table, width, i);
		struct step *step = body_step(body, body_step_covering(body, entry));
		if (step && step->instruction.address == entry)
			step->flags |= STEP_ENTERED;
		else if (!step && (is_proven(dispatch, entry) || is_cold_case(dispatch, entry) ||
				   (inside && is_in_entry_part(body, entry))))
			walk_from(dispatch->walk, entry, state);
		else if (inside || !body_part_at(body, entry))
			break;
	}
}

/* The cases of a switch have the stack state of its jump; two switches may differ in that. */
static void read_table_of(struct dispatch *dispatch, const struct step *jump)
{
	const struct step *step = jump;
	struct stack_state state = jump->before;
	for (int i = 0; step && i < TABLE_LOOK_BACK; i++) {
		uint64_t address = step->instruction.target;
		if (names_data(step) &&
		    table_width(dispatch->body, module_bytes(dispatch->body->module, address))) {
			read_table(dispatch, address, state);
			return;
		}
		step = body_step(dispatch->body, step->previous);
	}
}

static void read_tables(struct dispatch *dispatch, bool by_jumps)
{
	for (uint32_t number = 1; number <= dispatch->body->steps->len; number++) {
		examine_new_steps(dispatch);
		const struct step *step = body_step(dispatch->body, number);
		if (by_jumps && step->flags & STEP_DISPATCHES)
			read_table_of(dispatch, step);
		else if (!by_jumps && names_data(step))
			read_table(dispatch, step->instruction.target, dispatch->state);
	}
}

static void walk_blocks(struct dispatch *dispatch, GArray *starts)
{
	for (size_t i = 0; i < starts->len; i++) {
		uint64_t start = g_array_index(starts, uint64_t, i);
		if (!body_step_covering(dispatch->body, start))
			walk_from(dispatch->walk, start, dispatch->state);
	}
}

/* Unseen code, or a table that is unread, may lead into any epilogue. */
static void assume_entered(struct body *body)
{
	FOR_EACH_STEP(step, body)
		if (step->instruction.flow == FLOW_RETURN)
			step->flags |= STEP_ENTERED;
}

/* A Go function that recovers from a panic goes on in a block to which only the runtime jumps. */
static void walk_gaps(struct dispatch *dispatch)
{
	struct body *body = dispatch->body;
	bool doubtful = false;
	g_autoptr(GArray) starts = find_blocks(dispatch, &doubtful);
	if (!dispatch->jumps && starts->len && !body_is_compiled_go(body))
		reconsider_escapes(dispatch);
	if (dispatch->jumps)
		read_tables(dispatch, true);
	if (dispatch->jumps || body_is_compiled_go(body))
		walk_blocks(dispatch, starts);
	examine_new_steps(dispatch);
	if (dispatch->jumps)
		read_tables(dispatch, false);
	if (dispatch->tables < dispatch->jumps) {
		assume_entered(body);
		body->incomplete = doubtful;
	}
}

/* A switch of stacks in inline assembly saves the label that follows it, and goes on from there. */
static void walk_resumptions(struct walk *walk)
{
	struct body *body = walk->body;
	for (uint32_t number = 1; number <= body->steps->len; number++) {
		const struct step *step = body_step(body, number);
		uint64_t label = step_address_taken(body, step);
		const struct step *last = body_step(body, body_step_covering(body, label - 1));
		if (last && instruction_end(&last->instruction) == label &&
		    !body_step_covering(body, label) && is_in_entry_part(body, label) &&
		    follows_stack_load(body, last))
			walk_from(walk, label, step->before);
	}
}

void walk_dispatches(struct walk *walk)
{
	struct body *body = walk->body;
	g_autoptr(GArray) data = g_array_new(false, false, sizeof(uint64_t));
	struct dispatch dispatch = { walk, body, { OFFSET_UNKNOWN, OFFSET_UNKNOWN }, .data = data };
	walk_resumptions(walk);
	examine_new_steps(&dispatch);
	bool unexplained = has_unexplained_bytes(body);
	if (dispatch.jumps ||
	    (unexplained && (has_escaping_jump(body) || body_is_compiled_go(body)))) {
		walk_gaps(&dispatch);
		unexplained = has_unexplained_bytes(body);
	}
	if (unexplained)
		assume_entered(body);
	id_map_clear(&dispatch.seen_tables);
	id_map_clear(&dispatch.boundaries);
	id_map_clear(&dispatch.swept);
	id_map_clear(&dispatch.named);
}
