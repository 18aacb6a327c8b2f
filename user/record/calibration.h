/* Measures what a probe costs on this machine, by probing three empty functions of btprof's own. */
#pragma once

#include "record/source.h"

struct bpf_program;

/* Fills recording->costs. No other probe may be attached yet: the rings are read here. */
bool calibrate(struct recording *recording, const struct bpf_program *program, GError **error);
