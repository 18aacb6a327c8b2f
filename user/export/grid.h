/* A table that fits a page: figures, aligned right, then a label that takes the rest. */
#pragma once

#include "export/page.h"
#include "profile/columns.h"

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
/* CPU time, waiting time and bytes allocated. */
void grid_stack_costs(struct grid *grid, const uint64_t *costs);
void grid_label(struct grid *grid, struct label label);
/* The row's name and where it is defined. */
void grid_function(struct grid *grid, const struct profile *profile,
		   const struct function_profile *row, const char *note);

/* Adds nothing if there are no rows. */
void page_grid(struct page *page, int indent, const struct grid *grid);
