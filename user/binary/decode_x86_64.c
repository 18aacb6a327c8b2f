#ifdef __x86_64__
#include "binary/decode.h"

#include "base/id_map.h"

#include <Zydis/Zydis.h>
#include <glib.h>
#include <string.h>

#define LONGEST_HEAD 7

/* Where in an instruction a number lies. */
struct field {
	uint8_t offset, size;
};

enum number_use {
	NUMBER_UNUSED,
	NUMBER_DISPLACEMENT,
	NUMBER_NEGATED_DISPLACEMENT,
	NUMBER_RELATIVE_TARGET,
	NUMBER_ABSOLUTE_TARGET,
};

/*
 * What all instructions have in common whose head, the bytes before any displacement or immediate,
 * is the same. A program has a few thousand heads, so Zydis sees one instruction in fifty.
 */
struct form {
	struct instruction instruction;
	struct field number;
	struct field stored; /* a constant that is stored on the stack, and may be an address */
	uint8_t number_use;
};

struct decoder {
	ZydisDecoder zydis;
	struct id_map heads; /* to 1 + the index in forms */
	GArray *forms;
	/* Where to start looking: the least head length seen, by the first two bytes. */
	uint8_t shortest_head[1 << 16];
};

struct decoder *decoder_create(void)
{
	struct decoder *decoder = g_new0(struct decoder, 1);
	ZydisDecoderInit(&decoder->zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	decoder->forms = g_array_new(false, false, sizeof(struct form));
	return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
	id_map_clear(&decoder->heads);
	g_array_unref(decoder->forms);
	g_free(decoder);
}

static uint8_t register_number(ZydisRegister name)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return NO_REGISTER;
	return whole - ZYDIS_REGISTER_RAX;
}

static uint8_t operand_register(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? register_number(operand->reg.value)
							    : NO_REGISTER;
}

static bool has_refused_prefix(const ZydisDecodedInstruction *raw)
{
	/* es, cs, ss, ds, lock */
	static const uint8_t refused[] = { 0x26, 0x2e, 0x36, 0x3e, 0xf0 };
	for (size_t i = 0; i < raw->raw.prefix_count; i++)
		if (memchr(refused, raw->raw.prefixes[i].value, sizeof refused))
			return true;
	return false;
}

