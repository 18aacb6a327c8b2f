/* The views of what stacks cost: where threads waited, and who allocated. */
#include "base/text.h"
#include "export/views.h"
#include "profile/keyed.h"
#include "profile/order.h"

#include <inttypes.h>
#include <string.h>

#define STACK_FRAMES 12
#define WAITING_STACKS 5
#define MEMORY_ROWS 10

static const struct function *function_of(const struct catalog *catalog, uint32_t stack)
{
	return catalog_function(catalog, catalog_frame(catalog, stack)->function);
}

/* Stacks that differ only inside the kernel are one place to the program. */
static uint32_t without_kernel_frames(const struct catalog *catalog, uint32_t stack)
{
	uint32_t user = stack;
	while (function_of(catalog, user)->kind == FUNCTION_KERNEL)
		user = catalog_stack(catalog, user)->caller;
	return user ?: stack;
}

void view_stack(struct page *page, const struct catalog *catalog, uint32_t stack, int most_frames)
{
	g_autoptr(Grid) grid = grid_create(NULL);
	stack = without_kernel_frames(catalog, stack);
	for (int frames = 0; stack && frames < most_frames; frames++) {
		const struct location *at = catalog_frame(catalog, stack);
		const char *name = function_of(catalog, stack)->name;
		uint32_t repeats = 0;
		for (; stack && catalog_frame(catalog, stack) == at; repeats++)
			stack = catalog_stack(catalog, stack)->caller;
		g_autofree char *count = repeats > 1 ? g_strdup_printf("%u x ", repeats) : NULL;
		g_autofree char *place = source_place(catalog, at->function, at->file, at->line);
		grid_label(grid, (struct label){ count, name, place });
		if (!strcmp(name, "main"))
			stack = 0;
	}
	if (stack)
		grid_label(grid, (struct label){ "..." });
	page_grid(page, 4, grid);
}

/* Stacks added up under a key of the view's choosing. */
struct group {
	uint32_t stack;
	uint64_t costs[COSTS];
};

static void add_to_group(struct keyed *groups, uint64_t key, uint32_t stack, const uint64_t *costs)
{
	struct group *group = keyed_get(groups, struct group, key);
	group->stack = stack;
	costs_add(group->costs, costs);
}

static int largest_first(const void *one, const void *other, void *cost)
{
	const struct group *a = one, *b = other;
	return ORDER(b->costs[*(enum cost *)cost], a->costs[*(enum cost *)cost]);
}

/* Puts the groups in order, which spoils their keys. Returns how many have some of cost. */
static uint32_t rank_groups(struct keyed *groups, enum cost cost)
{
	g_array_sort_with_data(groups->records, largest_first, &cost);
	uint32_t count = 0;
	while (count < keyed_count(groups) && keyed_at(groups, struct group, count)->costs[cost])
		count++;
	return count;
}

static void view_wait_table(const struct view *view)
{
	uint32_t hidden;
	g_autoptr(GPtrArray) rows = view_traced_rows(view, &hidden);
	g_autoptr(Grid) grid = grid_create("FUNCTION");
	bool any = false;
	for (uint32_t i = 0; i < rows->len; i++) {
		const struct function_profile *row = rows->pdata[i];
		if (!row->total[COST_TIME])
			continue;
		grid_column(grid, view->profile, row, COLUMN_TOTAL);
		for (int column = COLUMN_RUNNING; column < COLUMN_WAITED + WAIT_KINDS; column++) {
			uint64_t time;
			column_value(view->profile, row, column, &time);
			grid_nonzero(grid, column_info(column)->heading, UNIT_TIME, time);
		}
		grid_label(grid, (struct label){ .name = row->name });
		any = true;
	}
	if (any)
		page_heading(view->page, "Running and waiting (RUNNABLE is waiting for a CPU)");
	page_grid(view->page, 0, grid);
}

