/*
 * A first walk hashes each thread's steps, and keeps the hash at intervals. Those show the interval
 * in which two threads diverge, and a second walk keeps just that.
 */
#include "utils/profile/compare/flow.h"

#define INTERVAL 65536
#define SHOWN_STEPS 8

struct thread {
	uint32_t task;
	uint32_t first_row;
	uint64_t hash; /* of all its steps so far */
	u64_vec checkpoints; /* the hash after each interval */
	const struct thread *partner;
};

struct kept_step {
	struct flow_step step;
	uint32_t arc;
};

/* One trace. Tasks are walked one after another, so one sink serves them all. */
struct reading {
	struct walk_visitor visitor;
	struct event_sink sink;
	struct selection *selection;
	const uint32_t *row_of;
	VEC(struct thread) threads;
	uint64_t steps; /* of the current task */
	/* For the second walk. */
	uint32_t task;
	uint64_t window_start, window_end;
	uint64_t calls; /* before the window */
	u32_vec stack; /* the arcs that are open at its start */
	VEC(struct kept_step) window;
};

static void reading_free(struct reading *reading)
{
	VEC_FOR_EACH (thread, &reading->threads)
		VEC_FREE(&thread->checkpoints);
	VEC_FREE(&reading->threads);
	VEC_FREE(&reading->stack);
	VEC_FREE(&reading->window);
}

static uint32_t row_of_arc(const struct reading *reading, uint32_t arc)
{
	return reading->row_of[reading->selection->catalog->arcs.items[arc].function];
}

static void hash_steps(struct event_sink *sink, const struct event_batch *batch)
{
	struct reading *reading = CONTAINER_OF(sink, struct reading, sink);
	struct thread *thread = &VEC_LAST(&reading->threads);

	for (const struct event *event = batch->events; event < batch->events + batch->count;
	     event++) {
		if (event->kind == EVENT_NOTE)
			continue;

		uint32_t row = row_of_arc(reading, event->arc);
		uint64_t mixed = (thread->hash + map_pair(row, 1 + event_opens(*event))) *
				 0x9e3779b97f4a7c15;

		thread->hash = mixed ^ mixed >> 29;
		if (!reading->steps)
			thread->first_row = row;
		if (++reading->steps % INTERVAL == 0)
			VEC_PUSH(&thread->checkpoints, thread->hash);
	}
}

static void drop_empty_thread(struct event_sink *sink)
{
	struct reading *reading = CONTAINER_OF(sink, struct reading, sink);

	reading->threads.count -= !reading->steps;
}

static struct event_sink *open_for_hashing(struct walk_visitor *visitor, uint32_t task)
{
	struct reading *reading = CONTAINER_OF(visitor, struct reading, visitor);

	VEC_PUSH(&reading->threads, { .task = task });
	reading->steps = 0;
	reading->sink = (struct event_sink){ hash_steps, drop_empty_thread };
	return &reading->sink;
}

static void follow_step(struct reading *reading, bool is_exit, uint32_t arc)
{
	if (is_exit) {
		reading->stack.count--;
	} else {
		VEC_PUSH(&reading->stack, arc);
		reading->calls++;
	}
}

static void keep_window(struct event_sink *sink, const struct event_batch *batch)
{
	struct reading *reading = CONTAINER_OF(sink, struct reading, sink);

	for (size_t i = 0; i < batch->count && reading->steps < reading->window_end; i++) {
		struct event event = batch->events[i];

		if (event.kind == EVENT_NOTE)
			continue;
		if (reading->steps++ < reading->window_start)
			follow_step(reading, event_closes(event), event.arc);
		else
			VEC_PUSH(&reading->window,
				 { { row_of_arc(reading, event.arc), event_closes(event) },
				   event.arc });
	}
	reading->visitor.stop = reading->steps == reading->window_end;
}

static void stop_walk(struct event_sink *sink)
{
	CONTAINER_OF(sink, struct reading, sink)->visitor.stop = true;
}

static struct event_sink *open_for_window(struct walk_visitor *visitor, uint32_t task)
{
	struct reading *reading = CONTAINER_OF(visitor, struct reading, visitor);

	reading->steps = 0;
	reading->sink = (struct event_sink){ keep_window, stop_walk };
	return task == reading->task ? &reading->sink : NULL;
}

static uint64_t by_calls(const struct thread *thread)
{
	return thread->hash;
}

static uint64_t by_first_call(const struct thread *thread)
{
	return thread->first_row;
}

static uint64_t by_order(const struct thread *thread)
{
	(void)thread;
	return 0;
}

static void pair_threads(struct reading *old, struct reading *new,
			 uint64_t (*key_of)(const struct thread *thread))
{
	AUTO_MAP struct map waiting = { 0 }; /* key -> 1 + the first such new thread */
	AUTO_FREE uint64_t *next = NEW_ARRAY(uint64_t, new->threads.count);

	for (size_t i = new->threads.count; i--;) {
		if (new->threads.items[i].partner)
			continue;

		uint64_t *first = map_at(&waiting, key_of(&new->threads.items[i]));

		next[i] = *first;
		*first = i + 1;
	}
	VEC_FOR_EACH (thread, &old->threads) {
		uint64_t *first = map_at(&waiting, key_of(thread));

		if (thread->partner || !*first)
			continue;
		thread->partner = &new->threads.items[*first - 1];
		new->threads.items[*first - 1].partner = thread;
		*first = next[*first - 1];
	}
}

