#include "plan/plan.h"

#include <stdlib.h>
#include <string.h>

static void pattern_destroy(void *data)
{
	struct pattern *pattern = data;
	g_free(pattern->text);
	g_free(pattern->alias);
	g_free(pattern->object);
	g_free(pattern->name);
	free(pattern->resolved_object);
	g_free(pattern);
}

GPtrArray *patterns_create(void)
{
	return g_ptr_array_new_with_free_func(pattern_destroy);
}

/* The length of "operator<<" or the like at this place in text, whose signs are no syntax. */
static size_t operator_length(const char *text, const char *at)
{
	static const char *const signs[] = {
		"<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "==", "!=", "+=", "-=",
		"*=",  "/=",  "%=",  "&=",  "|=", "^=", "()", "[]", ",(", "<",	">",  "=",  "*("
	};
	if (!g_str_has_prefix(at, "operator") || (at > text && is_word_character(at[-1])))
		return 0;
	size_t word = strlen("operator");
	for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
		if (g_str_has_prefix(at + word, signs[i]))
			return word + strlen(signs[i]) - (signs[i][1] == '(');
	return 0;
}

/* The first of these characters outside brackets and operator names, or the end of text. */
static const char *find_outside_brackets(const char *text, const char *characters)
{
	int depth = 0;
	const char *at = text;
	while (*at) {
		size_t skipped = operator_length(text, at);
		if (g_str_has_prefix(at, "::") || g_str_has_prefix(at, "->"))
			skipped = 2;
		if (skipped) {
			at += skipped;
			continue;
		}
		if (!depth && strchr(characters, *at))
			break;
		if (strchr("<([{", *at))
			depth++;
		else if (depth && strchr(">)]}", *at))
			depth--;
		at++;
	}
	return at;
}

/* Takes what comes before separator off the front of *text. */
static char *take_prefix(const char **text, const char *separator)
{
	const char *end = find_outside_brackets(*text, separator);
	if (!*end)
		return NULL;
	char *prefix = g_strstrip(g_strndup(*text, end - *text));
	*text = end + 1;
	return prefix;
}

/* Whether this '*' belongs to a type, as in "f(char*)" and "main.(*Server).Get". */
static bool is_pointer_star(const char *name, const char *star)
{
	if (star == name)
		return false;
	if (star[-1] == '(')
		return is_word_character(star[1]);
	return (is_word_character(star[-1]) || strchr("*> ", star[-1])) &&
	       star[strspn(star, "*& ")] && strchr(",)>", star[strspn(star, "*& ")]);
}

/* Go's type arguments, array types and ABI tags have square brackets too. */
static bool opens_set(const char *name, const char *at)
{
	return *at == '[' && at[1] != ']' && strchr(at, ']') && !strpbrk(name, ".<") &&
	       !g_str_has_prefix(at, "[abi:");
}

static bool has_wildcard(const char *name)
{
	for (const char *at = name; *at; at++) {
		size_t skipped = operator_length(name, at);
		if (skipped)
			at += skipped - 1;
		else if (*at == '?' || (*at == '*' && !is_pointer_star(name, at)) ||
			 opens_set(name, at))
			return true;
	}
	return false;
}

/* A process shows its files without symbolic links: redis-server is redis-check-rdb there. */
static char *resolve_path(const char *object)
{
	g_autofree char *command = strchr(object, '/') ? NULL : g_find_program_in_path(object);
	return command || strchr(object, '/') ? realpath(command ?: object, NULL) : NULL;
}

static bool add_item(GPtrArray *patterns, const char *item, uint32_t roles, GError **error)
{
	struct pattern *pattern = g_new0(struct pattern, 1);
	const char *rest = item;
	pattern->text = g_strdup(item);
	pattern->alias = take_prefix(&rest, "=");
	pattern->object = take_prefix(&rest, ":");
	pattern->name = g_strstrip(g_strdup(rest));
	pattern->roles = roles;
	pattern->is_glob = has_wildcard(pattern->name);
	pattern->is_python = !g_strcmp0(pattern->object, "py");
	const char *missing = !*pattern->name			? "NAME"
			      : !g_strcmp0(pattern->object, "") ? "OBJECT"
			      : !g_strcmp0(pattern->alias, "")	? "ALIAS"
								: NULL;
	if (missing) {
		pattern_destroy(pattern);
		return fail_usage(error, "'%s' has an empty %s: write [ALIAS=][OBJECT:]NAME", item,
				  missing);
	}
	if (pattern->object && !pattern->is_python)
		pattern->resolved_object = resolve_path(pattern->object);
	g_ptr_array_add(patterns, pattern);
	return true;
}

bool patterns_add(GPtrArray *patterns, const char *list, uint32_t roles, GError **error)
{
	size_t before = patterns->len;
	for (const char *at = list; *at;) {
		const char *end = find_outside_brackets(at, ",\n");
		g_autofree char *item = g_strstrip(g_strndup(at, end - at));
		if (*item && !add_item(patterns, item, roles, error))
			return false;
		at = *end ? end + 1 : end;
	}
	return patterns->len > before ||
	       fail_usage(error, "the list of functions is empty: give a name or a glob");
}

