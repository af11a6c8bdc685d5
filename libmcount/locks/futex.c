#include "libmcount/locks/futex.h"

#include <linux/futex.h>

#include "libmcount/locks/waiters.h"

enum { ADDRESS, OPERATION, COUNT };

long futex_call(long (*libc_syscall)(long, ...), const long words[FUTEX_ARGUMENTS],
		const void *caller)
{
	int command = (int)words[OPERATION] & FUTEX_CMD_MASK;
	bool waits = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
	const struct ring_lock wait = {
		.object = (uintptr_t)words[ADDRESS],
		.caller = machine_code_address((uintptr_t)caller),
		.kind = LOCK_FUTEX,
		.flags = words[OPERATION] & FUTEX_PRIVATE_FLAG ? 0 : LOCK_IS_SHARED,
	};

	if (waits)
		waiters_arrive(&wait);
	else if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET)
		waiters_tell_release((const void *)words[ADDRESS], caller, LOCK_FUTEX,
				     (int)words[COUNT] > 1 ? LOCK_IS_BROADCAST : 0);
	long result =
		libc_syscall(SYS_futex, words[0], words[1], words[2], words[3], words[4], words[5]);

	if (waits)
		waiters_leave(&wait, result < 0 ? errno : 0);
	return result;
}
