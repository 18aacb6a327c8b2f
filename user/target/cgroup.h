/* A version 2 cgroup and the processes in it and below it. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* The directory for a path given with or without the mount point. Free with g_free. */
char *cgroup_locate(const char *path, GError **error);
/* The directory of the smallest cgroup that holds all these pids (uint32_t), or NULL. */
char *cgroup_around(const GArray *pids);
/*
 * The set of pids in the directory's tree. The inotify fd
 * notifier becomes readable when a process is next moved in. Id 0 stands for those outside
 * btprof's PID namespace.
 */
GHashTable *cgroup_members(const char *directory, int notifier);
