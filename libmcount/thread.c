#include "libmcount/thread.h"

#include <sys/prctl.h>

#include "libmcount/access.h"
#include "libmcount/clock.h"
#include "libmcount/confinement.h"
#include "libmcount/links.h"
#include "libmcount/process.h"
#include "libmcount/recorder.h"
#include "libmcount/start.h"

_Static_assert(offsetof(struct thread, generation) == THREAD_GENERATION &&
		       offsetof(struct thread, ring) == THREAD_RING &&
		       offsetof(struct thread, next_guess) == THREAD_NEXT_GUESS &&
		       offsetof(struct ring, head) == RING_HEAD &&
		       offsetof(struct ring, limit) == RING_LIMIT,
	       "layout.h or ring.h is out of date");

/* The trampolines come back this often, so that the recorder is woken before the ring is full. */
#define GRANT_SIZE (RING_SIZE / 4)
/* More than the slow paths need below thread_begin(). */
#define STACK_NEEDED 640

/* Takes the events of any number of threads that have no reader. Its limit keeps them inside. */
static union {
	struct ring ring;
	char bytes[RING_START + 0x10000];
} wastebasket;

/* It always has some ring, so that a trampoline may read that before it checks the generation. */
__thread struct thread this_thread = { .generation = UINT32_MAX,
				       .ring = &wastebasket.ring,
				       .next_guess = LINK_AFTER_EXIT };

static struct ring *activate(size_t bank, unsigned place, int32_t tid)
{
	struct ring *ring = access_ring(bank * RINGS_PER_BANK + place);

	if (!ring) {
		session->free_rings[bank] |= 1ULL << place;
		return NULL;
	}
	ring->head = ring->tail = RING_START;
	ring->limit = 0;
	ring->owner = process_identity;
	ring->owner.tid = tid;
	ring->owner.fork_token = ring->owner.tid == ring->owner.pid ? this_thread.fork_token : 0;
	ring->owner.start_time = clock_read();
	SYSCALL(prctl, PR_GET_NAME, ring->owner.name);
	/* Releases the owner's fields to the recorder. */
	session->new_rings[bank] |= 1ULL << place;
	session->activation_count++;
	return ring;
}

void thread_stop_for_seccomp(void)
{
	static _Atomic bool is_reported;

	if (!atomic_exchange(&is_reported, true))
		recorder_report_obstacle(OBSTACLE_SECCOMP, name_as_run);
	thread_discard_events();
}

static struct ring *claim_ring(void)
{
	int32_t tid = (int32_t)SYSCALL(gettid);

	/* The recorder would take a thread with no id for one that has ended. */
	if (tid < 0 || process_identity.pid < 0) {
		thread_stop_for_seccomp();
		return NULL;
	}
	for (bool has_asked = false; recorder_is_listening(); has_asked = true) {
		uint32_t supply = session->ring_supply;

		for (size_t bank = 0; bank < BANK_LIMIT; bank++) {
			_Atomic uint64_t *rings = &session->free_rings[bank];

			for (uint64_t seen = *rings; seen;) {
				if (atomic_compare_exchange_weak(rings, &seen, seen & (seen - 1)))
					return activate(bank, (unsigned)__builtin_ctzll(seen), tid);
			}
		}
		if (has_asked && session->rings_exhausted)
			break;
		session->ring_seekers++;
		recorder_ring_bell(&session->drain_bell);
		recorder_await_change(&session->ring_supply, supply);
	}
	return NULL;
}

void thread_discard_events(void)
{
	wastebasket.ring.head = RING_START;
	wastebasket.ring.limit = sizeof(wastebasket) - RING_CELL_SIZE;
	this_thread.ring = &wastebasket.ring;
	this_thread.generation = tables.generation;
}

bool thread_has_ring(void)
{
	return tables.generation && this_thread.generation == tables.generation;
}

int32_t thread_id(void)
{
	return (thread_has_ring() ? this_thread.ring->owner.tid : 0) ?: (int32_t)SYSCALL(gettid);
}

/* A stack overflow has to strike while the program's handler can still run. */
__attribute__((noinline)) static void probe_stack(void)
{
	volatile char area[STACK_NEEDED];

	area[0] = 0;
	(void)area[0];
}

bool thread_begin(signal_mask *mask)
{
	if (!session || process_is_left_out)
		return false;
	probe_stack();
	if (!confinement_block_signals(mask)) {
		thread_stop_for_seccomp();
		return false;
	}
	if (!tables.generation)
		process_begin();
	if (!thread_has_ring()) {
		this_thread.ring = claim_ring();
		if (!this_thread.ring) {
			recorder_count_loss(LOST_NO_RING);
			this_thread.ring = &wastebasket.ring;
		}
		this_thread.generation = tables.generation;
	}
	return true;
}

