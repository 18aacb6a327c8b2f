/* The source of traced native calls. */
#include "record/calls.h"

#include "base/system.h"
#include "base/text.h"
#include "call_records.h"
#include "calls.skel.h"
#include "record/arguments.h"
#include "record/calibration.h"
#include "record/call_links.h"
#include "record/call_planning.h"
#include "record/programs.h"
#include "record/rings.h"

#include <bpf/bpf.h>

#define BUDGET_PERIOD (100 * MILLISECOND)
/* A shared probe that takes less of the budget than this is left to its other functions. */
#define SLIGHT_PART 0.01

struct process {
	struct call_links *links;
	bool deep; /* its uretprobes nested near the kernel's limit, so it gets exit probes */
	bool stale;
};

struct calls {
	struct recording *recording;
	struct calls_bpf *skeleton;
	struct bpf_program *program;
	struct probe_table table;
	struct budget *budget;
	struct arguments *arguments;
	struct call_hits *hits;
	struct traced *traced;
	struct call_planning *planning;
	GHashTable *processes;	       /* struct image -> struct process */
	struct call_links *everywhere; /* with -a, in place of each process's links */
	uint64_t started, reviewed;
	uint64_t late_changes, longest_delay; /* code that ran before its probes were in */
};

static void process_destroy(gpointer data)
{
	struct process *process = data;
	call_links_destroy(process->links);
	g_free(process);
}

static struct process *process_of(struct calls *calls, struct image *image)
{
	struct process *process = g_hash_table_lookup(calls->processes, image);
	if (!process) {
		process = g_new0(struct process, 1);
		process->links = call_links_create(image);
		g_hash_table_insert(calls->processes, image, process);
	}
	return process;
}

bool calls_take_hold(void *self, uint32_t tid, struct hold *hold)
{
	struct calls *calls = self;
	int holds = bpf_map__fd(calls->skeleton->maps.shared_holds);
	if (bpf_map_lookup_and_delete_elem(holds, &tid, hold))
		return false;
	struct image *image = target_image(calls->recording->target, hold->pid, monotonic_now());
	if (image && hold->reason == HOLD_DEEP)
		process_of(calls, image)->deep = true;
	return true;
}

static struct bpf_program *choose_program(struct calls_bpf *skeleton,
					  const struct record_options *options)
{
	skeleton->rodata->with_stacks = options->stacks;
	skeleton->rodata->with_arguments = options->arguments;
	bool in_detail = options->stacks || options->arguments;
	bpf_program__set_autoload(skeleton->progs.on_call, !in_detail);
	bpf_program__set_autoload(skeleton->progs.on_call_in_detail, in_detail);
	return in_detail ? skeleton->progs.on_call_in_detail : skeleton->progs.on_call;
}

static bool load(struct calls *calls, GError **error)
{
	struct recording *recording = calls->recording;
	struct cpu_rings cpu_rings;
	if (!cpu_rings_open(&cpu_rings, recording->programs, error))
		return false;
	rings_adopt(programs_rings(recording->programs), cpu_rings);
	calls->skeleton = calls_bpf__open();
	if (calls->skeleton)
		calls->program = choose_program(calls->skeleton, recording->options);
	return programs_load(recording->programs,
			     calls->skeleton ? calls->skeleton->skeleton : NULL, "tracing",
			     error) &&
	       programs_finish_load(recording->programs, error) &&
	       rings_start(programs_rings(recording->programs), error) &&
	       calibrate(recording, calls->program, error);
}

static bool create(struct recording *recording, void **self, GError **error)
{
	const struct record_options *options = recording->options;
	/* Heap and Python probes need its calibration and its holds too. */
	if (!options->patterns->len && !options->memory && !options->adjustable)
		return true;
	struct calls *calls = *self = g_new0(struct calls, 1);
	calls->recording = recording;
	calls->processes = g_hash_table_new_full(NULL, NULL, NULL, process_destroy);
	calls->everywhere = call_links_create(NULL);
	probe_table_init(&calls->table);
	if (!load(calls, error))
		return false;
	if (options->budget > 0)
		calls->budget = budget_create(options->budget, g_get_num_processors(),
					      budget_read_cpu_wait);
	if (options->arguments)
		calls->arguments = arguments_create(recording, calls->skeleton->obj);
	calls->hits = call_hits_create(recording, &calls->table, calls->budget, calls->arguments);
	calls->traced = traced_create(recording, calls->hits, calls->budget);
	calls->planning = call_planning_create(recording, calls->traced);
	return true;
}

static void destroy(void *self)
{
	struct calls *calls = self;
	g_hash_table_unref(calls->processes);
	call_links_destroy(calls->everywhere);
	call_planning_destroy(calls->planning);
	traced_destroy(calls->traced);
	call_hits_destroy(calls->hits);
	g_clear_pointer(&calls->arguments, arguments_destroy);
	budget_destroy(calls->budget);
	probe_table_clear(&calls->table);
	calls_bpf__destroy(calls->skeleton);
	g_free(calls);
}

