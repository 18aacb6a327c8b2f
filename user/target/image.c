#include "target/image.h"

#include "base/system.h"

#include <gelf.h>
#include <sys/uio.h>

struct unmapped {
	struct mapping mapping;
	uint64_t until;
};

struct process *process_create(uint32_t pid, uint32_t serial, uint64_t since)
{
	struct process *process = g_new0(struct process, 1);
	process->image = (struct image){
		.pid = pid,
		.serial = serial,
		.live_tid = pid,
		.inner_pid = pid,
		.since = since,
		.changed = since,
		.name = process->name,
		.mappings = g_array_new(false, false, sizeof(struct mapping)),
		.access = { .root = -1, .owner = owner_invoking() },
	};
	process->seen = since ? since : monotonic_now();
	process->unmapped = g_array_new(false, false, sizeof(struct unmapped));
	process->threads = g_hash_table_new(NULL, NULL);
	return process;
}

void process_destroy(struct process *process)
{
	g_hash_table_unref(process->threads);
	g_array_unref(process->unmapped);
	g_array_unref(process->image.mappings);
	g_free(process);
}

void process_rename(struct process *process, const char *name)
{
	g_strlcpy(process->name, name, sizeof process->name);
}

void process_inherit_code(struct process *process, const struct process *parent)
{
	const GArray *mappings = parent->image.mappings;
	g_array_append_vals(process->image.mappings, mappings->data, mappings->len);
	process->image.parent = parent->image.serial;
	process->image.executable = parent->image.executable;
	process->image.loading = parent->image.loading;
	process->image.generation++;
}

static struct mapping *mapping_number(const struct image *image, size_t index)
{
	return &g_array_index(image->mappings, struct mapping, index);
}

