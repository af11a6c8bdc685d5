/* Reading memory that may not be there. */
#pragma once

#include "libmcount/guest.h"

/*
 * Gives how many bytes could be read before the first that could not. `slot` is that of the call,
 * and so is readable. Under an emulator, signals must be blocked.
 */
size_t peek(uintptr_t slot, void *to, uintptr_t address, size_t size);
/* Likewise, but a NUL is the last. */
size_t peek_text(uintptr_t slot, void *to, uintptr_t address, size_t size);
