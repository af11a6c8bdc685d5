/*
 * libmcount is a guest in someone else's process. What a hook can reach uses only general
 * registers, raw system calls and the few string functions below, so vector state, errno and the
 * program's own malloc or memcpy are never touched. Only the wrappers of libc functions call libc.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "libmcount/layout.h"
#include "utils/base/macros.h"
#include "utils/protocol/session.h"

#define EXPORT __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))

/* For multiplicative hashing. */
#define HASH_MULTIPLIER 0x61c88647

#include "machine.h" /* from arch/NAME/guest */

#define SYSCALL_LIMIT 512
#define SYSCALL_WORDS (SYSCALL_LIMIT / 32)

/* A bit for each that the program's seccomp filters may punish: see confinement.h. */
extern HIDDEN _Atomic uint32_t forbidden_syscalls[SYSCALL_WORDS];

static inline bool syscall_is_forbidden(unsigned long number)
{
	return number < SYSCALL_LIMIT && (forbidden_syscalls[number / 32] & 1U << number % 32);
}

/* Gives the result, or a negated errno. */
#define SYSCALL(name, ...) SYSCALL_PADDED(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSCALL_PADDED(number, a, b, c, d, e, f, ...) \
	({ \
		syscall_is_forbidden(number) ? \
			-EPERM : \
			machine_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), \
					(long)(e), (long)(f)); \
	})

static inline bool syscall_failed(long result)
{
	return (unsigned long)result > -4096UL;
}

/* As mmap(), but with the result of a system call. */
static inline long map_memory(uintptr_t address, size_t size, int protection, int flags,
			      int descriptor, uint64_t offset)
{
	return SYSCALL_PADDED(MACHINE_SYS_MMAP, address, size, protection, flags, descriptor,
			      offset / MACHINE_MMAP_OFFSET_UNIT, 0);
}

static inline bool file_status(long descriptor, struct stat64 *status)
{
	*status = (struct stat64){ 0 };
#ifdef SYS_fstat64
	return SYSCALL(fstat64, descriptor, status) == 0;
#else
	return SYSCALL(fstat, descriptor, status) == 0;
#endif
}

HIDDEN void *memcpy(void *to, const void *from, size_t size);
HIDDEN void *memset(void *to, int byte, size_t size);
HIDDEN int memcmp(const void *a, const void *b, size_t size);
HIDDEN size_t strlen(const char *text);
bool text_equals(const char *a, const char *b);
/* What follows `prefix`, or NULL if the text does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_contains(const char *text, const char *part);
/* These give the place of the NUL that they wrote. */
char *put_text(char *to, const char *text);
char *put_decimal(char *to, uint32_t number);
/* Moves past the number, and past a colon after it. */
uint32_t take_decimal(const char **text);

/*
 * The calling function goes on below `top` until it returns, or where it is if that is 0. alloca()
 * moves the stack pointer by any distance, since that wraps around. So this needs no assembly, and
 * the compiler's unwind rules hold.
 */
#define MOVE_TO_STACK(top) \
	__asm__ volatile( \
		"" \
		: \
		: "r"(__builtin_alloca((top) ? (uintptr_t)__builtin_frame_address(0) - (top) : 0)) \
		: "memory")
