#include "utils/view/html/overview.h"

/* Tasks come one after another, so they share one sink. */
struct overview_builder {
	struct walk_visitor visitor;
	struct event_sink sink;
	struct overview *overview;
	struct labels *labels;
	struct spread **spread_of_arc; /* `unmet` until its first call */
	struct spread unmet; /* finds every call remarkable */
	struct begun_calls open;
	struct thread_overview thread;
	uint64_t outermost_ns;
};

static void add_slow_call(struct spread *spread, const struct single_call *call)
{
	uint64_t ns = call->end_ns - call->start_ns;
	if (spread->slowest.count == SLOWEST_CALLS)
		call_free(&VEC_POP(&spread->slowest));
	size_t at = spread->slowest.count;
	VEC_RESIZE(&spread->slowest, at + 1);
	struct single_call *slowest = spread->slowest.items;
	for (; at && slowest[at - 1].end_ns - slowest[at - 1].start_ns < ns; at--)
		slowest[at] = slowest[at - 1];
	slowest[at] = call_copy(call);
	if (spread->slowest.count == SLOWEST_CALLS)
		spread->slow_ns =
			slowest[SLOWEST_CALLS - 1].end_ns - slowest[SLOWEST_CALLS - 1].start_ns + 1;
}

static struct spread *find_spread(struct overview_builder *self, uint32_t arc)
{
	struct overview *overview = self->overview;
	const struct selection *selection = overview->naming.selection;
	if (self->spread_of_arc[arc] != &self->unmet)
		return self->spread_of_arc[arc];
	uint32_t function = selection->catalog->arcs.items[arc].function;
	uint32_t label = overview->naming.label_of_arc[arc] =
		labels_add_function(self->labels, names_function(selection->names, function),
				    selection->catalog, function);
	VEC_RESIZE(&overview->spreads, self->labels->all.count);
	if (!overview->spreads.items[label])
		overview->spreads.items[label] = NEW(struct spread);
	return self->spread_of_arc[arc] = overview->spreads.items[label];
}

static __attribute__((noinline)) void add_remarkable_call(struct overview_builder *self,
							  const struct begun_call *open,
							  const struct event_batch *batch,
							  struct event event, uint64_t ended)
{
	struct overview *overview = self->overview;
	struct single_call call = begun_call_end(&self->open, open, batch, event);
	call.ended_after = ended;
	call.task = self->thread.task;
	uint64_t ns = call.end_ns - call.start_ns;
	if (ns >= overview->longest.shortest_ns)
		call_list_add(&overview->longest, &call);
	if (!call.depth && ns >= self->outermost_ns) {
		self->outermost_ns = ns;
		self->thread.outermost_arc = call.arc;
	}

	struct spread *spread = find_spread(self, call.arc);
	if (ns >= spread->slow_ns)
		add_slow_call(spread, &call);
	call.arguments = call.result = (struct payload){ 0 };
	if (!spread->counts[spread_bucket(ns)]++)
		VEC_PUSH(&spread->examples, call);
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct overview_builder *self = CONTAINER_OF(sink, struct overview_builder, sink);
	struct thread_overview *thread = &self->thread;
	struct spread *const *spread_of_arc = self->spread_of_arc;
	VEC_RESERVE(&self->open.calls, self->open.calls.count + batch->count);
	struct begun_call *bottom = self->open.calls.items, *top = bottom + self->open.calls.count;
	struct begun_call *highest = top;
	uint64_t ended = thread->calls, long_ns = self->overview->longest.shortest_ns;

