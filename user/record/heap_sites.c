#include "record/heap_sites.h"

#include "base/order.h"
#include "heap.h"
#include "record/image_plan.h"
#include "record/probes.h"

struct allocator_name {
	const char *name;
	enum heap_function function;
};

/* Built into a program, jemalloc often has one of these prefixes. */
static const char *const prefixes[] = { "", "je_", "_rjem_" };

static const struct allocator_name c_names[] = {
	{ "malloc", HEAP_MALLOC },
	{ "valloc", HEAP_MALLOC },
	{ "pvalloc", HEAP_MALLOC },
	{ "mallocx", HEAP_MALLOC },
	{ "calloc", HEAP_CALLOC },
	{ "memalign", HEAP_MEMALIGN },
	{ "aligned_alloc", HEAP_MEMALIGN },
	{ "posix_memalign", HEAP_POSIX_MEMALIGN },
	{ "realloc", HEAP_REALLOC },
	{ "rallocx", HEAP_REALLOC },
	{ "reallocarray", HEAP_REALLOCARRAY },
	{ "free", HEAP_FREE },
	{ "free_sized", HEAP_FREE },
	{ "free_aligned_sized", HEAP_FREE },
	{ "dallocx", HEAP_FREE },
	{ "sdallocx", HEAP_FREE },
};

static const struct allocator_name other_names[] = {
	{ "mmap", HEAP_MMAP },
	{ "mremap", HEAP_MREMAP },
	{ "munmap", HEAP_MUNMAP },
	{ "__cxa_allocate_exception", HEAP_THROW },
};

/* Mangled: new, new[], delete and delete[], each plain, aligned and so on. */
#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"
static const struct allocator_name operators[] = {
	{ "_Znwm", HEAP_MALLOC }, { "_Znam", HEAP_MALLOC }, { "_ZdlPv", HEAP_FREE },
	{ "_ZdaPv", HEAP_FREE },  { "_ZdlPvm", HEAP_FREE }, { "_ZdaPvm", HEAP_FREE },
};
static const char *const operator_suffixes[] = { "", ALIGNED, NOTHROW, ALIGNED NOTHROW };

/* Functions that ask the same of the planner. */
enum family {
	FAMILY_OPERATORS,
	FAMILY_FREES,
	FAMILY_OTHERS,
	FAMILIES,
};

struct trap {
	struct binary *binary;
	uint64_t address;
	uint64_t is_return;
	union heap_site site;
};

struct probed_image {
	GArray *traps;
	GPtrArray *sets;
};

struct heap_sites {
	struct recording *recording;
	const struct bpf_program *program;
	GHashTable *functions; /* name to enum heap_function */
	struct planner *planners[FAMILIES];
	GHashTable *found;  /* binary to its struct allocator_address array */
	GHashTable *images; /* image to struct probed_image */
	bool found_malloc;
};

struct allocator_address {
	uint64_t address;
	enum heap_function function;
};

static void add_name(GHashTable *functions, const char *prefix, struct allocator_name name,
		     const char *suffix)
{
	g_hash_table_insert(functions, g_strconcat(prefix, name.name, suffix, NULL),
			    GINT_TO_POINTER(name.function));
}

static GHashTable *name_functions(void)
{
	GHashTable *functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(c_names); i++)
		for (size_t j = 0; j < G_N_ELEMENTS(prefixes); j++)
			add_name(functions, prefixes[j], c_names[i], "");
	for (size_t i = 0; i < G_N_ELEMENTS(other_names); i++)
		add_name(functions, "", other_names[i], "");
	for (size_t i = 0; i < G_N_ELEMENTS(operators); i++)
		for (size_t j = 0; j < G_N_ELEMENTS(operator_suffixes); j++)
			add_name(functions, "", operators[i], operator_suffixes[j]);
	return functions;
}

static bool is_operator(const char *name)
{
	return g_str_has_prefix(name, "_Z");
}

static enum family family_of(const char *name, enum heap_function function)
{
	if (is_operator(name) || function == HEAP_THROW)
		return FAMILY_OPERATORS;
	return function == HEAP_FREE ? FAMILY_FREES : FAMILY_OTHERS;
}

static struct planner *create_planner(GHashTable *functions, enum family family)
{
	/* The C functions throw nothing, so they keep the cheap uretprobe even in a C++ program. */
	static const struct planner_options options[FAMILIES] = {
		[FAMILY_OPERATORS] = { .entry_at_start = true,
				       .first_argument_only = true,
				       .result_anywhere = true },
		[FAMILY_FREES] = { .entry_at_start = true,
				   .first_argument_only = true,
				   .no_uretprobes = true },
		[FAMILY_OTHERS] = { .entry_at_start = true, .never_unwound = true },
	};
	g_autoptr(GPtrArray) patterns = patterns_create();
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, functions);
	for (void *name, *function; g_hash_table_iter_next(&iterator, &name, &function);)
		if (family_of(name, GPOINTER_TO_INT(function)) == family)
			patterns_add(patterns, name, ROLE_TRACE, NULL);
	return planner_create(patterns, options[family]);
}