static bool starts_programs(struct image *image)
{
	static const char *const starters[] = { "execve",	    "execv",	    "execvp",
						"execvpe",	    "execl",	    "execlp",
						"execle",	    "fexecve",	    "posix_spawn",
						"posix_spawnp",	    "system",	    "popen",
						"syscall.forkExec", "syscall.Exec", NULL };
	struct binary *binary = image->executable ? object_binary(image->executable, NULL) : NULL;
	for (const char *const *name = starters; binary && *name; name++)
		if (binary_has_import(binary, *name) || binary_lookup(binary, *name, NULL, NULL))
			return true;
	return false;
}

static bool check(void *self, struct image *const *images, size_t count, GError **error)
{
	struct calls *calls = self;
	g_auto(WantedSites) unused;
	wanted_sites_init(&unused);
	for (size_t i = 0; i < count; i++)
		call_planning_add_image(calls->planning, images[i], false, &unused);
	g_autoptr(GError) unmatched = NULL;
	if (call_planning_check(calls->planning, false, &unmatched))
		return true;
	/* A shell, env or make is only the way to the program that has the function. */
	if (calls->recording->options->started_command && count && starts_programs(images[0])) {
		say("%s (looking on in the programs that it starts)", unmatched->message);
		return true;
	}
	g_propagate_error(error, g_steal_pointer(&unmatched));
	return false;
}

static void describe_probe(void *self, uint32_t id, const struct wanted_site *wanted)
{
	struct calls *calls = self;
	enum site_kind kind = wanted->site->kind;
	if (calls->arguments && (kind == SITE_ENTRY || kind == SITE_EXIT || kind == SITE_RETURN))
		arguments_describe_site(calls->arguments, id, wanted->plan, wanted->site);
}

static bool link_sites(struct calls *calls, struct call_links *links, GArray *sites,
		       uint64_t *added, GError **error)
{
	g_autoptr(GPtrArray) groups =
		probe_table_group(&calls->table, sites, describe_probe, calls, error);
	struct call_linker linker = {
		.recording = calls->recording,
		.program = calls->program,
		.table = &calls->table,
		.hits = calls->hits,
		.budget = calls->budget,
		.objects = call_planning_objects(calls->planning),
	};
	return groups && call_links_update(links, &linker, groups, added, error);
}

static bool image_changed(void *self, struct image *image, GError **error)
{
	struct calls *calls = self;
	struct process *process = process_of(calls, image);
	g_auto(WantedSites) wanted;
	wanted_sites_init(&wanted);
	call_planning_add_image(calls->planning, image, process->deep, &wanted);
	process->stale = false;

	bool everywhere = calls->recording->options->all_processes;
	uint64_t added = 0;
	if (!link_sites(calls, everywhere ? calls->everywhere : process->links, wanted.sites,
			&added, error))
		return false;
	if (added && calls->started && image->changed > calls->started && !image->held) {
		calls->late_changes++;
		calls->longest_delay = MAX(calls->longest_delay, monotonic_now() - image->changed);
	}
	return true;
}

static bool start(void *self, GError **error)
{
	struct calls *calls = self;
	const GPtrArray *patterns = calls->recording->options->patterns;
	/* --within holds from the start, even if its function is yet to be loaded. */
	for (guint i = 0; i < patterns->len; i++)
		if (((const struct pattern *)patterns->pdata[i])->roles & ROLE_WITHIN)
			catalog_add_remark(calls->recording->catalog,
					   (struct remark){ .kind = REMARK_WITHIN });
	calls->started = calls->reviewed = monotonic_now();
	return true;
}

static void record(void *self, struct image *image, const struct record *header, size_t size)
{
	struct calls *calls = self;
	if (header->kind != RECORD_CALL)
		return call_hits_take_preamble(calls->hits, image, header, size);
	bool deep = call_hits_take(calls->hits, image, (const struct call_record *)header,
				   size / sizeof(struct call_record));
	if (G_UNLIKELY(deep)) {
		struct process *process = process_of(calls, image);
		process->stale |= !process->deep;
		process->deep = true;
	}
}

static bool update_processes(struct calls *calls, bool all, GError **error)
{
	GHashTableIter each;
	g_hash_table_iter_init(&each, calls->processes);
	for (gpointer image, process; g_hash_table_iter_next(&each, &image, &process);)
		if ((all || ((struct process *)process)->stale) &&
		    !((struct image *)image)->ended && !image_changed(calls, image, error))
			return false;
	return true;
}

/* Returns whether any of them was still being traced on the budget. */
static bool take_out(struct calls *calls, const GArray *functions)
{
	bool any = false;
	for (guint i = 0; i < functions->len; i++) {
		uint32_t function = g_array_index(functions, uint32_t, i);
		if (!budget_covers(calls->budget, function))
			continue;
		traced_change(calls->traced, function, PROBES_OVER_BUDGET);
		any = true;
	}
	return any;
}

