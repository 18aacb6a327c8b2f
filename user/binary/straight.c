#include "binary/straight.h"

#include <glib.h>

#define FARTHEST_OFFSET (1 << 30)

static int32_t offset_plus(int32_t offset, int64_t change)
{
	int64_t sum = offset + change;
	return offset == OFFSET_UNKNOWN || ABS(sum) > FARTHEST_OFFSET ? OFFSET_UNKNOWN
								      : (int32_t)sum;
}

int32_t stack_operand(struct stack_state state, const struct instruction *instruction)
{
	int32_t base = instruction->base == STACK_POINTER   ? state.sp
		       : instruction->base == FRAME_POINTER ? state.fp
							    : OFFSET_UNKNOWN;
	return instruction->indexed ? OFFSET_UNKNOWN : offset_plus(base, instruction->displacement);
}

static int32_t value_written(struct stack_state state, const struct instruction *instruction,
			     uint8_t number)
{
	return instruction->operation == OPERATION_COPY && instruction->destination == number
		       ? stack_operand(state, instruction)
		       : OFFSET_UNKNOWN;
}

struct stack_state stack_after(struct stack_state state, const struct instruction *instruction)
{
	struct stack_state after = { offset_plus(state.sp, instruction->stack_change), state.fp };
	if (instruction->written & REGISTER_BIT(STACK_POINTER))
		after.sp = value_written(state, instruction, STACK_POINTER);
	if (instruction->written & REGISTER_BIT(FRAME_POINTER))
		after.fp = value_written(state, instruction, FRAME_POINTER);
	return after;
}

bool straight_pass(struct straight *straight, const struct instruction *instruction)
{
	if (!instruction_is_brief(instruction))
		return false;
	straight->stack = stack_after(straight->stack, instruction);
	straight->written |= instruction->written;
	return true;
}
