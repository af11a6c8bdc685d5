/* The clock that the session chose. */
#pragma once

#include "libmcount/guest.h"

extern HIDDEN uint32_t clock_kind; /* an enum session_clock */

void clock_start(void);
uint64_t clock_read(void);
