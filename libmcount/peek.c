/*
 * The kernel can read any address without a fault, but that costs as much as ten calls with values.
 * So a page is read directly if it is readable, and will stay so or its loss would be caught.
 */
#include "libmcount/peek.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/single_threaded.h>
#include <sys/uio.h>

#include "libmcount/crash.h"
#include "libmcount/modules.h"
#include "libmcount/recorder.h"
#include "libmcount/surroundings.h"
#include "libmcount/thread.h"

/* Weak, for a glibc before 2.32 and for other C libraries. */
#pragma weak __libc_single_threaded
#pragma weak __curbrk

/* The kernel leaves twice as much free below the first stack. */
#define FIRST_STACK_ROOM (64 * MIB)

extern void *__curbrk;

/* A part of one page. */
struct piece {
	uint8_t *to;
	uintptr_t address;
	size_t size;
	bool is_text;
};

static uintptr_t page_of(uintptr_t address)
{
	return ALIGN_DOWN(address, page_size);
}

static size_t size_when_copied(struct piece piece)
{
	for (size_t i = 0; piece.is_text && i < piece.size; i++) {
		if (!piece.to[i])
			return i + 1;
	}
	return piece.size;
}

static size_t copy_through_kernel(struct piece piece)
{
	struct iovec local = { piece.to, piece.size },
		     remote = { (void *)piece.address, piece.size };
	long self = thread_id();

	if (SYSCALL(process_vm_readv, self, &local, 1, &remote, 1, 0) != (long)piece.size)
		return 0;
	return size_when_copied(piece);
}

/*
 * qemu lacks that call, and faults itself on what it reads for most others. It hands the bytes for
 * a pipe to the kernel untouched. Signals are blocked, so no handler meets the descriptors.
 */
static size_t copy_under_emulator(uintptr_t slot, struct piece piece)
{
	int ends[2];

	if (page_of(piece.address) == page_of(slot)) {
		memcpy(piece.to, (const void *)piece.address, piece.size);
		return size_when_copied(piece);
	}
	if (SYSCALL(pipe2, ends, O_CLOEXEC | O_NONBLOCK))
		return 0;
	bool is_copied = SYSCALL(write, ends[1], piece.address, piece.size) == (long)piece.size &&
			 SYSCALL(read, ends[0], piece.to, piece.size) == (long)piece.size;

	SYSCALL(close, ends[0]);
	SYSCALL(close, ends[1]);
	return is_copied ? size_when_copied(piece) : 0;
}

#ifdef MACHINE_GUARDS_COPIES
/* The cheapest question there is: the kernel reads the set before it checks the way. */
static bool is_readable(uintptr_t address)
{
	const int no_such_way = -1;

	return SYSCALL(rt_sigprocmask, no_such_way, page_of(address), NULL, sizeof(signal_mask)) ==
	       -EINVAL;
}

static bool faults_are_blocked(void)
{
	signal_mask mask = UINT64_MAX;

	SYSCALL(rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof(mask));
	return mask & (1U << (SIGSEGV - 1) | 1U << (SIGBUS - 1));
}

/* Not a mapped file of data, which any process may cut short. */
static bool is_own_memory(uintptr_t address)
{
	return address >= first_stack - FIRST_STACK_ROOM ||
	       (address >= first_break && address < (uintptr_t)__curbrk) ||
	       modules_hold_for_good(address);
}

static bool is_safe_from_loss(uintptr_t address)
{
	bool is_alone = &__libc_single_threaded && __libc_single_threaded;

	if (is_alone && !crash_knows_of_interruptions() && is_own_memory(address))
		return true;
	/* Another thread or a signal handler may take any page away. */
	return crash_sees_bad_reads() && !faults_are_blocked();
}

static bool may_copy_directly(uintptr_t slot, uintptr_t address)
{
	/* As under valgrind, which would complain of unset bytes. Such hooks are slow anyway. */
	if (!machine_commits_safely())
		return false;
	return page_of(address) == page_of(slot) ||
	       (is_safe_from_loss(address) && is_readable(address));
}
#endif

static size_t copy_piece(uintptr_t slot, struct piece piece)
{
	if (session->is_emulated)
		return copy_under_emulator(slot, piece);
#ifdef MACHINE_GUARDS_COPIES
	if (may_copy_directly(slot, piece.address))
		return machine_copy(piece.to, piece.address, piece.size, piece.is_text ? 0 : -1);
#endif
	return copy_through_kernel(piece);
}

static size_t copy(uintptr_t slot, uint8_t *to, uintptr_t address, size_t size, bool is_text)
{
	size_t done = 0;

	/* A null pointer is the most common bad one, and its page is never mapped. */
	while (done < size && page_of(address + done)) {
		size_t wanted =
			MIN(size - done, page_of(address + done) + page_size - (address + done));
		size_t copied = copy_piece(
			slot, (struct piece){ to + done, address + done, wanted, is_text });

		done += copied;
		if (copied < wanted || (is_text && !to[done - 1]))
			break;
	}
	return done;
}

size_t peek(uintptr_t slot, void *to, uintptr_t address, size_t size)
{
	return copy(slot, to, address, size, false);
}

size_t peek_text(uintptr_t slot, void *to, uintptr_t address, size_t size)
{
	return copy(slot, to, address, size, true);
}
