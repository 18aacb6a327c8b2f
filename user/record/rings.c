#include "record/rings.h"

#include "base/system.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#define RING_BYTES (4U << 20)
#define MOST_RINGS 64
#define SAMPLING_INTERVAL_MS 25
#define TRACING_INTERVAL_MS 10
#define BUSY_INTERVAL_MS 5
#define BUSY_BYTES (128U << 10)
#define BACKLOG_FULL (-1)
#define LONGEST_HOLD_UP SECOND
/* Past this the rings are left to overflow, which is counted, rather than memory to grow. */
#define MOST_QUEUED_BYTES (256U << 20)

struct kernel_ring {
	int fd;
	const volatile uint64_t *positions; /* a page of the consumer's, then the producer's */
};

struct rings {
	int map_fd, ready_fd, stop_fd;
	int alarms; /* an epoll set: readable once a program has asked for the reader */
	uint32_t count;
	struct kernel_ring kernel_rings[MOST_RINGS];
	struct cpu_rings cpu_rings;
	struct ring_buffer *reader;
	GThread *pump;
	GMutex lock; /* for all that follows, and for reading the rings */
	/* What is not yet in a batch: for each kernel ring, then for each CPU's. */
	struct record_run runs[MOST_RINGS + MOST_CPU_RINGS];
	GQueue batches;
	size_t queued_bytes;
	uint64_t until; /* of the latest batch */
};

static size_t positions_size(void)
{
	return 2 * (size_t)getpagesize();
}

static int copy_record(void *run, void *record, size_t size)
{
	run_append(run, record, size);
	return 0;
}

/* Returns false if a ring is held up by a record that is still being written. */
static bool copy_rings(struct rings *rings)
{
	uint64_t produced[MOST_RINGS];
	for (uint32_t i = 0; i < rings->count; i++)
		produced[i] = rings->kernel_rings[i].positions[getpagesize() / sizeof(uint64_t)];
	ring_buffer__consume(rings->reader);
	for (uint32_t cpu = 0; cpu < rings->cpu_rings.count; cpu++)
		cpu_rings_empty(&rings->cpu_rings, cpu, &rings->runs[rings->count + cpu]);
	for (uint32_t i = 0; i < rings->count; i++)
		if (rings->kernel_rings[i].positions[0] < produced[i])
			return false;
	return true;
}

/* Returns the new batch's size. */
static size_t drain(struct rings *rings)
{
	uint64_t now = monotonic_now();
	if (copy_rings(rings) || now - rings->until > LONGEST_HOLD_UP)
		rings->until = now;
	struct record_batch *batch =
		batch_cut(rings->runs, rings->count, rings->cpu_rings.count, rings->until);
	rings->queued_bytes += batch->size;
	g_queue_push_tail(&rings->batches, batch);
	if (batch->unread)
		eventfd_write(rings->ready_fd, 1);
	return batch->size;
}

/* Each round takes a CPU from the target for a moment, so they are as rare as they can be. */
static int pump_once(struct rings *rings)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&rings->lock);
	if (rings->queued_bytes >= MOST_QUEUED_BYTES)
		return BACKLOG_FULL;
	if (drain(rings) >= BUSY_BYTES)
		return BUSY_INTERVAL_MS;
	return rings->cpu_rings.count ? TRACING_INTERVAL_MS : SAMPLING_INTERVAL_MS;
}

static gpointer pump(gpointer data)
{
	struct rings *rings = data;
	struct pollfd wakers[] = { { rings->stop_fd, POLLIN }, { rings->alarms, POLLIN } };
	struct epoll_event rung[MOST_RINGS];
	/* Among hundreds of busy threads, even nice -20 waits until the rings overflow. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
	for (int interval = TRACING_INTERVAL_MS; !wakers[0].revents; interval = pump_once(rings)) {
		if (interval == BACKLOG_FULL)
			poll(wakers, 1, BUSY_INTERVAL_MS);
		else if (poll(wakers, 2, interval) > 0)
			epoll_wait(rings->alarms, rung, MOST_RINGS, 0);
	}
	return NULL;
}

static bool add_ring(struct rings *rings, GError **error)
{
	int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "btprof_ring", 0, 0, RING_BYTES, NULL);
	if (fd < 0)
		return fail_errno(error, "cannot create a BPF ring buffer (see btprof doctor)");
	rings->kernel_rings[rings->count++].fd = fd;
	return true;
}

static bool map_ring(struct rings *rings, uint32_t index, GError **error)
{
	struct kernel_ring *ring = &rings->kernel_rings[index];
	struct record_run *run = &rings->runs[index];
	int fd = ring->fd;
	if (index == 0)
		rings->reader = ring_buffer__new(fd, copy_record, run, NULL);
	void *positions = mmap(NULL, positions_size(), PROT_READ, MAP_SHARED, fd, 0);
	ring->positions = positions == MAP_FAILED ? NULL : positions;
	if (!ring->positions || !rings->reader ||
	    (index > 0 && ring_buffer__add(rings->reader, fd, copy_record, run)))
		return fail_errno(error, "cannot map a BPF ring buffer");
	/* By edge, since a ring polls as readable while it holds anything. */
	struct epoll_event alarm = { .events = EPOLLIN | EPOLLET };
	return !epoll_ctl(rings->alarms, EPOLL_CTL_ADD, fd, &alarm) ||
	       fail_errno(error, "cannot wait for a BPF ring buffer");
}

