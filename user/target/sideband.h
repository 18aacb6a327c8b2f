/* The kernel's news of forks, execs, mappings, names and exits, from perf's side-band records. */
#pragma once

#include "target/procfs.h"

#include <linux/perf_event.h>

enum news_kind {
	NEWS_FORK, /* of a process or a thread */
	NEWS_EXEC,
	NEWS_NAME,
	NEWS_MAP,
	NEWS_EXIT, /* of a thread */
};

struct news {
	enum news_kind kind;
	uint64_t time;
	uint32_t pid, tid;
	uint32_t parent_pid, parent_tid; /* NEWS_FORK */
	struct region region;		 /* NEWS_MAP */
	char name[16];			 /* NEWS_EXEC, NEWS_NAME */
};

/* Whom a perf event covers. */
struct perf_scope {
	int id; /* a thread, a cgroup's fd, or -1 for every process */
	bool is_cgroup;
};

/* Returns an fd, or -1 with errno. cpu may be -1 for a thread. */
int perf_open(const struct perf_event_attr *attributes, struct perf_scope scope, int cpu);
bool perf_can_open(struct perf_scope scope, int cpu);
/* Turns errno into a cause and a remedy. */
bool perf_fail(GError **error);

/* Has poller, an epoll fd, become readable whenever there is news. */
struct sideband *sideband_create(int poller, GError **error);
void sideband_destroy(struct sideband *sideband);
/* The CPUs that are online, as ints. */
const GArray *sideband_cpus(const struct sideband *sideband);

/* A thread is watched with all that it starts. One that has gone is no error. */
bool sideband_watch(struct sideband *sideband, struct perf_scope scope, GError **error);
/* How many more threads can be watched at a reasonable cost in time and file descriptors. */
size_t sideband_room(const struct sideband *sideband);

/* All news that has not been dropped yet, by time. It is complete up to the time of the call. */
const GArray *sideband_collect(struct sideband *sideband);
void sideband_drop(struct sideband *sideband, size_t count);
/* Whether news was lost since the last call. */
bool sideband_take_loss(struct sideband *sideband);