static size_t first_ending_after(const struct image *image, uint64_t address)
{
	size_t low = 0, high = image->mappings->len;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (mapping_number(image, middle)->end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static const struct mapping *present_mapping(const struct image *image, uint64_t address)
{
	size_t index = first_ending_after(image, address);
	if (index == image->mappings->len || mapping_number(image, index)->start > address)
		return NULL;
	return mapping_number(image, index);
}

const struct mapping *image_mapping_at(const struct image *image, uint64_t address, uint64_t time)
{
	const GArray *unmapped = ((const struct process *)image)->unmapped;
	const struct mapping *found = present_mapping(image, address);
	for (size_t i = unmapped->len; i--;) {
		const struct unmapped *old = &g_array_index(unmapped, struct unmapped, i);
		if (old->until <= time)
			break;
		if (old->mapping.start <= address && address < old->mapping.end)
			found = &old->mapping;
	}
	return found;
}

static struct mapping part_of(struct mapping whole, uint64_t start, uint64_t end)
{
	return (struct mapping){ start, end, whole.offset + (start - whole.start), whole.object };
}

/* Returns whether anything was mapped there. */
static bool unmap(struct process *process, uint64_t start, uint64_t end, uint64_t time)
{
	struct image *image = &process->image;
	size_t index = first_ending_after(image, start);
	bool any = false;
	while (start < end && index < image->mappings->len &&
	       mapping_number(image, index)->start < end) {
		struct mapping old = *mapping_number(image, index);
		struct unmapped gone = { part_of(old, MAX(start, old.start), MIN(end, old.end)),
					 time };
		g_array_append_val(process->unmapped, gone);
		g_array_remove_index(image->mappings, index);
		struct mapping below = part_of(old, old.start, start),
			       above = part_of(old, end, old.end);
		if (old.start < start)
			g_array_insert_val(image->mappings, index++, below);
		if (old.end > end)
			g_array_insert_val(image->mappings, index++, above);
		any = true;
	}
	image->generation += any;
	return any;
}

static bool covers(const struct mapping *mapping, const struct region *region)
{
	return mapping && mapping->end >= region->end &&
	       (!mapping->object ||
		mapping->offset + (region->start - mapping->start) == region->offset);
}

bool process_map(struct process *process, struct objects *objects, const struct region *region,
		 uint64_t time)
{
	struct image *image = &process->image;
	const struct mapping *present = present_mapping(image, region->start);
	bool covered = covers(present, region);
	if (covered && present->object && object_has_inode(present->object, region->inode))
		return false;
	struct object *object = objects_find(objects, image, region);
	if (covered && present->object == object)
		return false;
	unmap(process, region->start, region->end, time);
	struct mapping mapping = { region->start, region->end, region->offset, object };
	g_array_insert_val(image->mappings, first_ending_after(image, region->start), mapping);
	image->generation++;
	if (image->since || process->scanned)
		image->changed = time;
	return true;
}

static struct object *find_executable(const struct image *image)
{
	struct proc_path link = proc_path(image->live_tid, "exe");
	for (size_t i = 0; i < image->mappings->len; i++) {
		struct object *object = mapping_number(image, i)->object;
		if (object && object_is_at(object, link.text))
			return object;
	}
	return NULL;
}

bool process_scan_code(struct process *process, struct objects *objects)
{
	struct image *image = &process->image;
	uint64_t now = monotonic_now();
	g_autoptr(GArray) regions = proc_regions(image->live_tid);
	if (!regions || !regions->len)
		return false;
	uint32_t generation = image->generation;
	uint64_t previous_end = 0;
	for (size_t i = 0; i < regions->len; i++) {
		const struct region *region = &g_array_index(regions, struct region, i);
		unmap(process, previous_end, region->start, now);
		process_map(process, objects, region, now);
		previous_end = region->end;
	}
	if (!image->executable)
		image->executable = find_executable(image);
	process->scanned = now;
	return image->generation != generation;
}

void process_scan_identity(struct process *process, struct objects *objects)
{
	struct image *image = &process->image;
	struct task_status status;
	if (!proc_status(image->live_tid, &status) || status.pid != image->pid)
		return;
	image->inner_pid = status.inner_pid ? status.inner_pid : image->pid;
	image->seccomp = status.seccomp;
	image->access.owner = status.owner;
	objects_find_root(objects, image->live_tid, &image->access.root);
}

void process_forget(struct process *process, uint64_t time)
{
	size_t count = 0;
	while (count < process->unmapped->len &&
	       g_array_index(process->unmapped, struct unmapped, count).until < time)
		count++;
	if (count)
		g_array_remove_range(process->unmapped, 0, count);
}

void process_mark(const struct process *process, struct objects *objects, uint64_t time)
{
	const struct image *image = &process->image;
	objects_mark_root(objects, image->access.root, time);
	object_mark(image->executable, time);
	for (size_t i = 0; i < image->mappings->len; i++)
		object_mark(mapping_number(image, i)->object, time);
	for (size_t i = 0; i < process->unmapped->len; i++)
		object_mark(g_array_index(process->unmapped, struct unmapped, i).mapping.object,
			    time);
}

bool mapping_bias(const struct mapping *mapping, struct binary *binary, uint64_t *bias)
{
	/* A mapping begins on a page, which may belong to the segment before the code as well. */
	uint64_t end = mapping->offset + (mapping->end - mapping->start);
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(binary_elf(binary), i, &segment); i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) ||
		    segment.p_offset >= end ||
		    segment.p_offset + segment.p_filesz <= mapping->offset)
			continue;
		*bias = mapping->start - mapping->offset + segment.p_offset - segment.p_vaddr;
		return true;
	}
	return false;
}

GArray *image_loaded_objects(struct image *image)
{
	GArray *loaded = g_array_new(false, false, sizeof(struct loaded_object));
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	for (size_t i = 0; i < image->mappings->len; i++) {
		const struct mapping *mapping = mapping_number(image, i);
		struct object *object = mapping->object;
		if (!object || object_is_vdso(object) || g_hash_table_contains(seen, object))
			continue;
		struct loaded_object entry = { .binary = object_binary(object, NULL) };
		if (!entry.binary || !mapping_bias(mapping, entry.binary, &entry.bias))
			continue;
		g_hash_table_add(seen, object);
		g_array_insert_val(loaded, object == image->executable ? 0 : loaded->len, entry);
	}
	return loaded;
}

bool image_read(const struct image *image, uint64_t address, void *bytes, size_t size)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	struct iovec here = { bytes, size }, there = { (void *)address, size };
	return !image->ended &&
	       process_vm_readv((pid_t)image->live_tid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

struct object *image_object_of(const struct image *image, const struct binary *binary)
{
	for (size_t i = 0; i < image->mappings->len; i++) {
		struct object *object = mapping_number(image, i)->object;
		if (object && object_binary(object, NULL) == binary)
			return object;
	}
	return NULL;
}