/* One update for all: each update of a map of maps waits for an RCU grace period. */
static bool publish(struct rings *rings, GError **error)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .inner_map_fd = rings->kernel_rings[0].fd);
	rings->map_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, "btprof_rings", sizeof(uint32_t),
				       sizeof(int), MAX_RINGS, &options);
	uint32_t indexes[MOST_RINGS], count = rings->count;
	int fds[MOST_RINGS];
	for (uint32_t i = 0; i < count; i++) {
		indexes[i] = i;
		fds[i] = rings->kernel_rings[i].fd;
	}
	if (rings->map_fd < 0 || bpf_map_update_batch(rings->map_fd, indexes, fds, &count, NULL))
		return fail_errno(error, "cannot create the BPF map of ring buffers");
	return true;
}

static bool set_up(struct rings *rings, GError **error)
{
	if (rings->ready_fd < 0 || rings->stop_fd < 0 || rings->alarms < 0)
		return fail_errno(error, "cannot create an event descriptor");
	/* A power of two, with about two CPUs to each ring's lock. */
	uint32_t wanted = 2;
	while (wanted < MOST_RINGS && wanted * 2 < sysconf(_SC_NPROCESSORS_ONLN))
		wanted *= 2;
	while (rings->count < wanted)
		if (!add_ring(rings, error))
			return false;
	return publish(rings, error);
}

bool rings_start(struct rings *rings, GError **error)
{
	if (rings->pump)
		return true;
	for (uint32_t i = 0; i < rings->count; i++)
		if (!map_ring(rings, i, error))
			return false;
	rings->pump = g_thread_try_new("btprof-rings", pump, rings, error);
	return rings->pump;
}

struct rings *rings_create(GError **error)
{
	struct rings *rings = g_new0(struct rings, 1);
	rings->map_fd = -1;
	rings->until = monotonic_now();
	rings->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	rings->stop_fd = eventfd(0, EFD_CLOEXEC);
	rings->alarms = epoll_create1(EPOLL_CLOEXEC);
	g_mutex_init(&rings->lock);
	if (set_up(rings, error))
		return rings;
	rings_destroy(rings);
	return NULL;
}

void rings_destroy(struct rings *rings)
{
	if (!rings)
		return;
	if (rings->pump) {
		eventfd_write(rings->stop_fd, 1);
		g_thread_join(rings->pump);
	}
	ring_buffer__free(rings->reader);
	for (uint32_t i = 0; i < rings->count; i++) {
		if (rings->kernel_rings[i].positions)
			munmap((void *)rings->kernel_rings[i].positions, positions_size());
		close(rings->kernel_rings[i].fd);
	}
	cpu_rings_close(&rings->cpu_rings);
	for (size_t i = 0; i < G_N_ELEMENTS(rings->runs); i++)
		g_free(rings->runs[i].bytes);
	close_fd(&rings->map_fd);
	close_fd(&rings->ready_fd);
	close_fd(&rings->stop_fd);
	close_fd(&rings->alarms);
	g_queue_clear_full(&rings->batches, (GDestroyNotify)batch_destroy);
	g_mutex_clear(&rings->lock);
	g_free(rings);
}

void rings_adopt(struct rings *rings, struct cpu_rings cpu_rings)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&rings->lock);
	rings->cpu_rings = cpu_rings;
}

int rings_map_fd(const struct rings *rings)
{
	return rings->map_fd;
}

uint32_t rings_count(const struct rings *rings)
{
	return rings->count;
}

size_t rings_size(const struct rings *rings)
{
	return RING_BYTES;
}

int rings_ready_fd(const struct rings *rings)
{
	return rings->ready_fd;
}

void rings_flush(struct rings *rings)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&rings->lock);
	uint64_t now = monotonic_now();
	for (drain(rings); rings->until < now; drain(rings))
		g_usleep(100);
}

struct record_batch *rings_take(struct rings *rings)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&rings->lock);
	struct record_batch *batch = g_queue_pop_head(&rings->batches);
	eventfd_t ignored;
	if (batch)
		rings->queued_bytes -= batch->size;
	else
		eventfd_read(rings->ready_fd, &ignored);
	return batch;
}
