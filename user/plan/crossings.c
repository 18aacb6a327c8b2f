/* Hand-written functions jump into each other: mempcpy skips the first line of memmove. */
#include "plan/body.h"

/* They do so only with neighbours from the same source file. */
#define CHUNK_SIZE 32768

/* Bytes that look like a branch from one extent into another nearby. */
struct crossing {
	uint64_t from;
	uint32_t previous; /* with the same target; these count from 1 */
	bool is_checked, is_real;
};

struct crossings {
	GArray *all;
	struct id_map last; /* by target */
	struct id_map searched_chunks;
};

struct crossing_search {
	struct module *module;
	struct extent around;
};

static void note_crossing(void *context, uint64_t address, uint64_t target)
{
	struct crossing_search *search = context;
	struct crossings *crossings = search->module->crossings;
	if (target - address + CHUNK_SIZE > 2 * CHUNK_SIZE)
		return;
	if (!code_holds(search->around.code, address) &&
	    !module_extent_at(search->module, address, &search->around))
		return;
	if (code_holds(search->around.code, target))
		return;
	uint32_t *last = id_map_slot(&crossings->last, target);
	struct crossing crossing = { address, *last };
	*last = g_array_append_val(crossings->all, crossing)->len;
}

static void search_chunk(struct module *module, uint64_t chunk)
{
	uint32_t *searched = id_map_slot(&module->crossings->searched_chunks, chunk);
	if (*searched)
		return;
	*searched = 1;
	g_autoptr(GArray) text = module_text(module);
	for (size_t i = 0; i < text->len; i++) {
		struct code code = g_array_index(text, struct code, i);
		uint64_t start = MAX(code.address, chunk * CHUNK_SIZE);
		if (!code_holds(code, start) || start / CHUNK_SIZE != chunk)
			continue;
		code = code_from(code, start);
		code.size = MIN(code.size, CHUNK_SIZE + 8);
		search_branches(code, note_crossing, &(struct crossing_search){ module });
	}
}

static bool is_real(struct module *module, uint64_t from, uint64_t target)
{
	struct extent extent;
	g_autoptr(Body) body = module_extent_at(module, from, &extent)
				       ? body_read(module, extent.code.address)
				       : NULL;
	const struct step *step = body ? body_step(body, body_step_covering(body, from)) : NULL;
	return step && step->instruction.target == target;
}

bool module_is_entered_from_outside(struct module *module, uint64_t address)
{
	if (!module->crossings) {
		module->crossings = g_new0(struct crossings, 1);
		module->crossings->all = g_array_new(false, false, sizeof(struct crossing));
	}
	for (int near = -1; near <= 1; near++)
		search_chunk(module, address / CHUNK_SIZE + near);
	for (uint32_t number = id_map_get(&module->crossings->last, address); number;) {
		struct crossing *crossing =
			&g_array_index(module->crossings->all, struct crossing, number - 1);
		if (!crossing->is_checked)
			crossing->is_real = is_real(module, crossing->from, address);
		crossing->is_checked = true;
		if (crossing->is_real)
			return true;
		number = crossing->previous;
	}
	return false;
}

void crossings_destroy(struct crossings *crossings)
{
	g_array_unref(crossings->all);
	id_map_clear(&crossings->last);
	id_map_clear(&crossings->searched_chunks);
	g_free(crossings);
}
