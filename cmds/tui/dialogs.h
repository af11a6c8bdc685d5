/* The boxes that open over a view. Each reads keys until it is closed. */
#pragma once

#include "cmds/tui/screen.h"

void dialog_help(const struct scene *scene);
/* Changes the view's columns, unless the user backs out. */
void dialog_fields(const struct scene *scene);
/* The text to search for, to be freed; NULL if the user backs out. */
char *dialog_search(const struct scene *scene);