static bool is_repeated(const ZydisDecodedInstruction *raw)
{
	return raw->attributes &
	       (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
}

/* Follows arch/x86/kernel/uprobes.c. */
static enum probing probing_of(const ZydisDecodedInstruction *raw, const struct instruction *known)
{
	/* The kernel reads a VEX or EVEX opcode as a one-byte one, perhaps as a branch. */
	if (raw->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY || has_refused_prefix(raw))
		return PROBING_NEVER;
	/* A step ends after one round of a rep, and a new thread would start in the copy. */
	if (is_repeated(raw) || known->operation == OPERATION_SYSTEM_CALL ||
	    known->operation == OPERATION_UNLIKELY || known->flow == FLOW_TRAP)
		return PROBING_NEVER;
	switch (raw->mnemonic) {
	case ZYDIS_MNEMONIC_PUSHF: /* would show the trap flag */
	case ZYDIS_MNEMONIC_PUSHFQ:
	case ZYDIS_MNEMONIC_POPF:
	case ZYDIS_MNEMONIC_POPFQ:
	case ZYDIS_MNEMONIC_CPUID: /* a hypervisor may lose the step */
	case ZYDIS_MNEMONIC_XBEGIN:
	case ZYDIS_MNEMONIC_XEND:
	case ZYDIS_MNEMONIC_XGETBV:
	case ZYDIS_MNEMONIC_RDTSCP:
	case ZYDIS_MNEMONIC_RDPKRU:
	case ZYDIS_MNEMONIC_WRPKRU:
		return PROBING_NEVER;
	default:
		break;
	}
	bool one_byte = raw->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;
	/* Kernels step a long nop, emulate it, or make it a call that overwrites the red zone. */
	if (!one_byte && known->operation == OPERATION_NOP)
		return PROBING_NEVER;
	if (one_byte && raw->opcode == 0x90) /* xchg %rax,%r8 would be emulated as a nop */
		return raw->raw.rex.B ? PROBING_NEVER : PROBING_EMULATED;
	if (one_byte && (raw->opcode & 0xf8) == 0x50)
		return raw->length == 1 || (raw->length == 2 && raw->raw.prefixes[0].value == 0x41)
			       ? PROBING_EMULATED
			       : PROBING_STEPPED;
	if (known->flow == FLOW_JUMP || known->flow == FLOW_CALL || known->condition)
		return raw->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE ||
				       raw->raw.prefixes[0].value == 0x66
			       ? PROBING_NEVER
			       : PROBING_EMULATED;
	return PROBING_STEPPED;
}

static enum flow flow_of(const ZydisDecodedInstruction *raw)
{
	bool direct = raw->raw.imm[0].is_relative;
	switch (raw->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_CALL:
		return direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
	case ZYDIS_MNEMONIC_RET:
		return raw->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ? FLOW_TRAP : FLOW_RETURN;
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_IRETQ:
		return FLOW_TRAP;
	default:
		return direct ? FLOW_BRANCH : FLOW_NEXT;
	}
}

static bool is_unlikely(const ZydisDecodedInstruction *raw)
{
	switch (raw->meta.category) {
	case ZYDIS_CATEGORY_IO:
	case ZYDIS_CATEGORY_IOSTRINGOP:
	case ZYDIS_CATEGORY_INTERRUPT:
		return true;
	default:
		break;
	}
	if (raw->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED)
		return true;
	if (raw->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT)
		return false;
	/* Two zero bytes, a load of a segment register, enter, cli and sti. */
	return (raw->opcode == 0 && !raw->raw.modrm.mod && !raw->raw.modrm.reg &&
		!raw->raw.modrm.rm) ||
	       raw->opcode == 0x8e || raw->opcode == 0xc8 || (raw->opcode & 0xfe) == 0xfa;
}

static void use_number(struct form *form, uint8_t offset, uint8_t bits, enum number_use use)
{
	form->number = (struct field){ offset, bits / 8 };
	form->number_use = bits ? use : NUMBER_UNUSED;
}

static void describe_memory(struct form *form, const ZydisDecodedInstruction *raw,
			    const ZydisDecodedOperandMem *memory)
{
	struct instruction *instruction = &form->instruction;
	instruction->uses_memory = memory->type != ZYDIS_MEMOP_TYPE_AGEN;
	instruction->indexed = memory->index != ZYDIS_REGISTER_NONE;
	if (memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS)
		return;
	instruction->base = register_number(memory->base);
	use_number(form, raw->raw.disp.offset, raw->raw.disp.size,
		   memory->base == ZYDIS_REGISTER_RIP	 ? NUMBER_RELATIVE_TARGET
		   : memory->base == ZYDIS_REGISTER_NONE ? NUMBER_ABSOLUTE_TARGET
							 : NUMBER_DISPLACEMENT);
}

static void describe_operands(struct form *form, const ZydisDecodedInstruction *raw,
			      const ZydisDecodedOperand *operands)
{
	for (size_t i = 0; i < raw->operand_count; i++) {
		const ZydisDecodedOperand *operand = &operands[i];
		uint8_t number = operand_register(operand);
		bool visible = i < raw->operand_count_visible;
		if (number != NO_REGISTER && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    (visible || number != STACK_POINTER))
			form->instruction.written |= REGISTER_BIT(number);
		if (visible && operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
			describe_memory(form, raw, &operand->mem);
	}
}

static void describe_move(struct form *form, const ZydisDecodedInstruction *raw,
			  const ZydisDecodedOperand *operands)
{
	struct instruction *instruction = &form->instruction;
	uint8_t source = operand_register(&operands[1]);
	if (operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY) {
		instruction->operation = OPERATION_STORE;
		instruction->source = source;
		if (raw->raw.imm[0].size == 32 &&
		    (instruction->base == STACK_POINTER || instruction->base == FRAME_POINTER))
			form->stored = (struct field){ raw->raw.imm[0].offset, 4 };
	} else if (instruction->uses_memory) {
		instruction->operation = OPERATION_LOAD;
	} else if (source != NO_REGISTER && raw->operand_width == 64) {
		instruction->operation = OPERATION_COPY;
		instruction->base = source;
	} else if (raw->raw.imm[0].size >= 32) {
		/* How code at a fixed address takes the address of something. */
		use_number(form, raw->raw.imm[0].offset, raw->raw.imm[0].size,
			   NUMBER_ABSOLUTE_TARGET);
	}
}

static void describe_sum(struct form *form, const ZydisDecodedInstruction *raw,
			 const ZydisDecodedOperand *operands)
{
	struct instruction *instruction = &form->instruction;
	if (instruction->destination == NO_REGISTER || raw->operand_width != 64)
		return;
	if (raw->mnemonic == ZYDIS_MNEMONIC_AND || !raw->raw.imm[0].size) {
		instruction->operation = OPERATION_ADJUST;
		instruction->source = operand_register(&operands[1]);
		return;
	}
	instruction->operation = OPERATION_COPY;
	instruction->base = instruction->destination;
	use_number(form, raw->raw.imm[0].offset, raw->raw.imm[0].size,
		   raw->mnemonic == ZYDIS_MNEMONIC_ADD ? NUMBER_DISPLACEMENT
						       : NUMBER_NEGATED_DISPLACEMENT);
}

static void describe_operation(struct form *form, const ZydisDecodedInstruction *raw,
			       const ZydisDecodedOperand *operands)
{
	struct instruction *instruction = &form->instruction;
	switch (raw->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
		*form = (struct form){ .instruction = { .operation = OPERATION_NOP,
							.destination = NO_REGISTER,
							.source = NO_REGISTER,
							.base = NO_REGISTER } };
		break;
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVSXD:
		describe_move(form, raw, operands);
		break;
	case ZYDIS_MNEMONIC_LEA:
		if (raw->operand_width == 64)
			instruction->operation = OPERATION_COPY;
		break;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_AND:
		describe_sum(form, raw, operands);
		break;
	case ZYDIS_MNEMONIC_LEAVE:
		instruction->operation = OPERATION_COPY;
		instruction->destination = STACK_POINTER;
		instruction->written |= REGISTER_BIT(STACK_POINTER);
		instruction->base = FRAME_POINTER;
		instruction->displacement = 8;
		break;
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		instruction->stack_change = (int16_t)(-raw->operand_width / 8);
		instruction->source = operand_register(&operands[0]);
		break;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		instruction->stack_change = (int16_t)(raw->operand_width / 8);
		break;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
	case ZYDIS_MNEMONIC_INT:
		instruction->operation = OPERATION_SYSTEM_CALL;
		instruction->written |= REGISTER_BIT(0);
		break;
	case ZYDIS_MNEMONIC_CPUID:
	case ZYDIS_MNEMONIC_RDRAND:
	case ZYDIS_MNEMONIC_RDSEED:
	case ZYDIS_MNEMONIC_TPAUSE:
	case ZYDIS_MNEMONIC_UMWAIT:
		instruction->operation = OPERATION_SLOW;
		break;
	default:
		if (is_unlikely(raw))
			instruction->operation = OPERATION_UNLIKELY;
		else if (is_repeated(raw))
			instruction->operation = OPERATION_SLOW;
	}
}

static bool has_condition_code(const ZydisDecodedInstruction *raw)
{
	return (raw->opcode & 0xf0) == (raw->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ? 0x70 : 0x80);
}

static struct form form_of(const ZydisDecodedInstruction *raw, const ZydisDecodedOperand *operands)
{
	struct form form = { .instruction = { .destination = NO_REGISTER,
					      .source = NO_REGISTER,
					      .base = NO_REGISTER } };
	struct instruction *instruction = &form.instruction;
	uint8_t first = raw->operand_count_visible ? operand_register(&operands[0]) : NO_REGISTER;
	if (first != NO_REGISTER && operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
		instruction->destination = first;
	describe_operands(&form, raw, operands);
	describe_operation(&form, raw, operands);
	instruction->length = raw->length;
	instruction->flow = flow_of(raw);
	if (raw->raw.imm[0].is_relative)
		use_number(&form, raw->raw.imm[0].offset, raw->raw.imm[0].size,
			   NUMBER_RELATIVE_TARGET);
	if (instruction->flow == FLOW_BRANCH && has_condition_code(raw))
		instruction->condition = CONDITION_CODE + (raw->opcode & 0xf);
	if (instruction->flow != FLOW_NEXT && first != NO_REGISTER)
		instruction->base = first;
	instruction->probing = probing_of(raw, instruction);
	return form;
}

static int64_t read_number(const uint8_t *bytes, struct field field)
{
	const uint8_t *at = bytes + field.offset;
	int32_t word;
	int64_t quad;
	switch (field.size) {
	case 1:
		return (int8_t)at[0];
	case 2:
		return (int16_t)(at[0] | at[1] << 8);
	case 4:
		memcpy(&word, at, sizeof word);
		return word;
	default:
		memcpy(&quad, at, sizeof quad);
		return quad;
	}
}

static void fill_in(const struct form *form, struct code code, struct instruction *instruction)
{
	*instruction = form->instruction;
	instruction->address = code.address;
	if (form->stored.size)
		instruction->target = read_number(code.bytes, form->stored);
	if (form->number_use == NUMBER_UNUSED)
		return;
	uint64_t number = read_number(code.bytes, form->number);
	if (form->number_use == NUMBER_RELATIVE_TARGET)
		instruction->target = instruction_end(instruction) + number;
	else if (form->number_use == NUMBER_ABSOLUTE_TARGET)
		instruction->target = number;
	else
		instruction->displacement =
			(int32_t)(form->number_use == NUMBER_DISPLACEMENT ? number : -number);
}

static uint64_t head_key(uint64_t bytes, unsigned length)
{
	return bytes << (64 - 8 * length) | length;
}

static void remember(struct decoder *decoder, uint64_t bytes, const ZydisDecodedInstruction *raw,
		     const struct form *form)
{
	uint8_t length = raw->raw.disp.size	? raw->raw.disp.offset
			 : raw->raw.imm[0].size ? raw->raw.imm[0].offset
						: raw->length;
	/* A 3DNow! opcode follows the displacement. */
	if (length > LONGEST_HEAD || raw->encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW)
		return;
	uint32_t *id = id_map_slot(&decoder->heads, head_key(bytes, length));
	if (!*id)
		*id = g_array_append_vals(decoder->forms, form, 1)->len;
	uint8_t *shortest = &decoder->shortest_head[(uint16_t)bytes];
	if (!*shortest || length < *shortest)
		*shortest = length;
}

/* No head is the start of another, so the first that matches is right. */
static const struct form *recall(struct decoder *decoder, uint64_t bytes)
{
	uint8_t *shortest = &decoder->shortest_head[(uint16_t)bytes];
	for (unsigned length = MAX(*shortest, 1); length <= LONGEST_HEAD; length++) {
		uint32_t id = id_map_get(&decoder->heads, head_key(bytes, length));
		if (id)
			return &g_array_index(decoder->forms, struct form, id - 1);
	}
	return NULL;
}

bool decode(struct decoder *decoder, struct code code, struct instruction *instruction)
{
	uint64_t bytes = 0;
	if (code.size >= sizeof bytes)
		memcpy(&bytes, code.bytes, sizeof bytes);
	else if (code.size)
		memcpy(&bytes, code.bytes, code.size);
	const struct form *known = recall(decoder, bytes);
	if (known && known->instruction.length <= code.size) {
		fill_in(known, code, instruction);
		return true;
	}
	ZydisDecodedInstruction raw;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	if (!code.size || ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder->zydis, code.bytes, code.size,
							     &raw, operands)))
		return false;
	struct form form = form_of(&raw, operands);
	remember(decoder, bytes, &raw, &form);
	fill_in(&form, code, instruction);
	return true;
}

/* The searches look at sixteen places at once, and then closely at those that may match. */
typedef uint8_t lanes __attribute__((vector_size(16), aligned(1)));
typedef char lane_flags __attribute__((vector_size(16)));
#define LOOKAHEAD 8

static inline __attribute__((always_inline)) void
search(struct code code, lane_flags (*may_match)(const uint8_t *),
       bool (*matches)(const uint8_t *, uint64_t, uint64_t *), candidate_found *found,
       void *context)
{
	for (size_t at = 0; at < code.size; at += sizeof(lanes)) {
		const uint8_t *bytes = code.bytes + at;
		uint8_t last[sizeof(lanes) + LOOKAHEAD];
		if (code.size - at < sizeof last)
			bytes = memcpy(memset(last, 0, sizeof last), bytes, code.size - at);
		for (unsigned hits = __builtin_ia32_pmovmskb128(may_match(bytes)); hits;
		     hits &= hits - 1) {
			unsigned lane = __builtin_ctz(hits);
			uint64_t address = code.address + at + lane, target = 0;
			if (matches(bytes + lane, address, &target))
				found(context, address, target);
		}
	}
}

static lane_flags may_branch(const uint8_t *bytes)
{
	lanes first = *(const lanes *)bytes, second = *(const lanes *)(bytes + 1);
	return (lane_flags)(((first & 0xfc) == 0xe8) | ((first & 0xf0) == 0x70) |
			    ((first == 0x0f) & ((second & 0xf0) == 0x80)) |
			    ((first == 0xff) & ((second == 0x15) | (second == 0x25))) |
			    ((first == 0x8b) & ((second & 0xc7) == 0x05)));
}

static bool branches(const uint8_t *bytes, uint64_t address, uint64_t *target)
{
	struct field field = { 1, 1 };
	if (bytes[0] == 0x0f || bytes[0] == 0xff || bytes[0] == 0x8b)
		field = (struct field){ 2, 4 };
	else if (bytes[0] == 0xe8 || bytes[0] == 0xe9)
		field.size = 4;
	*target = address + field.offset + field.size + read_number(bytes, field);
	return bytes[0] != 0xea;
}

void search_branches(struct code code, candidate_found *found, void *context)
{
	search(code, may_branch, branches, found, context);
}

/* mov, lea and xchg with %rsp on either side, and pop %rsp before another pop or a ret. */
static lane_flags may_load_stack(const uint8_t *bytes)
{
	lanes rex = *(const lanes *)bytes, opcode = *(const lanes *)(bytes + 1),
	      modrm = *(const lanes *)(bytes + 2);
	lane_flags to_reg = (lane_flags)(((rex & 0xfc) == 0x48) & ((modrm & 0x38) == 0x20) &
					 ((opcode == 0x8b) | (opcode == 0x8d) | (opcode == 0x87)));
	lane_flags to_rm = (lane_flags)(((rex & 0xf9) == 0x48) & ((modrm & 0xc7) == 0xc4) &
					((opcode == 0x89) | (opcode == 0x87)));
	lane_flags popped = (lane_flags)((rex != 0x41) & (opcode == 0x5c) &
					 (((modrm & 0xf8) == 0x58) | (modrm == 0xc3)));
	return to_reg | to_rm | popped | (lane_flags)((rex == 0x48) & (opcode == 0x94));
}

static bool loads_stack(const uint8_t *bytes, uint64_t address, uint64_t *target)
{
	bool extended = bytes[0] & 1;
	uint8_t base = (bytes[2] & 7) == 4 ? bytes[3] & 7 : bytes[2] & 7;
	if (bytes[1] == 0x8d)
		return extended || (base != STACK_POINTER && base != FRAME_POINTER);
	return bytes[0] != 0x48 || bytes[1] != 0x89 || bytes[2] != 0xec;
}

void search_stack_loads(struct code code, candidate_found *found, void *context)
{
	search(code, may_load_stack, loads_stack, found, context);
}
#endif