static void view_waiting_stack(const struct view *view, const struct group *group)
{
	static const char *const causes[WAIT_KINDS] = { "for a CPU", "on a lock", "on I/O",
							"asleep", "otherwise" };
	uint64_t time = group->costs[COST_WAIT];
	g_autoptr(GString) parts = g_string_new(NULL);
	for (int kind = WAIT_KINDS - 1; kind >= 0; kind--) {
		uint64_t part = group->costs[COST_WAITED + kind];
		if (part >= time - time / 20)
			g_string_printf(parts, ", %s", causes[kind]);
		else if (part > time / 20)
			g_string_append_printf(parts, ", %s %s", text_duration((double)part).text,
					       causes[kind]);
	}
	page_paragraph(view->page, 0, STYLE_PLAIN, "%s (%.1f%%)%s",
		       text_duration((double)time).text,
		       100 * (double)time / (double)view->profile->total[COST_WAIT], parts->str);
	view_stack(view->page, view->profile->catalog, group->stack, STACK_FRAMES);
}

void view_waits(const struct view *view)
{
	const struct profile *profile = view->profile;
	if (!(profile->catalog->run.features & RUN_WAITS))
		return;
	view_wait_table(view);
	struct keyed groups = keyed_of(struct group);
	for (uint32_t i = 0; i < profile->stack_count; i++) {
		uint32_t stack =
			without_kernel_frames(profile->catalog, profile->stack_costs[i].stack);
		add_to_group(&groups, stack, stack, profile->stack_costs[i].self);
	}
	uint32_t count = rank_groups(&groups, COST_WAIT);
	uint32_t shown = MIN(count, view->top ?: WAITING_STACKS);
	if (count)
		page_heading(view->page, "Off the CPU for %s, over all threads",
			     text_duration((double)profile->total[COST_WAIT]).text);
	for (uint32_t i = 0; i < shown; i++)
		view_waiting_stack(view, keyed_at(&groups, struct group, i));
	page_hidden(view->page, count - shown, "stack");
	keyed_clear(&groups);
}

bool is_standard_library(const struct function *function, const char *file)
{
	if (function->kind == FUNCTION_PYTHON)
		return false;
	return g_str_has_prefix(file, "/usr/include/") || g_str_has_prefix(file, "/usr/lib/") ||
	       g_str_has_prefix(file, "/rustc/") || strstr(function->object, "/libc.so") ||
	       strstr(function->object, "/libstdc++.so") || strstr(function->object, "/ld-linux") ||
	       !strcmp(function->name, "_start");
}

/* strdup and std::vector allocate for their callers. */
static bool allocates_for_caller(const struct catalog *catalog, uint32_t stack)
{
	const char *file = catalog_frame(catalog, stack)->file;
	return !*file || is_standard_library(function_of(catalog, stack), file);
}

/* The innermost Python frame; or that of the program's own source; or simply the innermost. */
static uint32_t allocating_frame(const struct catalog *catalog, uint32_t stack)
{
	uint32_t own = 0, frame = stack;
	for (int steps = 0; frame && steps < 1024; steps++) {
		if (function_of(catalog, frame)->kind == FUNCTION_PYTHON)
			return frame;
		if (!own && !allocates_for_caller(catalog, frame))
			own = frame;
		frame = catalog_stack(catalog, frame)->caller;
	}
	return own ?: stack;
}

