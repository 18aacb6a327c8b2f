/* Tells the samples that fell in btprof's own probes from those of the program. */
#pragma once

#include "record/stacks.h"

struct probe_detector;

struct probe_detector *probe_detector_create(struct catalog *catalog);
void probe_detector_destroy(struct probe_detector *detector);

/* stack is the sample's, whose extras are the 16 bytes of code before its innermost user frame. */
bool probe_detector_caught(struct probe_detector *detector, const struct image *image,
			   const struct stack_record *sample, size_t size, uint32_t stack);
