#include "libmcount/thread.h"

#include <sys/prctl.h>

#include "libmcount/clock.h"
#include "libmcount/generations.h"
#include "libmcount/patching/modules.h"
#include "libmcount/process.h"
#include "libmcount/processes/clone_children.h"
#include "libmcount/processes/confinement.h"
#include "libmcount/recorder.h"
#include "libmcount/sequences.h"
#include "libmcount/surroundings.h"
#include "utils/protocol/counters.h"

_Static_assert(offsetof(struct thread, generation) == THREAD_GENERATION &&
		       offsetof(struct thread, ring) == THREAD_RING &&
		       offsetof(struct thread, watermark) == THREAD_WATERMARK &&
		       offsetof(struct thread, writer) == THREAD_WRITER &&
		       offsetof(struct generations, current) == GENERATIONS_CURRENT &&
		       offsetof(struct generations, cycles) == GENERATIONS_CYCLES &&
		       offsetof(struct ring, head) == RING_HEAD &&
		       offsetof(struct ring, limit) == RING_LIMIT &&
		       offsetof(struct ring, counter_salt) == RING_COUNTER_SALT &&
		       offsetof(struct ring, counter_mask) == RING_COUNTER_MASK &&
		       offsetof(struct ring, counter_base) == RING_COUNTER_BASE,
	       "layout.h or ring.h is out of date");

/* The trampolines come back this often, so that the recorder is woken before the ring is full. */
#define GRANT_SIZE (RING_SIZE / 4)
/* More than the slow paths need below thread_begin(). */
#define STACK_NEEDED 640
/* Likewise for thread_send_slowly(), until it is on the side stack. */
#define STACK_NEEDED_TO_LEAVE 64
#define NO_GENERATION 0
/* About twice what sending an event takes at worst, on any port. */
#define SIDE_STACK_SIZE 1536
#define SIDE_STACK_COUNT 4096

/* The program's stack may be a fiber's of a few hundred bytes. */
static _Alignas(16) char side_stacks[SIDE_STACK_COUNT][SIDE_STACK_SIZE];
static _Atomic bool side_stack_is_taken[SIDE_STACK_COUNT];

/* Takes the events of any number of threads that have no reader. Its limit keeps them inside. */
static union {
	struct ring ring;
	char bytes[RING_START + 0x10000];
} wastebasket;

__thread struct thread this_thread;

struct child *thread_shared_child(void)
{
	if (LIKELY(!this_thread.is_shared))
		return NULL;
	struct child *child = clone_find_child();

	if (child && child->tid == STARTING)
		process_begin_child(child);
	this_thread.is_shared = child || clone_has_children();
	return child;
}

static struct thread *current(void)
{
	struct child *child = UNLIKELY(this_thread.is_shared) ? thread_shared_child() : NULL;

	return child ? &child->thread : &this_thread;
}

void thread_share(void)
{
	this_thread.is_shared = true;
	/* Or a signal handler's event could come between and undo the next. */
	atomic_signal_fence(memory_order_seq_cst);
	this_thread.generation = NO_GENERATION;
}

static void set_generation(struct thread *thread, uint32_t generation)
{
	thread->generation = thread->is_shared ? NO_GENERATION : generation;
}

const struct ring_owner *thread_identity(void)
{
	return current()->identity ?: &process_identity;
}

static struct ring *activate(size_t bank, unsigned place, int32_t tid)
{
	struct ring *ring = access_ring(bank * RINGS_PER_BANK + place);

	if (!ring) {
		session->free_rings[bank] |= 1ULL << place;
		return NULL;
	}
	ring->head = ring->tail = RING_START;
	ring->thread_waits = false;
	ring->limit = 0;
	ring->counter_mask = 0;
	ring->counter_base = 0;
	ring->owner = *thread_identity();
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
	struct thread *thread = current();

	wastebasket.ring.head = RING_START;
	wastebasket.ring.limit = sizeof(wastebasket) - 2 * RING_CELL_SIZE;
	thread->ring = &wastebasket.ring;
	thread->process = generations.process;
	set_generation(thread, -generations.current);
}

bool thread_has_ring(void)
{
	return generations.process && this_thread.process == generations.process;
}

