/* Any bytes, taken as an .eh_frame, give ordered rows whose rules are safe to apply. */
#include "../unit/unwind_file.h"
#include "binary/unwind_table.h"

#include <string.h>

static bool unwind_read(struct unwind_state *state, __u64 address, void *bytes, __u32 size)
{
	memset(bytes, (int)(address >> 3), size);
	return address % 5;
}

#define UNWIND_FUNCTION static inline
#define unwind_real_return unwind_find_diverted
#include "unwind_step.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(Binary) binary = unwind_file_create(data, size);
	g_assert(binary);
	struct rule_pool *pool = rule_pool_create();
	g_autoptr(GArray) rows = unwind_table_build(binary, pool);
	size_t count;
	const struct unwind_rule *rules = rule_pool_rules(pool, &count);
	const struct unwind_row *row = (const struct unwind_row *)rows->data;
	for (guint i = 0; i < rows->len; i++) {
		g_assert(i ? row[i].start > row[i - 1].start : !row[i].start);
		g_assert(row[i].rule < count &&
			 unwind_table_find(rows, row[i].start) == row[i].rule);
		struct unwind_state state = { .interrupted = i & 1 };
		memset(state.registers, 8, sizeof state.registers);
		g_assert(unwind_step(&state, &rules[row[i].rule]) != WALK_HANDED_OVER);
	}
	rule_pool_destroy(pool);
	return 0;
}
