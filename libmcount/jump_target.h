#pragma once

#include "libmcount/guest.h"

/* The stack pointer that longjmp() would restore from this buffer, or 0. Calls libc. */
uintptr_t jump_target(const void *jump_buffer);
