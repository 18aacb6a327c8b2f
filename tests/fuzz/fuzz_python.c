/* Any bytes, taken as a code object's tables or as Python source, give ordered answers. */
#include "python/names.h"
#include "python/tables.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (int format = LINES_LNOTAB; format <= LINES_LOCATIONS; format++) {
		g_autoptr(GArray) ranges = line_table_decode(format, data, size, 1);
		for (guint i = 0; i < ranges->len; i++)
			g_assert(line_table_find(ranges,
						 g_array_index(ranges, struct line_range, i).end -
							 1) == i);
	}
	handler_table_covers(data, size, (int32_t)size);

	g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
	g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
	struct scopes *scopes = scopes_parse(lines);
	for (uint32_t line = 0; lines[line]; line++) {
		g_autofree char *name = scopes_qualify(scopes, "<lambda>", line);
		g_assert(g_str_has_suffix(name, "<lambda>"));
	}
	scopes_destroy(scopes);
	return 0;
}
