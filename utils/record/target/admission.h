/* Whether a running process can be attached to. Each error is to follow the process's name. */
#pragma once

#include "utils/record/target/syscall_filters.h"
#include "utils/record/target/tracee.h"

#define WATCHDOG_NAME "detach-guard"

/* All that can be told without stopping it. The code is EAGAIN while a recorder has hold of it. */
struct error *admission_check(pid_t pid);
/* And the rest, before any thread is borrowed. */
struct error *admission_check_stopped(const struct tracee *tracee);
/* Says why ptrace was refused even so. The code is EAGAIN as above. */
struct error *admission_explain_refusal(pid_t pid);
/* Gives the system calls that its seccomp filters may punish, and fails if tracing needs one. */
struct error *admission_read_filters(const struct tracee *tracee, struct syscall_set *forbidden);
