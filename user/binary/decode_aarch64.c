#ifdef __aarch64__
/*
 * A64 has few encoding groups, and which registers an instruction writes follows from its group.
 * What the kernel does with each follows arch/arm64/kernel/probes/decode-insn.c.
 */
#include "binary/decode.h"

#include <glib.h>
#include <string.h>

#define WIDTH 4
#define ZERO_OR_SP 31

struct decoder {
	char unused;
};

struct decoder *decoder_create(void)
{
	return g_new0(struct decoder, 1);
}

void decoder_destroy(struct decoder *decoder)
{
	g_free(decoder);
}

static uint32_t bits(uint32_t word, unsigned lowest, unsigned count)
{
	return word >> lowest & ((1u << count) - 1);
}

static int64_t signed_bits(uint32_t word, unsigned lowest, unsigned count)
{
	int64_t sign = INT64_C(1) << (count - 1);
	return (bits(word, lowest, count) ^ sign) - sign;
}

/* For the fields in which 31 means zero, not sp. */
static uint8_t general(uint32_t number)
{
	return number == ZERO_OR_SP ? NO_REGISTER : number;
}

static void write_to(struct instruction *instruction, uint8_t number)
{
	if (number == NO_REGISTER)
		return;
	instruction->destination = number;
	instruction->written |= REGISTER_BIT(number);
}

static void copy(struct instruction *instruction, uint8_t base, int64_t displacement)
{
	instruction->operation = OPERATION_COPY;
	instruction->base = base;
	instruction->displacement = (int32_t)displacement;
}

static void decode_immediate_operation(uint32_t word, struct instruction *instruction)
{
	uint8_t destination = bits(word, 0, 5);
	bool wide = bits(word, 31, 1);
	if ((word & 0x1f000000) == 0x10000000) { /* adr, adrp */
		uint64_t distance = signed_bits(word, 5, 19) * 4 + bits(word, 29, 2);
		instruction->target =
			wide ? (instruction->address & ~UINT64_C(0xfff)) + (distance << 12)
			     : instruction->address + distance;
		instruction->operation = wide ? OPERATION_PAGE : OPERATION_OTHER;
		instruction->probing = PROBING_EMULATED;
	} else if ((word & 0x3f800000) == 0x11000000) { /* add, sub */
		int64_t amount = (int64_t)bits(word, 10, 12) << (12 * bits(word, 22, 1));
		if (wide)
			copy(instruction, bits(word, 5, 5), bits(word, 30, 1) ? -amount : amount);
		write_to(instruction, destination);
		return;
	} else if ((word & 0xff800000) == 0x92000000 && destination == STACK_POINTER) { /* and */
		instruction->operation = OPERATION_ADJUST;
		write_to(instruction, destination);
	}
	write_to(instruction, general(destination));
}

static void decode_register_operation(uint32_t word, struct instruction *instruction)
{
	uint8_t destination = bits(word, 0, 5), first = bits(word, 5, 5);
	if ((word & 0x1fe00000) == 0x1a400000) /* conditional compare */
		return;
	bool extended_sum = (word & 0xbfe00000) == 0x8b200000; /* only this one can name sp */
	write_to(instruction, extended_sum ? destination : general(destination));
	if ((word & 0xffe0ffe0) == 0xaa0003e0 && bits(word, 16, 5) != ZERO_OR_SP) { /* mov */
		copy(instruction, bits(word, 16, 5), 0);
	} else if (extended_sum || (word & 0xbf200000) == 0x8b000000) {
		copy(instruction, extended_sum ? first : general(first), 0);
		instruction->indexed = true;
		if (first == destination)
			instruction->operation = OPERATION_ADJUST;
	}
}

static void decode_hint(uint32_t word, struct instruction *instruction)
{
	enum {
		NOP = 0,
		XPACLRI = 7,
		PACIAZ = 24,
		AUTIBSP = 31,
		BTI = 32,
		BTI_JC = 38
	};
	uint32_t hint = bits(word, 5, 7);
	if (hint == NOP)
		instruction->operation = OPERATION_NOP;
	else if (hint == XPACLRI || (hint >= PACIAZ && hint <= AUTIBSP))
		instruction->written = REGISTER_BIT(LINK_REGISTER);
	else if (hint < BTI || hint > BTI_JC)
		instruction->probing = PROBING_NEVER;
}

