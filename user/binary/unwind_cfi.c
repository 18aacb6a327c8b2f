/* Runs the call frame instructions of .eh_frame, keeping only what an unwind rule can say. */
#include "binary/eh_frame.h"
#include "binary/unwind_builder.h"

#include <dwarf.h>

#define NO_REGISTER 0xff
#define MAX_REMEMBERED 16
/* Real CIEs hold a few bytes. A long one, run again for each FDE, would take quadratic time. */
#define MAX_CIE_INSTRUCTIONS 256

struct machine {
	struct unwind_builder *builder; /* NULL while the CIE's instructions run */
	const struct fde *fde;
	struct reader code;
	uint64_t position;
	struct unwind_rule rule, initial;
	struct unwind_rule remembered[MAX_REMEMBERED];
	size_t depth;
};

static uint8_t register_of(uint64_t dwarf_number)
{
#if UNWIND_X86_64
	/* DWARF counts rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, then r8 to r15. */
	static const uint8_t numbers[] = { 13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7 };
	return dwarf_number < sizeof numbers ? numbers[dwarf_number] : NO_REGISTER;
#else
	return dwarf_number <= REGISTER_SP ? dwarf_number : NO_REGISTER;
#endif
}

/* SAVED_COUNT for a register that rules do not follow. */
static enum saved_register saved_of(const struct machine *machine, uint64_t dwarf_number)
{
	if (dwarf_number == machine->fde->cie->return_register)
		return SAVED_RETURN;
	uint8_t number = register_of(dwarf_number);
	return number == REGISTER_FP	 ? SAVED_FP
	       : number == REGISTER_BASE ? SAVED_BASE
					 : SAVED_COUNT;
}

/* The rule as unwind_step() wants it: it checks none of this. */
static struct unwind_rule finished_rule(const struct machine *machine)
{
	struct unwind_rule rule = machine->rule;
	uint8_t *kind = &rule.place_kinds[SAVED_RETURN];
	if (*kind == PLACE_LOST)
		return (struct unwind_rule){ .kind = RULE_OUTERMOST };
	if (*kind == PLACE_UNCHANGED) {
		*kind = PLACE_REGISTER;
		rule.places[SAVED_RETURN] = register_of(machine->fde->cie->return_register);
	}
	if (rule.kind == RULE_UNUSABLE || rule.cfa_register == NO_REGISTER ||
	    *kind == PLACE_AT_FP ||
	    (*kind == PLACE_REGISTER && rule.places[SAVED_RETURN] == NO_REGISTER))
		return (struct unwind_rule){ .kind = RULE_UNUSABLE };
	return rule;
}

static void advance(struct machine *machine, uint64_t distance)
{
	if (!machine->builder || !distance)
		return;
	struct unwind_rule rule = finished_rule(machine);
	unwind_builder_row(machine->builder, machine->position, &rule);
	if (__builtin_add_overflow(machine->position, distance, &machine->position))
		machine->position = UINT64_MAX;
}

static void set_place(struct machine *machine, uint64_t dwarf_number, enum place_kind kind,
		      int64_t place)
{
	enum saved_register saved = saved_of(machine, dwarf_number);
	if (saved == SAVED_COUNT)
		return;
	bool fits = place == (int16_t)place;
	machine->rule.place_kinds[saved] = fits ? kind : PLACE_REGISTER;
	machine->rule.places[saved] = (int16_t)(fits ? place : NO_REGISTER);
}

static void set_memory_place(struct machine *machine, uint64_t dwarf_number, enum place_kind kind,
			     int64_t offset)
{
	set_place(machine, dwarf_number, kind, offset % 8 ? INT64_MAX : offset / 8);
}

static void set_unknown_place(struct machine *machine, uint64_t dwarf_number)
{
	set_place(machine, dwarf_number, PLACE_REGISTER, NO_REGISTER);
}

static void restore_place(struct machine *machine, uint64_t dwarf_number)
{
	enum saved_register saved = saved_of(machine, dwarf_number);
	if (saved != SAVED_COUNT)
		set_place(machine, dwarf_number, machine->initial.place_kinds[saved],
			  machine->initial.places[saved]);
}

