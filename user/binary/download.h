/* Debug files from the debuginfod servers that the user has named. */
#pragma once

#include "base/reader.h"
#include "binary/binary.h"

bool download_has_servers(void);
/* Waits for the file, or for a signal that ends the run. -1 if there is none. */
int download_debug_file(const char *path, struct reader build_id);
/* Seeks the binary's debug file now and not on first use. */
void download_ahead(struct binary *binary);