bool thread_is_traced(void)
{
	signal_mask mask;

	if (thread_has_ring())
		return true;
	if (!thread_begin(&mask))
		return false;
	thread_end(&mask);
	return true;
}

void thread_end(const signal_mask *mask)
{
	confinement_restore_signals(mask);
}

static struct ring_cell *cell_at(struct ring *ring, uint32_t offset)
{
	return (struct ring_cell *)((char *)ring + offset);
}

static void write_cells(struct ring_cell *cell, uint32_t code, uintptr_t slot, const void *body,
			size_t size)
{
	*cell = (struct ring_cell){ clock_read(), code, (uint32_t)slot };
	memcpy(cell + 1, body, size);
}

/* Releases the cells to the recorder, which acquires `head`. */
static void publish(struct ring *ring, uint32_t head)
{
	atomic_store_explicit(&ring->head, head, memory_order_release);
}

static bool await_reader(struct ring *ring, uint32_t tail)
{
	ring->thread_waits = true;
	recorder_ring_bell(&session->drain_bell);
	return recorder_await_change(&ring->tail, tail);
}

/* Gives the end of the free run at `head` once it holds `size` bytes, or 0 if it never will. */
static uint32_t make_room(struct ring *ring, uint32_t size)
{
	for (;;) {
		/* Acquires `tail`: the recorder has read the cells before it. */
		uint32_t head = ring->head, tail = ring->tail;
		uint32_t end = head >= tail ? RING_SIZE : tail - RING_CELL_SIZE;

		if (head < RING_START || head > RING_SIZE || tail > RING_SIZE)
			return 0; /* the program has scribbled on the ring */
		if (end >= head + size)
			return end;
		if (head >= tail && tail > RING_START) {
			uint32_t spare_cells = (RING_SIZE - head) / RING_CELL_SIZE;

			if (spare_cells)
				write_cells(cell_at(ring, head),
					    RING_PADDING + (spare_cells - 1) * RING_CODE_UNIT, 0,
					    NULL, 0);
			publish(ring, RING_START);
		} else if (!await_reader(ring, tail)) {
			return 0;
		}
	}
}

static void grant(struct ring *ring, uint32_t head, uint32_t end)
{
	uint32_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);

	ring->limit = machine_commits_safely() ? MIN(end, head + GRANT_SIZE) : 0;
	if ((head - tail) % RING_SIZE >= RING_SIZE / 2)
		recorder_ring_bell(&session->drain_bell);
}

static uint32_t cells_for(size_t size)
{
	return (uint32_t)(size + RING_CELL_SIZE - 1) / RING_CELL_SIZE;
}

void *thread_reserve(size_t largest_size)
{
	struct ring *ring = this_thread.ring;
	uint32_t total = (1 + cells_for(largest_size)) * RING_CELL_SIZE;

	this_thread.room_end = ring == &wastebasket.ring ? 0 : make_room(ring, total);
	if (this_thread.room_end)
		return cell_at(ring, ring->head) + 1;
	thread_discard_events();
	return NULL;
}

void thread_commit(uint32_t code, uintptr_t slot, size_t size)
{
	struct ring *ring = this_thread.ring;
	uint32_t head = ring->head, next = head + (1 + cells_for(size)) * RING_CELL_SIZE;

	write_cells(cell_at(ring, head), code + cells_for(size) * RING_CODE_UNIT, slot, NULL, 0);
	publish(ring, next);
	grant(ring, next, this_thread.room_end);
}

void thread_send(uint32_t code, uintptr_t slot, const void *body, size_t size)
{
	void *room = thread_reserve(size);

	if (!room)
		return;
	memcpy(room, body, size);
	thread_commit(code, slot, size);
}

void thread_send_cells(uint64_t time, uint32_t code, uintptr_t slot, struct ring_cell *cells,
		       size_t size)
{
	uint32_t body_cells = cells_for(size);
	signal_mask mask;

	/* Blocking signals costs several times as much as making a link or capturing values. */
	cells[0] = (struct ring_cell){ time, code + body_cells * RING_CODE_UNIT, (uint32_t)slot };
	if ((thread_has_ring() && machine_try_send(cells, (1 + body_cells) * RING_CELL_SIZE)) ||
	    !thread_begin(&mask))
		return;
	thread_send(code, slot, cells + 1, size);
	thread_end(&mask);
}

void thread_send_alone(uint32_t code, uintptr_t slot, const void *body, size_t size)
{
	struct ring_cell cells[1 + sizeof(struct ring_link) / RING_CELL_SIZE];
	signal_mask mask;

	if (cells_for(size) < COUNT_OF(cells)) {
		memcpy(cells + 1, body, size);
		thread_send_cells(clock_read(), code, slot, cells, size);
	} else if (thread_begin(&mask)) {
		thread_send(code, slot, body, size);
		thread_end(&mask);
	}
}