static bool differs(const struct thread *thread)
{
	return !thread->partner || thread->hash != thread->partner->hash;
}

/* `thread` may be NULL. */
static struct error *read_window(struct reading *reading, const struct thread *thread)
{
	const struct thread *partner = thread ? thread->partner : NULL;
	uint64_t same = 0;

	if (!thread)
		return NULL;
	while (partner && same < MIN(thread->checkpoints.count, partner->checkpoints.count) &&
	       thread->checkpoints.items[same] == partner->checkpoints.items[same])
		same++;
	reading->task = thread->task;
	reading->window_start = same ? same * INTERVAL - SHOWN_STEPS : 0;
	reading->window_end = (same + 1) * INTERVAL + SHOWN_STEPS;
	reading->visitor.open_task = open_for_window;
	return selection_walk(reading->selection, WALK_BY_TASK, &reading->visitor);
}

static void find_site(const struct reading *reading, uint32_t arc_index, struct flow_side *side)
{
	const struct catalog *catalog = reading->selection->catalog;
	const struct arc *arc = &catalog->arcs.items[arc_index];
	uint32_t index = catalog->arcs.items[VEC_LAST(&reading->stack)].function;
	const struct function *caller = &catalog->functions.items[index];
	struct place_finder places = { catalog,
				       .mode = reading->selection->options->filter.style.demangle };

	side->has_site = function_holds_call(caller, arc);
	if (side->has_site)
		side->site = place_of_call(&places, index, arc->return_address);
	place_finder_free(&places);
}

/* `at` is the first step of the window that differs. */
static void describe_side(struct reading *reading, const struct thread *thread, size_t at,
			  struct flow_side *side)
{
	const struct kept_step *window = reading->window.items;

	if (!thread)
		return;
	side->tid = reading->selection->catalog->tasks.items[thread->task].tid;
	for (size_t i = 0; i < at; i++)
		follow_step(reading, window[i].step.is_exit, window[i].arc);
	for (size_t i = at; i < MIN(at + SHOWN_STEPS, reading->window.count); i++)
		VEC_PUSH(&side->steps, window[i].step);
	if (side->steps.count && !window[at].step.is_exit && reading->stack.count)
		find_site(reading, window[at].arc, side);
}

static struct error *find_divergence(struct reading *old, const struct thread *old_thread,
				     struct reading *new, const struct thread *new_thread,
				     struct flow_comparison *flow)
{
	size_t at = 0;

	TRY(read_window(old, old_thread));
	TRY(read_window(new, new_thread));
	while (at < MIN(old->window.count, new->window.count) &&
	       old->window.items[at].step.row == new->window.items[at].step.row &&
	       old->window.items[at].step.is_exit == new->window.items[at].step.is_exit)
		at++;
	describe_side(old, old_thread, at, &flow->old);
	describe_side(new, new_thread, at, &flow->new);
	flow->common_calls = old->calls;
	VEC_FOR_EACH (arc, &old->stack)
		VEC_PUSH(&flow->stack, row_of_arc(old, *arc));
	for (size_t i = at - MIN(at, SHOWN_STEPS); i < at; i++)
		VEC_PUSH(&flow->common_steps, old->window.items[i].step);
	return NULL;
}

struct error *flow_compare(struct selection *old_selection, struct selection *new_selection,
			   struct flow_comparison *out)
{
	const struct join_input inputs[] = { { .catalog = old_selection->catalog },
					     { .catalog = new_selection->catalog } };

	out->join = function_join_new(inputs, COUNT_OF(inputs),
				      new_selection->options->filter.style.demangle);

	__attribute__((cleanup(
		reading_free))) struct reading old = { .visitor.open_task = open_for_hashing,
						       .selection = old_selection,
						       .row_of = out->join.row_of.items[0] },
					       new = { .visitor.open_task = open_for_hashing,
						       .selection = new_selection,
						       .row_of = out->join.row_of.items[1] };
	const struct thread *first = NULL, *first_new = NULL;

	TRY(selection_walk(old_selection, WALK_BY_TASK, &old.visitor));
	TRY(selection_walk(new_selection, WALK_BY_TASK, &new.visitor));
	pair_threads(&old, &new, by_calls);
	pair_threads(&old, &new, by_first_call);
	pair_threads(&old, &new, by_order);
	out->threads = MAX(old.threads.count, new.threads.count);
	VEC_FOR_EACH (thread, &old.threads) {
		if (differs(thread) && !out->differing_threads++) {
			first = thread;
			first_new = thread->partner;
		}
	}
	VEC_FOR_EACH (thread, &new.threads) {
		if (!thread->partner && !out->differing_threads++)
			first_new = thread;
	}
	return out->differing_threads ? find_divergence(&old, first, &new, first_new, out) : NULL;
}

void flow_comparison_free(struct flow_comparison *flow)
{
	function_join_free(&flow->join);
	VEC_FREE(&flow->stack);
	VEC_FREE(&flow->common_steps);
	VEC_FREE(&flow->old.steps);
	VEC_FREE(&flow->new.steps);
	code_place_free(&flow->old.site);
	code_place_free(&flow->new.site);
}