static void decode_system(uint32_t word, struct instruction *instruction)
{
	if ((word & 0xfffff01f) == 0xd503201f) {
		decode_hint(word, instruction);
	} else if ((word & 0xffe0001f) == 0xd4000001) {
		instruction->operation = OPERATION_SYSTEM_CALL;
		instruction->probing = PROBING_NEVER;
		write_to(instruction, 0);
	} else if ((word & 0xff000000) == 0xd4000000) {
		instruction->flow = FLOW_TRAP;
		instruction->probing = PROBING_NEVER;
	} else if ((word & 0xfff00000) == 0xd5300000) { /* mrs */
		write_to(instruction, general(bits(word, 0, 5)));
	} else {
		instruction->probing = PROBING_NEVER;
	}
}

static void decode_register_branch(uint32_t word, struct instruction *instruction)
{
	uint32_t kind = bits(word, 21, 3);
	bool authenticates = bits(word, 11, 1);
	instruction->base = general(bits(word, 5, 5));
	if (kind == 2 && (authenticates || instruction->base == LINK_REGISTER))
		instruction->flow = FLOW_RETURN;
	else
		instruction->flow = kind == 1 ? FLOW_INDIRECT_CALL : FLOW_INDIRECT_JUMP;
	/* The kernel does not know these for branches, and would go on after them. */
	if (authenticates || kind > 2)
		instruction->probing = PROBING_NEVER;
}

static void decode_branch(uint32_t word, struct instruction *instruction)
{
	instruction->probing = PROBING_EMULATED;
	instruction->flow = FLOW_BRANCH;
	int64_t distance = signed_bits(word, 5, 19);
	if ((word & 0x7c000000) == 0x14000000) {
		instruction->flow = bits(word, 31, 1) ? FLOW_CALL : FLOW_JUMP;
		distance = signed_bits(word, 0, 26);
	} else if ((word & 0xff000000) == 0x54000000) {
		if (bits(word, 1, 3) == 7)
			instruction->flow = FLOW_JUMP;
		else
			instruction->condition = CONDITION_CODE + bits(word, 0, 4);
		if (bits(word, 4, 1))
			instruction->probing = PROBING_NEVER;
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
		distance = signed_bits(word, 5, 14);
	} else if ((word & 0x7e000000) != 0x34000000) { /* not cbz or cbnz either */
		decode_register_branch(word, instruction);
		return;
	}
	instruction->target = instruction->address + distance * WIDTH;
}

static void transfer(struct instruction *instruction, uint32_t word, bool loads)
{
	instruction->operation = loads ? OPERATION_LOAD : OPERATION_STORE;
	if (bits(word, 26, 1)) /* of a vector register */
		return;
	if (loads)
		write_to(instruction, general(bits(word, 0, 5)));
	else
		instruction->source = general(bits(word, 0, 5));
}

enum indexing {
	INDEX_OFFSET,
	INDEX_BEFORE,
	INDEX_AFTER
};

static void address(struct instruction *instruction, int64_t offset, enum indexing indexing)
{
	instruction->displacement = indexing == INDEX_AFTER ? 0 : (int32_t)offset;
	if (indexing != INDEX_OFFSET && instruction->base == STACK_POINTER)
		instruction->stack_change = (int16_t)offset;
	else if (indexing != INDEX_OFFSET)
		instruction->written |= REGISTER_BIT(instruction->base);
}

static void decode_pair(uint32_t word, struct instruction *instruction)
{
	static const enum indexing indexings[] = { INDEX_OFFSET, INDEX_AFTER, INDEX_OFFSET,
						   INDEX_BEFORE };
	bool vector = bits(word, 26, 1), loads = bits(word, 22, 1);
	unsigned scale = 2 + (vector ? bits(word, 30, 2) : bits(word, 31, 1));
	if (loads && !vector)
		write_to(instruction, general(bits(word, 10, 5)));
	transfer(instruction, word, loads);
	address(instruction, signed_bits(word, 15, 7) * (1 << scale), indexings[bits(word, 23, 2)]);
}

static void decode_single(uint32_t word, struct instruction *instruction)
{
	static const enum indexing indexings[] = { INDEX_OFFSET, INDEX_AFTER, INDEX_OFFSET,
						   INDEX_BEFORE };
	bool vector = bits(word, 26, 1);
	uint32_t size = bits(word, 30, 2), kind = bits(word, 22, 2);
	bool atomic = !bits(word, 24, 1) && bits(word, 21, 1) && bits(word, 10, 2) != 2;
	if (atomic || vector || size != 3 || kind != 2) /* not a prefetch */
		transfer(instruction, word, atomic || (vector ? kind & 1 : kind));
	if (bits(word, 24, 1))
		address(instruction, bits(word, 10, 12) << (vector && kind > 1 ? 4 : size),
			INDEX_OFFSET);
	else if (!bits(word, 21, 1))
		address(instruction, signed_bits(word, 12, 9), indexings[bits(word, 10, 2)]);
	else
		instruction->indexed = !atomic;
}

