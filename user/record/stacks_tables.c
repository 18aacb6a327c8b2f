#include "record/stacks_tables.h"

#include "base/system.h"
#include "binary/unwind_table.h"
#include "record/shared_maps.h"

#include <bpf/bpf.h>

/* How many replaced mappings an image remembers, for the records still on their way. */
#define MAX_RETIRED 64

struct table {
	GArray *rows; /* NULL for an object that cannot be read */
	bool loaded, in_kernel;
	uint32_t root, levels;
};

struct retired_mapping {
	struct mapping mapping;
	uint32_t last_version;
};

/* What BPF was told of one image. */
struct publication {
	uint32_t first_version, last_version;
	uint32_t generation, tables_loaded; /* at the last version */
	GArray *mappings, *retired;
};

struct stack_tables {
	int processes_fd, nodes_fd, rules_fd;
	struct rule_pool *pool;
	GArray *tables;		  /* by object id */
	GHashTable *publications; /* by image serial */
	GHashTable *owners;	  /* pid to the serial of the image that BPF has under it */
	uint32_t tables_loaded, rules_in_kernel, nodes_in_kernel, last_version;
};

static void publication_destroy(void *self)
{
	struct publication *publication = self;
	g_array_unref(publication->mappings);
	g_array_unref(publication->retired);
	g_free(publication);
}

static void table_clear(void *self)
{
	g_clear_pointer(&((struct table *)self)->rows, g_array_unref);
}

struct stack_tables *stack_tables_create(struct programs *programs, GError **error)
{
	struct stack_tables *tables = g_new0(struct stack_tables, 1);
	tables->pool = rule_pool_create();
	tables->tables = g_array_new(false, true, sizeof(struct table));
	g_array_set_clear_func(tables->tables, table_clear);
	tables->publications = g_hash_table_new_full(NULL, NULL, NULL, publication_destroy);
	tables->owners = g_hash_table_new(NULL, NULL);
	tables->processes_fd = shared_map_create(programs, "shared_unwind_processes",
						 BPF_MAP_TYPE_HASH, sizeof(uint32_t),
						 sizeof(struct unwind_process), UNWIND_PROCESSES);
	tables->nodes_fd =
		shared_map_create(programs, "shared_unwind_nodes", BPF_MAP_TYPE_HASH,
				  sizeof(uint32_t), sizeof(struct unwind_node), UNWIND_NODES);
	tables->rules_fd =
		shared_map_create(programs, "shared_unwind_rules", BPF_MAP_TYPE_ARRAY,
				  sizeof(uint32_t), sizeof(struct unwind_rule), UNWIND_RULES);
	if (tables->processes_fd >= 0 && tables->nodes_fd >= 0 && tables->rules_fd >= 0)
		return tables;
	fail_errno(error, "cannot create the maps for unwind tables");
	stack_tables_destroy(tables);
	return NULL;
}

void stack_tables_destroy(struct stack_tables *tables)
{
	close_fd(&tables->processes_fd);
	close_fd(&tables->nodes_fd);
	close_fd(&tables->rules_fd);
	rule_pool_destroy(tables->pool);
	g_array_unref(tables->tables);
	g_hash_table_unref(tables->publications);
	g_hash_table_unref(tables->owners);
	g_free(tables);
}

static bool upload_rules(struct stack_tables *tables)
{
	size_t count;
	const struct unwind_rule *rules = rule_pool_rules(tables->pool, &count);
	for (uint32_t *next = &tables->rules_in_kernel; *next < MIN(count, UNWIND_RULES); ++*next)
		if (bpf_map_update_elem(tables->rules_fd, next, &rules[*next], BPF_ANY))
			return false;
	return true;
}

