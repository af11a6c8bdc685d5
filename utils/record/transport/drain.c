#include "utils/record/transport/drain.h"

#include <malloc.h>

#include "utils/base/log.h"
#include "utils/base/units.h"
#include "utils/record/target/foreign_ids.h"
#include "utils/record/target/proc.h"
#include "utils/record/transport/eviction.h"

/* Asking whether a thread lives takes a system call, so it is done for all this often. */
#define SWEEP_INTERVAL_NS (25 * NS_PER_MS)
/* Or less often, so that it takes a small share of the time however many there are. */
#define SWEEP_INTERVAL_PER_TAP_NS (50 * NS_PER_US)
/* Threads that want a ring bring that forward if it costs no more than this many calls each. */
#define QUESTIONS_PER_SEEKER 256
/* A thread that is quiet for this many is taken to be blocked. */
#define IDLE_SWEEPS 4
/*
 * What a cell waits for was written before it, so one more round brings that, unless its ring is
 * held up in turn. Past this many rounds it is not coming.
 */
#define PATIENCE_ROUNDS 64
/* The thread gets room back after each of these. */
#define SLICE_CELLS 8192

/* A ring in use. */
struct tap {
	size_t number;
	struct ring *ring; /* NULL for a thread that was found stopped, until its first event */
	struct ring_owner owner;
	struct stream *stream;
	uint32_t tail; /* the ring's own copy could be overwritten */
	uint64_t bytes_read;
	size_t backlog; /* the bytes read in this round */
	unsigned rounds_held_up;
	unsigned sweeps;
	unsigned idle_sweeps;
	uint64_t bytes_at_last_sweep;
	bool is_held_up;
	bool has_ended;
	bool is_ruined;
};

struct drain {
	struct channel *channel;
	struct streams *streams;
	VEC(struct tap) taps;
	VEC(bool) is_tapped; /* by ring */
	uint32_t activations_seen;
	struct map newest_process; /* by pid: exec starts a new one */
	struct map killed; /* pids */
	struct foreign_ids foreign_ids;
	bool translates_ids;
	uint64_t next_sweep_ns;
	size_t most_taps; /* since memory was last returned */
	bool has_ringless_taps; /* or has had */
	bool is_out_of_banks;
	bool has_woken; /* the hooks have been dormant, and are not now */
	bool was_stuck; /* the last round read nothing */
};

struct drain *drain_new(struct channel *channel, struct streams *streams)
{
	struct drain *drain = NEW(struct drain);

	drain->channel = channel;
	drain->streams = streams;
	return drain;
}

void drain_translate_ids(struct drain *drain)
{
	drain->translates_ids = true;
}

static struct ring_owner as_seen_here(struct drain *drain, struct ring_owner owner)
{
	if (drain->translates_ids)
		foreign_ids_translate(&drain->foreign_ids, &owner);
	return owner;
}

static int compare_taps(const void *a, const void *b)
{
	const struct ring_owner *left = &((const struct tap *)a)->owner;
	const struct ring_owner *right = &((const struct tap *)b)->owner;

	return COMPARE(left->process, right->process) ?: COMPARE(left->tid, right->tid);
}

static struct tap *find_tap(const struct drain *drain, const struct ring_owner *owner)
{
	VEC_FOR_EACH (tap, &drain->taps) {
		if (tap->owner.process == owner->process && tap->owner.tid == owner->tid)
			return tap;
	}
	return NULL;
}

static void tap_ring(struct drain *drain, size_t number)
{
	struct ring *ring = channel_ring(drain->channel, number);

	if (drain->is_tapped.items[number])
		return;
	drain->is_tapped.items[number] = true;
	struct ring_owner owner = as_seen_here(drain, ring->owner);
	struct tap *waiting = drain->has_ringless_taps ? find_tap(drain, &owner) : NULL;

	if (waiting && !waiting->ring) {
		waiting->number = number;
		waiting->ring = ring;
		stream_use_counters(waiting->stream, ring);
		return;
	}
	VEC_PUSH(&drain->taps,
		 { .number = number, .ring = ring, .owner = owner, .tail = RING_START });
}

