/* Go has no .eh_frame, and its frame pointers would skip the caller of every frameless function. */
#include "binary/go_table.h"
#include "binary/unwind_builder.h"

static struct unwind_rule rule_at_depth(uint32_t depth)
{
	if (depth > (UNWIND_X86_64 ? INT32_MAX / 2 : 8 * INT16_MAX))
		return (struct unwind_rule){ .kind = RULE_UNUSABLE };
	struct unwind_rule rule = unwind_leaf_rule((int32_t)depth);
	if (!depth)
		return rule;
	rule.place_kinds[SAVED_FP] = PLACE_AT_CFA;
#if UNWIND_X86_64
	rule.places[SAVED_FP] = -2;
#else
	rule.places[SAVED_FP] = (int16_t)(-(int32_t)depth / 8 - 1);
	rule.place_kinds[SAVED_RETURN] = PLACE_AT_CFA;
	rule.places[SAVED_RETURN] = (int16_t)(-(int32_t)depth / 8);
#endif
	return rule;
}

/* From the system stack, only the frame pointer leads back to the goroutine. */
static struct unwind_rule stack_switch_rule(void)
{
	if (!UNWIND_X86_64)
		return (struct unwind_rule){ .kind = RULE_UNUSABLE };
	struct unwind_rule rule = rule_at_depth(8);
	rule.cfa_register = REGISTER_FP;
	return rule;
}

static bool is_first_frame(const char *name, unsigned flags)
{
	/* These leave the goroutine for good, and begin the system stack afresh. */
	if (g_str_equal(name, "runtime.mcall") || g_str_equal(name, "runtime.morestack"))
		return true;
	/* A signal frame follows the handler's. Go 1.16 has no flags. */
	return (flags & GO_TOP_FRAME && !g_str_equal(name, "runtime.sigtramp")) ||
	       g_str_equal(name, "runtime.goexit");
}

static void add_rows(struct unwind_builder *builder, const struct symbol *symbol, unsigned flags,
		     const GArray *depths)
{
	struct unwind_rule rule = { .kind = RULE_OUTERMOST };
	if (is_first_frame(symbol->name, flags)) {
		unwind_builder_row(builder, 0, &rule);
	} else if (flags & GO_WRITES_SP) {
		rule = stack_switch_rule();
		unwind_builder_row(builder, 0, &rule);
	} else {
		for (guint i = 0; i < depths->len; i++) {
			struct go_stack_depth row = g_array_index(depths, struct go_stack_depth, i);
			rule = rule_at_depth(row.depth);
			unwind_builder_row(builder, row.address - symbol->address, &rule);
		}
	}
}

void unwind_read_go_table(struct unwind_builder *builder, struct binary *binary)
{
	const struct go_table *table = go_table_of(binary);
	g_autoptr(GArray) depths = g_array_new(false, false, sizeof(struct go_stack_depth));
	for (size_t i = 0; table && i < go_table_count(table); i++) {
		struct symbol symbol;
		if (!go_table_symbol(table, i, &symbol))
			continue;
		struct code_range range = { symbol.address, symbol.size };
		g_array_set_size(depths, 0);
		if (unwind_builder_begin(builder, range))
			add_rows(builder, &symbol, go_table_stack_depths(table, i, range, depths),
				 depths);
	}
}
