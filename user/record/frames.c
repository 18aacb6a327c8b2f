#include "record/frames.h"

#include "base/id_map.h"
#include "base/system.h"
#include "binary/perf_map.h"
#include "binary/unwind_table.h"
#include "record/kernel_names.h"
#include "record/source_lines.h"

#define MOST_INLINED_FRAMES 128

/* Object ids and file offsets share one key. */
#define OFFSET_BITS 40
/* How often a perf map is sought, or read for code that has replaced known code. */
#define PERF_MAP_INTERVAL (50 * MILLISECOND)

struct jit_image {
	struct perf_map *map; /* NULL while the process has none */
	uint64_t next_look;
};

struct frames {
	struct recording *recording;
	struct id_map user;	/* object and offset -> where its chain starts */
	GArray *chains;		/* location ids, outermost first; 0 ends each chain */
	struct id_map kernel;	/* address -> location */
	GHashTable *markers;	/* name -> location */
	GHashTable *jit_images; /* serial -> struct jit_image */
	struct kernel_names kernel_names;
	struct source_lines *source_lines;
};

static void free_jit_image(gpointer image)
{
	perf_map_close(((struct jit_image *)image)->map);
	g_free(image);
}

struct frames *frames_create(struct recording *recording)
{
	struct frames *frames = g_new(struct frames, 1);
	*frames = (struct frames){
		.recording = recording,
		.chains = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint32_t)), 1),
		.markers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.jit_images = g_hash_table_new_full(NULL, NULL, NULL, free_jit_image),
		.source_lines = source_lines_create(recording->catalog, recording->options),
	};
	return frames;
}

void frames_destroy(struct frames *frames)
{
	if (!frames)
		return;
	id_map_clear(&frames->user);
	id_map_clear(&frames->kernel);
	g_array_unref(frames->chains);
	g_hash_table_unref(frames->markers);
	g_hash_table_unref(frames->jit_images);
	kernel_names_clear(&frames->kernel_names);
	source_lines_destroy(frames->source_lines);
	g_free(frames);
}

uint32_t frames_function(struct frames *frames, struct binary *binary,
			 const struct source_function *function)
{
	uint32_t id = catalog_add_function(frames->recording->catalog,
					   (struct function){ function->name, binary_path(binary),
							      function->file, function->line });
	source_lines_know(frames->source_lines, id, binary);
	return id;
}

static uint32_t bare_location(struct frames *frames, const char *name, const char *object,
			      enum function_kind kind)
{
	struct catalog *catalog = frames->recording->catalog;
	uint32_t id =
		catalog_add_function(catalog, (struct function){ name, object, .kind = kind });
	return catalog_add_location(catalog, (struct location){ .function = id });
}

static uint32_t marker_location(struct frames *frames, const char *name)
{
	uint32_t location = GPOINTER_TO_UINT(g_hash_table_lookup(frames->markers, name));
	if (!location) {
		location = bare_location(frames, name, NULL, FUNCTION_MARKER);
		g_hash_table_insert(frames->markers, g_strdup(name), GUINT_TO_POINTER(location));
	}
	return location;
}

static uint32_t add_chain(struct frames *frames, struct binary *binary, uint64_t offset)
{
	struct source_frame found[MOST_INLINED_FRAMES];
	uint32_t start = frames->chains->len, chain[MOST_INLINED_FRAMES + 1] = { 0 };
	uint64_t address;
	size_t count = binary_address_of(binary, offset, &address)
			       ? binary_frames_at(binary, address, found, G_N_ELEMENTS(found))
			       : 0;
	if (count && unwind_skips_caller(binary, address)) {
		uint32_t skipped = marker_location(frames, UNKNOWN_NAME);
		g_array_append_val(frames->chains, skipped);
	}
	for (size_t i = 0; i < count; i++) {
		uint32_t function = frames_function(frames, binary, &found[i].function);
		chain[i] = catalog_add_location(
			frames->recording->catalog,
			(struct location){ found[i].file, function, found[i].line, i > 0 });
	}
	if (!count)
		chain[count++] =
			bare_location(frames, UNKNOWN_NAME, binary_path(binary), FUNCTION_MARKER);
	g_array_append_vals(frames->chains, chain, (guint)count + 1);
	return start;
}