/* Makes nodes of one level's entries. Returns the entries of the level above, or NULL. */
static GArray *upload_level(struct stack_tables *tables, const GArray *entries)
{
	g_autoptr(GArray) above = g_array_new(false, false, sizeof(struct unwind_row));
	for (guint first = 0; first < entries->len; first += NODE_ENTRIES) {
		struct unwind_node node;
		for (guint i = 0; i < NODE_ENTRIES; i++) {
			struct unwind_row entry = g_array_index(entries, struct unwind_row,
								MIN(first + i, entries->len - 1));
			node.starts[i] = entry.start;
			node.values[i] = entry.rule;
		}
		struct unwind_row parent = { node.starts[0], tables->nodes_in_kernel++ };
		if (bpf_map_update_elem(tables->nodes_fd, &parent.rule, &node, BPF_ANY))
			return NULL;
		g_array_append_val(above, parent);
	}
	return g_steal_pointer(&above);
}

static bool upload_table(struct stack_tables *tables, struct table *table)
{
	g_autoptr(GArray) level = g_array_ref(table->rows);
	for (; level && level->len > 1; table->levels++) {
		g_autoptr(GArray) below = level;
		level = upload_level(tables, below);
	}
	if (level)
		table->root = g_array_index(level, struct unwind_row, 0).rule;
	return level && upload_rules(tables);
}

/* Anonymous memory has the table with id 0, which is empty. */
static struct table *table_of(struct stack_tables *tables, const struct object *object)
{
	uint32_t id = object ? object->id : 0;
	if (id >= tables->tables->len)
		g_array_set_size(tables->tables, id + 1);
	return &g_array_index(tables->tables, struct table, id);
}

/* A table that the kernel has no room for still serves the walks that are handed over. */
static const struct table *load_table(struct stack_tables *tables, struct object *object)
{
	struct table *table = table_of(tables, object);
	if (table->loaded)
		return table;
	struct binary *binary = object ? object_binary(object, NULL) : NULL;
	table->rows = binary ? unwind_table_build(binary, tables->pool) : NULL;
	table->in_kernel = !table->rows || upload_table(tables, table);
	table->loaded = true;
	tables->tables_loaded++;
	return table;
}

const struct unwind_rule *stack_tables_rule(struct stack_tables *tables, const struct image *image,
					    uint64_t address, uint64_t time)
{
	const struct mapping *mapping = image_mapping_at(image, address, time);
	if (!mapping)
		return NULL;
	const GArray *rows = load_table(tables, mapping->object)->rows;
	uint64_t offset = address - mapping->start + mapping->offset;
	size_t count;
	return rule_pool_rules(tables->pool, &count) + (rows ? unwind_table_find(rows, offset) : 0);
}

void stack_tables_load_all(struct stack_tables *tables, const struct image *image)
{
	for (guint i = 0; i < image->mappings->len; i++)
		load_table(tables, g_array_index(image->mappings, struct mapping, i).object);
}

static bool same_code(const struct mapping *a, const struct mapping *b)
{
	return a && a->object == b->object &&
	       (!a->object || a->start - a->offset == b->start - b->offset);
}

static bool still_mapped(const struct image *image, const struct mapping *mapping)
{
	const struct mapping *present = image_mapping_at(image, mapping->start, UINT64_MAX);
	return same_code(present, mapping) && present->end >= mapping->end;
}

/* Moves what is mapped no more from the published mappings to the retired. True if any was. */
static bool retire_mappings(struct publication *publication, const struct image *image)
{
	guint count = publication->mappings->len;
	for (guint i = count; i--;) {
		struct retired_mapping old = { g_array_index(publication->mappings, struct mapping,
							     i),
					       publication->last_version };
		if (still_mapped(image, &old.mapping))
			continue;
		if (publication->retired->len == MAX_RETIRED)
			g_array_remove_index(publication->retired, 0);
		g_array_append_val(publication->retired, old);
		g_array_remove_index_fast(publication->mappings, i);
	}
	return publication->mappings->len < count;
}

