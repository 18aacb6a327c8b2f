/* Go has no .eh_frame, and its frame pointers would skip the caller of every frameless function. */
#include "binary/go_table.h"
#include "binary/unwind_builder.h"

/* A function that switches stacks has set its frame pointer by here, and has not switched yet. */
#define PROLOGUE_BYTES 14

struct go_code {
	struct symbol symbol;
	unsigned flags;
	GArray *depths;
};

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

static bool read_code(const struct go_table *table, size_t index, struct go_code *code)
{
	if (index >= go_table_count(table) || !go_table_symbol(table, index, &code->symbol))
		return false;
	struct code_range range = { code->symbol.address, code->symbol.size };
	code->flags = go_table_stack_depths(table, index, range, g_array_set_size(code->depths, 0));
	return true;
}

static bool switches_without_frame(const struct go_code *code)
{
	return code->flags & GO_WRITES_SP && code->depths->len == 1;
}

static void add_row(struct unwind_builder *builder, uint64_t position, struct unwind_rule rule)
{
	unwind_builder_row(builder, position, &rule);
}

static void add_depth_rows(struct unwind_builder *builder, const struct go_code *code)
{
	const struct go_stack_depth *rows = (const struct go_stack_depth *)code->depths->data;
	for (guint i = 0, count = code->depths->len; i < count; i++) {
		uint64_t start = rows[i].address - code->symbol.address;
		uint64_t end = i + 1 < count ? rows[i + 1].address - code->symbol.address
					     : code->symbol.size;
		bool may_switch = code->flags & GO_WRITES_SP && rows[i].depth;
		if (!may_switch || start < PROLOGUE_BYTES)
			add_row(builder, start, rule_at_depth(rows[i].depth));
		if (may_switch && end > PROLOGUE_BYTES)
			add_row(builder, MAX(start, PROLOGUE_BYTES), stack_switch_rule());
	}
}

void unwind_read_go_table(struct unwind_builder *builder, struct binary *binary)
{
	const struct go_table *table = go_table_of(binary);
	g_autoptr(GArray) depths = g_array_new(false, false, sizeof(struct go_stack_depth));
	struct go_code code = { .depths = depths };
	for (size_t i = 0; table && i < go_table_count(table); i++) {
		if (!read_code(table, i, &code) ||
		    !unwind_builder_begin(
			    builder, (struct code_range){ code.symbol.address, code.symbol.size }))
			continue;
		if (is_first_frame(code.symbol.name, code.flags))
			add_row(builder, 0, (struct unwind_rule){ .kind = RULE_OUTERMOST });
		else if (switches_without_frame(&code))
			add_row(builder, 0, stack_switch_rule());
		else
			add_depth_rows(builder, &code);
	}
}

bool unwind_skips_caller(struct binary *binary, uint64_t address)
{
	const struct go_table *table = go_table_of(binary);
	if (!UNWIND_X86_64 || !table)
		return false;
	g_autoptr(GArray) depths = g_array_new(false, false, sizeof(struct go_stack_depth));
	struct go_code code = { .depths = depths };
	return read_code(table, go_table_index_at(table, address), &code) &&
	       switches_without_frame(&code) && !is_first_frame(code.symbol.name, code.flags);
}