static void tap_new_rings(struct drain *drain)
{
	struct session *session = drain->channel->session;
	size_t first_new = drain->taps.count;

	drain->activations_seen = session->activation_count;
	VEC_RESIZE(&drain->is_tapped, channel_ring_count(drain->channel));
	for (size_t bank = 0; bank < drain->channel->banks.count; bank++) {
		_Atomic uint64_t *news = &session->new_rings[bank];

		for (uint64_t rings = *news ? atomic_exchange(news, 0) : 0; rings;
		     rings &= rings - 1)
			tap_ring(drain, bank * RINGS_PER_BANK + (size_t)__builtin_ctzll(rings));
	}
	if (first_new == drain->taps.count)
		return;
	/* So that tasks are numbered in the order in which they began. */
	qsort(drain->taps.items + first_new, drain->taps.count - first_new, sizeof(struct tap),
	      compare_taps);
	for (struct tap *tap = drain->taps.items + first_new; tap <= &VEC_LAST(&drain->taps);
	     tap++) {
		tap->stream = stream_open(drain->streams, &tap->owner);
		stream_use_counters(tap->stream, tap->ring);
		if (!tap->owner.foreign_namespace) {
			uint64_t *newest = map_at(&drain->newest_process, (uint32_t)tap->owner.pid);

			*newest = MAX(*newest, tap->owner.process);
		}
	}
}

static void move_tail(struct tap *tap, uint32_t tail)
{
	/*
	 * Sequentially consistent, as in await_reader(): the thread sees this, or this sees it
	 * wait.
	 */
	tap->ring->tail = tap->tail = tail;
	if (tap->ring->thread_waits)
		futex_wake_all(&tap->ring->tail);
}

static void read_ring(struct drain *drain, struct tap *tap)
{
	if (!tap->ring)
		return;
	/* Acquires the cells before it. */
	uint32_t head = tap->ring->head;

	/* The entries that an ended thread has deferred are of calls that never returned. */
	if (drain->channel->throttles || drain->channel->may_be_dormant)
		head = tap->has_ended ? ring_position(head) : ring_published(head);
	bool gives_up = tap->rounds_held_up > (drain->was_stuck ? 1 : PATIENCE_ROUNDS);

	if (tap->is_ruined)
		return;
	if (head < RING_START || head > RING_SIZE || head % RING_CELL_SIZE) {
		/* No tail can be this, which tells the thread to stop using the ring. */
		move_tail(tap, UINT32_MAX);
		stream_note_damage(tap->stream);
		tap->is_ruined = true;
		tap->is_held_up = false;
		return;
	}
	while (tap->tail != head) {
		if (tap->tail == RING_SIZE) {
			move_tail(tap, RING_START);
			continue;
		}
		size_t count = ((head > tap->tail ? head : RING_SIZE) - tap->tail) / RING_CELL_SIZE;
		const struct ring_cell *cells = (void *)((char *)tap->ring + tap->tail);
		size_t size = RING_CELL_SIZE * stream_feed(tap->stream, cells, count, SLICE_CELLS,
							   gives_up && !tap->backlog);

		if (!size)
			break;
		tap->backlog += size;
		evict_cells(cells, size);
		move_tail(tap, tap->tail + (uint32_t)size);
	}
	if (tap->ring->tail != tap->tail)
		move_tail(tap, tap->tail);
	tap->is_held_up = tap->tail != head;
}

/* Comes before the rings are read. */
static void note_dormancy(struct drain *drain, uint64_t now)
{
	const struct dormancy *dormancy = &drain->channel->session->dormancy;
	bool is_live = !(dormancy->state & (DORMANCY_ON | DORMANCY_FOR_GOOD));
	uint64_t end_time = dormancy->end_time;

	drain->has_woken = drain->channel->may_be_dormant && is_live && end_time;
	drain->streams->dormant_until = is_live ? end_time : now;
}

/* A window needs the open calls of a blocked thread too, which publishes nothing. */
static void take_dormant_entries(struct drain *drain, struct tap *tap)
{
	uint32_t head = drain->has_woken && tap->ring ? tap->ring->head : 0;
	AUTO_VEC VEC(struct ring_cell) cells = { 0 };

	if (head < RING_DEFERRED_UNIT || ring_published(head) != tap->tail ||
	    ring_position(head) > RING_SIZE || ring_position(head) < tap->tail)
		return;
	VEC_APPEND(&cells, (const struct ring_cell *)((char *)tap->ring + tap->tail),
		   (ring_position(head) - tap->tail) / RING_CELL_SIZE);
	/* A hook may have begun before the waking, and have taken one back since. */
	atomic_thread_fence(memory_order_acquire);
	if (tap->ring->head == head)
		stream_take_dormant_entries(tap->stream, cells.items, cells.count);
}