static void decode_memory(uint32_t word, struct instruction *instruction)
{
	instruction->uses_memory = true;
	instruction->base = bits(word, 5, 5);
	if ((word & 0x3b000000) == 0x18000000) { /* a literal */
		instruction->base = NO_REGISTER;
		instruction->target = instruction->address + signed_bits(word, 5, 19) * WIDTH;
		instruction->probing = PROBING_NEVER;
		transfer(instruction, word, true);
	} else if ((word & 0x3a000000) == 0x28000000) {
		decode_pair(word, instruction);
	} else if ((word & 0x3a000000) == 0x38000000) {
		decode_single(word, instruction);
	} else if ((word & 0x3f800000) == 0x08000000) {
		instruction->operation = OPERATION_EXCLUSIVE;
		instruction->probing = PROBING_NEVER;
	} else if ((word & 0x3fa00000) == 0x08800000) { /* ldar, stlr */
		transfer(instruction, word, bits(word, 22, 1));
	} else { /* cas, vector structures, memory copies and tags: not worth describing */
		instruction->operation = OPERATION_SLOW;
		if ((word & 0x3b000000) == 0x19000000)
			instruction->probing = PROBING_NEVER;
	}
}

static void decode_vector_operation(uint32_t word, struct instruction *instruction)
{
	uint32_t conversion = bits(word, 16, 3);
	bool to_integer = (word & 0x7f20fc00) == 0x1e200000 && conversion != 2 && conversion != 3 &&
			  conversion != 7;
	if (to_integer || (word & 0xbfe0ec00) == 0x0e002c00) /* or smov, umov */
		write_to(instruction, general(bits(word, 0, 5)));
}

static void decode_scalable(uint32_t word, struct instruction *instruction)
{
	instruction->operation = OPERATION_SLOW;
	if ((word & 0xffa0f81f) == 0x0420501f) { /* addvl or addpl to sp */
		instruction->operation = OPERATION_ADJUST;
		write_to(instruction, STACK_POINTER);
	}
}

bool decode(struct decoder *decoder, struct code code, struct instruction *instruction)
{
	uint32_t word;
	if (code.size < WIDTH || code.address % WIDTH)
		return false;
	memcpy(&word, code.bytes, WIDTH);
	*instruction = (struct instruction){ .address = code.address,
					     .length = WIDTH,
					     .destination = NO_REGISTER,
					     .source = NO_REGISTER,
					     .base = NO_REGISTER };
	uint32_t group = bits(word, 25, 4);
	if ((group & 0xe) == 8) {
		decode_immediate_operation(word, instruction);
	} else if ((word & 0xfe000000) == 0xd4000000) {
		decode_system(word, instruction);
	} else if ((group & 0xe) == 0xa) {
		decode_branch(word, instruction);
	} else if ((group & 5) == 4) {
		decode_memory(word, instruction);
	} else if ((group & 7) == 5) {
		decode_register_operation(word, instruction);
	} else if ((group & 7) == 7) {
		decode_vector_operation(word, instruction);
	} else if (group == 2 || (!group && bits(word, 31, 1))) {
		decode_scalable(word, instruction);
	} else {
		instruction->flow = FLOW_TRAP;
		instruction->probing = PROBING_NEVER;
		return word >> 16 == 0; /* udf */
	}
	return true;
}

void search_branches(struct code code, candidate_found *found, void *context)
{
	for (; code.size >= WIDTH; code = code_from(code, code.address + WIDTH)) {
		struct instruction instruction;
		if ((code.bytes[3] & 0x1c) == 0x14 && decode(NULL, code, &instruction) &&
		    instruction.target)
			found(context, code.address, instruction.target);
	}
}

void search_stack_loads(struct code code, candidate_found *found, void *context)
{
	for (; code.size >= WIDTH; code = code_from(code, code.address + WIDTH)) {
		uint32_t word;
		memcpy(&word, code.bytes, WIDTH);
		uint32_t from = bits(word, 5, 5);
		bool copies = (word & 0xbf80001f) == 0x9100001f && from != STACK_POINTER &&
			      from != FRAME_POINTER;
		if (copies || (word & 0xffe0001f) == 0x8b20001f)
			found(context, code.address, 0);
	}
}
#endif
