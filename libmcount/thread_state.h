/*
 * What each thread keeps in its thread-local storage. A libmcount that no loader has loaded gets
 * only a few hundred bytes of that, which start as zeroes.
 */
#pragma once

#include "libmcount/guest.h"

struct thread {
	uint32_t generation; /* see struct generations */
	struct ring *ring;
	/*
	 * A library call, or a tail call of what is not hooked, ends at the exit of a function that
	 * others call too. Such an exit is only watched: it is recorded unless it lies deeper in
	 * the stack than the thread's last event left off, where no traced call can be open. This
	 * is that place, as the port's trampolines reckon it, or 0 before the first event.
	 */
	uintptr_t watermark;
	/*
	 * For hooks with no restartable sequence. Each sets this to a value that has its place on
	 * the stack in it, and checks it between an exclusive load and store. Taking a signal makes
	 * such a store fail, and a handler that uses the ring leaves another value. So the hook
	 * writes nothing once it has been disturbed.
	 */
	uintptr_t writer;
	uint32_t process; /* that it got its ring in */
	uint32_t module_changes; /* that it has reported */
	uint32_t fork_token; /* of the fork that this thread last began */
	uint32_t room_end; /* of the free run that thread_reserve() found */
	int32_t borrower_tid; /* of the child of vfork() that runs in its place, or 0 */
	bool is_shared; /* see clone_children.h */
	const struct ring_owner *identity; /* NULL for that of the process */
};

extern HIDDEN __thread struct thread this_thread;
