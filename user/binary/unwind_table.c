#include "binary/unwind_builder.h"

#include "base/id_map.h"
#include "base/order.h"

#include <string.h>

#define SYSTEM_CALL_CODE "\x0f\x05"
#if UNWIND_X86_64
#define START_CONTEXT_CODE "\x48\x89\xdc\x48\x8b\x3c\x24" /* mov %rbx, %rsp; mov (%rsp), %rdi */
#else
#define START_CONTEXT_CODE "\x1f\x20\x03\xd5\xe0\x03\x13\xaa" /* nop; mov x0, x19 */
#endif

struct rule_pool {
	GArray *rules;
	struct id_map index; /* hash to index + 1; a colliding rule takes the next free hash */
};

/* A range of code, and where its rows lie among those of all ranges. */
struct span {
	uint32_t start, end;
	uint32_t first_row, row_count;
};

struct unwind_builder {
	struct binary *binary;
	struct rule_pool *pool;
	GArray *spans, *rows;
};

struct rule_pool *rule_pool_create(void)
{
	struct rule_pool *pool = g_new0(struct rule_pool, 1);
	pool->rules = g_array_new(false, false, sizeof(struct unwind_rule));
	rule_pool_add(pool, &(struct unwind_rule){ .kind = RULE_NONE });
	return pool;
}

void rule_pool_destroy(struct rule_pool *pool)
{
	g_array_unref(pool->rules);
	id_map_clear(&pool->index);
	g_free(pool);
}

uint32_t rule_pool_add(struct rule_pool *pool, const struct unwind_rule *rule)
{
	uint64_t words[2];
	G_STATIC_ASSERT(sizeof words == sizeof *rule);
	memcpy(words, rule, sizeof words);
	for (uint64_t key = id_map_mix(words[0]) + words[1];; key++) {
		uint32_t *slot = id_map_slot(&pool->index, key);
		if (!*slot)
			*slot = g_array_append_vals(pool->rules, rule, 1)->len;
		if (!memcmp(&g_array_index(pool->rules, struct unwind_rule, *slot - 1), words,
			    sizeof words))
			return *slot - 1;
	}
}

const struct unwind_rule *rule_pool_rules(const struct rule_pool *pool, size_t *count)
{
	*count = pool->rules->len;
	return (const struct unwind_rule *)pool->rules->data;
}

struct unwind_rule unwind_leaf_rule(int32_t depth)
{
	struct unwind_rule rule = { .kind = RULE_OFFSET, .cfa_register = REGISTER_SP };
#if UNWIND_X86_64
	rule.offset = depth + 8;
	rule.place_kinds[SAVED_RETURN] = PLACE_AT_CFA;
	rule.places[SAVED_RETURN] = -1;
#else
	rule.offset = depth;
	rule.place_kinds[SAVED_RETURN] = PLACE_REGISTER;
	rule.places[SAVED_RETURN] = REGISTER_LINK;
#endif
	return rule;
}

bool unwind_builder_begin(struct unwind_builder *builder, struct code_range range)
{
	uint64_t start;
	if (!range.size || !binary_offset_of(builder->binary, range.address, &start) ||
	    start > UINT32_MAX || range.size > UINT32_MAX - start)
		return false;
	struct span span = { start, start + range.size, builder->rows->len };
	g_array_append_val(builder->spans, span);
	return true;
}

void unwind_builder_row(struct unwind_builder *builder, uint64_t position,
			const struct unwind_rule *rule)
{
	struct span *span = &g_array_index(builder->spans, struct span, builder->spans->len - 1);
	if (position >= span->end - span->start)
		return;
	struct unwind_row row = { span->start + position, rule_pool_add(builder->pool, rule) };
	/* Most instructions of a prologue save registers that no rule speaks of. */
	if (span->row_count &&
	    g_array_index(builder->rows, struct unwind_row, builder->rows->len - 1).rule ==
		    row.rule)
		return;
	g_array_append_val(builder->rows, row);
	span->row_count++;
}

/* Gives a rule to the start of a range, as far as nothing else describes it. */
static void add_if_undescribed(struct unwind_builder *builder, struct code_range range,
			       struct unwind_rule rule)
{
	uint64_t start;
	if (!binary_offset_of(builder->binary, range.address, &start))
		return;
	for (guint i = 0; i < builder->spans->len; i++) {
		const struct span *span = &g_array_index(builder->spans, struct span, i);
		if (span->end > start)
			range.size = MIN(range.size, span->start > start ? span->start - start : 0);
	}
	if (unwind_builder_begin(builder, range))
		unwind_builder_row(builder, 0, &rule);
}

