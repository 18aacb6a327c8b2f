/* Why a pattern matched nothing. */
#include "plan/match.h"

#include <inttypes.h>

#define MOST_NAMES 5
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
			if (i > 1 && j > 1 && one[i - 1] == other[j - 2] && one[i - 2] == other[j - 1])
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

struct suggestion {
	unsigned distance;
	char *name;
};

/* 0 if it is not near at all; otherwise the less, the nearer. */
static unsigned nearness(const char *wanted, const char *name)
{
	const char *short_wanted = last_component(wanted), *short_name = last_component(name);
	unsigned limit = MIN(1 + strlen(short_wanted) / 5, 3);
	unsigned distance = edit_distance(short_wanted, short_name, limit);
	if (distance <= limit)
		return 1 + 2 * distance + (edit_distance(wanted, name, limit) > limit);
	return strlen(wanted) > 3 && strcasestr(name, wanted) ? 8 + strlen(name) : 0;
}

static void consider(struct suggestion *best, unsigned distance, const char *name)
{
	for (size_t i = 0; i < MOST_NAMES; i++) {
		if (!g_strcmp0(best[i].name, name))
			return;
		if (best[i].name && best[i].distance <= distance)
			continue;
		g_free(best[MOST_NAMES - 1].name);
		memmove(&best[i + 1], &best[i], (MOST_NAMES - 1 - i) * sizeof *best);
		best[i] = (struct suggestion){ distance, g_strdup(name) };
		return;
	}
}

static void append_near_names(GString *message, const struct pattern *pattern,
			      const GPtrArray *modules)
{
	g_autofree char *wanted = name_without_decoration(pattern->name);
	if (pattern->is_glob)
		g_strstrip(g_strdelimit(wanted, "*", ' '));
	struct suggestion best[MOST_NAMES] = { 0 };
	for (size_t i = 0; i < modules->len; i++) {
		struct binary *binary = ((struct module *)modules->pdata[i])->binary;
		size_t count;
		for (const struct symbol *symbol = binary_symbols(binary, &count); count--; symbol++) {
			const char *name = binary_source_name(binary, symbol);
			g_autofree char *plain = name_without_decoration(name);
			unsigned distance = nearness(wanted, plain);
			/* If only the parameters were wrong, they are what must be shown. */
			if (distance)
				consider(best, distance + (i > 0), strcmp(plain, wanted) ? plain : name);
		}
	}
	for (size_t i = 0; i < MOST_NAMES && best[i].name; i++) {
		g_string_append_printf(message, "%s%s", i ? ", " : "; did you mean ", best[i].name);
		g_free(best[i].name);
	}
	g_string_append(message, best[0].distance ? "?" : "; `btprof list` shows the names");
}

static bool fail_address(const struct pattern *pattern, struct module *module, GError **error)
{
	struct extent extent;
	const char *path = binary_path(module->binary);
	if (!module_extent_at(module, pattern_address(pattern), &extent))
		return fail(error, "no function is known at %s in %s: give an address as objdump shows it",
			    pattern->name, path);
	if (extent.symbol && extent.symbol->flags & SYMBOL_COLD)
		return fail(error, "%s is in %s, which is only a part of a function", pattern->name,
			    extent.symbol->name);
	return fail(error, "%s is not the start of a function in %s: the one around it is 0x%" PRIx64,
		    pattern->name, path, extent.code.address);
}

static bool fail_inlined(const struct pattern *pattern, const GPtrArray *hosts, GError **error)
{
	g_autoptr(GString) names = g_string_new(NULL);
	for (size_t i = 0; i < MIN(hosts->len, MOST_NAMES); i++)
		g_string_append_printf(names, "%s%s", i ? ", " : "", (const char *)hosts->pdata[i]);
	if (hosts->len > MOST_NAMES)
		g_string_append_printf(names, " and %u more", hosts->len - MOST_NAMES);
	return fail(error, "'%s' is inlined everywhere, into %s: trace %s, or mark it noinline",
		    pattern->name, names->str, hosts->len > 1 ? "those" : "that");
}

bool fail_unmatched(const struct pattern *pattern, GPtrArray *modules, GError **error)
{
	if (!modules->len && pattern->object)
		return fail(error, "'%s' was never traced: no object named %s was loaded",
			    pattern->text, pattern->object);
	if (!modules->len)
		return fail(error, "no function matches '%s': the target has no 64-bit ELF code to read",
			    pattern->text);
	struct module *first = modules->pdata[0];
	if (pattern_address(pattern))
		return fail_address(pattern, first, error);
	for (size_t i = 0; i < modules->len && !pattern->is_glob; i++) {
		struct module *module = modules->pdata[i];
		if (i && module_is_runtime(module))
			continue;
		g_autoptr(GPtrArray) hosts = binary_inlined_into(module->binary, pattern->name, 0);
		if (hosts->len)
			return fail_inlined(pattern, hosts, error);
	}
	g_autoptr(GString) message = g_string_new(NULL);
	g_string_printf(message, "no function matches '%s'", pattern->text);
	if (binary_is_stripped(first->binary) && !binary_is_go(first->binary))
		g_string_append_printf(message,
				       " (%s is stripped: install its debug symbols, on Debian its "
				       "-dbgsym package, or give an address as -f 0x1234)",
				       binary_path(first->binary));
	append_near_names(message, pattern, modules);
	return fail(error, "%s", message->str);
}
