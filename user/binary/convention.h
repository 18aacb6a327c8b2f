/* The C calling convention: System V's on x86-64, AAPCS64 on arm64. */
#pragma once

#include "binary/types.h"

/* What the parameters so far have used up. */
struct convention {
	unsigned integers, floats;
	uint64_t stack;
	bool lost; /* a type was not understood, so no later place is known */
};

struct convention convention_begin(const struct layout *result);
/* The place of the next parameter's first word; unknown if that is a floating-point register. */
struct place convention_next(struct convention *convention, const struct layout *parameter);

struct machine_register {
	const char *name;
	uint8_t number; /* DWARF's */
};

/* These lists end with a NULL name. Go's results use its parameters' registers. */
extern const struct machine_register parameter_registers[], go_registers[];
extern const struct machine_register result_register;
/* How far the first stack parameter lies above the first instruction's sp. */
extern const uint64_t first_stack_parameter;
/* Where struct pt_regs keeps a parameter or result register. */
uint32_t register_offset(uint64_t number);