/* Only GNU ld on x86-64 describes its stubs. */
static void add_plt_stubs(struct unwind_builder *builder)
{
	static const char *const names[] = { STUB_SECTIONS };
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		struct section section;
		if (binary_section(builder->binary, names[i], &section))
			add_if_undescribed(builder,
					   (struct code_range){ section.address, section.size },
					   unwind_leaf_rule(0));
	}
}

/* The dynamic loader's own entry code, below every constructor, has no unwind data. */
static void add_entry_point(struct unwind_builder *builder)
{
	uint64_t entry = binary_entry_point(builder->binary);
	if (entry)
		add_if_undescribed(builder, (struct code_range){ entry, LONGEST_START_CODE },
				   (struct unwind_rule){ .kind = RULE_OUTERMOST });
}

static bool code_begins_with(struct unwind_builder *builder, uint32_t offset, const char *expected)
{
	uint64_t address;
	size_t available = 0, size = strlen(expected);
	if (!binary_address_of(builder->binary, offset, &address))
		return false;
	const uint8_t *code = binary_bytes(builder->binary, address, &available);
	return code && available >= size && !memcmp(code, expected, size);
}

/* makecontext() plants the address of such code as its function's return address. */
static bool may_start_fiber(struct unwind_builder *builder, const struct span *span)
{
	if (!span->row_count)
		return false;
	uint32_t first = g_array_index(builder->rows, struct unwind_row, span->first_row).rule;
	return g_array_index(builder->pool->rules, struct unwind_rule, first).kind ==
		       RULE_OUTERMOST ||
	       code_begins_with(builder, span->start, START_CONTEXT_CODE);
}

static int compare_spans(const void *a, const void *b)
{
	return ORDER(((const struct span *)a)->start, ((const struct span *)b)->start);
}

/* A row replaces one at the same place, and is left out if it changes nothing. */
static void append_row(GArray *rows, struct unwind_row row)
{
	struct unwind_row *last = &g_array_index(rows, struct unwind_row, rows->len - 1);
	if (last->start == row.start)
		last->rule = row.rule;
	else if (last->rule != row.rule)
		g_array_append_val(rows, row);
}

static void append_gap(struct unwind_builder *builder, GArray *rows, uint32_t start,
		       const struct span *next)
{
	/* glibc stops describing clone just before its system call; the parent's rule holds on. */
	if (UNWIND_X86_64 && code_begins_with(builder, start, SYSTEM_CALL_CODE))
		return;
	append_row(rows, (struct unwind_row){ start, RULE_NONE });
	if (next && may_start_fiber(builder, next)) {
		struct unwind_rule rule = { .kind = RULE_FIBER_START };
		append_row(rows, (struct unwind_row){ next->start - 1,
						      rule_pool_add(builder->pool, &rule) });
	}
}

static GArray *merge_spans(struct unwind_builder *builder)
{
	GArray *rows = g_array_sized_new(false, true, sizeof(struct unwind_row),
					 builder->rows->len + builder->spans->len + 1);
	g_array_set_size(rows, 1);
	g_array_sort(builder->spans, compare_spans);
	const struct span *spans = (const struct span *)builder->spans->data;
	for (guint i = 0; i < builder->spans->len; i++) {
		/* Of ranges that overlap, the later one wins from its start on. */
		uint32_t next = i + 1 < builder->spans->len ? spans[i + 1].start : UINT32_MAX;
		for (uint32_t n = 0; n < spans[i].row_count; n++) {
			struct unwind_row row = g_array_index(builder->rows, struct unwind_row,
							      spans[i].first_row + n);
			if (row.start < next)
				append_row(rows, row);
		}
		if (spans[i].end < next)
			append_gap(builder, rows, spans[i].end,
				   next < UINT32_MAX ? &spans[i + 1] : NULL);
	}
	return rows;
}

GArray *unwind_table_build(struct binary *binary, struct rule_pool *pool)
{
	g_autoptr(GArray) spans = g_array_new(false, false, sizeof(struct span));
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct unwind_row));
	struct unwind_builder builder = { binary, pool, spans, rows };
	struct section section;
	if (binary_section(binary, ".eh_frame", &section))
		unwind_read_eh_frame(&builder, section);
	unwind_read_go_table(&builder, binary);
	add_plt_stubs(&builder);
	add_entry_point(&builder);
	return merge_spans(&builder);
}

uint32_t unwind_table_find(const GArray *rows, uint64_t offset)
{
	const struct unwind_row *row = (const struct unwind_row *)rows->data;
	for (size_t count = rows->len; count > 1; count -= count / 2)
		if (row[count / 2].start <= offset)
			row += count / 2;
	return row->rule;
}
