/* A thread's ring, as the slow paths use it. The trampolines write to the same ring. */
#pragma once

#include "libmcount/thread_state.h"

/* The signal mask from before thread_begin(). */
typedef uint64_t signal_mask;

/*
 * Blocks signals, so that no handler's events come between this thread's, and gets it a ring if it
 * has none. False, with signals as they were, in a process that is not traced.
 */
bool thread_begin(signal_mask *mask);
void thread_end(const signal_mask *mask);

/* Gets the thread a ring if it has none. False in a process that is not traced. */
bool thread_is_traced(void);

/* Writes a cell, and `body` in the cells after it. Waits while the ring is full. */
void thread_send(uint32_t code, uintptr_t slot, const void *body, size_t size);
/* In two steps, for a body that is made in place. NULL if no one will read it. */
void *thread_reserve(size_t largest_size);
void thread_commit(uint32_t code, uintptr_t slot, size_t size);
/* As thread_send(), for a caller that has not called thread_begin(). Takes little stack. */
void thread_send_alone(uint32_t code, uintptr_t slot, const void *body, size_t size);
/* Likewise, once the trampolines' way has failed. */
void thread_send_slowly(uint32_t code, uintptr_t slot, const void *body, size_t size);
/* Likewise, for a body that already follows the first of `cells`, which this fills in. */
void thread_send_cells(uint64_t time, uint32_t code, uintptr_t slot, struct ring_cell *cells,
		       size_t size);

/* Lets the trampolines run at full speed with no one to read. */
void thread_discard_events(void);
/* The same, and tells the recorder why. */
void thread_stop_for_seccomp(void);
/* Says that a child is about to share `this_thread`. */
void thread_share(void);
/* The place of the caller, if it is such a child; or NULL. */
struct child *thread_shared_child(void);
const struct ring_owner *thread_identity(void);
/* Whether the thread has sent anything in this process. */
bool thread_has_ring(void);
/* With no system call once it has a ring. A child of vfork gets its parent's. */
int32_t thread_id(void);
