#include "top/screen.h"

#include "base/system.h"
#include "base/text.h"
#include "top/board.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <string.h>
#include <sys/ioctl.h>

#define HEADER_LINES 3
#define MESSAGE_TIME (4 * SECOND)
#define ESCAPE 27
#define ESCAPE_DELAY_MS 25

enum {
	PAIR_NAME = 1,
	PAIR_WARNING
};

struct screen {
	SCREEN *terminal;
	struct board board;
	bool colour, typing;
	char *summary, *message;
	uint64_t message_until;
};

bool screen_check(GError **error)
{
	if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
		return true;
	return fail_usage(error, "top needs a terminal: in a script or a pipe, leave out 'top' and "
				 "add -d 10s");
}

static attr_t attribute_of(const struct screen *screen, enum style style)
{
	if (style == STYLE_BOLD || style == STYLE_DIM)
		return style == STYLE_BOLD ? A_BOLD : A_DIM;
	if (style == STYLE_PLAIN || !screen->colour)
		return A_NORMAL;
	return COLOR_PAIR(style == STYLE_NAME ? PAIR_NAME : PAIR_WARNING);
}

static void draw_line(const struct screen *screen, int y, const char *text, bool selected)
{
	move(y, 0);
	int room = COLS;
	enum style style = STYLE_PLAIN;
	while (*text) {
		text = style_read(text, &style);
		g_autofree char *run = g_strndup(text, strcspn(text, "\033"));
		attrset(selected ? A_REVERSE : attribute_of(screen, style));
		addnstr(run, (int)(text_fit(run, room) - run));
		room -= text_width(run);
		text += strlen(run);
	}
	for (; selected && room > 0; room--)
		addch(' ');
}

static char *bottom_line(const struct screen *screen)
{
	const struct board *board = &screen->board;
	if (screen->typing)
		return g_strdup_printf("filter: %s_", board->filter->str);
	if (monotonic_now() < screen->message_until)
		return g_strdup(screen->message);
	return g_strdup_printf("enter callers  h histogram  t trace  s sort  %s  w save  q quit",
			       board->view == BOARD_TABLE ? "/ filter" : "esc back");
}

static void draw_header(const struct screen *screen)
{
	const struct board *board = &screen->board;
	const struct profile *profile = board->live->profile;
	g_autoptr(GString) place = g_string_new(NULL);
	g_string_printf(place, "by %s", board_order_name(board));
	if (board->view == BOARD_CALLERS)
		g_string_append_printf(place, ", around %s",
				       profile_function(profile, board->subject)->name);
	else if (board->view == BOARD_TABLE && board->filter->len)
		g_string_append_printf(place, ", names with '%s'", board->filter->str);
	g_autofree char *title = g_strconcat(style_code(STYLE_BOLD),
					     "btprof top: ", profile->catalog->run.target, NULL);
	draw_line(screen, 0, title, false);
	draw_line(screen, 1, screen->summary, false);
	draw_line(screen, 2, g_string_prepend(place, style_code(STYLE_DIM))->str, false);
}

static void draw(struct screen *screen)
{
	int height = LINES - HEADER_LINES - 1;
	g_auto(Page) page = page_create(true);
	page.width = MAX(COLS, 40);
	page.colour = true; /* the styles become attributes */
	int selected = board_draw(&screen->board, &page, height);
	g_auto(GStrv) lines = g_strsplit(page.text->str, "\n", 0);
	erase();
	draw_header(screen);
	for (int i = 0; i < height && lines[i]; i++)
		draw_line(screen, HEADER_LINES + i, lines[i], i == selected);
	g_autofree char *bottom = bottom_line(screen);
	draw_line(screen, LINES - 1, bottom, true);
	refresh();
}

