/* Text laid out for a terminal: styles, headings and wrapped paragraphs. */
#pragma once

#include "export/names.h"

struct page {
	GString *text;
	int width;
	bool colour;
	bool unicode; /* block characters can be shown */
};

/* An empty page for stdout's terminal, if it is one and to_stdout; otherwise plain, 80 wide. */
struct page page_create(bool to_stdout);
void page_clear(struct page *page);
typedef struct page Page;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Page, page_clear)

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_NAME,
	STYLE_WARNING,
	STYLES
};

/* The escape sequence that begins a style in a coloured page. */
const char *style_code(enum style style);
/* Passes over such a sequence, if text begins with one. */
const char *style_read(const char *text, enum style *style);

/* Wraps at spaces; lines after the first hang two columns further in. */
void page_paragraph(struct page *page, int indent, enum style style, const char *format, ...)
	G_GNUC_PRINTF(4, 5);
/* Set off from whatever is above it. */
void page_heading(struct page *page, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Says how many rows of a list were left out, if any were. */
void page_hidden(struct page *page, uint32_t hidden, const char *thing);

/* The pieces of a line, for those who lay one out themselves. length may be -1. */
void page_append(struct page *page, enum style style, const char *text, ssize_t length);
void page_pad(struct page *page, int columns);
void page_end_line(struct page *page);
