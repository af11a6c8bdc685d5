/*
 * The kernel can read any address without a fault, but that costs as much as ten calls with values.
 * So a page is read directly if it has once been found readable, and its loss since then would be
 * caught: libmcount is first at a fault (crash.h) that the thread does not block (signal_masks.h).
 * Asking first keeps faults, which need room on the stack and stop a debugger, for memory that the
 * program has given back, and makes a raw system call that hides a change of mask harmless alone.
 */
#include "libmcount/peek.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/single_threaded.h>
#include <sys/uio.h>

#include "libmcount/patching/modules.h"
#include "libmcount/recorder.h"
#include "libmcount/sequences.h"
#include "libmcount/signals/crash.h"
#include "libmcount/signals/signal_masks.h"
#include "libmcount/surroundings.h"
#include "libmcount/thread.h"

/* Weak, for a glibc before 2.32 and for other C libraries. */
#pragma weak __libc_single_threaded
#pragma weak __curbrk

/* The kernel maps nothing so near below a stack. Randomisation may put a file not much further. */
#define FIRST_STACK_ROOM MIB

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

/* The cheapest question there is: the kernel reads the set before it checks the way. */
static long ask_to_read(uintptr_t address)
{
	const int no_such_way = -1;
	uintptr_t word = ALIGN_DOWN(address, sizeof(signal_mask));

	return word ? SYSCALL(rt_sigprocmask, no_such_way, word, NULL, sizeof(signal_mask)) :
		      -EFAULT;
}

bool peek_can_read(uintptr_t address)
{
	return ask_to_read(address) == -EINVAL;
}

bool peek_would_fault(uintptr_t address)
{
	return ask_to_read(address) == -EFAULT;
}

/* Not a mapped file of data, which any process may cut short. */
static bool is_own_memory(uintptr_t address)
{
	return (address >= first_stack - FIRST_STACK_ROOM && address < stack_end) ||
	       (address >= first_break && address < (uintptr_t)__curbrk) ||
	       modules_hold_for_good(address);
}

/* Another thread or a signal handler may take any page away. */
static bool cannot_be_lost(uintptr_t address)
{
	return &__libc_single_threaded && __libc_single_threaded &&
	       !crash_knows_of_interruptions() && is_own_memory(address);
}

static inline size_t copy_directly(struct piece piece)
{
	return piece.is_text ? machine_copy_text(piece.to, piece.address, piece.size) :
			       machine_copy(piece.to, piece.address, piece.size);
}

static inline size_t copy_guarded(struct piece piece)
{
	static _Atomic uintptr_t readable_pages[1 << 15];
	uintptr_t page = page_of(piece.address);
	_Atomic uintptr_t *known = &readable_pages[page / SMALLEST_PAGE % COUNT_OF(readable_pages)];

	if (UNLIKELY(atomic_load_explicit(known, memory_order_relaxed) != page)) {
		if (!peek_can_read(page))
			return 0;
		atomic_store_explicit(known, page, memory_order_relaxed);
	}
	size_t copied = copy_directly(piece);

	if (UNLIKELY(!copied))
		atomic_store_explicit(known, 0, memory_order_relaxed);
	return copied;
}

static inline size_t copy_piece(const struct peeker *peeker, struct piece piece)
{
	if (session->is_emulated)
		return copy_under_emulator(peeker->slot, piece);
	/* As under valgrind, which would complain of unset bytes. Such hooks are slow anyway. */
	if (!sequences_let_hooks_commit())
		return copy_through_kernel(piece);
	if (page_of(piece.address) == page_of(peeker->slot))
		return copy_directly(piece);
	if (!peeker->blocks_signals && crash_sees_bad_reads() && signal_masks_let_faults_in())
		return copy_guarded(piece);
	if (cannot_be_lost(piece.address))
		return peek_can_read(piece.address) ? copy_directly(piece) : 0;
	return copy_through_kernel(piece);
}

static size_t copy(const struct peeker *peeker, uint8_t *to, uintptr_t address, size_t size,
		   bool is_text)
{
	size_t done = 0;

	/* A null pointer is the most common bad one, and its page is never mapped. */
	while (done < size && page_of(address + done)) {
		size_t wanted =
			MIN(size - done, page_of(address + done) + page_size - (address + done));
		size_t copied = copy_piece(
			peeker, (struct piece){ to + done, address + done, wanted, is_text });

		done += copied;
		if (copied < wanted || (is_text && !to[done - 1]))
			break;
	}
	return done;
}

size_t peek(const struct peeker *peeker, void *to, uintptr_t address, size_t size)
{
	return copy(peeker, to, address, size, false);
}

size_t peek_text(const struct peeker *peeker, void *to, uintptr_t address, size_t size)
{
	return copy(peeker, to, address, size, true);
}
