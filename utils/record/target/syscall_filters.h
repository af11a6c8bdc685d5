/* What a thread's seccomp filters would do to the system calls that tracer has it make. */
#pragma once

#include <sys/types.h>

#include "utils/base/error.h"

#define SYSCALL_SET_WORDS 16

/* A bit for each, as in libmcount. */
struct syscall_set {
	uint32_t words[SYSCALL_SET_WORDS];
};

static inline bool syscall_set_has(const struct syscall_set *set, unsigned number)
{
	return set->words[number / 32] & 1U << number % 32;
}

/* kernel.yama.ptrace_scope, or 0 if the kernel has no Yama. */
long admission_ptrace_scope(void);
/* Adds those that it may be punished for. It has to be stopped. The error is to follow its name. */
struct error *syscall_filters_read(pid_t tid, struct syscall_set *forbidden);