/* Where the chain starts, or 0 if the mapping is not of a binary. */
static uint32_t chain_at(struct frames *frames, const struct mapping *mapping, uint64_t address)
{
	uint64_t offset = address - mapping->start + mapping->offset;
	if (!mapping->object || offset >> OFFSET_BITS)
		return 0;
	uint64_t key = (uint64_t)mapping->object->id << OFFSET_BITS | offset;
	uint32_t start = id_map_get(&frames->user, key);
	struct binary *binary = start ? NULL : object_binary(mapping->object, NULL);
	if (binary) {
		start = add_chain(frames, binary, offset);
		*id_map_slot(&frames->user, key) = start;
	}
	return start;
}

static struct jit_code *jit_code_at(struct frames *frames, const struct image *image,
				    uint64_t address, uint64_t time)
{
	struct jit_image *jit =
		g_hash_table_lookup(frames->jit_images, GUINT_TO_POINTER(image->serial));
	if (!jit) {
		jit = g_new0(struct jit_image, 1);
		g_hash_table_insert(frames->jit_images, GUINT_TO_POINTER(image->serial), jit);
	}
	bool due = time >= jit->next_look;
	if (due)
		jit->next_look = time + PERF_MAP_INTERVAL;
	if (due && !jit->map) {
		int64_t began = (int64_t)image->since + frames->recording->catalog->run.wall_offset;
		jit->map = perf_map_open(image->access, image->inner_pid, image->since ? began : 0);
	}
	if (!jit->map)
		return NULL;
	if (due || !perf_map_at(jit->map, address))
		perf_map_update(jit->map);
	return perf_map_at(jit->map, address);
}

static uint32_t location_outside_binaries(struct frames *frames, const struct image *image,
					  const struct mapping *mapping, uint64_t address,
					  uint64_t time)
{
	struct jit_code *code = jit_code_at(frames, image, address, time);
	if (code && !code->tag)
		code->tag = bare_location(frames, code->name, "[jit]", FUNCTION_JIT);
	if (code)
		return code->tag;
	return mapping && mapping->object
		       ? bare_location(frames, UNKNOWN_NAME, mapping->object->path, FUNCTION_MARKER)
		       : marker_location(frames, UNKNOWN_NAME);
}

uint32_t frames_push_user(struct frames *frames, uint32_t caller, struct image *image,
			  uint64_t address, uint64_t time)
{
	struct catalog *catalog = frames->recording->catalog;
	const struct mapping *mapping = image_mapping_at(image, address, time);
	uint32_t start = mapping ? chain_at(frames, mapping, address) : 0;
	if (!start)
		return catalog_add_stack(
			catalog, caller,
			location_outside_binaries(frames, image, mapping, address, time));
	for (const uint32_t *at = &g_array_index(frames->chains, uint32_t, start); *at; at++)
		caller = catalog_add_stack(catalog, caller, *at);
	return caller;
}

uint32_t frames_push_kernel(struct frames *frames, uint32_t caller, uint64_t address)
{
	struct catalog *catalog = frames->recording->catalog;
	uint32_t *location = id_map_slot(&frames->kernel, address);
	if (!*location) {
		uint32_t id =
			kernel_names_function(&frames->kernel_names, frames->recording, address);
		*location = id ? catalog_add_location(catalog, (struct location){ .function = id })
			       : bare_location(frames, UNKNOWN_NAME, "[kernel]", FUNCTION_KERNEL);
	}
	return catalog_add_stack(catalog, caller, *location);
}

uint32_t frames_push_marker(struct frames *frames, uint32_t caller, const char *name)
{
	return catalog_add_stack(frames->recording->catalog, caller, marker_location(frames, name));
}

void frames_image_ended(struct frames *frames, const struct image *image)
{
	g_hash_table_remove(frames->jit_images, GUINT_TO_POINTER(image->serial));
}

void frames_add_source_lines(struct frames *frames)
{
	source_lines_add(frames->source_lines);
}
