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
/* Scrolls the view to its cursor first. `highlight` is text to pick out in the rows, or "". */
void screen_draw(struct view *view, const char *status, const char *highlight);
int screen_read_key(void);
/* Lends the terminal to the user's editor. */
struct error *screen_run_editor(const char *path, uint32_t line);
