/* Reading memory that may not be there. */
#pragma once

#include "libmcount/guest.h"

/* Gives how many bytes could be read before the first that could not. Signals must be blocked. */
size_t peek(void *to, uintptr_t address, size_t size);
