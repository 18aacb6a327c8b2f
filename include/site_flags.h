/* The CPU's condition flags at a probe site, for BPF programs and for user space. */
#pragma once

#include "site.h"

#if defined BTPROF_ARCH_x86_64 || (defined __x86_64__ && !defined __bpf__)
/* Carry, parity, zero, sign and overflow, from bit 0 up. */
#define SITE_FLAGS(regs)                                                                           \
	(((regs)->flags & 1) | ((regs)->flags >> 1 & 2) | ((regs)->flags >> 4 & 12) |              \
	 ((regs)->flags >> 7 & 16))
/* How far sp is above a function's frame when its uretprobe fires. */
#define POPPED_BY_RETURN 8

/* Bit N says whether condition 2N holds, and so whether 2N + 1 does not. */
static inline unsigned even_conditions(unsigned flags)
{
	unsigned carry = flags & 1, parity = flags >> 1 & 1, zero = flags >> 2 & 1;
	unsigned sign = flags >> 3 & 1, overflow = flags >> 4 & 1, less = sign ^ overflow;
	return overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 | parity << 5 |
	       less << 6 | (less | zero) << 7;
}
#else
/* V, C, Z and N, from bit 0 up. */
#define SITE_FLAGS(regs) ((regs)->pstate >> 28 & 15)
#define POPPED_BY_RETURN 0

static inline unsigned even_conditions(unsigned flags)
{
	unsigned overflow = flags & 1, carry = flags >> 1 & 1, zero = flags >> 2 & 1;
	unsigned sign = flags >> 3 & 1, not_less = sign ^ overflow ^ 1;
	return zero | carry << 1 | sign << 2 | overflow << 3 | (carry & ~zero) << 4 |
	       not_less << 5 | (not_less & ~zero) << 6 | 1 << 7;
}
#endif

static inline _Bool site_condition_holds(unsigned condition, unsigned flags)
{
	return __builtin_expect(condition == CONDITION_ALWAYS, 1) ||
	       ((even_conditions(flags) >> (condition >> 1 & 7) ^ condition) & 1);
}
