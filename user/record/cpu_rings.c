#include "record/cpu_rings.h"

#include "base/system.h"
#include "cpu_ring.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>

int cpu_rings_open(struct cpu_rings *rings, GError **error)
{
	uint32_t count = MIN(sysconf(_SC_NPROCESSORS_ONLN), MOST_CPU_RINGS);
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	AUTO_CLOSE int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "btprof_calls", sizeof(uint32_t),
					   sizeof(struct cpu_ring), count, &options);
	void *mapped = fd < 0 ? MAP_FAILED
			      : mmap(NULL, count * sizeof(struct cpu_ring), PROT_READ | PROT_WRITE,
				     MAP_SHARED, fd, 0);
	if (mapped == MAP_FAILED) {
		fail_errno(error, "cannot create the rings for calls (see btprof doctor)");
		return -1;
	}
	*rings = (struct cpu_rings){ mapped, count };
	return g_steal_fd(&fd);
}

void cpu_rings_close(struct cpu_rings *rings)
{
	if (rings->rings)
		munmap(rings->rings, rings->count * sizeof *rings->rings);
	*rings = (struct cpu_rings){ 0 };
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
