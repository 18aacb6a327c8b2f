#include "target/loader.h"

#include "target/image.h"

#include <link.h>

/* The structure that a loader keeps for debuggers: glibc exports it, musl a pointer to it. */
static bool find_rendezvous(struct image *image, const struct mapping *loader, uint64_t *address)
{
	struct binary *binary = object_binary(loader->object, NULL);
	uint64_t bias, size;
	if (!binary || !mapping_bias(loader, binary, &bias))
		return false;
	if (binary_lookup(binary, "_r_debug", address, &size)) {
		*address += bias;
		return true;
	}
	return binary_lookup(binary, "_dl_debug_addr", address, &size) &&
	       image_read(image, *address + bias, address, sizeof *address);
}

static const struct mapping *first_file_from(const struct image *image, uint64_t address)
{
	for (size_t i = 0; i < image->mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(image->mappings, struct mapping, i);
		if (mapping->start >= address && mapping->object)
			return mapping;
	}
	return NULL;
}

static bool has_libraries(const struct image *image, const struct object *loader)
{
	for (size_t i = 0; i < image->mappings->len; i++) {
		const struct object *object =
			g_array_index(image->mappings, struct mapping, i).object;
		if (object && object != loader && object != image->executable &&
		    !object_is_vdso(object))
			return true;
	}
	return false;
}

static bool has_interpreter(struct image *image)
{
	struct binary *binary = image->executable ? object_binary(image->executable, NULL) : NULL;
	size_t count = 0;
	for (const GElf_Phdr *segment = binary ? binary_segments(binary, &count) : NULL; count--;
	     segment++)
		if (segment->p_type == PT_INTERP)
			return true;
	return false;
}

bool loader_is_busy(struct image *image)
{
	if (!has_interpreter(image))
		return false;
	uint64_t base = proc_auxiliary_value(image->live_tid, AT_BASE);
	const struct mapping *loader = base ? first_file_from(image, base) : NULL;
	if (!loader)
		return true;
	uint64_t address;
	if (!find_rendezvous(image, loader, &address))
		return false;
	struct r_debug rendezvous;
	if (!image_read(image, address, &rendezvous, sizeof rendezvous) || !rendezvous.r_map ||
	    rendezvous.r_state != RT_CONSISTENT)
		return true;
	/* glibc's state reads as consistent for a moment before it starts on the libraries. */
	return !image->held && !has_libraries(image, loader->object) &&
	       !strstr(loader->object->path, "musl");
}

bool image_uses_ptrace(struct image *image)
{
	/* LeakSanitizer stops the threads with ptrace, by a raw system call. */
	static const char *const signs[] = { "ptrace", "__asan_init", "__lsan_init" };
	struct binary *binary = image->executable ? object_binary(image->executable, NULL) : NULL;
	for (size_t i = 0; binary && i < G_N_ELEMENTS(signs); i++)
		if (binary_lookup(binary, signs[i], NULL, NULL) ||
		    binary_has_import(binary, signs[i]))
			return true;
	return false;
}
