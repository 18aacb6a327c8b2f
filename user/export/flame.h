/* Interactive SVG flame graphs. */
#pragma once

#include "export/output.h"
#include "profile/profile.h"

/*
 * Both runs, each frame coloured by how its own cost changed. Frames match by their stack's names
 * and objects' base names, so the profiles may come from different builds.
 */
void flame_write_difference(struct output *out, const struct profile *before,
			    const struct profile *after, enum cost cost);