/* Lists the mappings whose tables BPF has, both for BPF and in published. */
static void describe_process(struct stack_tables *tables, const struct image *image,
			     struct unwind_process *process, GArray *published)
{
	g_array_set_size(published, 0);
	for (guint i = 0; i < image->mappings->len && published->len < PROCESS_MAPPINGS; i++) {
		const struct mapping *mapping = &g_array_index(image->mappings, struct mapping, i);
		const struct table *table = table_of(tables, mapping->object);
		uint64_t size = mapping->end - mapping->start;
		/* BPF compares addresses as signed numbers, which [vsyscall] would upset. */
		if (!table->in_kernel || mapping->start > INT64_MAX ||
		    (table->levels && mapping->offset + size > UINT32_MAX))
			continue;
		process->mappings[published->len] =
			(struct unwind_mapping){ mapping->start, MIN(size, UINT32_MAX),
						 mapping->offset, table->root, table->levels };
		g_array_append_vals(published, mapping, 1);
	}
	for (guint i = MAX(published->len, 1); i < PROCESS_MAPPINGS; i++)
		process->mappings[i] = process->mappings[i - 1];
}

static struct publication *publication_of(struct stack_tables *tables, const struct image *image)
{
	return g_hash_table_lookup(tables->publications, GUINT_TO_POINTER(image->serial));
}

void stack_tables_publish(struct stack_tables *tables, const struct image *image)
{
	struct publication *publication = publication_of(tables, image);
	if (image->ended || (publication && publication->generation == image->generation &&
			     publication->tables_loaded == tables->tables_loaded))
		return;
	if (!publication) {
		publication = g_new0(struct publication, 1);
		publication->first_version = tables->last_version + 1;
		publication->mappings = g_array_new(false, false, sizeof(struct mapping));
		publication->retired = g_array_new(false, false, sizeof(struct retired_mapping));
		g_hash_table_insert(tables->publications, GUINT_TO_POINTER(image->serial),
				    publication);
	}
	retire_mappings(publication, image);
	struct unwind_process process = { .version = ++tables->last_version };
	describe_process(tables, image, &process, publication->mappings);
	publication->last_version = process.version;
	publication->generation = image->generation;
	publication->tables_loaded = tables->tables_loaded;
	g_hash_table_insert(tables->owners, GUINT_TO_POINTER(image->pid),
			    GUINT_TO_POINTER(image->serial));
	/* A process that does not fit has all its walks handed over. */
	if (bpf_map_update_elem(tables->processes_fd, &image->pid, &process, BPF_ANY))
		bpf_map_delete_elem(tables->processes_fd, &image->pid);
}

static uint32_t owner_of_pid(const struct stack_tables *tables, uint32_t pid)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(tables->owners, GUINT_TO_POINTER(pid)));
}

static void withdraw(struct stack_tables *tables, uint32_t pid)
{
	if (g_hash_table_remove(tables->owners, GUINT_TO_POINTER(pid)))
		bpf_map_delete_elem(tables->processes_fd, &pid);
}

void stack_tables_image_changed(struct stack_tables *tables, const struct image *image)
{
	struct publication *publication = publication_of(tables, image);
	if (owner_of_pid(tables, image->pid) < image->serial)
		withdraw(tables, image->pid);
	else if (publication && retire_mappings(publication, image))
		stack_tables_publish(tables, image);
}

void stack_tables_image_ended(struct stack_tables *tables, const struct image *image)
{
	if (owner_of_pid(tables, image->pid) == image->serial)
		withdraw(tables, image->pid);
	g_hash_table_remove(tables->publications, GUINT_TO_POINTER(image->serial));
}

size_t stack_tables_trusted(struct stack_tables *tables, const struct image *image,
			    uint32_t version, uint64_t time, const uint64_t *addresses,
			    size_t count)
{
	const struct publication *publication = publication_of(tables, image);
	if (!publication || version < publication->first_version ||
	    version > publication->last_version)
		return 0;
	for (guint n = publication->retired->len; n--;) {
		const struct retired_mapping *old =
			&g_array_index(publication->retired, struct retired_mapping, n);
		if (old->last_version < version)
			break;
		for (size_t i = 0; i < count; i++)
			if (addresses[i] >= old->mapping.start && addresses[i] < old->mapping.end &&
			    !same_code(image_mapping_at(image, addresses[i], time), &old->mapping))
				count = i;
	}
	return count;
}
