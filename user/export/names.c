#include "export/names.h"

#include "base/text.h"

#include <string.h>

#define ELLIPSIS "..."
#define ELLIPSIS_WIDTH 3

static int character_width(const char *at)
{
	if (g_ascii_isprint(*at))
		return 1;
	gunichar character = g_utf8_get_char(at);
	return g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
}

int text_width(const char *text)
{
	int width = 0;
	for (; *text; text = g_utf8_next_char(text))
		width += character_width(text);
	return width;
}

const char *text_fit(const char *text, int width)
{
	for (; *text && character_width(text) <= width; text = g_utf8_next_char(text))
		width -= character_width(text);
	return text;
}

char *text_cut(const char *text, int width)
{
	if (!*text_fit(text, width))
		return g_strdup(text);
	return g_strdup_printf("%.*s" ELLIPSIS,
			       (int)(text_fit(text, width - ELLIPSIS_WIDTH) - text), text);
}

/* Drops what stands in brackets. Go's "main.(*T).Get" and unbalanced names stay whole. */
static char *without_brackets(const char *name, const char brackets[2], const char *instead)
{
	GString *rest = g_string_new(NULL);
	const char *opened = NULL;
	int depth = 0;
	for (const char *at = name; *at; at++) {
		if (*at == brackets[0] && (depth || (at > name && at[-1] != '.'))) {
			opened = depth++ ? opened : at;
		} else if (*at == brackets[1] && depth) {
			if (!--depth && at == opened + 1)
				g_string_append_len(rest, brackets, 2);
			else if (!depth)
				g_string_append(rest, instead);
		} else if (!depth) {
			g_string_append_c(rest, *at);
		}
	}
	return g_string_free(g_string_append(rest, depth ? opened : ""), FALSE);
}

/* Loses whole scopes while there are any, and then characters. */
static char *cut_at_start(const char *name, int width)
{
	int excess = text_width(name) - width;
	for (const char *at = name; excess > 0 && *at; at = MAX(at + 1, name))
		while (at[0] == ':' && at[1] == ':' && name < at + 2) {
			excess -= character_width(name);
			name = g_utf8_next_char(name);
		}
	if (excess <= 0)
		return g_strdup(name);
	for (excess += ELLIPSIS_WIDTH; *name && excess > 0; name = g_utf8_next_char(name))
		excess -= character_width(name);
	return g_strconcat(ELLIPSIS, name, NULL);
}

char *name_shortened(const char *name, int width)
{
	static const char *const steps[][2] = {
		{ "()", "(" ELLIPSIS ")" }, { "<>", "<" ELLIPSIS ">" }, { "()", "" }, { "<>", "" }
	};
	g_autofree char *shorter = g_strdup(name);
	for (size_t i = 0; i < G_N_ELEMENTS(steps) && text_width(shorter) > width; i++) {
		g_autofree char *longer = shorter;
		shorter = without_brackets(longer, steps[i][0], steps[i][1]);
	}
	return cut_at_start(shorter, width);
}

char *name_without_parameters(const char *name)
{
	char *bare = without_brackets(name, "()", "");
	if (g_str_has_suffix(bare, "()"))
		bare[strlen(bare) - 2] = '\0';
	return bare;
}

char *source_place(const struct catalog *catalog, uint32_t function, const char *file,
		   uint32_t line)
{
	const char *name = short_path(*file ? file : catalog_function(catalog, function)->object);
	return *file && line ? g_strdup_printf("%s:%u", name, line) : g_strdup(name);
}

const char *short_path(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

GStrv values_split(const char *values)
{
	g_auto(GStrv) lines = g_strsplit(values ?: "", "\n", -1);
	GPtrArray *items = g_ptr_array_new();
	for (char **line = lines; *line; line++)
		if (**line)
			g_ptr_array_add(items, text_printable(*line));
	g_ptr_array_add(items, NULL);
	return (GStrv)g_ptr_array_free(items, FALSE);
}

GHashTable *name_numbers_create(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

bool name_number(GHashTable *numbers, const char *name, uint32_t *number)
{
	*number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, name));
	if (*number)
		return false;
	*number = g_hash_table_size(numbers) + 1;
	return g_hash_table_insert(numbers, g_strdup(name), GUINT_TO_POINTER(*number));
}
