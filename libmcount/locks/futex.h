/* Rust's locks, std::future and many libraries' own locks wait through libc's syscall(). */
#pragma once

#include "libmcount/guest.h"

#define FUTEX_ARGUMENTS 6

/* Makes the call. Only the build for --locks has it. */
HIDDEN __attribute__((weak)) long futex_call(long (*libc_syscall)(long, ...),
					     const long words[FUTEX_ARGUMENTS], const void *caller);