/* Matches one character against "[a-z_]" or "[!0-9]"; returns what follows the set, or NULL. */
static const char *match_set(const char *set, char character)
{
	bool negated = set[1] == '!' || set[1] == '^', found = false;
	const char *at = set + 1 + negated, *end = strchr(at, ']');
	if (!end || end == at)
		return NULL;
	for (; at < end; at++) {
		bool is_range = at[1] == '-' && at + 2 < end;
		found |= character >= at[0] && character <= at[is_range ? 2 : 0];
		at += is_range ? 2 : 0;
	}
	return found != negated ? end + 1 : NULL;
}

/* Unlike fnmatch(), takes bytes as they come, a length, and '[' as itself too. */
static bool glob_matches(const char *glob, const char *name, const char *end)
{
	const char *after_star = NULL, *retry = NULL;
	while (name < end) {
		const char *next = *glob == '?' || *glob == *name ? glob + 1
				   : *glob == '['		  ? match_set(glob, *name)
								  : NULL;
		if (*glob == '*') {
			after_star = ++glob;
			retry = name;
			if (!*glob)
				return true;
		} else if (next) {
			glob = next;
			name++;
		} else if (after_star) {
			glob = after_star;
			name = ++retry;
		} else {
			return false;
		}
	}
	return !glob[strspn(glob, "*")];
}

static bool equal_but_for_spaces(const char *typed, const char *name, const char *end)
{
	for (;; typed++, name++) {
		while (*typed == ' ')
			typed++;
		while (name < end && *name == ' ')
			name++;
		if (name == end || *typed != *name)
			return name == end && !*typed;
	}
}

static bool matches_span(const struct pattern *pattern, const char *name, const char *end)
{
	return pattern->is_glob ? glob_matches(pattern->name, name, end)
				: equal_but_for_spaces(pattern->name, name, end);
}

/* Where the bracket opens that closes at `close`, or NULL. */
static const char *opening_bracket(const char *name, const char *close, char open)
{
	int depth = 0;
	for (size_t at = close - name + 1; at--;) {
		depth += (name[at] == *close) - (name[at] == open);
		if (!depth)
			return name + at;
	}
	return NULL;
}

/* Where a C++ parameter list begins, or the end of name. */
static const char *parameters_of(const char *name)
{
	const char *close = strrchr(name, ')');
	const char *open = close && !close[1 + strspn(close + 1, " &constvlaie")]
				   ? opening_bracket(name, close, '(')
				   : NULL;
	return open && open > name ? open : name + strlen(name);
}

char *name_without_decoration(const char *name)
{
	static const char anonymous[] = "(anonymous namespace)::";
	GString *plain = g_string_new(NULL);
	const char *end = parameters_of(name);
	int depth = 0;
	for (const char *at = name; at < end; at++) {
		size_t length = depth ? 0 : operator_length(name, at);
		if (length) {
			g_string_append_len(plain, at, (gssize)length);
			at += length - 1;
		} else if (g_str_has_prefix(at, anonymous)) {
			at += strlen(anonymous) - 1;
		} else if ((*at == '<' && at > name) || (*at == '[' && at[1] != ']')) {
			if (!depth++ && g_str_has_suffix(plain->str, "::"))
				g_string_truncate(plain, plain->len - 2);
		} else if (depth) {
			depth -= *at == '>' || (*at == ']' && at[-1] != '[');
		} else if (*at == ' ' && name[0] != '<' && !strstr(plain->str, "operator")) {
			g_string_truncate(plain, 0); /* that was a template's return type */
		} else {
			g_string_append_c(plain, *at);
		}
	}
	return g_strchomp(g_string_free(plain, false));
}

bool pattern_matches_name(const struct pattern *pattern, const char *name)
{
	const char *end = name + strlen(name);
	if (matches_span(pattern, name, end))
		return true;
	if (pattern->is_python || !strpbrk(name, "(<["))
		return false;
	const char *parameters = parameters_of(name);
	if (parameters < end && (matches_span(pattern, name, parameters) ||
				 matches_span(pattern, name, strrchr(name, ')') + 1)))
		return true;
	g_autofree char *plain = name_without_decoration(name);
	return matches_span(pattern, plain, plain + strlen(plain));
}

bool file_answers_to(const char *path, const char *name)
{
	const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;
	if (strpbrk(name, "*?"))
		return glob_matches(name, file, file + strlen(file));
	if (!g_str_has_prefix(file, name))
		return false;
	const char *rest = file + strlen(name);
	return !*rest || (strstr(file, ".so") &&
			  (*rest == '.' || (*rest == '-' && g_ascii_isdigit(rest[1]))));
}

bool pattern_matches_object(const struct pattern *pattern, const char *path)
{
	if (!pattern->object || !g_strcmp0(pattern->resolved_object, path))
		return true;
	if (strchr(pattern->object, '/'))
		return glob_matches(pattern->object, path, path + strlen(path));
	g_autofree char *as_library = g_strconcat("lib", pattern->object, NULL);
	return file_answers_to(path, pattern->object) || file_answers_to(path, as_library);
}