static void set_cfa_offset(struct machine *machine, int64_t offset)
{
	machine->rule.offset = (int32_t)offset;
	if (offset != machine->rule.offset)
		machine->rule.kind = RULE_UNUSABLE;
}

static void set_cfa_register(struct machine *machine, uint64_t dwarf_number)
{
	machine->rule.kind = RULE_OFFSET;
	machine->rule.cfa_register = register_of(dwarf_number);
	machine->rule.addend = 0;
}

static int64_t factored(const struct machine *machine, uint64_t number)
{
	return (int64_t)(number * (uint64_t)machine->fde->cie->data_alignment);
}

static bool take_operation(struct reader *expression, uint8_t operation)
{
	return reader_left(expression) && *expression->at == operation &&
	       reader_bytes(expression, 1);
}

/* What follows the first operation in a PLT's expression: + ((pc & 15) >= threshold) << 3. */
static bool is_plt_expression(struct reader rest, uint8_t *threshold)
{
	uint8_t expected[] = { DW_OP_breg16, 0,		 DW_OP_lit15, DW_OP_and, 0,
			       DW_OP_ge,     DW_OP_lit3, DW_OP_shl,   DW_OP_plus };
	if (reader_left(&rest) != sizeof expected)
		return false;
	expected[4] = rest.at[4];
	*threshold = rest.at[4] - DW_OP_lit0;
	return !memcmp(rest.at, expected, sizeof expected);
}

/* Compilers and hand-written assembly use only these few shapes. */
static void set_cfa_expression(struct machine *machine)
{
	struct reader expression = reader_take(&machine->code, reader_uleb(&machine->code));
	struct unwind_rule *rule = &machine->rule;
	set_cfa_register(machine, (uint8_t)(reader_u8(&expression) - DW_OP_breg0));
	int64_t offset = reader_sleb(&expression);
	uint64_t addend = 0;
	uint8_t threshold;
	if (is_plt_expression(expression, &threshold)) {
		rule->kind = RULE_PLT;
		addend = threshold;
	} else {
		if (take_operation(&expression, DW_OP_deref)) {
			rule->kind = RULE_INDIRECT;
			if (take_operation(&expression, DW_OP_plus_uconst))
				addend = reader_uleb(&expression);
		}
		if (expression.failed || reader_left(&expression) || addend > UINT8_MAX)
			rule->kind = RULE_UNUSABLE;
	}
	rule->addend = (uint8_t)addend;
	set_cfa_offset(machine, offset);
}

/* A function that realigns its stack saves registers relative to its frame pointer. */
static void set_place_expression(struct machine *machine, uint64_t dwarf_number)
{
	struct reader expression = reader_take(&machine->code, reader_uleb(&machine->code));
	uint8_t base = register_of((uint8_t)(reader_u8(&expression) - DW_OP_breg0));
	int64_t offset = reader_sleb(&expression);
	if (base == REGISTER_FP && !expression.failed && !reader_left(&expression))
		set_memory_place(machine, dwarf_number, PLACE_AT_FP, offset);
	else
		set_unknown_place(machine, dwarf_number);
}

/* The instructions whose first operand is a register. False if this is none of them. */
static bool run_register_instruction(struct machine *machine, uint8_t opcode)
{
	struct reader *code = &machine->code;
	uint64_t number = reader_uleb(code);
	switch (opcode) {
	case DW_CFA_offset_extended:
		set_memory_place(machine, number, PLACE_AT_CFA,
				 factored(machine, reader_uleb(code)));
		return true;
	case DW_CFA_offset_extended_sf:
		set_memory_place(machine, number, PLACE_AT_CFA,
				 factored(machine, reader_sleb(code)));
		return true;
	case DW_CFA_GNU_negative_offset_extended:
		set_memory_place(machine, number, PLACE_AT_CFA,
				 factored(machine, -reader_uleb(code)));
		return true;
	case DW_CFA_restore_extended:
		restore_place(machine, number);
		return true;
	case DW_CFA_undefined:
		set_place(machine, number, PLACE_LOST, 0);
		return true;
	case DW_CFA_same_value:
		set_place(machine, number, PLACE_UNCHANGED, 0);
		return true;
	case DW_CFA_register:
		set_place(machine, number, PLACE_REGISTER, register_of(reader_uleb(code)));
		return true;
	case DW_CFA_expression:
		set_place_expression(machine, number);
		return true;
	case DW_CFA_val_expression:
		reader_bytes(code, reader_uleb(code));
		set_unknown_place(machine, number);
		return true;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		reader_uleb(code);
		set_unknown_place(machine, number);
		return true;
	case DW_CFA_def_cfa:
		set_cfa_register(machine, number);
		set_cfa_offset(machine, (int64_t)reader_uleb(code));
		return true;
	case DW_CFA_def_cfa_sf:
		set_cfa_register(machine, number);
		set_cfa_offset(machine, factored(machine, reader_sleb(code)));
		return true;
	case DW_CFA_def_cfa_register:
		set_cfa_register(machine, number);
		return true;
	default:
		return false;
	}
}

