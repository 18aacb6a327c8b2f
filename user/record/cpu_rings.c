#include "record/cpu_rings.h"

#include "cpu_ring.h"
#include "record/shared_maps.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool cpu_rings_open(struct cpu_rings *rings, struct programs *programs, GError **error)
{
	rings->count = MIN(sysconf(_SC_NPROCESSORS_ONLN), MOST_CPU_RINGS);
	rings->rings = shared_memory_create(programs, "shared_cpu_rings", sizeof *rings->rings,
					    rings->count);
	return rings->rings ||
	       fail_errno(error, "cannot create the rings for calls (see btprof doctor)");
}

void cpu_rings_close(struct cpu_rings *rings)
{
	if (rings->rings)
		munmap(rings->rings, rings->count * sizeof *rings->rings);
}

void cpu_rings_empty(const struct cpu_rings *rings, uint32_t cpu, struct record_run *run)
{
	struct cpu_ring *ring = &rings->rings[cpu];
	uint64_t head = __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE) & ~CPU_RING_IN_USE;
	size_t count = head - ring->tail, first = ring->tail % CPU_RING_SLOTS;
	if (!count)
		return;
	size_t before_end = MIN(count, CPU_RING_SLOTS - first);
	struct call_record *copies = run_extend(run, count * sizeof *copies);
	memcpy(copies, &ring->slots[first], before_end * sizeof *copies);
	memcpy(copies + before_end, ring->slots, (count - before_end) * sizeof *copies);
	__atomic_store_n(&ring->tail, head, __ATOMIC_RELEASE);
}