int32_t thread_id(void)
{
	return (thread_has_ring() && !this_thread.is_shared ? this_thread.ring->owner.tid : 0) ?:
		       (int32_t)SYSCALL(gettid);
}

/* A stack overflow has to strike while the program's handler can still run. */
#define DEFINE_PROBE(name, size) \
	__attribute__((noinline)) static void name(void) \
	{ \
		volatile char area[size]; \
\
		area[0] = 0; \
		(void)area[0]; \
	}

DEFINE_PROBE(probe_stack, STACK_NEEDED)
DEFINE_PROBE(probe_stack_to_leave, STACK_NEEDED_TO_LEAVE)

static inline bool block_signals(signal_mask *mask, void (*probe)(void))
{
	if (!session || process_is_left_out)
		return false;
	probe();
	this_thread.writer = 0;
	if (confinement_block_signals(mask))
		return true;
	thread_stop_for_seccomp();
	return false;
}

static void report_module(uint32_t code, uintptr_t number, const void *body, size_t size)
{
	thread_send(code, number, body, size);
	current()->ring->counter_salt = counter_salt(((const struct ring_module *)body)->unloads);
}

/* Gets the thread a ring, and tells the recorder of the modules. */
static void catch_up(struct thread *thread)
{
	if (!generations.process)
		process_begin();
	if (thread->process != generations.process) {
		thread->ring = claim_ring();
		if (!thread->ring && recorder_is_listening())
			recorder_count_loss(LOST_NO_RING);
		thread->ring = thread->ring ?: &wastebasket.ring;
		thread->process = generations.process;
		thread->module_changes = 0;
	}
	/* Read first, so that a module which comes meanwhile brings the thread back. */
	uint32_t generation = -generations.current;

	if (thread->generation != generation)
		modules_report(&thread->module_changes, report_module);
	set_generation(thread, generation);
}

bool thread_begin(signal_mask *mask)
{
	if (!block_signals(mask, probe_stack))
		return false;
	catch_up(current());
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

/* If the recorder cleared the mark, it might do so just before the thread slept on a newer tail. */
static bool await_reader(struct ring *ring, uint32_t tail)
{
	ring->thread_waits = true;
	recorder_ring_bell(&session->drain_bell);
	bool is_heard = recorder_await_change(&ring->tail, tail);

	atomic_store_explicit(&ring->thread_waits, false, memory_order_relaxed);
	return is_heard;
}

/* Gives the end of the free run at `head` once it holds `size` bytes, or 0 if it never will. */
static uint32_t make_room(struct ring *ring, uint32_t size)
{
	for (uint64_t stalled_since = 0;;) {
		/* Acquires `tail`: the recorder has read the cells before it. */
		uint32_t head = ring->head, tail = ring->tail;
		uint32_t end = head >= tail ? RING_SIZE : tail - RING_CELL_SIZE;

		if (head < RING_START || head > RING_SIZE || tail > RING_SIZE)
			return 0; /* the program has scribbled on the ring */
		if (end >= head + size && !stalled_since)
			return end;
		if (end >= head + size + 2 * RING_CELL_SIZE) {
			write_cells(cell_at(ring, head), RING_STALLED + RING_CODE_UNIT, 0,
				    &stalled_since, sizeof(stalled_since));
			publish(ring, head + 2 * RING_CELL_SIZE);
			return end;
		}
		if (head >= tail && tail > RING_START) {
			uint32_t spare_cells = (RING_SIZE - head) / RING_CELL_SIZE;

			if (spare_cells)
				write_cells(cell_at(ring, head),
					    RING_PADDING + (spare_cells - 1) * RING_CODE_UNIT, 0,
					    NULL, 0);
			publish(ring, RING_START);
			continue;
		}
		stalled_since = stalled_since ?: clock_read();
		if (!await_reader(ring, tail))
			return 0;
	}
}

static void grant(struct ring *ring, uint32_t head, uint32_t end)
{
	uint32_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);

	ring->limit =
		sequences_let_hooks_commit() ? MIN(end - RING_CELL_SIZE, head + GRANT_SIZE) : 0;
	if ((head - tail) % RING_SIZE >= RING_SIZE / 2)
		recorder_ring_bell(&session->drain_bell);
}

static uint32_t cells_for(size_t size)
{
	return (uint32_t)(size + RING_CELL_SIZE - 1) / RING_CELL_SIZE;
}

