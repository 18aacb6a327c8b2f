#include "export/page.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ELLIPSIS "..."
#define ELLIPSIS_WIDTH 3
#define LEAST_NAME_WIDTH 28
#define ROOMY_LABEL_WIDTH 32

struct page page_create(bool to_stdout)
{
	struct page page = { .text = g_string_new(NULL), .width = 80 };
	struct winsize size;
	if (!to_stdout || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0)
		return page;
	const char *no_colour = g_getenv("NO_COLOR");
	page.width = size.ws_col ? MAX(size.ws_col, 40) : page.width;
	page.colour = !(no_colour && *no_colour) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
	page.unicode = g_get_charset(NULL);
	return page;
}

void page_clear(struct page *page)
{
	g_string_free(page->text, TRUE);
}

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

static char *cut_at_end(const char *text, int width)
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
	while (text_width(name) > width && strstr(name, "::"))
		name = strstr(name, "::") + 2;
	int excess = text_width(name) - width;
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

char *source_place(const struct catalog *catalog, uint32_t function, const char *file,
		   uint32_t line)
{
	const char *path = *file ? file : catalog_function(catalog, function)->object;
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;
	return *file && line ? g_strdup_printf("%s:%u", name, line) : g_strdup(name);
}

const char *style_code(enum style style)
{
	static const char *const codes[STYLES] = {
		[STYLE_PLAIN] = "\033[0m", [STYLE_BOLD] = "\033[1m",	 [STYLE_DIM] = "\033[2m",
		[STYLE_NAME] = "\033[36m", [STYLE_WARNING] = "\033[33m",
	};
	return codes[style];
}

const char *style_read(const char *text, enum style *style)
{
	for (enum style each = 0; each < STYLES; each++) {
		if (g_str_has_prefix(text, style_code(each))) {
			*style = each;
			return text + strlen(style_code(each));
		}
	}
	return text;
}

static void append_styled(struct page *page, enum style style, const char *text, ssize_t length)
{
	bool styled = page->colour && style != STYLE_PLAIN;
	g_string_append(page->text, styled ? style_code(style) : "");
	g_string_append_len(page->text, text, length);
	g_string_append(page->text, styled ? style_code(STYLE_PLAIN) : "");
}

static void pad(struct page *page, int columns)
{
	for (; columns > 0; columns--)
		g_string_append_c(page->text, ' ');
}

static void end_line(struct page *page)
{
	while (page->text->len && page->text->str[page->text->len - 1] == ' ')
		g_string_truncate(page->text, page->text->len - 1);
	g_string_append_c(page->text, '\n');
}

/* A word longer than the line, such as a path, stays whole so that it can be copied. */
static void wrap(struct page *page, int indent, enum style style, const char *text)
{
	for (int hang = 0; *text; hang = 2) {
		const char *end = text_fit(text, page->width - indent - hang);
		const char *space = *end ? memrchr(text, ' ', end - text + 1) : end;
		end = space && space > text ? space : strchrnul(text + 1, ' ');
		pad(page, indent + hang);
		append_styled(page, style, text, end - text);
		end_line(page);
		text = end + strspn(end, " ");
	}
}

void page_paragraph(struct page *page, int indent, enum style style, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	wrap(page, indent, style, text);
}

void page_heading(struct page *page, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (page->text->len)
		end_line(page);
	wrap(page, 0, STYLE_BOLD, text);
}

void page_hidden(struct page *page, uint32_t hidden, const char *thing)
{
	if (hidden)
		page_paragraph(page, 0, STYLE_DIM, "... and %u more %s%s (--top N shows N)", hidden,
			       thing, plural(hidden));
}

struct grid_column {
	const char *heading;
	int width; /* 0 while all its cells are blank */
};

struct grid {
	GStringChunk *strings;
	const char *label_heading;
	GArray *columns, *labels;
	GPtrArray *cells;
	uint32_t next_column;
};

struct grid *grid_create(const char *label_heading)
{
	struct grid *grid = g_new(struct grid, 1);
	*grid = (struct grid){
		.strings = g_string_chunk_new(1024),
		.label_heading = label_heading,
		.columns = g_array_new(FALSE, FALSE, sizeof(struct grid_column)),
		.labels = g_array_new(FALSE, FALSE, sizeof(struct label)),
		.cells = g_ptr_array_new(),
	};
	return grid;
}

void grid_destroy(struct grid *grid)
{
	g_string_chunk_free(grid->strings);
	g_array_unref(grid->columns);
	g_array_unref(grid->labels);
	g_ptr_array_unref(grid->cells);
	g_free(grid);
}

static char *kept(struct grid *grid, const char *text)
{
	return g_string_chunk_insert(grid->strings, text ? text : "");
}

void grid_cell(struct grid *grid, const char *heading, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (!grid->labels->len)
		g_array_append_vals(grid->columns, &(struct grid_column){ kept(grid, heading) }, 1);
	struct grid_column *column =
		&g_array_index(grid->columns, struct grid_column, grid->next_column++);
	if (*text)
		column->width = MAX(column->width, MAX(text_width(text), text_width(heading)));
	g_ptr_array_add(grid->cells, kept(grid, text));
}

void grid_blank(struct grid *grid, const char *heading)
{
	grid_cell(grid, heading, "%s", "");
}

