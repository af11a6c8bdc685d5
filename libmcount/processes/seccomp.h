/* Reads each seccomp filter before it is installed: see confinement.h. */
#pragma once

#include <stdbool.h>

/*
 * prctl() and syscall() are variadic, which on these ABIs changes nothing. Like libc's own, the
 * wrappers read as many words as any caller passes.
 */
#define REST(type) , type d, type e, type f

typedef long any_call(long, long, long, long REST(long));

bool seccomp_is_installed_by(long number, long a);
/* Makes such a system call through `call`, which is syscall(). */
long seccomp_install(any_call *call, long number, long a, long b, long c);
/* For any raw system call. One that installs a filter is taken to succeed. */
void seccomp_foresee(long number, long a, long b, long c);
