#include "profile/remarks.h"

static void clear_function_remarks(void *element)
{
	struct function_remarks *remarks = element;
	if (remarks->note)
		g_string_free(remarks->note, TRUE);
}

struct remarks *remarks_create(void)
{
	struct remarks *remarks = g_new0(struct remarks, 1);
	remarks->functions = g_array_new(FALSE, TRUE, sizeof(struct function_remarks));
	g_array_set_clear_func(remarks->functions, clear_function_remarks);
	return remarks;
}

void remarks_destroy(struct remarks *remarks)
{
	g_array_unref(remarks->functions);
	g_free(remarks);
}

static void read_remark(struct remarks *remarks, const struct remark *remark)
{
	if (remark->function >= remarks->functions->len)
		g_array_set_size(remarks->functions, remark->function + 1);
	struct function_remarks *about =
		&g_array_index(remarks->functions, struct function_remarks, remark->function);
	about->traced |= remark->kind == REMARK_TRACED;
	about->lines |= remark->kind == REMARK_LINES;
	about->within |= remark->kind == REMARK_WITHIN;
	remarks->has_within |= about->within;
	if (remark->kind == REMARK_ALIAS)
		about->alias = remark->text;
	if (remark->kind == REMARK_NOTE && about->note)
		g_string_append_printf(about->note, "; %s", remark->text);
	else if (remark->kind == REMARK_NOTE)
		about->note = g_string_new(remark->text);
}

void remarks_catch_up(struct remarks *remarks, const struct catalog *catalog)
{
	for (; remarks->read < catalog->remarks->len; remarks->read++)
		read_remark(remarks, catalog_remark(catalog, remarks->read));
}

const struct function_remarks *remarks_about(const struct remarks *remarks, uint32_t function)
{
	static const struct function_remarks none;
	if (function >= remarks->functions->len)
		return &none;
	return &g_array_index(remarks->functions, struct function_remarks, function);
}