void grid_quantity(struct grid *grid, const char *heading, enum unit unit, uint64_t value)
{
	if (unit == UNIT_COUNT)
		grid_cell(grid, heading, "%" PRIu64, value);
	else
		grid_cell(grid, heading, "%s", unit_text(unit, (double)value).text);
}

void grid_nonzero(struct grid *grid, const char *heading, enum unit unit, uint64_t value)
{
	if (value)
		grid_quantity(grid, heading, unit, value);
	else
		grid_blank(grid, heading);
}

void grid_share(struct grid *grid, const char *heading, uint64_t part, uint64_t whole)
{
	if (part && whole)
		grid_cell(grid, heading, "%.1f%%", 100.0 * (double)part / (double)whole);
	else
		grid_blank(grid, heading);
}

void grid_column(struct grid *grid, const struct profile *profile,
		 const struct function_profile *row, enum column column)
{
	const struct column_info *info = column_info(column);
	uint64_t value;
	if (column_value(profile, row, column, &value))
		grid_quantity(grid, info->heading, info->unit, value);
	else
		grid_blank(grid, info->heading);
}

void grid_label(struct grid *grid, struct label label)
{
	label.prefix = kept(grid, label.prefix);
	label.name = kept(grid, label.name);
	label.place = kept(grid, label.place);
	label.note = kept(grid, label.note);
	label.source = kept(grid, label.source);
	g_array_append_val(grid->labels, label);
	grid->next_column = 0;
}

void grid_function(struct grid *grid, const struct profile *profile,
		   const struct function_profile *row, const char *note)
{
	const struct function *function = catalog_function(profile->catalog, row->function);
	g_autofree char *place =
		source_place(profile->catalog, row->function, function->file, function->line);
	grid_label(grid, (struct label){ .name = row->name, .place = place, .note = note });
}

static void append_label(struct page *page, const struct label *label, int room)
{
	room = MAX(room - text_width(label->prefix), ELLIPSIS_WIDTH + 5);
	int place_room = *label->place ? text_width(label->place) + 2 : 0;
	/* A line number is worth a part of a long name; an object's name is not. */
	int least = strchr(label->place, ':') ? LEAST_NAME_WIDTH : G_MAXINT;
	if (room - place_room < MIN(text_width(label->name), least))
		place_room = 0;
	g_autofree char *name = label->verbatim ? cut_at_end(label->name, room - place_room)
						: name_shortened(label->name, room - place_room);
	g_string_append(page->text, label->prefix);
	append_styled(page, label->verbatim ? STYLE_PLAIN : STYLE_NAME, name, -1);
	if (place_room) {
		pad(page, 2);
		append_styled(page, STYLE_DIM, label->place, -1);
	}
}

/* Returns the rest. Breaks after a space, if that wastes no more than half of the room. */
static const char *append_fitting(struct page *page, const char *text, int room)
{
	const char *end = text_fit(text, room);
	const char *space = *end ? memrchr(text, ' ', end - text) : NULL;
	end = space && space - text > room / 2 ? space + 1 : end;
	g_string_append_len(page->text, text, end - text);
	return end;
}

/* Source text is never cut: it begins on the row if that has no name, and goes on below. */
static void append_source(struct page *page, const struct label *label, int left)
{
	const char *text = label->source;
	int room = MAX(page->width - left, LEAST_NAME_WIDTH);
	if (!*label->name && !*label->place)
		text = append_fitting(page, text, room);
	for (end_line(page); *text; end_line(page)) {
		pad(page, left + 2);
		text = append_fitting(page, text, room - 2);
	}
}

static int figures_width(const struct grid *grid, int gap)
{
	int width = 0;
	for (uint32_t i = 0; i < grid->columns->len; i++) {
		int own = g_array_index(grid->columns, struct grid_column, i).width;
		width += own ? own + gap : 0;
	}
	return width;
}

/* cells is NULL for the headings. */
static void append_figures(struct page *page, const struct grid *grid, char *const *cells, int gap)
{
	for (uint32_t i = 0; i < grid->columns->len; i++) {
		const struct grid_column *column =
			&g_array_index(grid->columns, struct grid_column, i);
		const char *text = cells ? cells[i] : column->heading;
		if (!column->width)
			continue;
		pad(page, column->width - text_width(text));
		append_styled(page, cells ? STYLE_PLAIN : STYLE_DIM, text, -1);
		pad(page, gap);
	}
}

void page_grid(struct page *page, int indent, const struct grid *grid)
{
	if (!grid->labels->len)
		return;
	int gap = page->width - indent - figures_width(grid, 2) >= ROOMY_LABEL_WIDTH ? 2 : 1;
	int left = indent + figures_width(grid, gap);
	if (grid->label_heading) {
		pad(page, indent);
		append_figures(page, grid, NULL, gap);
		append_styled(page, STYLE_DIM, grid->label_heading, -1);
		end_line(page);
	}
	for (size_t row = 0; row < grid->labels->len; row++) {
		const struct label *label = &g_array_index(grid->labels, struct label, row);
		pad(page, indent);
		if (grid->columns->len)
			append_figures(page, grid,
				       (char **)grid->cells->pdata + row * grid->columns->len, gap);
		append_label(page, label, page->width - left);
		append_source(page, label, left);
		int note_indent = MIN(left + 2, page->width - text_width(label->note));
		wrap(page, MAX(note_indent, indent + 4), STYLE_WARNING, label->note);
	}
}