static void probed_image_destroy(void *data)
{
	struct probed_image *probed = data;
	g_array_unref(probed->traps);
	g_ptr_array_unref(probed->sets);
	g_free(probed);
}

struct heap_sites *heap_sites_create(struct recording *recording, const struct bpf_program *program)
{
	struct heap_sites *sites = g_new(struct heap_sites, 1);
	*sites = (struct heap_sites){
		.recording = recording,
		.program = program,
		.functions = name_functions(),
		.found = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
		.images = g_hash_table_new_full(NULL, NULL, NULL, probed_image_destroy),
	};
	for (enum family family = 0; family < FAMILIES; family++)
		sites->planners[family] = create_planner(sites->functions, family);
	return sites;
}

void heap_sites_destroy(struct heap_sites *sites)
{
	g_hash_table_unref(sites->images);
	g_hash_table_unref(sites->found);
	for (enum family family = 0; family < FAMILIES; family++)
		planner_destroy(sites->planners[family]);
	g_hash_table_unref(sites->functions);
	g_free(sites);
}

static bool is_library(struct binary *binary, const char *prefix)
{
	const char *name = binary_soname(binary);
	return name && g_str_has_prefix(name, prefix);
}

static GArray *find_allocators(const struct heap_sites *sites, struct binary *binary)
{
	GArray *found = g_array_new(false, false, sizeof(struct allocator_address));
	/* The loader's allocations are its own affair, and go to the real malloc once it can. */
	if (is_library(binary, "ld-linux"))
		return found;
	/* The C++ libraries' operators only call malloc and free, which is trap enough. */
	bool only_forwards = is_library(binary, "libstdc++.") || is_library(binary, "libc++");
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, sites->functions);
	for (void *name, *function; g_hash_table_iter_next(&iterator, &name, &function);) {
		struct allocator_address entry = { .function = GPOINTER_TO_INT(function) };
		uint64_t size;
		if (!(is_operator(name) && only_forwards) &&
		    binary_lookup(binary, name, &entry.address, &size))
			g_array_append_val(found, entry);
	}
	return found;
}

/* HEAP_NONE for a namesake, such as a clone or a static function. */
static enum heap_function identify(struct heap_sites *sites, const struct function_plan *plan)
{
	GArray *found = g_hash_table_lookup(sites->found, plan->binary);
	if (!found) {
		found = find_allocators(sites, plan->binary);
		g_hash_table_insert(sites->found, plan->binary, found);
	}
	for (size_t i = 0; i < found->len; i++)
		if (g_array_index(found, struct allocator_address, i).address == plan->address)
			return g_array_index(found, struct allocator_address, i).function;
	return HEAP_NONE;
}

static uint32_t trap_cost(const struct probe_costs *costs, const struct site *site)
{
	if (site->kind == SITE_RETURN)
		return costs->uretprobe;
	return site->emulated ? costs->emulated : costs->stepped;
}

static void add_traps(const struct heap_sites *sites, GArray *traps,
		      const struct function_plan *plan, enum heap_function function)
{
	static const uint8_t roles[SITE_HIT + 1] = {
		[SITE_EXIT] = HEAP_EXITS,
		[SITE_RETURN] = HEAP_RETURNED,
		[SITE_ESCAPE] = HEAP_ESCAPES,
		[SITE_LOOP] = HEAP_LOOPS,
	};
	bool needs_end = function < HEAP_FREE;
	if (plan->method == METHOD_NONE || (needs_end && plan->method == METHOD_COUNT_ONLY)) {
		catalog_note(sites->recording->catalog, 0, "--memory cannot follow %s in %s: %s",
			     plan->source.name, binary_path(plan->binary), plan->reason);
		return;
	}
	for (size_t i = 0; i < plan->sites->len; i++) {
		const struct site *site = &g_array_index(plan->sites, struct site, i);
		struct trap trap = { site->binary, site->address, site->kind == SITE_RETURN };
		trap.site.enters = site->kind == SITE_ENTRY ? function : HEAP_NONE;
		trap.site.role = needs_end ? roles[site->kind] : HEAP_NO_ROLE;
		trap.site.condition = site->condition;
		trap.site.frame_words = trap.is_return ? 0 : site->frame_offset / 8;
		trap.site.result = site->result_register;
		trap.site.cost = MIN(trap_cost(&sites->recording->costs, site) / HEAP_COST_UNIT,
				     HEAP_LARGEST_COST);
		if (trap.site.enters || trap.site.role)
			g_array_append_val(traps, trap);
	}
}

static int compare_links(const struct trap *one, const struct trap *other)
{
	/* Returns first: no call may be entered whose end would not be seen. */
	return ORDER(other->is_return, one->is_return)
		       ?: ORDER((uintptr_t)one->binary, (uintptr_t)other->binary);
}

static int compare_places(const struct trap *one, const struct trap *other)
{
	return compare_links(one, other) ?: ORDER(one->address, other->address);
}

static int compare_traps(const void *first, const void *second)
{
	const struct trap *one = first, *other = second;
	return compare_places(one, other) ?: ORDER(one->site.payload, other->site.payload);
}

