#include "utils/record/rebuild/counters.h"

#include <sys/mman.h>

#include "utils/protocol/counters.h"
#include "utils/record/kernel/perf_log.h"
#include "utils/trace/payload.h"

/* A place's calls are looked at once in this many. Places may share a count, which is harmless. */
#define CALLS_PER_LOOK 4
#define HEAT_BITS 17
/* The table starts as a page, so that quiet threads take no memory. */
#define FIRST_TABLE_SIZE (4 * KIB)
#define GROWTH 8
#define TABLE_SIZES 4
#define LEAST_EMPTY_PART 4
#define SEARCH_LIMIT 32
#define PATH_LIMIT 32

_Static_assert(FIRST_TABLE_SIZE *GROWTH *GROWTH *GROWTH == COUNTERS_SIZE, "see TABLE_SIZES");

struct counted_call {
	uint64_t key;
	uint64_t settled; /* passed on, or timed after all */
	uint32_t places[TABLE_SIZES]; /* in the table: it may get another each time that grows */
	uint32_t place_count;
	uint32_t arc; /* NO_INDEX for a library call that the function's own entry counts */
	uint32_t caller;
	uint32_t next_alike; /* 1 + the index of another with the same return address, or 0 */
};

struct counters {
	struct throttle *throttle;
	struct ring *ring;
	struct call_counter *table;
	uint32_t task;
	uint32_t unloads;
	size_t table_size;
	VEC(struct counted_call) calls;
	struct map by_key; /* these two give 1 + an index into the calls */
	struct map by_return;
	struct map sites; /* function -> its site, for those that have a counter */
	struct map any_arcs; /* likewise -> an arc */
	struct map callers; /* those that have been announced */
};

struct counters *counters_new(struct throttle *throttle, struct ring *ring, uint32_t task)
{
	struct counters *counters = NEW(struct counters);

	*counters = (struct counters){ throttle, ring, (void *)((char *)ring + RING_SIZE),
				       .task = task };
	*map_at(&throttle->counters, task) = (uintptr_t)counters;
	throttle->heat = throttle->heat ?: NEW_ARRAY(uint8_t, 1 << HEAT_BITS);
	return counters;
}

static void pass_count(const struct counters *counters, const struct counted_call *call,
		       uint64_t count)
{
	struct throttle *throttle = counters->throttle;

	throttle->counted_calls += count;
	throttle->take(throttle->context, counters->task,
		       &(struct sample){ 0, count, call->arc, call->caller, SAMPLE_COUNT });
}

/* Entries that the recorder has yet to read may still be taken back, so as many are held back. */
static uint64_t unread_calls(const struct ring *ring, uint32_t tail)
{
	return (ring_position(ring->head) - tail) % RING_SIZE / (2 * RING_CELL_SIZE);
}

static void collect(struct counters *counters, const uint32_t *tail)
{
	VEC_FOR_EACH (call, &counters->calls) {
		uint64_t count = 0;

		/* Acquires the head that the counted entries had. */
		for (size_t i = 0; i < call->place_count; i++)
			count += counters->table[call->places[i]].count;
		if (count <= call->settled || call->arc == NO_INDEX)
			continue;
		uint64_t certain =
			count - MIN(count, tail ? unread_calls(counters->ring, *tail) : 0);

		if (certain > call->settled) {
			pass_count(counters, call, certain - call->settled);
			call->settled = certain;
		}
	}
}

void counters_collect(struct counters *counters, uint32_t tail)
{
	collect(counters, &tail);
}

/* The thread no longer comes to any of the keys. */
static void empty(struct counters *counters)
{
	collect(counters, NULL);
	VEC_FOR_EACH (call, &counters->calls) {
		for (size_t i = 0; i < call->place_count; i++)
			counters->table[call->places[i]] = (struct call_counter){ 0 };
	}
	VEC_FREE(&counters->calls);
	map_free(&counters->by_key);
	map_free(&counters->by_return);
	map_free(&counters->sites);
	map_free(&counters->any_arcs);
}

void counters_finish(struct counters *counters)
{
	empty(counters);
	if (counters->table_size > FIRST_TABLE_SIZE)
		madvise(counters->table, counters->table_size, MADV_REMOVE);
	map_remove(&counters->throttle->counters, counters->task);
	map_free(&counters->callers);
	free(counters);
}

void counters_follow_unloads(struct counters *counters, uint32_t unloads)
{
	if (unloads != counters->unloads)
		empty(counters);
	counters->unloads = unloads;
}

