/* The stacks of a stopped process, copied so that they can be walked once it runs again. */
#pragma once

#include "utils/record/rebuild/open_calls.h"
#include "utils/record/target/proc.h"
#include "utils/record/target/tracee.h"

struct stack_copies;

/* Appends the address of the saved pc in each signal's frame. Some of those may be left over. */
struct stack_copies *stack_copies_take(const struct tracee *tracee, u64_vec *places);
void stack_copies_free(struct stack_copies *copies);
DEFINE_AUTO(stack_copies_free, struct stack_copies *)

/* Appends each thread, with `identity` for its process, and its frames. */
void stack_copies_walk(const struct stack_copies *copies, const struct mappings *mappings,
		       const module_table *modules, const struct ring_owner *identity,
		       struct stopped_threads *out);
