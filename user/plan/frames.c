/* What an instruction does to the stack beyond its own frame. */
#include "plan/routine.h"

#define MOST_COPIES 16

static bool is_stack_register(const struct step *step, uint8_t number)
{
	return number == STACK_POINTER ||
	       (number == FRAME_POINTER && step->before.fp != OFFSET_UNKNOWN);
}

static bool holds_copy_of_sp(const struct body *body, const struct step *step, uint8_t number)
{
	const struct step *copy = body_last_writer(body, step, number);
	return number == STACK_POINTER || (copy && copy->instruction.operation == OPERATION_COPY &&
					   copy->instruction.base == STACK_POINTER);
}

bool step_stores_stack_pointer(const struct body *body, const struct step *step)
{
	return step->instruction.operation == OPERATION_STORE &&
	       holds_copy_of_sp(body, step, step->instruction.source);
}

static uint64_t place_of(const struct instruction *instruction)
{
	return id_pair(instruction->base, instruction->displacement);
}

static const struct stack_habits *habits_of(struct body *body)
{
	struct stack_habits *habits = &body->habits;
	if (habits->known)
		return habits;
	habits->known = true;
	FOR_EACH_STEP(step, body) {
		const struct instruction *instruction = &step->instruction;
		if (instruction->operation == OPERATION_ADJUST)
			habits->reserves_at_run_time |=
				holds_copy_of_sp(body, step, instruction->destination);
		else if (instruction->operation == OPERATION_COPY && instruction->written &&
			 is_stack_register(step, instruction->base))
			habits->copied_to |= REGISTER_BIT(instruction->destination);
		else if (step_stores_stack_pointer(body, step))
			*id_map_slot(&habits->saved_at, place_of(instruction)) = true;
	}
	return habits;
}

/*
 * Compilers restore sp from a register or a slot of their own frame, after an array of variable
 * length or a stricter alignment. So the value is traced back as far as straight code allows.
 */
static enum stack_load trace_load(struct body *body, const struct step *step)
{
	for (int i = 0; i < MOST_COPIES; i++) {
		const struct instruction *instruction = &step->instruction;
		enum operation operation = instruction->operation;
		uint8_t from = operation == OPERATION_ADJUST ? instruction->destination
							     : instruction->base;
		bool popped =
			instruction->stack_change > 0 && instruction->destination != STACK_POINTER;
		if (popped || (operation == OPERATION_LOAD && is_stack_register(step, from)))
			return habits_of(body)->reserves_at_run_time ||
					       id_map_get(&habits_of(body)->saved_at,
							  place_of(instruction))
				       ? STACK_LOAD_NONE
				       : STACK_LOAD_FOREIGN;
		if ((operation != OPERATION_COPY && operation != OPERATION_ADJUST) ||
		    from == NO_REGISTER)
			break;
		if (is_stack_register(step, from))
			return instruction->indexed ? STACK_LOAD_OUTWARD : STACK_LOAD_NONE;
		step = body_last_writer(body, step, from);
		if (!step)
			return habits_of(body)->copied_to & REGISTER_BIT(from) ||
					       (!(REGISTER_BIT(from) & ARGUMENT_REGISTERS) &&
						habits_of(body)->reserves_at_run_time)
				       ? STACK_LOAD_NONE
				       : STACK_LOAD_FOREIGN;
	}
	return STACK_LOAD_FOREIGN;
}

static bool returns_at_once(const struct body *body, const struct step *step)
{
	for (int i = 0; step && i < 3; i++, step = body_step(body, step->next))
		if (step->instruction.flow == FLOW_RETURN)
			return true;
	return false;
}

enum stack_load step_stack_load(struct body *body, const struct step *step)
{
	if (!(step->instruction.written & REGISTER_BIT(STACK_POINTER)))
		return STACK_LOAD_NONE;
	if (step->instruction.operation != OPERATION_ADJUST)
		return trace_load(body, step);
	return !step->before.sp && returns_at_once(body, step) ? STACK_LOAD_OUTWARD
							       : STACK_LOAD_NONE;
}

#ifdef __x86_64__
uint32_t step_frame_use(const struct body *body, const struct step *step)
{
	const struct instruction *instruction = &step->instruction;
	int32_t place = stack_operand(step->before, instruction);
	bool names_place = instruction->uses_memory || (instruction->operation == OPERATION_COPY &&
							instruction->destination != STACK_POINTER);
	/* `lock or $0,(%rsp)` is a fence, and has no use for what it reads. */
	bool is_fence = instruction->probing == PROBING_NEVER && !instruction->written;
	if ((names_place && !is_fence && place >= 0 && place < RETURN_ADDRESS_SIZE) ||
	    step->before.sp > 0)
		return ROUTINE_USES_RETURN_ADDRESS;
	if (step->before.fp != -8)
		return 0;
	/* The chain of frame pointers leads to every return address on the stack. */
	bool takes_chain = names_place && place == -8 && instruction->base == FRAME_POINTER &&
			   !instruction->indexed && instruction->operation != OPERATION_STORE &&
			   instruction->destination != FRAME_POINTER;
	bool stores_chain =
		instruction->operation == OPERATION_STORE && instruction->source == FRAME_POINTER;
	return takes_chain || stores_chain ? ROUTINE_WALKS_FRAMES | ROUTINE_USES_RETURN_ADDRESS : 0;
}
#else
uint32_t step_frame_use(const struct body *body, const struct step *step)
{
	const struct instruction *instruction = &step->instruction;
	bool in_frame = is_stack_register(step, instruction->base);
	bool is_copy = instruction->operation == OPERATION_COPY;
	if (instruction->operation == OPERATION_STORE && !in_frame &&
	    instruction->source == LINK_REGISTER)
		return ROUTINE_USES_RETURN_ADDRESS;
	if (is_copy && instruction->base == LINK_REGISTER)
		return ROUTINE_USES_RETURN_ADDRESS;
	if (step->before.fp == OFFSET_UNKNOWN || !in_frame ||
	    (!is_copy && instruction->operation != OPERATION_LOAD) ||
	    instruction->written & (REGISTER_BIT(FRAME_POINTER) | REGISTER_BIT(STACK_POINTER)))
		return 0;
	/* The frame pointer points at the caller's, and the return address follows. */
	int64_t place = (int64_t)stack_operand(step->before, instruction) - step->before.fp;
	return place == 0		? ROUTINE_WALKS_FRAMES | ROUTINE_USES_RETURN_ADDRESS
	       : place == 8 && !is_copy ? ROUTINE_USES_RETURN_ADDRESS
					: 0;
}
#endif
