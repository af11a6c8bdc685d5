#include "utils/view/html/overview.h"

#include <stdatomic.h>

#include "utils/base/log.h"
#include "utils/base/threads.h"

#define LONGEST_CALLS 100000

/* Tasks come one after another, so they share one sink. */
struct overview_builder {
	struct walk_visitor visitor;
	struct event_sink sink;
	struct overview *overview;
	pthread_t walker;
	bool has_walker;
	atomic_bool is_abandoned;
	struct error *error;
	struct string_map spread_of_name; /* -> its address, until the labels are known */
	u32_vec met_arcs; /* in the order of their first calls' ends */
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
	const struct selection *selection = self->overview->naming.selection;
	if (self->spread_of_arc[arc] != &self->unmet)
		return self->spread_of_arc[arc];
	uint32_t function = selection->catalog->arcs.items[arc].function;
	uint64_t *spread =
		&string_map_at(&self->spread_of_name, names_function(selection->names, function))
			 ->value;
	*spread = *spread ?: (uintptr_t)NEW(struct spread);
	VEC_PUSH(&self->met_arcs, arc);
	return self->spread_of_arc[arc] = (struct spread *)(uintptr_t)*spread;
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
	self->visitor.stop = self->is_abandoned;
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

static void *build(void *argument)
{
	struct overview_builder *self = argument;
	struct overview *overview = self->overview;
	self->error = selection_walk(overview->naming.selection, WALK_BY_TASK, &self->visitor);
	call_list_trim(&overview->longest);
	return NULL;
}

static struct error *select_again(const struct tracer_calls *calls, struct tracer_calls **out)
{
	const struct selection *first = calls->selection;
	unsigned flags = first->flags | TRACE_QUIET | SELECT_KNOWING_OF_COUNTS;
	AUTO(tracer_close) struct tracer_trace *trace = NULL;
	struct log_keeper repeated = { 0 };
	log_keeper = &repeated;
	struct error *error =
		library_open(trace_directory(first->trace), first->options, flags, &trace) ?:
			library_select(trace, first->options, flags, out);
	log_keeper = NULL;
	log_keeper_free(&repeated);
	return error;
}

struct error *overview_start(const struct tracer_calls *calls, struct overview **out)
{
	struct tracer_calls *source;
	TRY(select_again(calls, &source));
	struct selection *selection = source->selection;
	size_t arcs = selection->catalog->arcs.count;
	struct overview *overview = *out = NEW(struct overview);
	struct overview_builder *self = NEW(struct overview_builder);
	*overview = (struct overview){ .source = source,
				       .builder = self,
				       .naming = { selection, NEW_ARRAY(uint32_t, arcs),
						   trace_first_ns(selection->trace) },
				       .longest = call_list_of(LONGEST_CALLS, UINT64_MAX) };
	*self = (struct overview_builder){ .visitor.open_task = open_task,
					   .sink = { consume, finish },
					   .overview = overview,
					   .spread_of_arc = NEW_ARRAY(struct spread *, arcs) };
	for (size_t arc = 0; arc < arcs; arc++)
		self->spread_of_arc[arc] = &self->unmet;
	self->has_walker = thread_start_unsignalled(&self->walker, build, self);
	if (!self->has_walker)
		build(self);
	return NULL;
}

static void wait_for_walker(struct overview_builder *self)
{
	if (self->has_walker)
		pthread_join(self->walker, NULL);
	self->has_walker = false;
}

static void builder_free(struct overview_builder *self)
{
	error_free(self->error);
	string_map_free(&self->spread_of_name);
	VEC_FREE(&self->met_arcs);
	free(self->spread_of_arc);
	VEC_FREE(&self->open.calls);
	VEC_FREE(&self->open.arguments);
	free(self);
}

struct error *overview_finish(struct overview *overview, struct labels *labels)
{
	struct overview_builder *self = overview->builder;
	const struct selection *selection = overview->naming.selection;
	wait_for_walker(self);
	TRY(TAKE(self->error));
	VEC_RESIZE(&overview->spreads, labels->all.count);
	VEC_FOR_EACH (arc, &self->met_arcs) {
		uint32_t function = selection->catalog->arcs.items[*arc].function;
		uint32_t label = overview->naming.label_of_arc[*arc] =
			labels_add_function(labels, names_function(selection->names, function),
					    selection->catalog, function);
		VEC_RESIZE(&overview->spreads, labels->all.count);
		overview->spreads.items[label] = self->spread_of_arc[*arc];
	}
	builder_free(TAKE(overview->builder));
	return NULL;
}

static void spread_free(struct spread *spread)
{
	if (!spread)
		return;
	VEC_FOR_EACH (call, &spread->slowest)
		call_free(call);
	VEC_FREE(&spread->slowest);
	VEC_FREE(&spread->examples);
	free(spread);
}

static void abandon(struct overview_builder *self)
{
	self->is_abandoned = true;
	wait_for_walker(self);
	VEC_FOR_EACH (entry, &self->spread_of_name.entries)
		spread_free((struct spread *)(uintptr_t)entry->value);
	builder_free(self);
}

void overview_free(struct overview *overview)
{
	if (overview->builder)
		abandon(overview->builder);
	VEC_FOR_EACH (spread, &overview->spreads)
		spread_free(*spread);
	VEC_FREE(&overview->spreads);
	VEC_FOR_EACH (thread, &overview->threads)
		VEC_FREE(&thread->marks_ns);
	VEC_FREE(&overview->threads);
	call_list_free(&overview->longest);
	free(overview->naming.label_of_arc);
	tracer_calls_free(overview->source);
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
