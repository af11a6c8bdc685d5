/* The terminal, through ncurses: a heading, a view's rows and a status line. */
#pragma once

#include "cmds/tui/view.h"

/* Keys are characters, or these for ncurses's special ones. */
enum {
	PRESSED_UP = -100,
	PRESSED_DOWN,
	PRESSED_LEFT,
	PRESSED_RIGHT,
	PRESSED_PAGE_UP,
	PRESSED_PAGE_DOWN,
	PRESSED_HOME,
	PRESSED_END,
	PRESSED_BACKSPACE,
	PRESSED_ESCAPE,
	PRESSED_NOTHING, /* the window changed size, say */
	PRESSED_HANG_UP,
};

struct error *screen_open(void);
void screen_close(void);
/* How many of a view's rows fit. */
size_t screen_rows(void);
size_t screen_columns(void);

struct scene {
	struct view *view;
	const char *status;
	const char *highlight; /* text to pick out in the rows, or "" */
};

struct box {
	const char *text; /* whole lines */
	size_t width; /* with its frame */
	size_t cursor; /* the line to pick out; 0 for none */
	size_t top; /* the first line shown, if not all fit */
};

void screen_scroll_to_cursor(struct view *view);
/* Scrolls the view to its cursor first. */
void screen_draw(const struct scene *scene);
/* The same, with a box in the middle. Returns whether all its lines fit. */
bool screen_draw_box(const struct scene *scene, struct box *box);
int screen_read_key(void);
/* Lends the terminal to the user's editor. */
struct error *screen_run_editor(const char *path, uint32_t line);
