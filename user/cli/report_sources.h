/* Source text for a capture that was recorded where there was none. */
#pragma once

#include "capture/catalog.h"

/* After the replay. A capture chooses its paths, so only files below a map's TO are read. */
void add_mapped_sources(struct catalog *catalog, char *const *path_maps);
