#include "target/sideband.h"

#include "base/order.h"
#include "base/system.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>

enum {
	RING_BYTES = 256 << 10, /* within what any user may lock for each CPU */
	MOST_EVENTS = 4096,
};

/* A record as the kernel writes it. Its last 8 bytes are the time. */
struct raw_record {
	struct perf_event_header header;
	union {
		struct {
			uint32_t pid, parent_pid, tid, parent_tid;
		} task;
		struct {
			uint32_t pid, tid;
			char name[16];
		} comm;
		struct {
			uint32_t pid, tid;
			uint64_t start, size, offset;
			uint32_t major, minor;
			uint64_t inode, inode_generation;
			uint32_t protection, flags;
			char path[PATH_MAX + sizeof(uint64_t)];
		} map;
	};
};

struct ring {
	int fd;
	struct perf_event_mmap_page *page;
};

struct sideband {
	GArray *cpus;
	GArray *rings; /* one for each of .cpus */
	GArray *events;
	GArray *news;
	bool lost;
};

int perf_open(const struct perf_event_attr *attributes, struct perf_scope scope, int cpu)
{
	struct perf_event_attr copy = *attributes;
	copy.size = sizeof copy;
	copy.inherit = scope.id > 0 && !scope.is_cgroup;
	return (int)syscall(SYS_perf_event_open, &copy, scope.id, cpu, -1,
			    PERF_FLAG_FD_CLOEXEC | (scope.is_cgroup ? PERF_FLAG_PID_CGROUP : 0));
}

bool perf_fail(GError **error)
{
	if (errno == EACCES || errno == EPERM)
		return fail(error,
			    "no permission to watch processes: run btprof as root, with sudo");
	if (errno == ENOSYS)
		return fail(error, "perf_event_open is not available: in a container, allow it "
				   "with --security-opt seccomp=unconfined");
	if (errno == EMFILE)
		return fail(error, "too few file descriptors for the target's threads: "
				   "raise the limit with ulimit -n, or use --cgroup");
	return fail_errno(error, "cannot open a perf event");
}

static struct perf_event_attr silent_event(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.exclude_kernel = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.watermark = true,
		.wakeup_watermark = 1,
	};
}

bool perf_can_open(struct perf_scope scope, int cpu)
{
	struct perf_event_attr attributes = silent_event();
	AUTO_CLOSE int fd = perf_open(&attributes, scope, cpu);
	return fd >= 0;
}

static size_t mapped_bytes(void)
{
	return (size_t)getpagesize() + RING_BYTES;
}

/* A ring belongs to an event on btprof itself, so that it outlives any watched thread. */
static bool add_ring(struct sideband *sideband, int cpu, int poller, GError **error)
{
	struct perf_event_attr attributes = silent_event();
	attributes.disabled = true;
	AUTO_CLOSE int fd = perf_open(&attributes, (struct perf_scope){ 0 }, cpu);
	if (fd < 0)
		return errno == ENODEV || perf_fail(error);
	if (epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN }))
		return fail_errno(error, "cannot poll a perf event");
	void *page = mmap(NULL, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return fail_errno(error, "cannot map a perf ring (see kernel.perf_event_mlock_kb)");
	struct ring ring = { g_steal_fd(&fd), page };
	g_array_append_val(sideband->rings, ring);
	g_array_append_val(sideband->cpus, cpu);
	return true;
}

static void clear_ring(void *data)
{
	struct ring *ring = data;
	munmap(ring->page, mapped_bytes());
	close(ring->fd);
}

static void clear_news(void *news)
{
	g_free(((struct news *)news)->region.path);
}

struct sideband *sideband_create(int poller, GError **error)
{
	struct sideband *sideband = g_new0(struct sideband, 1);
	sideband->cpus = g_array_new(false, false, sizeof(int));
	sideband->rings = g_array_new(false, false, sizeof(struct ring));
	sideband->events = g_array_new(false, false, sizeof(int));
	sideband->news = g_array_new(false, false, sizeof(struct news));
	g_array_set_clear_func(sideband->rings, clear_ring);
	g_array_set_clear_func(sideband->events, (GDestroyNotify)close_fd);
	g_array_set_clear_func(sideband->news, clear_news);
	for (int cpu = 0, count = get_nprocs_conf(); cpu < count; cpu++) {
		if (!add_ring(sideband, cpu, poller, error)) {
			sideband_destroy(sideband);
			return NULL;
		}
	}
	return sideband;
}