void counters_take_back(struct counters *counters, uint64_t key)
{
	const uint64_t *number = map_find(&counters->by_key, key);

	if (number)
		counters->calls.items[*number - 1].settled++;
}

size_t counters_scan(struct counters *counters, const struct ring_cell *cells, size_t count,
		     bool *ends_with_candidate)
{
	uint8_t *heat = counters->throttle->heat;
	size_t at = 0;

	*ends_with_candidate = false;
	while (at < count && !*ends_with_candidate) {
		struct ring_cell cell = read_cell(&cells[at]);

		if (cell.code % RING_CODE_UNIT > RING_PAIRED_EXIT && at)
			break;
		if (cell.code == WITH_CALL(RING_ENTER) && at + 1 < count)
			*ends_with_candidate = ++heat[counter_key(0, read_call(&cells[at]), 0) >>
						      (64 - HEAT_BITS)] %
						       CALLS_PER_LOOK ==
					       0;
		at += cells_of(cell);
		if (cell.code % RING_CODE_UNIT > RING_PAIRED_EXIT)
			break;
	}
	return MIN(at, count);
}

/* Where a search for the key ends: at the key, or at a free counter. NO_INDEX if it is long. */
static uint32_t search(const struct counters *counters, uint64_t key)
{
	size_t home = (size_t)(key >> COUNTER_HOME_SHIFT) % counters->table_size / COUNTER_SIZE;
	/* The last counter stays free, so that every search ends. */
	size_t end = MIN(home + SEARCH_LIMIT, COUNTERS_SIZE / COUNTER_SIZE - 1);

	for (size_t place = home; place < end; place++) {
		if (!counters->table[place].key || counters->table[place].key == key)
			return (uint32_t)place;
	}
	return NO_INDEX;
}

static void give_place(struct counters *counters, struct counted_call *call)
{
	uint32_t place = search(counters, call->key);

	if (place == NO_INDEX || counters->table[place].key)
		return;
	call->places[call->place_count++] = place;
	counters->table[place].key = call->key;
}

/* Keys also stay where they were, since the thread may be about to count there. */
static void grow(struct counters *counters)
{
	counters->table_size = counters->table_size * GROWTH ?: FIRST_TABLE_SIZE;
	VEC_FOR_EACH (call, &counters->calls)
		give_place(counters, call);
	/* In this order, or the thread might look among its cells. */
	counters->ring->counter_base = RING_SIZE;
	counters->ring->counter_mask = (uint32_t)(counters->table_size - COUNTER_SIZE);
}

static bool add_counter(struct counters *counters, struct counted_call call,
			uint64_t return_address)
{
	if (map_find(&counters->by_key, call.key))
		return true;
	if (counters->table_size < COUNTERS_SIZE &&
	    counters->calls.count * COUNTER_SIZE * LEAST_EMPTY_PART >= counters->table_size)
		grow(counters);
	if (counters->calls.count < COUNTERS_SIZE / COUNTER_SIZE / 4 * 3)
		give_place(counters, &call);
	if (!call.place_count)
		return false;
	uint64_t *alike = map_at(&counters->by_return, return_address);

	call.next_alike = (uint32_t)*alike;
	VEC_PUSH(&counters->calls, call);
	*map_at(&counters->by_key, call.key) = *alike = counters->calls.count;
	return true;
}

static void announce(struct counters *counters, struct call_stack *stack,
		     const struct counted_call *call, uint64_t site)
{
	uint32_t function = stack->catalog->arcs.items[call->arc].function;
	uint64_t *known_site = map_at(&counters->sites, function);

	if (!*known_site && counters->throttle->leaves_notes) {
		AUTO_VEC byte_vec note = { 0 };

		payload_put_note(&note, NOTE_COMMENT);
		payload_put_string(&note, "throttled: later calls are counted, but not shown");
		event_buffer_add(stack->out,
				 (struct event){ .time = stack->time, .kind = EVENT_NOTE },
				 payload_of(&note));
	}
	*known_site = site;
	*map_at(&counters->any_arcs, function) = call->arc;
	if (!(*map_at(&counters->callers, call->caller))++)
		pass_count(counters, call, 0);
}

static bool holds_call(const struct catalog *catalog, uint32_t function, const struct arc *call)
{
	const struct function *caller =
		function == NO_INDEX ? NULL : &catalog->functions.items[function];

	return caller && caller->module == call->caller_module &&
	       call->return_address - caller->address - 1 < caller->size;
}