bool drain_has_waking_thread(const struct drain *drain)
{
	VEC_FOR_EACH (tap, &drain->taps) {
		if (tap->is_held_up || stream_is_waking(tap->stream))
			return true;
	}
	return false;
}

void drain_take_stopped_threads(struct drain *drain, const struct stopped_threads *stopped)
{
	note_dormancy(drain, UINT64_MAX);
	VEC_FOR_EACH (thread, &stopped->threads) {
		struct ring_owner owner = as_seen_here(drain, thread->owner);

		if (!find_tap(drain, &owner)) {
			VEC_PUSH(&drain->taps, { .owner = owner,
						 .stream = stream_open(drain->streams, &owner),
						 .tail = RING_START });
			drain->has_ringless_taps = true;
		}
		struct tap *tap = find_tap(drain, &owner);

		/* Those are from before the hooks came out. */
		take_dormant_entries(drain, tap);
		stream_take_open_calls(tap->stream, stopped, thread);
	}
}

static uint64_t turn_of(const struct tap *tap)
{
	return tap->is_held_up ? stream_awaited_turn(tap->stream) : NO_TURN;
}

/*
 * Lets the rings that wait to resume a fiber go on, the earliest first. All rings have just been
 * read, so no cell from before `now` is still to come.
 */
static void take_turns(struct drain *drain, uint64_t now)
{
	AUTO_VEC VEC(struct tap *) waiting = { 0 };

	VEC_FOR_EACH (tap, &drain->taps) {
		if (turn_of(tap) != NO_TURN)
			VEC_PUSH(&waiting, tap);
	}
	while (waiting.count) {
		struct tap **first = waiting.items;
		uint64_t last = MIN(now, NO_TURN - 1);

		VEC_FOR_EACH (tap, &waiting)
			first = turn_of(*tap) < turn_of(*first) ? tap : first;
		if (turn_of(*first) > last)
			return;
		VEC_FOR_EACH (tap, &waiting) {
			if (tap != first && (*tap)->owner.process == (*first)->owner.process)
				last = MIN(last, turn_of(*tap));
		}
		stream_allow_turns((*first)->stream, last + 1);
		read_ring(drain, *first);
		stream_allow_turns((*first)->stream, 0);
	}
}

static bool was_replaced(const struct drain *drain, const struct ring_owner *owner)
{
	const uint64_t *newest = map_find(&drain->newest_process, (uint32_t)owner->pid);

	return newest && *newest > owner->process;
}

static bool has_ended(const struct drain *drain, const struct ring_owner *owner, int32_t id)
{
	return !owner->foreign_namespace && (was_replaced(drain, owner) || thread_is_gone(id));
}

static bool process_has_ended(void *drain, const struct ring_owner *process)
{
	return has_ended(drain, process, process->pid);
}

/* Threads are often named soon after they start, and seldom later. */
static void refresh_name(struct drain *drain, struct tap *tap)
{
	struct catalog *catalog = drain->streams->namer.catalog;
	uint32_t task = stream_task(tap->stream);

	tap->sweeps++;
	if (task == NO_INDEX || tap->owner.foreign_namespace || (tap->sweeps & (tap->sweeps - 1)) ||
	    (tap->owner.tid == tap->owner.pid))
		return;
	AUTO_FREE char *name = proc_name(tap->owner.tid);

	if (name && strcmp(name, catalog->tasks.items[task].name) != 0)
		catalog_rename_task(catalog, task, name);
}

static void flush_if_idle(struct tap *tap)
{
	tap->idle_sweeps = tap->bytes_read == tap->bytes_at_last_sweep ? tap->idle_sweeps + 1 : 0;
	tap->bytes_at_last_sweep = tap->bytes_read;
	if (tap->idle_sweeps == IDLE_SWEEPS)
		stream_flush(tap->stream);
}

/* The buffers of ended threads lie scattered through the heap, where free() keeps them. */
static void return_memory(struct drain *drain)
{
	if (drain->taps.count + RINGS_PER_BANK / 4 < drain->most_taps) {
		malloc_trim(0);
		drain->most_taps = 0;
	}
}

static void close_ended_taps(struct drain *drain)
{
	size_t kept = 0;

	VEC_FOR_EACH (tap, &drain->taps) {
		if (!tap->has_ended || tap->rounds_held_up) {
			drain->taps.items[kept++] = *tap;
			continue;
		}
		stream_close(tap->stream, map_find(&drain->killed, (uint32_t)tap->owner.pid));
		if (!tap->ring)
			continue;
		drain->is_tapped.items[tap->number] = false;
		channel_free_ring(drain->channel, tap->number, tap->bytes_read);
	}
	drain->most_taps = MAX(drain->most_taps, drain->taps.count);
	drain->taps.count = kept;
}

