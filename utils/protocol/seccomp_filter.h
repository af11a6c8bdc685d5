/* Reads a seccomp filter, which is a classic BPF program over a struct seccomp_data. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stdint.h>

/* Whether, for some arguments, it does more to that system call than let it pass or fail. */
bool seccomp_filter_may_punish(const struct sock_fprog *filter, uint32_t number);
