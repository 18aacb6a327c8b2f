/* Machine instructions, reduced to what is the same on every architecture. */
#pragma once

#include "site.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* General registers go by their number in the encoding; a mask has one bit for each. */
#define REGISTER_BIT(number) (UINT32_C(1) << (number))
#define NO_REGISTER 0xff

#ifdef __x86_64__
#define SHORTEST_INSTRUCTION 1
#define STACK_POINTER 4
#define FRAME_POINTER 5
#define LINK_REGISTERS 0u
#define FIRST_ARGUMENT 7
#define ARGUMENT_REGISTERS 0x3c6u /* rcx, rdx, rsi, rdi, r8, r9 */
#define RESULT_REGISTERS 0x5u	  /* rax, rdx */
#define STUB_REGISTERS 0x800u	  /* r11: what a PLT stub may write */
#define RETURN_ADDRESS_SIZE 8	  /* what a call pushes */
/* Whether a switch adds its table's entry to the address of a case. */
#define TABLES_COUNT_FROM_LABELS false
#else
#define SHORTEST_INSTRUCTION 4
#define STACK_POINTER 31
#define FRAME_POINTER 29
#define LINK_REGISTER 30
#define LINK_REGISTERS REGISTER_BIT(LINK_REGISTER)
#define FIRST_ARGUMENT 0
#define ARGUMENT_REGISTERS 0xffu
#define RESULT_REGISTERS 0x3u
#define STUB_REGISTERS 0x30000u
#define RETURN_ADDRESS_SIZE 0
#define TABLES_COUNT_FROM_LABELS true
#endif

enum flow {
	FLOW_NEXT,
	FLOW_JUMP,
	FLOW_BRANCH, /* to .target, or on */
	FLOW_CALL,
	FLOW_INDIRECT_JUMP, /* to .base, or with .uses_memory through the memory operand */
	FLOW_INDIRECT_CALL,
	FLOW_RETURN,
	FLOW_TRAP,
};

/* What the kernel does with an instruction that a uprobe has replaced. */
enum probing {
	PROBING_STEPPED,
	PROBING_EMULATED,
	PROBING_NEVER, /* it refuses, or the instruction would behave differently */
};

enum operation {
	OPERATION_OTHER,
	OPERATION_NOP,
	OPERATION_COPY,	  /* destination = base + displacement, plus an index if .indexed */
	OPERATION_LOAD,	  /* destination = the memory operand */
	OPERATION_STORE,  /* the memory operand = source */
	OPERATION_ADJUST, /* destination moves by an amount known only at run time */
	OPERATION_PAGE, /* destination = .target, the page of an address that is completed later */
	OPERATION_SYSTEM_CALL,
	OPERATION_EXCLUSIVE, /* begins or ends a sequence that any trap makes fail */
	OPERATION_SLOW,	     /* may take far longer than its neighbours */
	OPERATION_UNLIKELY,  /* valid, but far more often data than code */
};

struct instruction {
	uint64_t address;
	/* A direct branch's destination, or the fixed address that an operand names; else 0. */
	uint64_t target;
	uint32_t written;     /* a mask of registers; what a callee writes is left out */
	int32_t displacement; /* from .base, before .stack_change */
	int16_t stack_change; /* by a push or a pop */
	uint8_t length;
	uint8_t flow, probing, operation;
	/* For FLOW_BRANCH, when it is taken; CONDITION_ALWAYS if the flags do not tell. */
	uint8_t condition;
	uint8_t destination, source, base; /* or NO_REGISTER */
	bool uses_memory;		   /* at base + displacement, or at .target */
	bool indexed;
};

static inline uint64_t instruction_end(const struct instruction *instruction)
{
	return instruction->address + instruction->length;
}

static inline bool instruction_is_call(const struct instruction *instruction)
{
	return instruction->flow == FLOW_CALL || instruction->flow == FLOW_INDIRECT_CALL;
}

static inline bool instruction_is_jump(const struct instruction *instruction)
{
	return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
}

static inline bool instruction_falls_through(const struct instruction *instruction)
{
	return instruction->flow == FLOW_NEXT || instruction->flow == FLOW_BRANCH ||
	       instruction_is_call(instruction);
}

/* It takes a few cycles, and then the next one runs. */
static inline bool instruction_is_brief(const struct instruction *instruction)
{
	return instruction->flow == FLOW_NEXT && instruction->operation < OPERATION_SYSTEM_CALL;
}

/* Bytes of code, and the address of the first. */
struct code {
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
};

/* What remains from address on, which must lie inside. */
static inline struct code code_from(struct code code, uint64_t address)
{
	size_t skipped = address - code.address;
	return (struct code){ code.bytes + skipped, code.size - skipped, address };
}

static inline bool code_holds(struct code code, uint64_t address)
{
	return address - code.address < code.size;
}

struct decoder;

struct decoder *decoder_create(void);
void decoder_destroy(struct decoder *decoder);

/* Decodes the first instruction. False if there is no valid one. */
bool decode(struct decoder *decoder, struct code code, struct instruction *instruction);

/*
 * The two searches below are quick because they do not know where instructions begin: they report
 * every true place, and some false ones.
 */
typedef void candidate_found(void *context, uint64_t address, uint64_t target);

/* Direct calls, direct jumps, and calls, jumps or loads through a slot at a fixed address. */
void search_branches(struct code code, candidate_found *found, void *context);
/* Instructions that load the stack pointer from anything but itself or the frame pointer. */
void search_stack_loads(struct code code, candidate_found *found, void *context);