	for (const struct event *at = batch->events, *end = at + batch->count; at < end; at++) {
		struct event event = *at;
		if (UNLIKELY(event.arc == HIDDEN_ARC))
			continue;
		if (event_opens(event)) {
			*top++ = begun_call_of(&self->open, batch, event, ended);
			highest = MAX(highest, top);
		} else if (LIKELY(event.kind != EVENT_NOTE)) {
			const struct begun_call *call = --top;
			uint64_t ns = event.time - call->start_ns;
			struct spread *spread = spread_of_arc[call->arc];
			uint64_t *count = &spread->counts[spread_bucket(ns)];
			ended++;
			if (UNLIKELY(call->argument_bytes))
				self->open.arguments.count -= call->argument_bytes;
			if (LIKELY(ns < long_ns && ns < spread->slow_ns && *count)) {
				++*count;
				continue;
			}
			add_remarkable_call(self, call, batch, event, ended);
			long_ns = self->overview->longest.shortest_ns;
		}
	}
	self->open.calls.count = top - bottom;
	thread->depth = MAX(thread->depth, highest - bottom);
	thread->calls = ended;
	if (!batch->count)
		return;
	thread->first_ns = MIN(thread->first_ns, batch->events[0].time);
	thread->last_ns = batch->events[batch->count - 1].time;
	if (ended >= (thread->marks_ns.count + 1) * CALLS_PER_MARK)
		VEC_PUSH(&thread->marks_ns, thread->last_ns);
}

static void finish(struct event_sink *sink)
{
	struct overview_builder *self = CONTAINER_OF(sink, struct overview_builder, sink);
	self->overview->calls += self->thread.calls;
	if (self->thread.calls)
		VEC_PUSH(&self->overview->threads, self->thread);
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t task)
{
	struct overview_builder *self = CONTAINER_OF(visitor, struct overview_builder, visitor);
	self->thread = (struct thread_overview){ .task = task,
						 .outermost_arc = NO_INDEX,
						 .first_ns = UINT64_MAX };
	self->outermost_ns = 0;
	return &self->sink;
}

struct error *overview_new(struct selection *selection, struct labels *labels, uint64_t room,
			   struct overview **out)
{
	AUTO(overview_free) struct overview *overview = NEW(struct overview);
	size_t arcs = selection->catalog->arcs.count;
	overview->naming = (struct call_naming){ selection, NEW_ARRAY(uint32_t, arcs),
						 trace_first_ns(selection->trace) };
	overview->longest = call_list_of(room, UINT64_MAX);
	VEC_RESIZE(&overview->spreads, labels->all.count);

	AUTO_FREE struct spread **spread_of_arc = NEW_ARRAY(struct spread *, arcs);
	struct overview_builder overview_builder = { .visitor.open_task = open_task,
						     .sink = { consume, finish },
						     .overview = overview,
						     .labels = labels,
						     .spread_of_arc = spread_of_arc };
	for (size_t arc = 0; arc < arcs; arc++)
		spread_of_arc[arc] = &overview_builder.unmet;
	struct error *error = selection_walk(selection, WALK_BY_TASK, &overview_builder.visitor);
	VEC_FREE(&overview_builder.open.calls);
	VEC_FREE(&overview_builder.open.arguments);
	TRY(error);
	call_list_trim(&overview->longest);
	*out = TAKE(overview);
	return NULL;
}

void overview_free(struct overview *overview)
{
	VEC_FOR_EACH (place, &overview->spreads) {
		struct spread *spread = *place;
		if (!spread)
			continue;
		VEC_FOR_EACH (call, &spread->slowest)
			call_free(call);
		VEC_FREE(&spread->slowest);
		VEC_FREE(&spread->examples);
		free(spread);
	}
	VEC_FREE(&overview->spreads);
	VEC_FOR_EACH (thread, &overview->threads)
		VEC_FREE(&thread->marks_ns);
	VEC_FREE(&overview->threads);
	call_list_free(&overview->longest);
	free(overview->naming.label_of_arc);
	free(overview);
}

static int compare_tasks(const void *task, const void *thread)
{
	return COMPARE(*(const uint32_t *)task, ((const struct thread_overview *)thread)->task);
}

uint32_t overview_find_thread(const struct overview *overview, uint32_t task)
{
	if (!overview->threads.count)
		return NO_INDEX;
	const struct thread_overview *found =
		bsearch(&task, overview->threads.items, overview->threads.count, sizeof(*found),
			compare_tasks);
	return found ? (uint32_t)(found - overview->threads.items) : NO_INDEX;
}