static void supply_rings(struct drain *drain, size_t seekers)
{
	struct session *session = drain->channel->session;
	size_t free_rings = channel_free_ring_count(drain->channel);
	/* Spare ones keep the next threads from waiting, and take no memory. */
	size_t wanted = seekers + MAX(RINGS_PER_BANK / 4, drain->taps.count / 4);
	struct error *error = NULL;

	while (free_rings < wanted && !(error = channel_add_bank(drain->channel)))
		free_rings += RINGS_PER_BANK;
	/* The next round looks for ended threads first. */
	bool is_exhausted = error && !free_rings && drain->is_out_of_banks;

	if (is_exhausted && !session->rings_exhausted)
		log_warning("new threads are not traced: %s", error->message);
	session->rings_exhausted = is_exhausted;
	drain->is_out_of_banks = error;
	error_free(error);
	session->ring_supply++;
	futex_wake_all(&session->ring_supply);
}

static struct drain_progress read_rings(struct drain *drain, uint64_t now)
{
	struct drain_progress progress = { 0 };

	note_dormancy(drain, now);
	VEC_FOR_EACH (tap, &drain->taps)
		read_ring(drain, tap);
	take_turns(drain, now);
	VEC_FOR_EACH (tap, &drain->taps) {
		take_dormant_entries(drain, tap);
		tap->rounds_held_up = !tap->is_held_up ? 0 :
				      tap->backlog     ? 1 :
							 tap->rounds_held_up + 1;
		progress.largest_backlog = MAX(progress.largest_backlog, tap->backlog);
		/* A turn that is left lies after `now`. */
		progress.is_held_up |= tap->is_held_up && turn_of(tap) == NO_TURN;
		tap->bytes_read += tap->backlog;
		tap->backlog = 0;
	}
	drain->was_stuck = !progress.largest_backlog;
	close_ended_taps(drain);
	return progress;
}

static bool is_worth_reclaiming(const struct drain *drain, size_t seekers)
{
	/* With no new bank to be had, the rings of ended threads are all that is left. */
	return drain->taps.count / QUESTIONS_PER_SEEKER <= seekers || drain->is_out_of_banks;
}

/* Ends are noted before the rings are looked for and read, so nothing comes after that. */
struct drain_progress drain_round(struct drain *drain, uint64_t now)
{
	struct session *session = drain->channel->session;
	size_t seekers = session->ring_seekers ? atomic_exchange(&session->ring_seekers, 0) : 0;
	uint64_t now_ns = monotonic_ns();
	bool is_sweep_due = now_ns >= drain->next_sweep_ns;

	if (is_sweep_due || (seekers && is_worth_reclaiming(drain, seekers))) {
		VEC_FOR_EACH (tap, &drain->taps)
			tap->has_ended |= has_ended(drain, &tap->owner, tap->owner.tid);
	}
	if (is_sweep_due) {
		VEC_FOR_EACH (tap, &drain->taps) {
			refresh_name(drain, tap);
			flush_if_idle(tap);
			stream_collect_counts(tap->stream, tap->tail, now_ns);
		}
		return_memory(drain);
		drain->next_sweep_ns = now_ns + MAX(SWEEP_INTERVAL_NS,
						    drain->taps.count * SWEEP_INTERVAL_PER_TAP_NS);
	}
	if (is_sweep_due || drain->activations_seen != session->activation_count)
		tap_new_rings(drain);
	if (is_sweep_due)
		processes_forget(&drain->streams->processes, process_has_ended, drain);
	struct drain_progress progress = read_rings(drain, now);

	if (seekers)
		supply_rings(drain, seekers);
	return progress;
}

void drain_note_killed(struct drain *drain, int32_t pid)
{
	map_at(&drain->killed, (uint32_t)pid);
}

void drain_finish(struct drain *drain)
{
	tap_new_rings(drain);
	while (read_rings(drain, UINT64_MAX).is_held_up)
		;
	VEC_FOR_EACH (tap, &drain->taps)
		stream_close(tap->stream, map_find(&drain->killed, (uint32_t)tap->owner.pid));
	VEC_FREE(&drain->taps);
	VEC_FREE(&drain->is_tapped);
	map_free(&drain->newest_process);
	map_free(&drain->killed);
	foreign_ids_free(&drain->foreign_ids);
	free(drain);
}
