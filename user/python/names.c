#include "python/names.h"

#include <fnmatch.h>
#include <string.h>

/* A surrogate in a file's name stands for a byte that was no UTF-8. */
void python_text_append(GByteArray *text, const uint8_t *bytes, size_t size, size_t width)
{
	/* The width comes from the process. */
	if (width != 1 && width != 2 && width != 4)
		return;
	for (size_t at = 0; at + width <= size; at += width) {
		gunichar character = 0;
		memcpy(&character, bytes + at, width);
		char encoded[6] = { (char)character };
		bool escaped = character >= 0xdc80 && character <= 0xdcff;
		g_byte_array_append(text, (const uint8_t *)encoded,
				    escaped ? 1 : g_unichar_to_utf8(character, encoded));
	}
}

bool python_module_is_script(const char *declared)
{
	return !strcmp(declared, "__main__") || !strcmp(declared, "__mp_main__");
}

char *python_module_name(const char *declared, const char *file)
{
	bool is_script = python_module_is_script(declared);
	if (*declared && !is_script)
		return g_strdup(declared);
	if (!g_str_has_suffix(file, ".py"))
		return g_strdup(is_script ? "__main__" : file);
	g_autofree char *stem = g_path_get_basename(file);
	stem[strlen(stem) - strlen(".py")] = '\0';
	if (strcmp(stem, "__main__") != 0)
		return g_steal_pointer(&stem);
	g_autofree char *folder = g_path_get_dirname(file);
	g_autofree char *package = g_path_get_basename(folder);
	return g_strconcat(package, ".__main__", NULL);
}

bool python_name_matches(const char *pattern, bool is_glob, const char *whole, const char *module)
{
	for (const char *end = whole;;) {
		if (is_glob ? !fnmatch(pattern, end, 0) : !strcmp(pattern, end))
			return true;
		end = strchr(is_glob && end == whole ? whole + strlen(module) : end, '.');
		if (!end++)
			return false;
	}
}

/* One def or class statement. */
struct scope {
	char *qualified_name;
	const char *name;	       /* the end of qualified_name */
	uint32_t first_line;	       /* of its first decorator, if it has any */
	uint32_t body_line, last_line; /* what lies between these runs inside it */
	size_t indent;
	bool is_class;
	struct scope *parent;
};

struct scopes {
	GPtrArray *all; /* by first line */
};

/* What one line leaves open for the next. */
struct lexer {
	const char *quote; /* that will end the open string */
	int brackets;
	bool continued;
};

static const char *opening_quote(const char *text)
{
	static const char *const quotes[] = { "\"\"\"", "'''", "\"", "'" };
	for (size_t i = 0; i < G_N_ELEMENTS(quotes); i++)
		if (g_str_has_prefix(text, quotes[i]))
			return quotes[i];
	return NULL;
}

static void lex_line(struct lexer *lexer, const char *at)
{
	lexer->continued = false;
	for (; *at && (lexer->quote || *at != '#'); at++) {
		if (*at == '\\') {
			lexer->continued = !at[1] || at[1] == '\r';
			at += !lexer->continued;
		} else if (lexer->quote) {
			size_t length = strlen(lexer->quote);
			if (!strncmp(at, lexer->quote, length)) {
				at += length - 1;
				lexer->quote = NULL;
			}
		} else if (*at == '"' || *at == '\'') {
			lexer->quote = opening_quote(at);
			at += strlen(lexer->quote) - 1;
		} else {
			lexer->brackets += !!strchr("([{", *at) - !!strchr(")]}", *at);
		}
	}
}

static bool skip_keyword(const char **text, const char *keyword)
{
	size_t length = strlen(keyword);
	if (strncmp(*text, keyword, length) != 0 || !g_ascii_isspace((*text)[length]))
		return false;
	*text += length + strspn(*text + length, " \t");
	return true;
}

static char *name_inside(const struct scope *parent, const char *name, size_t length)
{
	return g_strdup_printf("%s%s%.*s", parent ? parent->qualified_name : "",
			       !parent		  ? ""
			       : parent->is_class ? "."
						  : ".<locals>.",
			       (int)length, name);
}

static struct scope *parse_definition(const char *text, struct scope *parent)
{
	skip_keyword(&text, "async");
	bool is_class = skip_keyword(&text, "class");
	if (!is_class && !skip_keyword(&text, "def"))
		return NULL;
	size_t length = strcspn(text, " \t(:\\");
	struct scope *scope = g_new0(struct scope, 1);
	scope->qualified_name = name_inside(parent, text, length);
	scope->name = strchr(scope->qualified_name, '\0') - length;
	scope->is_class = is_class;
	scope->parent = parent;
	scope->last_line = UINT32_MAX;
	return scope;
}

static void scope_free(void *scope)
{
	g_free(((struct scope *)scope)->qualified_name);
	g_free(scope);
}

struct scopes *scopes_parse(char *const *lines)
{
	struct scopes *scopes = g_new(struct scopes, 1);
	scopes->all = g_ptr_array_new_with_free_func(scope_free);
	struct lexer lexer = { 0 };
	struct scope *open = NULL;
	uint32_t decorated_at = 0;
	for (uint32_t number = 1; lines && lines[number - 1]; number++) {
		const char *line = lines[number - 1];
		size_t indent = strspn(line, " \t");
		bool begins_statement = !lexer.quote && lexer.brackets <= 0 && !lexer.continued &&
					!strchr("#\r\f", line[indent]);
		lex_line(&lexer, line);
		if (!begins_statement)
			continue;
		for (; open && open->indent >= indent; open = open->parent)
			open->last_line = number - 1;
		if (open && !open->body_line)
			open->body_line = number;
		struct scope *scope = parse_definition(line + indent, open);
		if (scope) {
			scope->first_line = decorated_at ?: number;
			scope->indent = indent;
			g_ptr_array_add(scopes->all, open = scope);
		}
		decorated_at = line[indent] == '@' ? decorated_at ?: number : 0;
	}
	return scopes;
}

void scopes_destroy(struct scopes *scopes)
{
	g_ptr_array_unref(scopes->all);
	g_free(scopes);
}

char *scopes_qualify(const struct scopes *scopes, const char *name, uint32_t first_line)
{
	const struct scope *scope = NULL;
	for (size_t low = 0, high = scopes->all->len; low < high;) {
		size_t middle = (low + high) / 2;
		const struct scope *candidate = scopes->all->pdata[middle];
		if (candidate->first_line > first_line) {
			high = middle;
		} else {
			scope = candidate;
			low = middle + 1;
		}
	}
	if (scope && scope->first_line == first_line && !strcmp(scope->name, name))
		return g_strdup(scope->qualified_name);
	if (name[0] != '<' || !strcmp(name, "<module>"))
		return g_strdup(name);
	/* A lambda or a comprehension belongs to the innermost body around it. */
	while (scope && (!scope->body_line || first_line < scope->body_line ||
			 first_line > scope->last_line))
		scope = scope->parent;
	return name_inside(scope, name, strlen(name));
}
