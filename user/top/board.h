/* What the live view shows, and where its user is in it. It knows nothing of the terminal. */
#pragma once

#include "export/page.h"
#include "top/live.h"

enum board_view {
	BOARD_TABLE,
	BOARD_CALLERS,
	BOARD_HISTOGRAM
};

/* The rates come first. */
enum {
	ORDER_P99 = RATES,
	ORDER_NAME,
	BOARD_ORDERS
};

struct board {
	struct live *live;
	enum board_view view;
	uint32_t subject;  /* the function whose callers or histogram are shown */
	uint32_t selected; /* a function; 0 keeps to the first row */
	bool callee_selected;
	int order;
	GString *filter;
	GArray *entries; /* struct board_entry: the rows that can be selected */
	uint32_t first_shown;
};

struct board_entry {
	const struct function_profile *row;
	bool callee, traced;
	double key;
};

struct board board_create(struct live *live);
void board_clear(struct board *board);

/* After any change to the figures, view, order or filter. */
void board_refresh(struct board *board);
void board_move(struct board *board, int rows);
/* The selected function, or NULL. */
const struct function_profile *board_selection(const struct board *board);
void board_open(struct board *board, enum board_view view);
const char *board_order_name(const struct board *board);

/* Lays out about height lines. Returns the selected one's number, or -1. */
int board_draw(struct board *board, struct page *page, int height);
