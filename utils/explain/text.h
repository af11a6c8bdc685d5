/* The words for calls, stacks, threads and locks in `explain` and `report`. All are safe for a
 * terminal. */
#pragma once

#include "utils/base/printer.h"
#include "utils/explain/activity.h"
#include "utils/explain/waits.h"
#include "utils/trace/event_buffer.h"
#include "utils/trace/selection.h"

/* "1.500 ms", with no padding. */
struct number_text time_text(uint64_t ns);

/* These give strings to free. "f", "f(1)" or "f(1) = 2", by the values that there are. */
char *call_text(struct names *names, const char *name, struct payload arguments,
		struct payload result);
/* "thread 1234 (worker)" */
char *thread_text(const struct catalog *catalog, uint32_t task, int32_t tid);
/* "mutex table_lock" */
char *lock_text(const struct waits *waits, uint32_t lock);

/* These append a stack's frames, outermost first. `activity` gives arguments, and may be NULL. */
void frames_of_path(text_vec *frames, struct names *names, const struct paths *paths, uint32_t path,
		    const struct activity *activity);
void frames_of_stack(text_vec *frames, struct names *names, const activity_stack *stack);
/* The place that called libc, unless the traced stack reaches that far. */
void frames_add_caller(text_vec *frames, const struct waits *waits, struct lock_site site);

/* "a > b > c" in one line, with the middle left out past about `room` characters. */
char *frames_joined(const text_vec *frames, size_t room);
/* The same after `lead`, in as many lines as it takes. */
void frames_print(FILE *out, int indent, const char *lead, const text_vec *frames);
