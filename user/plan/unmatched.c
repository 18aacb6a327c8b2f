/* Why a pattern matched nothing. */
#include "base/near_names.h"
#include "plan/match.h"

#include <inttypes.h>

#define MOST_NAMES 5

static void append_near_names(GString *message, const struct pattern *pattern,
			      const GPtrArray *modules)
{
	g_autofree char *wanted = name_without_decoration(pattern->name);
	if (pattern->is_glob)
		g_strstrip(g_strdelimit(wanted, "*", ' '));
	struct near_names near = { 0 };
	for (size_t i = 0; i < modules->len; i++) {
		struct binary *binary = ((struct module *)modules->pdata[i])->binary;
		size_t count;
		for (const struct symbol *symbol = binary_symbols(binary, &count); count--;
		     symbol++) {
			const char *name = binary_source_name(binary, symbol);
			g_autofree char *plain = name_without_decoration(name);
			unsigned distance = name_distance(wanted, plain);
			/* If only the parameters were wrong, they are what must be shown. */
			if (distance)
				near_names_add(&near, distance + (i > 0),
					       strcmp(plain, wanted) ? plain : name);
		}
	}
	near_names_finish(&near, message, "; `btprof list` shows the names");
}

static bool fail_address(const struct pattern *pattern, struct module *module, GError **error)
{
	struct extent extent;
	const char *path = binary_path(module->binary);
	if (!module_extent_at(module, pattern_address(pattern), &extent))
		return fail(error,
			    "no function is known at %s in %s: give an address as objdump shows it",
			    pattern->name, path);
	if (extent.symbol && extent.symbol->flags & SYMBOL_COLD)
		return fail(error, "%s is in %s, which is only a part of a function", pattern->name,
			    extent.symbol->name);
	return fail(error,
		    "%s is not the start of a function in %s: the one around it is 0x%" PRIx64,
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
		return fail(error,
			    "no function matches '%s': the target has no 64-bit ELF code to read",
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
