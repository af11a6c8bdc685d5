/*
 * What a stop would make the kernel forget of a system call: how long it has waited, and how much
 * room it has for control data. So these are looked up while the threads still run.
 */
#pragma once

#include <sys/types.h>

#include "utils/base/vec.h"

/* All zeroes if nothing is known. */
struct sleeper {
	uint64_t tid;
	long switches; /* the voluntary ones, up to this sleep */
	uint64_t since_ns; /* it has slept at least since then, in a call with a timeout; or 0 */
	/* The addresses of a recvmsg()'s header and control data, and the room for that. */
	uint64_t message, control, control_size;
};

typedef VEC(struct sleeper) sleeper_vec;

/* Appends those of which anything is known, by tid. */
void sleepers_list(pid_t pid, sleeper_vec *sleepers);
/* For a thread that has stopped once since then, and whose registers have been read. */
struct sleeper sleepers_find(const sleeper_vec *sleepers, pid_t tid);

enum timeout_form { TIMEOUT_NONE, TIMEOUT_MILLISECONDS, TIMEOUT_LONGS, TIMEOUT_64_BITS };

/* Of a system call that a stop fails with EINTR. The other forms are pointers to a timespec. */
struct timeout_place {
	enum timeout_form form;
	unsigned argument;
};

struct timeout_place timeout_place_of(int64_t number);
