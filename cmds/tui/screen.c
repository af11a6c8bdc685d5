#include "cmds/tui/screen.h"

#include <curses.h>
#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

#define ESCAPE_DELAY_MS 50

#define BAR_STYLE (has_colors() ? A_BOLD | COLOR_PAIR(PAIR_BAR) : A_REVERSE)

enum { PAIR_BAR = 1, PAIR_FIRST_UNIT };

static const struct {
	const char *unit;
	short color;
} unit_colors[] = {
	{ "ms", COLOR_GREEN }, { " s", COLOR_YELLOW }, { " m", COLOR_RED }, { " h", COLOR_RED }
};

static SCREEN *terminal;

static void choose_colors(void)
{
	start_color();
	init_pair(PAIR_BAR, COLOR_WHITE, COLOR_BLUE);
	for (size_t at = 0; at < COUNT_OF(unit_colors); at++)
		init_pair((short)(PAIR_FIRST_UNIT + at), unit_colors[at].color, COLOR_BLACK);
}

struct error *screen_open(void)
{
	setlocale(LC_CTYPE, "");
	terminal = newterm(NULL, stdout, stdin);
	if (!terminal)
		return error_new(
			"cannot use this kind of terminal; set TERM, for example to xterm");
	choose_colors();
	cbreak();
	noecho();
	keypad(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	return NULL;
}

void screen_close(void)
{
	endwin();
	delscreen(terminal);
}

size_t screen_rows(void)
{
	return MAX(LINES - 2, 1);
}

size_t screen_columns(void)
{
	return COLS;
}

/* Draws from `column` of the current row up to `edge`, after skipping `shift` columns. */
static int draw_text(int column, int edge, byte_vec *bytes, size_t shift, const char *highlight)
{
	VEC_PUSH(bytes, '\0');
	const char *at = (const char *)bytes->items, *marked = NULL;
	size_t marked_length = strlen(highlight);
	if (marked_length)
		marked = strstr(at, highlight);
	while (*at) {
		wchar_t letter = 0;
		int length = mbtowc(&letter, at, MB_CUR_MAX);
		int width = length > 0 ? wcwidth(letter) : -1;
		if (width < 0) {
			letter = L'?';
			width = 1;
		}
		if (shift) {
			shift -= MIN(shift, (size_t)width);
		} else {
			if (column + width > edge)
				return edge;
			bool is_marked = marked && at >= marked && at < marked + marked_length;
			if (is_marked)
				attron(A_BOLD | A_UNDERLINE);
			addnwstr(&letter, 1);
			if (is_marked)
				attroff(A_BOLD | A_UNDERLINE);
			column += width;
		}
		at += MAX(length, 1);
	}
	return column;
}

/* Empties the line for its next use, but leaves its cells as a string. */
static void draw_line(int y, struct line *line, attr_t style, size_t shift, const char *highlight)
{
	attrset(style);
	mvhline(y, 0, ' ' | style, COLS);
	int column = draw_text(0, COLS, &line->cells, 0, "");
	draw_text(column, COLS, &line->text, shift, highlight);
	line->cells.count = line->text.count = 0;
}

/* In a row's cells, only a duration has a dot. Three digits and a space lead to its unit. */
static void color_units(int y, const char *cells, attr_t style)
{
	for (const char *dot = cells; (dot = strchr(dot, '.')); dot++) {
		const char *unit = dot + strlen(".000 ");
		for (size_t at = 0; at < COUNT_OF(unit_colors); at++)
			if (strncmp(unit, unit_colors[at].unit, 2) == 0)
				mvchgat(y, (int)(unit - cells), 2, style,
					(short)(PAIR_FIRST_UNIT + at), NULL);
	}
}

void screen_scroll_to_cursor(struct view *view)
{
	ptrdiff_t cursor = (ptrdiff_t)view->cursor, rows = (ptrdiff_t)screen_rows();
	view_scroll(view, MAX(MIN((ptrdiff_t)view->top, cursor), cursor + 1 - rows));
}

static void draw_scene(const struct scene *scene)
{
	struct view *view = scene->view;
	struct line line = { 0 };
	screen_scroll_to_cursor(view);
	erase();
	view->kind->describe_heading(view, &line);
	draw_line(0, &line, BAR_STYLE, 0, "");
	for (size_t row = view->top; row < MIN(view->row_count, view->top + screen_rows()); row++) {
		view->kind->describe_row(view, row, &line);
		int y = 1 + (int)(row - view->top);
		attr_t style = row == view->cursor ? A_REVERSE : A_NORMAL;
		draw_line(y, &line, style, view->shift, scene->highlight);
		color_units(y, (const char *)line.cells.items, style);
	}
	VEC_APPEND_TEXT(&line.cells, scene->status);
	draw_line(LINES - 1, &line, BAR_STYLE, 0, "");
	uint64_t percent = view->row_count > 1 ? 100ULL * view->cursor / (view->row_count - 1) : 0;
	mvprintw(LINES - 1, COLS - 6, " %3" PRIu64 "%%", percent);
	VEC_FREE(&line.cells);
	VEC_FREE(&line.text);
}

void screen_draw(const struct scene *scene)
{
	draw_scene(scene);
	refresh();
}

static void draw_frame_row(int y, int left, int width, chtype first, chtype middle, chtype last)
{
	attrset(A_NORMAL);
	mvhline(y, left, middle, width);
	mvaddch(y, left, first);
	mvaddch(y, left + width - 1, last);
}

bool screen_draw_box(const struct scene *scene, struct box *box)
{
	AUTO_FREE char *text = copy_string(box->text);
	AUTO_VEC string_vec lines = { 0 };
	for (char *rest = text; rest && *rest;)
		VEC_PUSH(&lines, strsep(&rest, "\n"));
	int rows = (int)MIN(lines.count, screen_rows()), width = MIN((int)box->width, COLS);
	int top = MAX(LINES - rows - 2, 0) / 2, left = (COLS - width) / 2;
	box->top = MIN(box->top, lines.count - rows);
	if (box->cursor >= box->top + rows)
		box->top = box->cursor + 1 - rows;

	draw_scene(scene);
	draw_frame_row(top, left, width, ACS_ULCORNER, ACS_HLINE, ACS_URCORNER);
	for (int row = 0; row < rows; row++) {
		AUTO_VEC byte_vec line = { 0 };
		VEC_APPEND_TEXT(&line, lines.items[box->top + row]);
		draw_frame_row(top + 1 + row, left, width, ACS_VLINE, ' ', ACS_VLINE);
		attrset(box->cursor && box->cursor == box->top + row ? A_REVERSE : A_NORMAL);
		move(top + 1 + row, left + 1);
		draw_text(left + 1, left + width - 1, &line, 0, "");
		mvchgat(top + 1 + row, left + 1, 1, A_NORMAL, 0, NULL); /* the line's margin */
	}
	draw_frame_row(top + 1 + rows, left, width, ACS_LLCORNER, ACS_HLINE, ACS_LRCORNER);
	refresh();
	return (size_t)rows == lines.count;
}

int screen_read_key(void)
{
	static const struct {
		wint_t code;
		int key;
	} special[] = {
		{ KEY_UP, PRESSED_UP },
		{ KEY_DOWN, PRESSED_DOWN },
		{ KEY_LEFT, PRESSED_LEFT },
		{ KEY_RIGHT, PRESSED_RIGHT },
		{ KEY_PPAGE, PRESSED_PAGE_UP },
		{ KEY_NPAGE, PRESSED_PAGE_DOWN },
		{ KEY_HOME, PRESSED_HOME },
		{ KEY_END, PRESSED_END },
		{ KEY_ENTER, '\n' },
		{ KEY_BACKSPACE, PRESSED_BACKSPACE },
	};
	wint_t code = 0;
	errno = 0;
	int kind = get_wch(&code);
	if (kind == ERR)
		return errno == EINTR || errno == EILSEQ ? PRESSED_NOTHING : PRESSED_HANG_UP;
	if (kind == KEY_CODE_YES) {
		for (size_t at = 0; at < COUNT_OF(special); at++)
			if (special[at].code == code)
				return special[at].key;
		return PRESSED_NOTHING;
	}
	if (code == '\033')
		return PRESSED_ESCAPE;
	return code == '\b' || code == '\177' ? PRESSED_BACKSPACE : (int)code;
}

struct error *screen_run_editor(const char *path, uint32_t line)
{
	if (access(path, R_OK) != 0)
		return error_errno("cannot open %s", path);
	/* The shell splits the editor's command into words, but never sees the path as code. */
	AUTO_FREE char *position = format_string("+%" PRIu32, line);
	AUTO_FREE char *file = format_string("%s%s", *path == '/' ? "" : "./", path);
	char *words[] = {
		"sh", "-c", "${VISUAL:-${EDITOR:-vi}} \"$@\"", "sh", position, file, NULL
	};
	endwin();
	pid_t editor = 0;
	int status = -1;
	if (posix_spawnp(&editor, words[0], NULL, NULL, words, environ) == 0)
		TEMP_FAILURE_RETRY(waitpid(editor, &status, 0));
	return status ? error_new("the editor failed; set EDITOR to one that takes +LINE FILE") :
			NULL;
}