/* The site of the library call that the entry has turned out to be the same call as, or 0. */
static uint64_t merged_site(const struct call_stack *stack, struct ring_call call,
			    const struct ring_cell *before)
{
	if (!before || read_cell(before).code != WITH_CALL(RING_ENTER) ||
	    read_cell(before).slot != top_of(stack)->slot ||
	    read_call(before).return_address != call.return_address)
		return 0;
	const struct known_call *known = site_cache_find(stack->sites, read_call(before));

	return known && (known->start.flags & FRAME_IS_LIBRARY_CALL) &&
			       top_of(stack)[-1].arc != known->start.arc &&
			       top_of(stack)[-1].arc != known->tail_arc ?
		       known->key.site :
		       0;
}

void counters_consider(struct counters *counters, struct call_stack *stack,
		       const struct ring_cell *entry, const struct ring_cell *before)
{
	const struct frame *top = top_of(stack);
	const struct arc *arcs = stack->catalog->arcs.items;
	struct ring_call call = read_call(entry);
	const struct known_call *known = site_cache_find(stack->sites, call);

	if (!known || known->start.arc == NO_INDEX || !frame_has_slot(top) ||
	    (top->flags & FRAME_UNWINDS) || top->slot != read_cell(entry).slot ||
	    arcs[top->arc].function != arcs[known->start.arc].function)
		return;
	struct counted_call counted = { .arc = top->arc,
					.caller = top[-1].kind == FRAME_NONE ?
							  NO_INDEX :
							  arcs[top[-1].arc].function };
	bool is_tail_call = top->kind == FRAME_TAIL_CALL;
	const uint64_t *callers_site =
		is_tail_call ? map_find(&counters->sites, counted.caller) : NULL;

	if ((is_tail_call && !callers_site) ||
	    !throttle_wants_counted(
		    counters->throttle, top->arc, counted.caller,
		    is_tail_call || holds_call(stack->catalog, counted.caller, &arcs[top->arc])))
		return;
	uint64_t previous = callers_site ? *callers_site : 0,
		 library_site = merged_site(stack, call, before);

	/* The second key would not tell which function had jumped to the library. */
	if (library_site && is_tail_call)
		return;
	counted.key = counter_key(library_site ?: previous, call, counters->unloads);
	if (!add_counter(counters, counted, call.return_address))
		return;
	if (library_site)
		add_counter(
			counters,
			(struct counted_call){
				.arc = NO_INDEX,
				.key = counter_key(
					0, (struct ring_call){ library_site, call.return_address },
					counters->unloads) },
			call.return_address);
	announce(counters, stack, &counted, call.site);
}

/* For NO_INDEX, any library call will do. */
static const struct counted_call *call_returning_to(const struct counters *counters,
						    uint64_t address, uint32_t function)
{
	const struct catalog *catalog = counters->throttle->catalog;
	const uint64_t *first = address ? map_find(&counters->by_return, address) : NULL;

	for (size_t number = first ? (size_t)*first : 0; number;) {
		const struct counted_call *call = &counters->calls.items[number - 1];
		uint32_t callee =
			call->arc == NO_INDEX ? NO_INDEX : catalog->arcs.items[call->arc].function;

		if (callee != NO_INDEX &&
		    (function == NO_INDEX ? catalog->functions.items[callee].library != NULL :
					    callee == function))
			return call;
		number = call->next_alike;
	}
	return NULL;
}

/*
 * There are no frame pointers to go by. But the first word on the stack that is a return address of
 * the function's own counted calls is seldom a stale one, and names the next function to look for.
 */
void counters_find_path(void *context, uint32_t task, uint32_t function, const uint64_t *stack,
			u32_vec *arcs)
{
	const struct throttle *throttle = context;
	const uint64_t *found = map_find(&throttle->counters, task);
	const struct counters *counters = found ? (const struct counters *)(uintptr_t)*found : NULL;
	const uint64_t *any_arc = counters ? map_find(&counters->any_arcs, function) : NULL;

	if (!counters || (function != NO_INDEX && !any_arc))
		return;
	for (size_t word = 0; stack && word < TICK_STACK_WORDS && arcs->count < PATH_LIMIT;) {
		const struct counted_call *call =
			call_returning_to(counters, stack[word], function);

		word += !call || !throttle->catalog->arcs.items[call->arc].is_tail_call;
		if (!call)
			continue;
		VEC_PUSH(arcs, call->arc);
		function = call->caller;
		if (!map_find(&counters->sites, function))
			break;
	}
	if (any_arc && !arcs->count)
		VEC_PUSH(arcs, (uint32_t)*any_arc);
}
