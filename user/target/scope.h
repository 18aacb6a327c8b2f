/* Which processes belong to the target, and the perf events that cover them. */
#pragma once

#include "target/census.h"

/* Fails, with the cause, unless each pid is a process that can be traced. */
bool scope_check_pids(const GArray *pids, GError **error);

/*
 * Watches what the options name, and puts the present processes into the census. roots holds the
 * pids, of a command too. poller, an epoll fd, becomes readable when scope_sweep() has urgent work.
 */
struct scope *scope_create(const struct target_options *options, const GArray *roots,
			   struct sideband *sideband, struct census *census, int poller,
			   GError **error);
void scope_destroy(struct scope *scope);

/* Finds what no news tells: moves between cgroups, and exits that were missed. Cheap to call. */
void scope_sweep(struct scope *scope);
/* Reads everything again, after news was lost. */
void scope_rescan(struct scope *scope);

GArray *scope_open_perf_events(struct scope *scope, const struct perf_event_attr *attributes,
			       int program, GError **error);
int scope_cgroup_fd(const struct scope *scope);
/* Whether the cgroup has been removed. */
bool scope_is_gone(const struct scope *scope);