void sideband_destroy(struct sideband *sideband)
{
	g_array_unref(sideband->news);
	g_array_unref(sideband->events);
	g_array_unref(sideband->rings);
	g_array_unref(sideband->cpus);
	g_free(sideband);
}

const GArray *sideband_cpus(const struct sideband *sideband)
{
	return sideband->cpus;
}

bool sideband_watch(struct sideband *sideband, struct perf_scope scope, GError **error)
{
	struct perf_event_attr attributes = silent_event();
	attributes.task = attributes.comm = attributes.comm_exec = true;
	attributes.mmap = attributes.mmap2 = true;
	for (size_t i = 0; i < sideband->rings->len; i++) {
		int fd = perf_open(&attributes, scope, g_array_index(sideband->cpus, int, i));
		if (fd < 0 && errno == ENODEV)
			continue;
		if (fd < 0)
			return errno == ESRCH || perf_fail(error);
		g_array_append_val(sideband->events, fd);
		int ring = g_array_index(sideband->rings, struct ring, i).fd;
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring) && errno != ENODEV)
			return fail_errno(error, "cannot connect a perf event to its ring");
	}
	return true;
}

size_t sideband_room(const struct sideband *sideband)
{
	struct rlimit files = { 0 };
	getrlimit(RLIMIT_NOFILE, &files);
	size_t most = MIN(MOST_EVENTS, files.rlim_cur / 3), used = sideband->events->len;
	return used < most ? (most - used) / MAX(sideband->cpus->len, 1) : 0;
}

static void add_news(struct sideband *sideband, const struct raw_record *record)
{
	struct news news = { .pid = record->comm.pid, .tid = record->comm.tid };
	memcpy(&news.time, (const char *)record + record->header.size - sizeof news.time,
	       sizeof news.time);
	switch (record->header.type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		news.kind = record->header.type == PERF_RECORD_FORK ? NEWS_FORK : NEWS_EXIT;
		news.tid = record->task.tid;
		news.parent_pid = record->task.parent_pid;
		news.parent_tid = record->task.parent_tid;
		break;
	case PERF_RECORD_COMM:
		news.kind =
			record->header.misc & PERF_RECORD_MISC_COMM_EXEC ? NEWS_EXEC : NEWS_NAME;
		g_strlcpy(news.name, record->comm.name, sizeof news.name);
		break;
	case PERF_RECORD_MMAP2:
		news.kind = NEWS_MAP;
		news.region = (struct region){
			.start = record->map.start,
			.end = record->map.start + record->map.size,
			.offset = record->map.offset,
			.device = makedev(record->map.major, record->map.minor),
			.inode = record->map.inode,
			.path = g_strdup(record->map.path),
		};
		break;
	default:
		return;
	}
	g_array_append_val(sideband->news, news);
}

static void read_ring(struct sideband *sideband, struct perf_event_mmap_page *page)
{
	const char *data = (const char *)page + getpagesize();
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE), tail = page->data_tail;
	if (head == tail)
		return;
	while (tail < head) {
		size_t at = tail % RING_BYTES;
		size_t size = ((const struct perf_event_header *)(data + at))->size;
		struct raw_record record;
		if (size <= sizeof record) {
			size_t before_wrap = MIN(size, RING_BYTES - at);
			memcpy(&record, data + at, before_wrap);
			memcpy((char *)&record + before_wrap, data, size - before_wrap);
			add_news(sideband, &record);
		}
		tail += size;
	}
	/* The kernel owns up to a loss only with its next record, which may never come. */
	head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	sideband->lost |= head - page->data_tail > RING_BYTES - sizeof(struct raw_record);
	__atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);
}

static int by_time(const void *left, const void *right)
{
	const struct news *a = left, *b = right;
	return ORDER(a->time, b->time);
}

const GArray *sideband_collect(struct sideband *sideband)
{
	size_t before = sideband->news->len;
	for (size_t i = 0; i < sideband->rings->len; i++)
		read_ring(sideband, g_array_index(sideband->rings, struct ring, i).page);
	if (sideband->news->len != before)
		g_array_sort(sideband->news, by_time);
	return sideband->news;
}

void sideband_drop(struct sideband *sideband, size_t count)
{
	if (count)
		g_array_remove_range(sideband->news, 0, count);
}

bool sideband_take_loss(struct sideband *sideband)
{
	bool lost = sideband->lost;
	sideband->lost = false;
	return lost;
}
