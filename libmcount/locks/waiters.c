#include "libmcount/locks/waiters.h"

#include <sys/mman.h>

#include "libmcount/clock.h"
#include "libmcount/thread.h"

static struct waiters private_table[1 << WAITER_PLACE_BITS];
struct waiters *waiter_table = private_table;

/* Forked children share the table, as they may share locks. */
__attribute__((constructor)) static void share_table(void)
{
	long table = map_memory(0, sizeof(private_table), PROT_READ | PROT_WRITE,
				MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (!syscall_failed(table))
		waiter_table = (struct waiters *)table;
}

static void tell(const struct ring_lock *message)
{
	struct ring_cell cells[1 + sizeof(*message) / RING_CELL_SIZE];

	memcpy(cells + 1, message, sizeof(*message));
	thread_send_cells(clock_read(), RING_LOCK, 0, cells, sizeof(*message));
}

/* In this order, so a release that misses the waiter beforehand sees the arrival afterwards. */
void waiters_arrive(const struct ring_lock *wait)
{
	struct waiters *waiters = waiters_of((uintptr_t)wait->object);

	tell(wait);
	waiters->present++;
	waiters->arrivals++;
}

void waiters_leave(const struct ring_lock *wait, int error)
{
	waiters_of((uintptr_t)wait->object)->present--;
	tell(&(struct ring_lock){ .step = LOCK_WAIT_END, .number = error });
}

void waiters_tell_release(const void *object, const void *caller, enum lock_kind kind,
			  unsigned flags)
{
	tell(&(struct ring_lock){ .object = (uintptr_t)object,
				  .caller = machine_code_address((uintptr_t)caller),
				  .step = LOCK_RELEASE,
				  .kind = (uint8_t)kind,
				  .flags = (uint16_t)flags });
}
