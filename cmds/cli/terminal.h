/* The pager and colour, both only for a terminal unless --color says otherwise. */
#pragma once

#include <stdbool.h>

/* The answer does not change when the pager starts. */
bool terminal_wants_color(void);
/* Sends stdout through $PAGER. Call it once the input has opened, so that errors stay visible. */
void terminal_start_pager(void);
/* Waits for the reader to leave the pager. main() calls it. */
void terminal_finish_pager(void);