/* Returns whether any function broke the budget. */
static bool review_budget(struct calls *calls)
{
	uint64_t elapsed = calls->recording->time - MIN(calls->reviewed, calls->recording->time);
	if (!calls->budget || elapsed < BUDGET_PERIOD)
		return false;
	calls->reviewed += elapsed;
	g_autoptr(GArray) over = budget_review(calls->budget, elapsed);
	bool any = take_out(calls, over);
	double slight = SLIGHT_PART * calls->recording->options->budget * (double)elapsed;
	g_autoptr(GArray) sharers = call_hits_costly_sharers(calls->hits, (uint64_t)slight);
	if (any)
		take_out(calls, sharers);
	return any;
}

static void tick(void *self, uint64_t now)
{
	struct calls *calls = self;
	update_processes(calls, review_budget(calls),
			 calls->recording->failure ? NULL : &calls->recording->failure);
	call_hits_emit_lines(calls->hits, now);
}

static void image_ended(void *self, struct image *image)
{
	struct calls *calls = self;
	bool never_probed = !g_hash_table_remove(calls->processes, image);
	if (never_probed && image->since && traced_count(calls->traced) &&
	    !calls->recording->options->all_processes) {
		calls->late_changes++;
		calls->longest_delay =
			MAX(calls->longest_delay,
			    calls->recording->time - MIN(image->since, calls->recording->time));
	}
}

static void window_begins(void *self)
{
	traced_begin_window(((struct calls *)self)->traced);
}

static void note_lost_entries(struct calls *calls)
{
	int lost = bpf_map__fd(calls->skeleton->maps.lost_entries);
	g_autoptr(GHashTable) by_function = g_hash_table_new(NULL, NULL);
	uint32_t id;
	for (uint64_t count; !bpf_map_get_next_key(lost, NULL, &id) &&
			     !bpf_map_lookup_and_delete_elem(lost, &id, &count);) {
		const struct probe *probe = probe_table_get(&calls->table, id);
		gpointer function = GUINT_TO_POINTER(probe ? probe->function : 0);
		count += GPOINTER_TO_SIZE(g_hash_table_lookup(by_function, function));
		g_hash_table_insert(by_function, function, GSIZE_TO_POINTER(count));
	}
	GHashTableIter each;
	g_hash_table_iter_init(&each, by_function);
	for (gpointer function, count; g_hash_table_iter_next(&each, &function, &count);)
		catalog_note(calls->recording->catalog, GPOINTER_TO_UINT(function),
			     "%zu more calls were lost", GPOINTER_TO_SIZE(count));
}

static void window_ends(void *self, uint64_t now)
{
	struct calls *calls = self;
	call_hits_emit_lines(calls->hits, now);
	note_lost_entries(calls);
	if (calls->late_changes)
		catalog_note(calls->recording->catalog, 0,
			     "%" G_GUINT64_FORMAT
			     " new processes or libraries ran for up to %s before their probes "
			     "were in; calls in that gap are missing",
			     calls->late_changes, text_duration((double)calls->longest_delay).text);
	calls->late_changes = calls->longest_delay = 0;
}

static bool finish(void *self, GError **error)
{
	return call_planning_check(((struct calls *)self)->planning, true, error);
}

/* A function whose probes are in only some processes must not seem traced. Returns false. */
static bool give_up(struct calls *calls, uint32_t function)
{
	traced_change(calls->traced, function, PROBES_REMOVED);
	update_processes(calls, true, NULL);
	return false;
}

bool calls_set_traced(void *self, uint32_t function, bool traced, GError **error)
{
	struct calls *calls = self;
	struct function named = *catalog_function(calls->recording->catalog, function);
	if (named.kind != FUNCTION_NATIVE)
		return fail(error,
			    "%s is not a function of a program or library, so it cannot be traced",
			    named.name);
	if (!traced_was_planned(calls->traced, function)) {
		call_planning_add_function(calls->planning, &named);
		if (!update_processes(calls, true, error))
			return give_up(calls, function);
	}
	if (!traced_was_planned(calls->traced, function))
		return fail(error,
			    "%s cannot be traced: it may be inlined everywhere, see btprof list",
			    named.name);
	traced_change(calls->traced, function, traced ? PROBES_ADDED : PROBES_REMOVED);
	return update_processes(calls, true, error) || give_up(calls, function);
}

uint32_t calls_function_count(const void *self)
{
	return traced_count(((const struct calls *)self)->traced);
}

const struct source_type calls_source = {
	.record_kinds = 1 << RECORD_CALL | 1 << RECORD_CALL_STACK | 1 << RECORD_ARGUMENTS,
	.create = create,
	.check = check,
	.image_changed = image_changed,
	.start = start,
	.window_begins = window_begins,
	.record = record,
	.tick = tick,
	.image_ended = image_ended,
	.window_ends = window_ends,
	.finish = finish,
	.destroy = destroy,
};
