#include "base/near_names.h"

#include <stdbool.h>
#include <string.h>

#define LONGEST_COMPARED 96

/* Edits, counting two swapped letters as one and letter case as none; limit + 1 if more. */
static unsigned edit_distance(const char *one, const char *other, unsigned limit)
{
	size_t rows = strlen(one), columns = strlen(other);
	if (columns > LONGEST_COMPARED || MAX(rows, columns) - MIN(rows, columns) > limit)
		return limit + 1;
	unsigned costs[3][LONGEST_COMPARED + 1] = { 0 };
	for (size_t i = 0; i <= rows; i++) {
		unsigned *row = costs[i % 3];
		const unsigned *above = costs[(i + 2) % 3], *two_above = costs[(i + 1) % 3];
		for (size_t j = 0; j <= columns; j++) {
			row[j] = i + j;
			if (!i || !j)
				continue;
			bool differs = g_ascii_tolower(one[i - 1]) != g_ascii_tolower(other[j - 1]);
			row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + differs);
			if (i > 1 && j > 1 && one[i - 1] == other[j - 2] &&
			    one[i - 2] == other[j - 1])
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return costs[rows % 3][columns];
}

static const char *last_component(const char *name)
{
	const char *last = name;
	for (const char *at = name; *at; at++)
		if ((*at == ':' || *at == '.') && at[1])
			last = at + 1;
	return last;
}

unsigned name_distance(const char *wanted, const char *name)
{
	const char *short_wanted = last_component(wanted), *short_name = last_component(name);
	unsigned limit = MIN(1 + strlen(short_wanted) / 5, 3);
	unsigned distance = edit_distance(short_wanted, short_name, limit);
	if (distance <= limit)
		return 1 + 2 * distance + (edit_distance(wanted, name, limit) > limit);
	return strlen(wanted) > 3 && strcasestr(name, wanted) ? 8 + strlen(name) : 0;
}

void near_names_add(struct near_names *near, unsigned distance, const char *name)
{
	struct suggestion *best = near->best;
	for (size_t i = 0; distance && i < MOST_NEAR_NAMES; i++) {
		if (!g_strcmp0(best[i].name, name))
			return;
		if (best[i].name && best[i].distance <= distance)
			continue;
		g_free(best[MOST_NEAR_NAMES - 1].name);
		memmove(&best[i + 1], &best[i], (MOST_NEAR_NAMES - 1 - i) * sizeof *best);
		best[i] = (struct suggestion){ distance, g_strdup(name) };
		return;
	}
}

void near_names_finish(struct near_names *near, GString *message, const char *otherwise)
{
	size_t count = 0;
	for (; count < MOST_NEAR_NAMES && near->best[count].name; count++) {
		g_string_append(message, count ? ", " : "; did you mean ");
		g_string_append(message, near->best[count].name);
		g_clear_pointer(&near->best[count].name, g_free);
	}
	g_string_append(message, count ? "?" : otherwise);
}
