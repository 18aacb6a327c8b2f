/*
 * One step of a stack walk, compiled both into BPF and into btprof. The includer first defines
 * UNWIND_FUNCTION, the attributes of these functions, and
 *
 *	bool unwind_read(struct unwind_state *state, __u64 address, void *bytes, __u32 size);
 *	__u64 unwind_real_return(struct unwind_state *state, __u64 stack);
 *
 * the second of which wraps unwind_find_diverted().
 */
#pragma once

#include "unwind.h"

#if UNWIND_X86_64
#define SIGNAL_REGISTERS_OFFSET 40	     /* uc_mcontext in the ucontext at sp */
#define SIGRETURN_CODE 0x0f0000000fc0c748ULL /* mov $15, %rax; syscall */
#define CALL_PUSHES 8
#define CODE_ADDRESS_MASK (~0ULL)
#else
#define SIGNAL_REGISTERS_OFFSET 312	     /* a siginfo, then uc_mcontext.regs */
#define SIGRETURN_CODE 0xd4000001d2801168ULL /* mov x8, #139; svc #0 */
#define CALL_PUSHES 0
#define CODE_ADDRESS_MASK ((1ULL << 48) - 1) /* pointer authentication signs the rest */
#endif

/* The address that selects the present frame's rule: inside the call, if any. */
UNWIND_FUNCTION __u64 unwind_address(const struct unwind_state *state)
{
	return state->registers[REGISTER_PC] - 1 + state->interrupted;
}

/* The address to record: a return address that was planted has no call before it. */
UNWIND_FUNCTION __u64 unwind_frame_name(const struct unwind_state *state,
					const struct unwind_rule *rule)
{
	bool planted = rule->kind == RULE_SIGNAL || rule->kind == RULE_FIBER_START;
	return planted ? state->registers[REGISTER_PC] : unwind_address(state);
}

/* The return address that a uretprobe took from the call whose first sp was stack, or 0. */
UNWIND_FUNCTION __u64 unwind_find_diverted(const struct unwind_state *state, __u64 stack)
{
	for (__u32 i = 0; i < MAX_DIVERTED && i < state->diverted_count; i++)
		if (state->diverted[i].stack == stack)
			return state->diverted[i].address;
	return 0;
}

UNWIND_FUNCTION __u64 unwind_load(struct unwind_state *state, enum saved_register saved)
{
	__u64 *value = &state->registers[saved == SAVED_FP ? REGISTER_FP : REGISTER_BASE];
	if (state->saved_at[saved] && !unwind_read(state, state->saved_at[saved], value, 8))
		*value = 0;
	state->saved_at[saved] = 0;
	return *value;
}

/* 0 if the register's value in this frame is not known. */
UNWIND_FUNCTION __u64 unwind_register(struct unwind_state *state, __u64 number)
{
	if (number == REGISTER_SP)
		return state->registers[REGISTER_SP];
	if (number == REGISTER_FP)
		return unwind_load(state, SAVED_FP);
	if (number == REGISTER_BASE)
		return unwind_load(state, SAVED_BASE);
	return state->interrupted ? state->registers[number & (UNWIND_X86_64 ? 15 : 31)] : 0;
}

UNWIND_FUNCTION enum walk_status unwind_return(struct unwind_state *state, __u64 cfa, __u64 address)
{
	address &= CODE_ADDRESS_MASK;
	if (!address)
		return state->chained ? WALK_CUT : WALK_WHOLE;
	if (address == state->trampoline)
		address = unwind_real_return(state, cfa - CALL_PUSHES);
	state->registers[REGISTER_PC] = address;
	state->registers[REGISTER_SP] = cfa;
	state->interrupted = 0;
	return address ? WALK_GOING : WALK_CUT;
}

UNWIND_FUNCTION enum walk_status unwind_signal_frame(struct unwind_state *state)
{
	state->saved_at[SAVED_FP] = state->saved_at[SAVED_BASE] = 0;
	state->interrupted = 1;
	state->chained = 0;
	return unwind_read(state, state->registers[REGISTER_SP] + SIGNAL_REGISTERS_OFFSET,
			   state->registers, sizeof state->registers)
		       ? WALK_GOING
		       : WALK_CUT;
}

/* For code that no table describes. */
UNWIND_FUNCTION enum walk_status unwind_by_frame_pointer(struct unwind_state *state)
{
	__u64 words[2];
	if (unwind_read(state, state->registers[REGISTER_PC], words, 8) &&
	    words[0] == SIGRETURN_CODE)
		return unwind_signal_frame(state);

	/* A zero ends a chain of frame pointers; without a chain it may be any value. */
	__u64 frame = unwind_load(state, SAVED_FP);
	if (!frame)
		return state->chained ? WALK_WHOLE : WALK_CUT;
	if (frame & 7 || frame < state->registers[REGISTER_SP] ||
	    !unwind_read(state, frame, words, sizeof words))
		return WALK_CUT;
	state->registers[REGISTER_FP] = words[0];
	state->chained = 1;
	return unwind_return(state, frame + sizeof words, words[1]);
}

/* 0 if it cannot be found. */
UNWIND_FUNCTION __u64 unwind_cfa(struct unwind_state *state, const struct unwind_rule *rule)
{
	__u64 cfa = unwind_register(state, rule->cfa_register);
	if (!cfa)
		return 0;
	cfa += rule->offset;
	if (rule->kind == RULE_PLT)
		return (state->registers[REGISTER_PC] & 15) >= rule->addend ? cfa + 8 : cfa;
	if (rule->kind == RULE_INDIRECT)
		return unwind_read(state, cfa, &cfa, 8) ? cfa + rule->addend : 0;
	return cfa;
}

UNWIND_FUNCTION void unwind_restore(struct unwind_state *state, const struct unwind_rule *rule,
				    enum saved_register saved, __u64 cfa)
{
	__u8 kind = rule->place_kinds[saved];
	if (kind == PLACE_AT_CFA)
		state->saved_at[saved] = cfa + 8L * rule->places[saved];
	else if (kind == PLACE_AT_FP)
		state->saved_at[saved] = state->registers[REGISTER_FP] + 8L * rule->places[saved];
	else if (kind != PLACE_UNCHANGED)
		state->saved_at[saved] = ~0ULL;
}

/* Moves from a frame to its caller, by the rule for unwind_address(). */
UNWIND_FUNCTION enum walk_status unwind_step(struct unwind_state *state,
					     const struct unwind_rule *rule)
{
	if (rule->kind == RULE_NONE)
		return unwind_by_frame_pointer(state);
	if (rule->kind == RULE_SIGNAL)
		return unwind_signal_frame(state);
	if (rule->kind >= RULE_OUTERMOST)
		return rule->kind == RULE_UNUSABLE ? WALK_CUT : WALK_WHOLE;

	__u64 cfa = unwind_cfa(state, rule), address;
	if (!cfa)
		return WALK_CUT;
	if (rule->place_kinds[SAVED_RETURN] == PLACE_REGISTER) {
		address = unwind_register(state, rule->places[SAVED_RETURN]);
		if (!address)
			return WALK_CUT;
	} else if (!unwind_read(state, cfa + 8L * rule->places[SAVED_RETURN], &address, 8)) {
		return WALK_CUT;
	}
	unwind_restore(state, rule, SAVED_BASE, cfa);
	unwind_restore(state, rule, SAVED_FP, cfa);
	state->chained = 0;
	return unwind_return(state, cfa, address);
}
