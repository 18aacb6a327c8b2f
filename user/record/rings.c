#include "record/rings.h"

#include "base/system.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#define RING_BYTES (4U << 20)
#define MOST_RINGS 64
#define PUMP_INTERVAL_MS 10
#define LONGEST_HOLD_UP SECOND
/* Past this the rings are left to overflow, which is counted, rather than memory to grow. */
#define MOST_QUEUED_BYTES (256U << 20)

/* What has been copied out of one ring and is not yet in a batch. */
struct ring_copy {
	int fd;
	const volatile uint64_t
		*positions; /* the ring's first two pages: the consumer's, the producer's */
	uint8_t *bytes;	    /* laid out as in a batch */
	size_t start, end, capacity;
};

struct rings {
	int map_fd, ready_fd, stop_fd;
	uint32_t count;
	struct ring_copy copies[MOST_RINGS];
	struct ring_buffer *reader;
	GThread *pump;
	GMutex lock; /* for the copies and the queue */
	GQueue batches;
	size_t queued_bytes;
	uint64_t until; /* of the latest batch */
};

static size_t positions_size(void)
{
	return 2 * (size_t)getpagesize();
}

static size_t stored_size(uint64_t record_size)
{
	return sizeof(uint64_t) + (record_size + 7) / 8 * 8;
}

static int copy_record(void *context, void *record, size_t size)
{
	struct ring_copy *copy = context;
	size_t stored = stored_size(size);
	if (copy->end + stored > copy->capacity) {
		copy->capacity = 2 * (copy->end + stored);
		copy->bytes = g_realloc(copy->bytes, copy->capacity);
	}
	*(uint64_t *)(copy->bytes + copy->end) = size;
	memcpy(copy->bytes + copy->end + sizeof(uint64_t), record, size);
	copy->end += stored;
	return 0;
}

static uint64_t next_time(const struct ring_copy *copy)
{
	if (copy->start == copy->end)
		return UINT64_MAX;
	return ((const struct record *)(copy->bytes + copy->start + sizeof(uint64_t)))->time;
}

static void sift_down(struct ring_copy **heap, size_t count, size_t at)
{
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		if (child + 1 < count && next_time(heap[child + 1]) < next_time(heap[child]))
			child++;
		if (next_time(heap[at]) <= next_time(heap[child]))
			return;
		struct ring_copy *earlier = heap[child];
		heap[child] = heap[at];
		heap[at] = earlier;
	}
}

/* Later records stay behind: another ring may yet receive ones that come before them. */
static struct record_batch *merge(struct rings *rings, uint64_t until)
{
	struct ring_copy *heap[MOST_RINGS];
	size_t active = 0, total = 0;
	for (uint32_t i = 0; i < rings->count; i++) {
		total += rings->copies[i].end;
		if (rings->copies[i].end)
			heap[active++] = &rings->copies[i];
	}
	for (size_t i = active / 2; i-- > 0;)
		sift_down(heap, active, i);

	struct record_batch *batch = g_malloc(sizeof *batch + total);
	*batch = (struct record_batch){ .until = until };
	while (active && next_time(heap[0]) < until) {
		const uint8_t *next = heap[0]->bytes + heap[0]->start;
		size_t stored = stored_size(*(const uint64_t *)next);
		memcpy((uint8_t *)batch->words + batch->size, next, stored);
		batch->size += stored;
		heap[0]->start += stored;
		sift_down(heap, active, 0);
	}
	for (size_t i = 0; i < active; i++) {
		struct ring_copy *copy = heap[i];
		copy->end -= copy->start;
		memmove(copy->bytes, copy->bytes + copy->start, copy->end);
		copy->start = 0;
	}
	return batch;
}

/* Returns false if a ring is held up by a record that is still being written. */
static bool copy_rings(struct rings *rings)
{
	uint64_t produced[MOST_RINGS];
	for (uint32_t i = 0; i < rings->count; i++)
		produced[i] = rings->copies[i].positions[getpagesize() / sizeof(uint64_t)];
	ring_buffer__consume(rings->reader);
	for (uint32_t i = 0; i < rings->count; i++)
		if (rings->copies[i].positions[0] < produced[i])
			return false;
	return true;
}

