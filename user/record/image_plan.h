/* Shows a live process to a planner. */
#pragma once

#include "plan/plan.h"
#include "target/target.h"

struct plan *plan_image(struct planner *planner, struct image *image, bool avoid_uretprobes);
