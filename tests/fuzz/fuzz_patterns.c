/* The input is a list of patterns, a zero byte, and a name to match them against. */
#include "plan/plan.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	g_autofree char *list = g_strndup((const char *)bytes, size);
	size_t used = MIN(strlen(list) + 1, size);
	g_autofree char *name = g_strndup((const char *)bytes + used, size - used);
	g_autoptr(GPtrArray) patterns = patterns_create();
	patterns_add(patterns, list, ROLE_TRACE, NULL);
	g_free(name_without_decoration(name));
	for (size_t i = 0; i < patterns->len; i++) {
		const struct pattern *pattern = patterns->pdata[i];
		pattern_matches_name(pattern, name);
		pattern_matches_object(pattern, name);
		g_assert(pattern->is_glob || pattern_matches_name(pattern, pattern->name));
	}
	return 0;
}
