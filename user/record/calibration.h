/* Measures what a probe costs on this machine, by probing empty functions of btprof's own. */
#pragma once

#include "record/source.h"

struct bpf_program;

/* Fills recording->costs. No other probe may be attached yet: the rings are read here. */
bool calibrate(struct recording *recording, const struct bpf_program *program, GError **error);

/* The ns that a hit adds on an emulated instruction, for a program that writes no record then. */
bool calibrate_quiet(struct recording *recording, const struct bpf_program *program,
		     uint64_t payload, uint32_t *cost, GError **error);
