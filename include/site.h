/* Conditions on the CPU's flags, by which a probe on a conditional branch knows its outcome. */
#pragma once

enum site_condition {
	CONDITION_ALWAYS = 0,
	/* Plus the branch's own 4-bit code. On x86-64 and arm64, code ^ 1 is its negation. */
	CONDITION_CODE = 16,
};