/* One trap runs all the probes on an instruction, in no set order: so join entry and role. */
static void join_traps(GArray *traps)
{
	g_array_sort(traps, compare_traps);
	struct trap *all = (struct trap *)traps->data;
	size_t kept = 0;
	for (size_t i = 0; i < traps->len; i++) {
		struct trap next = all[i], *last = kept ? &all[kept - 1] : NULL;
		if (!last || compare_places(last, &next)) {
			all[kept++] = next;
		} else if (next.site.enters) {
			last->site.enters = next.site.enters;
		} else if (!last->site.role) {
			next.site.enters = last->site.enters;
			*last = next;
		} else if (last->site.role != next.site.role ||
			   last->site.condition != next.site.condition) {
			next.site.cost = 0;
			all[kept++] = next;
		}
	}
	g_array_set_size(traps, kept);
}

/* Returns whether the planner found an allocating function. */
static bool add_planned(struct heap_sites *sites, enum family family, struct image *image,
			GArray *traps)
{
	struct plan *plan = plan_image(sites->planners[family], image, false);
	bool allocates = false;
	for (size_t i = 0; i < plan->functions->len; i++) {
		const struct function_plan *function = plan->functions->pdata[i];
		enum heap_function known = identify(sites, function);
		if (known)
			add_traps(sites, traps, function, known);
		allocates |= known == HEAP_MALLOC;
	}
	plan_destroy(plan);
	return allocates;
}

static GArray *plan_traps(struct heap_sites *sites, struct image *image)
{
	GArray *traps = g_array_new(false, false, sizeof(struct trap));
	/* Unless an operator new is probed, throws are not worth their trap. */
	if (!add_planned(sites, FAMILY_OPERATORS, image, traps))
		g_array_set_size(traps, 0);
	add_planned(sites, FAMILY_FREES, image, traps);
	sites->found_malloc |= add_planned(sites, FAMILY_OTHERS, image, traps);
	join_traps(traps);
	return traps;
}

static struct probe_set *attach(struct heap_sites *sites, struct image *image,
				const struct trap *traps, size_t count, GError **error)
{
	g_autofree uint64_t *offsets = g_new0(uint64_t, count);
	g_autofree uint64_t *payloads = g_new(uint64_t, count);
	g_autofree bool *refused = g_new0(bool, count);
	for (size_t i = 0; i < count; i++) {
		payloads[i] = traps[i].site.payload;
		if (!binary_offset_of(traps->binary, traps[i].address, &offsets[i])) {
			fail(error, "%s is damaged: its code lies outside the file",
			     binary_path(traps->binary));
			return NULL;
		}
	}
	struct probe_request request = {
		.program = sites->program,
		.image = image,
		.object = image_object_of(image, traps->binary),
		.is_return = traps->is_return,
		.count = count,
		.offsets = offsets,
		.payloads = payloads,
		.refused = refused,
	};
	struct probe_set *set = probes_attach(sites->recording->probes, &request, error);
	if (memchr(refused, true, count))
		catalog_note(sites->recording->catalog, 0,
			     "--memory is incomplete: the kernel refused a probe in %s",
			     binary_path(traps->binary));
	return set;
}

static bool attach_all(struct heap_sites *sites, struct image *image, struct probed_image *probed,
		       GError **error)
{
	const struct trap *traps = (const struct trap *)probed->traps->data;
	for (size_t at = 0, end = 0; at < probed->traps->len; at = end) {
		while (end < probed->traps->len && !compare_links(&traps[at], &traps[end]))
			end++;
		struct probe_set *set = attach(sites, image, &traps[at], end - at, error);
		if (!set)
			return false;
		g_ptr_array_add(probed->sets, set);
	}
	return true;
}

static bool same_traps(const GArray *one, const GArray *other)
{
	return one->len == other->len &&
	       (!one->len || !memcmp(one->data, other->data, one->len * sizeof(struct trap)));
}

bool heap_sites_update(struct heap_sites *sites, struct image *image, GError **error)
{
	g_autoptr(GArray) traps = plan_traps(sites, image);
	const struct probed_image *old = g_hash_table_lookup(sites->images, image);
	if (old && same_traps(old->traps, traps))
		return true;
	struct probed_image *probed = g_new(struct probed_image, 1);
	*probed = (struct probed_image){ g_steal_pointer(&traps), g_ptr_array_new() };
	/* For a moment both are in, which is harmless: a call that is seen twice counts once. */
	bool attached = attach_all(sites, image, probed, error);
	for (size_t i = 0; old && i < old->sets->len; i++)
		probes_detach(sites->recording->probes, old->sets->pdata[i]);
	/* A uretprobe may have become unsafe, so a held process waits until it is out. */
	if (old && old->sets->len && image->held)
		probes_settle(sites->recording->probes);
	g_hash_table_insert(sites->images, image, probed);
	return attached;
}

void heap_sites_image_ended(struct heap_sites *sites, struct image *image)
{
	g_hash_table_remove(sites->images, image);
}

bool heap_sites_found_malloc(const struct heap_sites *sites)
{
	return sites->found_malloc;
}
