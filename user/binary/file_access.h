/* Opens paths that a traced program chose, with no more rights than that program has. */
#pragma once

#include "binary/binary.h"

/*
 * Opens a regular file for reading, or returns -1. Neither ".." nor a link leads out of
 * access.root. Nothing else is ever opened: no FIFO, no device, no file of /proc or /sys.
 */
int file_access_open(struct file_access access, const char *path);
/* An O_PATH descriptor, with btprof's own rights, for a path that stays inside root; or -1. */
int file_access_locate(int root, const char *path, bool follow_links);
/* A directory of btprof's own file system, to serve as an access.root, or -1. */
int file_access_open_root(struct owner owner, const char *path);

/* btprof's own root directory, with the rights of the user who ran it. */
struct file_access file_access_invoking(void);