static void view_allocating_lines(const struct view *view, struct keyed *groups, enum cost bytes,
				  enum cost blocks)
{
	const struct catalog *catalog = view->profile->catalog;
	uint32_t count = rank_groups(groups, bytes);
	uint32_t shown = MIN(count, view->top ?: MEMORY_ROWS);
	g_autoptr(Grid) grid = grid_create("FUNCTION AND LINE");
	for (uint32_t i = 0; i < shown; i++) {
		const struct group *group = keyed_at(groups, struct group, i);
		const struct location *at = catalog_frame(catalog, group->stack);
		grid_quantity(grid, "BYTES", UNIT_BYTES, group->costs[bytes]);
		grid_share(grid, "SHARE", group->costs[bytes], view->profile->total[bytes]);
		if (blocks != COSTS)
			grid_quantity(grid, "COUNT", UNIT_COUNT, group->costs[blocks]);
		g_autofree char *place = source_place(catalog, at->function, at->file, at->line);
		const char *text = catalog_source_text(catalog, at->file, at->line);
		grid_label(grid,
			   (struct label){ .name = function_of(catalog, group->stack)->name,
					   .place = place,
					   .source = text ? text + strspn(text, " ") : NULL });
	}
	page_grid(view->page, 0, grid);
	page_hidden(view->page, count - shown, "line");
}

static void view_allocating_functions(const struct view *view)
{
	static const enum column columns[] = { COLUMN_ALLOCATED, COLUMN_ALLOCATIONS, COLUMN_PEAK,
					       COLUMN_LEAKED };
	bool heap_order = view->sort >= COLUMN_SELF_ALLOCATIONS || view->sort == COLUMN_ALLOCATIONS;
	g_autoptr(GPtrArray) rows =
		profile_sorted_rows(view->profile, heap_order ? view->sort : COLUMN_ALLOCATED);
	g_autoptr(Grid) grid = grid_create("FUNCTION");
	uint32_t count = 0, limit = view->top ?: MEMORY_ROWS;
	for (uint32_t i = 0; i < rows->len; i++) {
		const struct function_profile *row = rows->pdata[i];
		const struct function *function =
			catalog_function(view->profile->catalog, row->function);
		bool passes_on = !row->self[COST_ALLOCATIONS] &&
				 is_standard_library(function, function->file);
		if (!row->total[COST_ALLOCATIONS] || passes_on || count++ >= limit)
			continue;
		for (size_t column = 0; column < G_N_ELEMENTS(columns); column++)
			grid_column(grid, view->profile, row, columns[column]);
		grid_function(grid, view->profile, row, NULL);
	}
	page_heading(view->page, "Allocated by function, callees included");
	page_grid(view->page, 0, grid);
	page_hidden(view->page, count - MIN(count, limit), "function");
}

void view_memory(const struct view *view)
{
	const struct profile *profile = view->profile;
	const uint64_t *total = profile->total;
	if (!(profile->catalog->run.features & RUN_MEMORY))
		return;
	page_heading(view->page, "Allocated: %s in %" PRIu64 " allocation%s",
		     text_bytes((double)total[COST_ALLOCATED]).text, total[COST_ALLOCATIONS],
		     plural(total[COST_ALLOCATIONS]));
	if (!total[COST_ALLOCATIONS])
		return;
	struct keyed groups = keyed_of(struct group);
	for (uint32_t i = 0; i < profile->stack_count; i++) {
		const struct stack_profile *stack = &profile->stack_costs[i];
		if (!stack->self[COST_ALLOCATIONS])
			continue;
		uint32_t frame = allocating_frame(profile->catalog, stack->stack);
		const struct location *at = catalog_frame(profile->catalog, frame);
		add_to_group(&groups, id_pair(at->function, at->line), frame, stack->self);
	}
	view_allocating_lines(view, &groups, COST_ALLOCATED, COST_ALLOCATIONS);
	page_heading(view->page, "Live at the peak: %s", text_bytes((double)total[COST_PEAK]).text);
	view_allocating_lines(view, &groups, COST_PEAK, COSTS);
	page_heading(view->page, "Still live at the end (leaks): %s in %" PRIu64 " block%s",
		     text_bytes((double)total[COST_LEAKED]).text, total[COST_LEAKED_BLOCKS],
		     plural(total[COST_LEAKED_BLOCKS]));
	view_allocating_lines(view, &groups, COST_LEAKED, COST_LEAKED_BLOCKS);
	keyed_clear(&groups);
	view_allocating_functions(view);
}