struct screen *screen_open(struct live *live, GError **error)
{
	SCREEN *terminal = newterm(NULL, stdout, stdin);
	if (!terminal) {
		fail(error, "this terminal's kind is not known: set TERM, as in TERM=xterm");
		return NULL;
	}
	g_auto(Page) page = page_create(true);
	struct screen *screen = g_new(struct screen, 1);
	*screen = (struct screen){ terminal, board_create(live), page.colour && has_colors(),
				   .summary = g_strdup("") };
	cbreak();
	noecho();
	nodelay(stdscr, TRUE);
	keypad(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	if (screen->colour) {
		start_color();
		use_default_colors();
		init_pair(PAIR_NAME, COLOR_CYAN, -1);
		init_pair(PAIR_WARNING, COLOR_YELLOW, -1);
	}
	draw(screen);
	return screen;
}

void screen_close(struct screen *screen)
{
	endwin();
	delscreen(screen->terminal);
	board_clear(&screen->board);
	g_free(screen->summary);
	g_free(screen->message);
	g_free(screen);
}

void screen_resize(struct screen *screen)
{
	struct winsize size;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
		resizeterm(size.ws_row, size.ws_col);
	clearok(stdscr, TRUE);
	draw(screen);
}

void screen_update(struct screen *screen, const char *summary)
{
	g_free(screen->summary);
	screen->summary = g_strdup(summary);
	board_refresh(&screen->board);
	draw(screen);
}

void screen_say(struct screen *screen, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_free(screen->message);
	screen->message = text_printable(text);
	screen->message_until = monotonic_now() + MESSAGE_TIME;
	draw(screen);
}

const struct function_profile *screen_selection(const struct screen *screen)
{
	return board_selection(&screen->board);
}

static void type_filter(struct screen *screen, wint_t key, bool special)
{
	GString *filter = screen->board.filter;
	if (special ? key == KEY_BACKSPACE : key == '\b' || key == 0x7f) {
		const char *last = g_utf8_find_prev_char(filter->str, filter->str + filter->len);
		g_string_truncate(filter, last ? last - filter->str : 0);
	} else if (!special && g_unichar_isprint(key)) {
		g_string_append_unichar(filter, key);
	} else if (key != KEY_RESIZE) {
		g_string_truncate(filter, key == ESCAPE ? 0 : filter->len);
		screen->typing = false;
	}
	board_refresh(&screen->board);
}

static void move_by_key(struct board *board, wint_t key)
{
	const struct {
		wint_t key;
		int rows;
	} moves[] = {
		{ KEY_UP, -1 },		 { 'k', -1 },
		{ KEY_DOWN, 1 },	 { 'j', 1 },
		{ KEY_HOME, -G_MAXINT }, { KEY_PPAGE, HEADER_LINES + 2 - LINES },
		{ KEY_END, G_MAXINT },	 { KEY_NPAGE, LINES - HEADER_LINES - 2 },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(moves); i++)
		if (moves[i].key == key)
			board_move(board, moves[i].rows);
}

static enum screen_request press(struct screen *screen, wint_t key)
{
	struct board *board = &screen->board;
	switch (key) {
	case 'q':
		return REQUEST_QUIT;
	case 'w':
		return REQUEST_SAVE;
	case 't':
		board_move(board, 0); /* the selection follows the row to its new place */
		return board_selection(board) ? REQUEST_TOGGLE_TRACING : REQUEST_NONE;
	case '\n':
	case 'c':
	case KEY_ENTER:
	case KEY_RIGHT:
		board_open(board, BOARD_CALLERS);
		break;
	case 'h':
		board_open(board, board->view == BOARD_HISTOGRAM ? BOARD_TABLE : BOARD_HISTOGRAM);
		break;
	case '/':
	case ESCAPE:
	case KEY_LEFT:
		if (board->view == BOARD_TABLE)
			g_string_truncate(board->filter, 0);
		screen->typing = key == '/';
		board_open(board, BOARD_TABLE);
		break;
	case 's':
	case 'S':
		board->order = (board->order + (key == 's' ? 1 : BOARD_ORDERS - 1)) % BOARD_ORDERS;
		board_refresh(board);
		break;
	default:
		move_by_key(board, key);
	}
	return REQUEST_NONE;
}

enum screen_request screen_read_keys(struct screen *screen)
{
	enum screen_request request = REQUEST_NONE;
	wint_t key;
	for (int kind; !request && (kind = get_wch(&key)) != ERR; draw(screen)) {
		screen->message_until = 0;
		if (screen->typing)
			type_filter(screen, key, kind == KEY_CODE_YES);
		else if (kind == KEY_CODE_YES || key < KEY_MIN)
			request = press(screen, key);
	}
	return request;
}