/* Returns whether there were any records. */ static bool drain(struct rings *rings)
{
	uint64_t now = monotonic_now();
	if (copy_rings(rings) || now - rings->until > LONGEST_HOLD_UP)
		rings->until = now;
	struct record_batch *batch = merge(rings, rings->until);
	rings->queued_bytes += sizeof *batch + batch->size;
	g_queue_push_tail(&rings->batches, batch);
	if (batch->size)
		eventfd_write(rings->ready_fd, 1);
	return batch->size;
}

static gpointer pump(gpointer data)
{
	struct rings *rings = data;
	struct pollfd wakers[] = { { rings->stop_fd, POLLIN },
				   { ring_buffer__epoll_fd(rings->reader), POLLIN } };
	/* A ring polls as readable whenever it holds anything, so listen only after an idle round.
	 */
	for (bool idle = true; !wakers[0].revents;) {
		poll(wakers, idle ? 2 : 1, idle ? PUMP_INTERVAL_MS : PUMP_INTERVAL_MS / 2);
		G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&rings->lock);
		idle = rings->queued_bytes < MOST_QUEUED_BYTES && !drain(rings);
	}
	return NULL;
}

static bool add_ring(struct rings *rings, GError **error)
{
	uint32_t index = rings->count;
	int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "btprof_ring", 0, 0, RING_BYTES, NULL);
	if (fd < 0)
		return fail_errno(error, "cannot create a BPF ring buffer (see btprof doctor)");
	struct ring_copy *copy = &rings->copies[rings->count++];
	copy->fd = fd;
	if (index == 0)
		rings->reader = ring_buffer__new(fd, copy_record, copy, NULL);
	void *positions = mmap(NULL, positions_size(), PROT_READ, MAP_SHARED, fd, 0);
	copy->positions = positions == MAP_FAILED ? NULL : positions;
	if (!copy->positions || !rings->reader ||
	    (index > 0 && ring_buffer__add(rings->reader, fd, copy_record, copy)))
		return fail_errno(error, "cannot map a BPF ring buffer");
	return true;
}

/* One update for all: each update of a map of maps waits for an RCU grace period. */
static bool publish(struct rings *rings, GError **error)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .inner_map_fd = rings->copies[0].fd);
	rings->map_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, "btprof_rings", sizeof(uint32_t),
				       sizeof(int), MAX_RINGS, &options);
	uint32_t indexes[MOST_RINGS], count = rings->count;
	int fds[MOST_RINGS];
	for (uint32_t i = 0; i < count; i++) {
		indexes[i] = i;
		fds[i] = rings->copies[i].fd;
	}
	if (rings->map_fd < 0 || bpf_map_update_batch(rings->map_fd, indexes, fds, &count, NULL))
		return fail_errno(error, "cannot create the BPF map of ring buffers");
	return true;
}

static bool set_up(struct rings *rings, GError **error)
{
	if (rings->ready_fd < 0 || rings->stop_fd < 0)
		return fail_errno(error, "cannot create an event descriptor");
	/* A power of two, with about two CPUs to each ring's lock. */
	uint32_t wanted = 2;
	while (wanted < MOST_RINGS && wanted * 2 < sysconf(_SC_NPROCESSORS_ONLN))
		wanted *= 2;
	while (rings->count < wanted)
		if (!add_ring(rings, error))
			return false;
	if (!publish(rings, error))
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
		if (rings->copies[i].positions)
			munmap((void *)rings->copies[i].positions, positions_size());
		close(rings->copies[i].fd);
		g_free(rings->copies[i].bytes);
	}
	close_fd(&rings->map_fd);
	close_fd(&rings->ready_fd);
	close_fd(&rings->stop_fd);
	g_queue_clear_full(&rings->batches, g_free);
	g_mutex_clear(&rings->lock);
	g_free(rings);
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
		rings->queued_bytes -= sizeof *batch + batch->size;
	else
		eventfd_read(rings->ready_fd, &ignored);
	return batch;
}
