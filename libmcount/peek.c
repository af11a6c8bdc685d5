#include "libmcount/peek.h"

#include <signal.h>
#include <sys/uio.h>

#include "libmcount/recorder.h"
#include "libmcount/start.h"
#include "libmcount/thread.h"

static bool peek_in_page(void *to, uintptr_t address, size_t size)
{
	struct iovec local = { to, size }, remote = { (void *)address, size };
	long self = thread_id();

	if (!session->is_emulated)
		return SYSCALL(process_vm_readv, self, &local, 1, &remote, 1, 0) == (long)size;
	/*
	 * qemu lacks that call. This one fails on an unreadable page, and has nothing left to
	 * block.
	 */
	if (address < page_size || SYSCALL(rt_sigprocmask, SIG_BLOCK,
					   ALIGN_DOWN(address, page_size), NULL, sizeof(uint64_t)))
		return false;
	memcpy(to, (const void *)address, size);
	return true;
}

size_t peek(void *to, uintptr_t address, size_t size)
{
	size_t done = 0;

	while (done < size) {
		size_t step = MIN(size - done, page_size - (address + done) % page_size);

		if (!peek_in_page((char *)to + done, address + done, step))
			break;
		done += step;
	}
	return done;
}
