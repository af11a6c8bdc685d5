#include "utils/record/rebuild/counters.h"

#include "utils/record/rebuild/counter_table.h"
#include "utils/trace/payload.h"

/* A place's calls are looked at once in this many. Places may share a count, which is harmless. */
#define CALLS_PER_LOOK 4
#define HEAT_BITS 17
/* So what a thread inherits costs less than what it has timed, and leaves room for its own calls.
 */
#define INHERITED_PER_CELL 8
#define INHERITED_LIMIT (COUNTER_LIMIT / 2)
/* Each takes up to 6 MiB. */
#define HEIR_LIMIT 128
#define INHERITED_AT_ONCE 64

struct counters {
	struct throttle *throttle;
	const module_table *modules;
	uint32_t task;
	uint32_t unloads;
	struct counter_table table;
	struct map noted; /* functions */
	struct map announced; /* callers */
	size_t next_to_inherit, inherited, credit;
	bool is_heir;
};

struct counters *counters_new(struct throttle *throttle, struct ring *ring, uint32_t task,
			      const module_table *modules)
{
	struct counters *counters = NEW(struct counters);

	*counters = (struct counters){ throttle, modules, task, .table.ring = ring };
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

static void pass_first_call(const struct counters *counters, struct counted_call *call)
{
	const struct throttle *throttle = counters->throttle;
	uint64_t time = counter_table_waking_time(&counters->table, call);

	call->is_asleep = false;
	if (time)
		throttle->take_first_call(throttle->context, counters->task,
					  throttle->catalog->arcs.items[call->arc].function, time);
}

/* Entries that the recorder has yet to read may still be taken back, so as many are held back. */
static uint64_t unread_calls(const struct ring *ring, uint32_t tail)
{
	return (ring_position(ring->head) - tail) % RING_SIZE / (2 * RING_CELL_SIZE);
}

static void collect(struct counters *counters, const uint32_t *tail)
{
	struct counter_table *table = &counters->table;

	VEC_FOR_EACH (call, &table->calls) {
		uint64_t count = counter_table_count(table, call);

		if (count && call->is_asleep)
			pass_first_call(counters, call);
		if (count <= call->settled || call->arc == NO_INDEX)
			continue;
		uint64_t certain = count - MIN(count, tail ? unread_calls(table->ring, *tail) : 0);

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

void counters_finish(struct counters *counters)
{
	collect(counters, NULL);
	counter_table_free(&counters->table);
	counters->throttle->heirs -= counters->is_heir;
	map_remove(&counters->throttle->counters, counters->task);
	map_free(&counters->noted);
	map_free(&counters->announced);
	free(counters);
}

void counters_follow_unloads(struct counters *counters, uint32_t unloads)
{
	if (unloads == counters->unloads)
		return;
	collect(counters, NULL);
	counter_table_empty(&counters->table);
	map_free(&counters->noted);
	counters->unloads = unloads;
	counters->next_to_inherit = counters->inherited = counters->credit = 0;
}

void counters_take_back(struct counters *counters, uint64_t key)
{
	struct counted_call *call = counter_table_find(&counters->table, key);

	if (call)
		call->settled++;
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

/* 0 if the thread does not have all of its modules. */
static uint64_t key_to_inherit(const struct counters *counters, const struct counted_arc *arc)
{
	if (!arc->is_direct || arc->task == counters->task)
		return 0;
	struct ring_call call = { module_table_address(counters->modules, arc->site),
				  module_table_address(counters->modules, arc->return_address) };
	bool has_previous = arc->previous_site.address;
	uint64_t previous =
		has_previous ? module_table_address(counters->modules, arc->previous_site) : 0;

	return call.site && call.return_address && (previous || !has_previous) ?
		       counter_key(previous, call, counters->unloads) :
		       0;
}

/* In two passes, so that the misses of the cache overlap. */
static void inherit_some(struct counters *counters, const struct counted_arc *arcs, size_t count)
{
	struct counter_table *table = &counters->table;
	uint64_t keys[INHERITED_AT_ONCE];

	for (size_t i = 0; i < count; i++) {
		keys[i] = key_to_inherit(counters, &arcs[i]);
		if (keys[i] && table->size)
			counter_table_prefetch(table, keys[i]);
	}
	for (size_t i = 0; i < count; i++) {
		if (!keys[i] || counter_table_find(table, keys[i]))
			continue;
		counter_table_add(table, (struct counted_call){ .key = keys[i],
								.arc = arcs[i].arc,
								.caller = arcs[i].caller,
								.is_inherited = true,
								.is_asleep = true });
		counters->inherited++;
	}
}

void counters_inherit(struct counters *counters, size_t cells)
{
	struct throttle *throttle = counters->throttle;

	if (!throttle->take_first_call || (!counters->is_heir && throttle->heirs == HEIR_LIMIT))
		return;
	counters->credit += cells * INHERITED_PER_CELL;
	while (counters->next_to_inherit < MIN(counters->credit, throttle->counted.list.count) &&
	       counters->inherited < INHERITED_LIMIT) {
		size_t count = MIN(throttle->counted.list.count - counters->next_to_inherit,
				   INHERITED_AT_ONCE);

		inherit_some(counters, throttle->counted.list.items + counters->next_to_inherit,
			     count);
		counters->next_to_inherit += count;
	}
	if (counters->inherited && !counters->is_heir) {
		counters->is_heir = true;
		throttle->heirs++;
	}
}

static void announce(struct counters *counters, struct call_stack *stack,
		     const struct counted_call *call)
{
	uint32_t function = stack->catalog->arcs.items[call->arc].function;

	if (counters->throttle->leaves_notes && !(*map_at(&counters->noted, function))++) {
		AUTO_VEC byte_vec note = { 0 };

		payload_put_note(&note, NOTE_COMMENT);
		payload_put_string(&note, "throttled: later calls are counted, but not shown");
		event_buffer_add(stack->out,
				 (struct event){ .time = stack->time, .kind = EVENT_NOTE },
				 (struct payload){ note.items, note.count });
	}
	if (!(*map_at(&counters->announced, call->caller))++)
		pass_count(counters, call, 0);
}

static struct code_place place_of(const struct counters *counters, uint64_t address)
{
	uint64_t bias;

	return module_table_find(counters->modules, address, &bias);
}

/* False if there is no room. */
static bool count_from_now(struct counters *counters, struct call_stack *stack,
			   uint64_t previous_site, struct ring_call call, struct counted_arc arc)
{
	struct counted_call counted = { .key = counter_key(previous_site, call, counters->unloads),
					.arc = arc.arc,
					.caller = arc.caller };

	if (counter_table_find(&counters->table, counted.key))
		return true;
	if (!counter_table_add(&counters->table, counted))
		return false;
	if (arc.arc == NO_INDEX)
		return true;
	arc.previous_site = place_of(counters, previous_site);
	arc.site = place_of(counters, call.site);
	arc.return_address = place_of(counters, call.return_address);
	arc.task = counters->task;
	counted_arcs_add(&counters->throttle->counted, stack->catalog, arc);
	announce(counters, stack, &counted);
	return true;
}

/* Where this process has the site of a function that is counted, or 0. */
static uint64_t counted_site(const struct counters *counters, uint32_t function)
{
	const struct counted_function *counted =
		counted_arcs_function(&counters->throttle->counted, function);

	return counted ? module_table_address(counters->modules, counted->site) : 0;
}

static bool holds_call(const struct catalog *catalog, uint32_t function, const struct arc *call)
{
	return function != NO_INDEX &&
	       function_holds_call(&catalog->functions.items[function], call);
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
	uint32_t caller = top[-1].kind == FRAME_NONE ? NO_INDEX : arcs[top[-1].arc].function;
	bool is_tail_call = top->kind == FRAME_TAIL_CALL;
	uint64_t callers_site = is_tail_call ? counted_site(counters, caller) : 0;
	struct counted_arc arc = { .arc = top->arc,
				   .caller = caller,
				   .is_direct = is_tail_call || holds_call(stack->catalog, caller,
									   &arcs[top->arc]) };

	if ((is_tail_call && !callers_site) ||
	    !throttle_wants_counted(counters->throttle, arc.arc, caller, arc.is_direct))
		return;
	uint64_t library_site = merged_site(stack, call, before);

	/* The second key would not tell which function had jumped to the library. */
	if (library_site && is_tail_call)
		return;
	/* No thread inherits the library's key: there the call might lead to code with no hooks. */
	if (count_from_now(counters, stack, library_site ?: callers_site, call, arc) &&
	    library_site)
		count_from_now(counters, stack, 0,
			       (struct ring_call){ library_site, call.return_address },
			       (struct counted_arc){ .arc = NO_INDEX });
}

void counters_find_path(void *context, uint32_t task, uint32_t function, const uint64_t *stack,
			u32_vec *arcs)
{
	const struct throttle *throttle = context;
	const uint64_t *found = map_find(&throttle->counters, task);
	const struct counters *counters = found ? (const struct counters *)(uintptr_t)*found : NULL;

	if (counters && counters->table.calls.count)
		counted_arcs_find_path(&throttle->counted, throttle->catalog, counters->modules,
				       function, stack, arcs);
}