/* False if the instruction is not understood. */
static bool run_instruction(struct machine *machine)
{
	struct reader *code = &machine->code;
	const struct cie *cie = machine->fde->cie;
	uint8_t opcode = reader_u8(code), operand = opcode & 0x3f;
	switch (opcode & 0xc0 ? opcode & 0xc0 : opcode) {
	case DW_CFA_advance_loc:
		advance(machine, operand * cie->code_alignment);
		return true;
	case DW_CFA_advance_loc1:
		advance(machine, reader_u8(code) * cie->code_alignment);
		return true;
	case DW_CFA_advance_loc2:
		advance(machine, reader_u16(code) * cie->code_alignment);
		return true;
	case DW_CFA_advance_loc4:
		advance(machine, reader_u32(code) * cie->code_alignment);
		return true;
	case DW_CFA_set_loc:
		advance(machine, reader_pointer(code, cie->pointer_encoding) -
					 machine->fde->range.address - machine->position);
		return true;
	case DW_CFA_offset:
		set_memory_place(machine, operand, PLACE_AT_CFA,
				 factored(machine, reader_uleb(code)));
		return true;
	case DW_CFA_restore:
		restore_place(machine, operand);
		return true;
	case DW_CFA_def_cfa_offset:
		set_cfa_offset(machine, (int64_t)reader_uleb(code));
		return true;
	case DW_CFA_def_cfa_offset_sf:
		set_cfa_offset(machine, factored(machine, reader_sleb(code)));
		return true;
	case DW_CFA_def_cfa_expression:
		set_cfa_expression(machine);
		return true;
	case DW_CFA_remember_state:
		if (machine->depth == MAX_REMEMBERED)
			return false;
		machine->remembered[machine->depth++] = machine->rule;
		return true;
	case DW_CFA_restore_state:
		if (!machine->depth)
			return false;
		machine->rule = machine->remembered[--machine->depth];
		return true;
	case DW_CFA_GNU_args_size:
		reader_uleb(code);
		return true;
	case DW_CFA_AARCH64_negate_ra_state: /* every return address is stripped of its signature */
	case DW_CFA_nop:
		return true;
	default:
		return run_register_instruction(machine, opcode);
	}
}

static bool run(struct machine *machine, struct reader code)
{
	machine->code = code;
	while (reader_left(&machine->code))
		if (!run_instruction(machine))
			return false;
	return !machine->code.failed;
}

static void add_rows(struct unwind_builder *builder, const struct fde *fde)
{
	struct machine machine = { .fde = fde, .rule.cfa_register = NO_REGISTER };
	struct unwind_rule last = { .kind = RULE_UNUSABLE };
	if (fde->cie->is_signal_frame) {
		last.kind = RULE_SIGNAL;
	} else if (reader_left(&fde->cie->instructions) <= MAX_CIE_INSTRUCTIONS &&
		   run(&machine, fde->cie->instructions)) {
		machine.initial = machine.rule;
		machine.builder = builder;
		if (run(&machine, fde->instructions))
			last = finished_rule(&machine);
	}
	unwind_builder_row(builder, machine.position, &last);
}

void unwind_read_eh_frame(struct unwind_builder *builder, struct section section)
{
	struct eh_frame_cursor cursor = eh_frame_begin(section);
	for (struct fde fde; eh_frame_next(&cursor, &fde);)
		if (unwind_builder_begin(builder, fde.range))
			add_rows(builder, &fde);
}
