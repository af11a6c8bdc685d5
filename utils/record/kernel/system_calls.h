/* System calls as the functions of a module of their own, and the threads that end waits. */
#pragma once

#include "utils/record/kernel/perf_log.h"
#include "utils/trace/catalog.h"

/* Zeroed to begin with. */
struct kernel_names {
	struct map arcs; /* by the number of a system call */
	struct string_map names; /* of threads */
	struct map name_of_thread; /* tid -> one of those */
};

void kernel_names_free(struct kernel_names *names);
uint32_t system_call_arc(struct kernel_names *names, struct catalog *catalog, int32_t number);
/* As libc would give it: a failure is -1 and an errno. */
void system_call_put_result(byte_vec *payload, int64_t result);
/* For a thread that is not traced, as it was first seen; "" if it had ended by then. */
const char *kernel_thread_name(struct kernel_names *names, int32_t tid);