/* The calls whose entries a message publishes are open, so their exits are awaited. */
static bool await_deferred_calls(struct thread *thread)
{
	bool has_any = thread->ring->head >= RING_DEFERRED_UNIT;

	if (has_any)
		thread->watermark = WATERMARK_ANYWHERE;
	return has_any;
}

static void *reserve(struct thread *thread, size_t largest_size)
{
	struct ring *ring = thread->ring;
	uint32_t total = (1 + cells_for(largest_size)) * RING_CELL_SIZE;

	if ((session->throttles || session->dormancy.is_foreseen) && await_deferred_calls(thread))
		publish(ring, ring_position(ring->head));
	thread->room_end = ring == &wastebasket.ring ? 0 : make_room(ring, total);
	if (thread->room_end)
		return cell_at(ring, ring->head) + 1;
	thread_discard_events();
	return NULL;
}

static void commit(struct thread *thread, uint32_t code, uintptr_t slot, size_t size)
{
	struct ring *ring = thread->ring;
	uint32_t head = ring->head, next = head + (1 + cells_for(size)) * RING_CELL_SIZE;

	write_cells(cell_at(ring, head), code + cells_for(size) * RING_CODE_UNIT, slot, NULL, 0);
	publish(ring, next);
	grant(ring, next, thread->room_end);
}

void *thread_reserve(size_t largest_size)
{
	return reserve(current(), largest_size);
}

void thread_commit(uint32_t code, uintptr_t slot, size_t size)
{
	commit(current(), code, slot, size);
}

struct message {
	uint32_t code;
	uint32_t slot;
	const void *body;
	size_t size;
};

static void send(struct thread *thread, const struct message *message)
{
	void *room = reserve(thread, message->size);

	if (!room)
		return;
	memcpy(room, message->body, message->size);
	commit(thread, message->code, message->slot, message->size);
}

void thread_send(uint32_t code, uintptr_t slot, const void *body, size_t size)
{
	send(current(), &(struct message){ code, (uint32_t)slot, body, size });
}

__attribute__((noinline)) static void catch_up_and_send(struct thread *thread,
							const struct message *message)
{
	catch_up(thread);
	send(thread, message);
}

/* Signals have to be blocked. */
__attribute__((noinline)) static void send_from_side_stack(struct thread *thread,
							   const struct message *message)
{
	size_t place = 0;

	while (place < SIDE_STACK_COUNT &&
	       (side_stack_is_taken[place] || atomic_exchange(&side_stack_is_taken[place], true)))
		place++;
	uintptr_t top = place < SIDE_STACK_COUNT ?
				(uintptr_t)side_stacks + (place + 1) * SIDE_STACK_SIZE :
				0;

	MOVE_TO_STACK(top);
	catch_up_and_send(thread, message);
	if (place < SIDE_STACK_COUNT)
		atomic_store_explicit(&side_stack_is_taken[place], false, memory_order_release);
}

void thread_send_slowly(uint32_t code, uintptr_t slot, const void *body, size_t size)
{
	const struct message message = { code, (uint32_t)slot, body, size };
	signal_mask mask;

	if (!block_signals(&mask, probe_stack_to_leave))
		return;
	send_from_side_stack(current(), &message);
	thread_end(&mask);
}

void thread_send_cells(uint64_t time, uint32_t code, uintptr_t slot, struct ring_cell *cells,
		       size_t size)
{
	uint32_t body_cells = cells_for(size);

	/* Blocking signals costs several times as much as capturing values. */
	cells[0] = (struct ring_cell){ time, code + body_cells * RING_CODE_UNIT, (uint32_t)slot };
	if (!thread_has_ring() || await_deferred_calls(&this_thread) ||
	    !machine_try_send(cells, (1 + body_cells) * RING_CELL_SIZE))
		thread_send_slowly(code, slot, cells + 1, size);
}

void thread_send_alone(uint32_t code, uintptr_t slot, const void *body, size_t size)
{
	struct ring_cell cells[1 + sizeof(struct ring_call) / RING_CELL_SIZE];

	if (cells_for(size) < COUNT_OF(cells)) {
		memcpy(cells + 1, body, size);
		thread_send_cells(clock_read(), code, slot, cells, size);
	} else {
		thread_send_slowly(code, slot, body, size);
	}
}
