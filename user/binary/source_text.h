#pragma once

#include <glib.h>

/* As source_file_read(), but only from the folders that path_maps names. */
GStrv source_file_read_mapped(const char *file, char *const *path_maps);
