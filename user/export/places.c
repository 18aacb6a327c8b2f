#include "export/places.h"

#include "base/order.h"
#include "profile/keyed.h"

#include <string.h>

#define MOST_FRAMES 1024

bool is_standard_library(const struct function *function, const char *file)
{
	if (function->kind == FUNCTION_PYTHON)
		return false;
	return g_str_has_prefix(file, "/usr/include/") || g_str_has_prefix(file, "/usr/lib/") ||
	       g_str_has_prefix(file, "/rustc/") || strstr(function->object, "/libc.so") ||
	       strstr(function->object, "/libstdc++.so") || strstr(function->object, "/ld-linux") ||
	       !strcmp(function->name, "_start");
}

uint32_t without_kernel_frames(const struct catalog *catalog, uint32_t stack)
{
	uint32_t user = stack;
	while (stack_function(catalog, user)->kind == FUNCTION_KERNEL)
		user = catalog_stack(catalog, user)->caller;
	return user ?: stack;
}

/* strdup and std::vector allocate for their callers. */
static bool allocates_for_caller(const struct catalog *catalog, uint32_t stack)
{
	const char *file = catalog_frame(catalog, stack)->file;
	return !*file || is_standard_library(stack_function(catalog, stack), file);
}

/* The innermost Python frame; or that of the program's own source; or simply the innermost. */
static uint32_t allocating_frame(const struct catalog *catalog, uint32_t stack)
{
	uint32_t own = 0, frame = stack;
	for (int steps = 0; frame && steps < MOST_FRAMES; steps++) {
		if (stack_function(catalog, frame)->kind == FUNCTION_PYTHON)
			return frame;
		if (!own && !allocates_for_caller(catalog, frame))
			own = frame;
		frame = catalog_stack(catalog, frame)->caller;
	}
	return own ?: stack;
}

static void add_to_place(struct keyed *places, uint64_t key, uint32_t stack, const uint64_t *costs)
{
	struct stack_profile *place = keyed_get(places, struct stack_profile, key);
	place->stack = stack;
	costs_add(place->self, costs);
}

static GArray *finish_places(struct keyed *places)
{
	GArray *all = g_array_ref(places->records);
	keyed_clear(places);
	return all;
}

GArray *waiting_places(const struct profile *profile)
{
	struct keyed places = keyed_of(struct stack_profile);
	for (uint32_t i = 0; i < profile->stack_count; i++) {
		const struct stack_profile *each = &profile->stack_costs[i];
		if (!each->self[COST_WAIT])
			continue;
		uint32_t stack = without_kernel_frames(profile->catalog, each->stack);
		add_to_place(&places, stack, stack, each->self);
	}
	return finish_places(&places);
}

GArray *allocating_places(const struct profile *profile)
{
	struct keyed places = keyed_of(struct stack_profile);
	for (uint32_t i = 0; i < profile->stack_count; i++) {
		const struct stack_profile *each = &profile->stack_costs[i];
		if (!each->self[COST_ALLOCATIONS])
			continue;
		uint32_t stack = allocating_frame(profile->catalog, each->stack);
		const struct location *at = catalog_frame(profile->catalog, stack);
		add_to_place(&places, id_pair(at->function, at->line), stack, each->self);
	}
	return finish_places(&places);
}

static int largest_first(const void *one, const void *other, void *cost)
{
	const struct stack_profile *a = one, *b = other;
	return ORDER(b->self[*(enum cost *)cost], a->self[*(enum cost *)cost]);
}

uint32_t places_rank(GArray *places, enum cost cost)
{
	g_array_sort_with_data(places, largest_first, &cost);
	uint32_t count = 0;
	while (count < places->len && g_array_index(places, struct stack_profile, count).self[cost])
		count++;
	return count;
}
