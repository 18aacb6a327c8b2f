#include "export/page.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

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

void page_append(struct page *page, enum style style, const char *text, ssize_t length)
{
	bool styled = page->colour && style != STYLE_PLAIN;
	g_string_append(page->text, styled ? style_code(style) : "");
	g_string_append_len(page->text, text, length);
	g_string_append(page->text, styled ? style_code(STYLE_PLAIN) : "");
}

void page_pad(struct page *page, int columns)
{
	for (; columns > 0; columns--)
		g_string_append_c(page->text, ' ');
}

void page_end_line(struct page *page)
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
		page_pad(page, indent + hang);
		page_append(page, style, text, end - text);
		page_end_line(page);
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
		page_end_line(page);
	wrap(page, 0, STYLE_BOLD, text);
}

void page_hidden(struct page *page, uint32_t hidden, const char *thing)
{
	if (hidden)
		page_paragraph(page, 0, STYLE_DIM, "... and %u more %s%s (--top N shows N)", hidden,
			       thing, plural(hidden));
}
