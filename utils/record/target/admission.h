/* Whether a running process can be attached to. Each error is to follow the process's name. */
#pragma once

#include "utils/record/target/tracee.h"

#define WATCHDOG_NAME "detach-guard"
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
/* All that can be told without stopping it. The code is EAGAIN while a recorder has hold of it. */
struct error *admission_check(pid_t pid);
/* Says why ptrace was refused even so. The code is EAGAIN as above. */
struct error *admission_explain_refusal(pid_t pid);
/* Gives the system calls that its seccomp filters may punish, and fails if tracing needs one. */
struct error *admission_read_filters(const struct tracee *tracee, struct syscall_set *forbidden);
