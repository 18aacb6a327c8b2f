#include "record/shared_maps.h"

#include "base/system.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

int shared_map_create(struct programs *programs, const char *name, enum bpf_map_type type,
		      size_t key_size, size_t value_size, uint32_t capacity)
{
	LIBBPF_OPTS(bpf_map_create_opts, options,
		    .map_flags = type == BPF_MAP_TYPE_HASH ? BPF_F_NO_PREALLOC : 0);
	int fd = bpf_map_create(type, name, key_size, value_size, capacity, &options);
	if (fd >= 0)
		programs_share(programs, name, fd);
	return fd;
}

void *shared_memory_create(struct programs *programs, const char *name, size_t value_size,
			   uint32_t count)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	AUTO_CLOSE int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, name, sizeof(uint32_t), value_size,
					   count, &options);
	void *values =
		fd < 0 ? MAP_FAILED
		       : mmap(NULL, count * value_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (values == MAP_FAILED)
		return NULL;
	programs_share(programs, name, fd);
	return values;
}
