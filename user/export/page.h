/* Text laid out for a terminal: headings, wrapped notes, and tables that fit its width. */
#pragma once

#include "profile/columns.h"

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

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* The terminal columns that text takes. */
int text_width(const char *text);
/* The end of the longest start of text that fits in width. */
const char *text_fit(const char *text, int width);
/* Gives up parameters, then template arguments, then the name's start, until it fits. */
char *name_shortened(const char *name, int width);
/* "file.c:12", without folders; failing that, the function's object. */
char *source_place(const struct catalog *catalog, uint32_t function, const char *file,
		   uint32_t line);

/* Wraps at spaces; lines after the first hang two columns further in. */
void page_paragraph(struct page *page, int indent, enum style style, const char *format, ...)
	G_GNUC_PRINTF(4, 5);
/* Set off from whatever is above it. */
void page_heading(struct page *page, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Says how many rows of a list were left out, if any were. */
void page_hidden(struct page *page, uint32_t hidden, const char *thing);

/* Figures, aligned right, then one label that takes the rest of the line. */
struct grid;

struct label {
	const char *prefix; /* never shortened */
	const char *name;   /* shortened as a function's name is, unless verbatim */
	const char *place;  /* left out if there is no room */
	const char *note;   /* on lines of its own */
	const char *source; /* a line of code, shown whole */
	bool verbatim;	    /* cut at its end */
};

struct grid *grid_create(const char *label_heading);
void grid_destroy(struct grid *grid);
typedef struct grid Grid;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grid, grid_destroy)

/* A row is its cells and then its label. A column whose cells are all blank is not shown. */
void grid_cell(struct grid *grid, const char *heading, const char *format, ...) G_GNUC_PRINTF(3, 4);
void grid_blank(struct grid *grid, const char *heading);
void grid_quantity(struct grid *grid, const char *heading, enum unit unit, uint64_t value);
/* Blank for 0. */
void grid_nonzero(struct grid *grid, const char *heading, enum unit unit, uint64_t value);
void grid_share(struct grid *grid, const char *heading, uint64_t part, uint64_t whole);
/* Blank if it was not measured. */
void grid_column(struct grid *grid, const struct profile *profile,
		 const struct function_profile *row, enum column column);
void grid_label(struct grid *grid, struct label label);
/* The row's name and where it is defined. */
void grid_function(struct grid *grid, const struct profile *profile,
		   const struct function_profile *row, const char *note);

/* Adds nothing if there are no rows. */
void page_grid(struct page *page, int indent, const struct grid *grid);
