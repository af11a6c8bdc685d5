#include "utils/explain/calls.h"

#include "utils/trace/payload.h"

#define SAMPLE_LIMIT 1000000

struct error *calls_match(const struct selection *selection, const char *text, const char *option,
			  bool **is_wanted)
{
	__attribute__((cleanup(pattern_list_free))) pattern_list patterns = { 0 };
	AUTO_STRING_MAP struct string_map wanted = { 0 };
	AUTO_VEC string_vec names = { 0 };
	TRY(error_wrap(pattern_list_add(&patterns, text, &selection->rules->options.style), "%s",
		       option));
	for (uint32_t i = 0; i < selection->catalog->functions.count; i++) {
		struct pattern_subject subject = pattern_subject_of(
			selection->catalog, i, names_function_unescaped(selection->names, i));
		VEC_PUSH(&names, subject.name);
		if (pattern_list_matches(&patterns, &subject))
			string_map_at(&wanted, subject.name);
	}
	VEC_FOR_EACH (pattern, &patterns)
		if (!pattern_has_matched(*pattern))
			pattern_warn_unmatched(*pattern, option, &names);
	*is_wanted = NEW_ARRAY(bool, names.count);
	for (size_t i = 0; i < names.count; i++)
		(*is_wanted)[i] = string_map_find(&wanted, names.items[i]);
	return NULL;
}

typedef VEC(struct found_call) found_call_vec;

struct ranker {
	struct walk_visitor visitor;
	struct event_sink sink;
	const struct catalog *catalog;
	bool *wants_arc;
	uint64_t *calls; /* by function */
	struct call_ranking *ranking;
	uint64_t nth;
	uint64_t shortest_kept; /* once `nth` are */
	uint64_t random;
	uint32_t task;
	found_call_vec open, longest, sample;
};

static int compare_calls(const void *left, const void *right)
{
	const struct found_call *a = left, *b = right;
	return COMPARE(b->end - b->start, a->end - a->start) ?: COMPARE(a->start, b->start);
}

static void keep_longest(struct ranker *self)
{
	VEC_SORT(&self->longest, compare_calls);
	if (self->longest.count < self->nth)
		return;
	self->longest.count = self->nth;
	self->shortest_kept = VEC_LAST(&self->longest).end - VEC_LAST(&self->longest).start;
}

static void sample_call(struct ranker *self, struct found_call call)
{
	uint64_t seen = self->ranking->count - self->ranking->continuations;
	self->calls[call.function]++;
	if (seen <= SAMPLE_LIMIT) {
		VEC_PUSH(&self->sample, call);
		return;
	}
	self->random = self->random * 6364136223846793005 + 1;
	uint64_t place = (self->random >> 16) % seen;
	if (place < SAMPLE_LIMIT)
		self->sample.items[place] = call;
}

static void add_call(struct ranker *self, struct found_call call)
{
	self->ranking->count++;
	if (call.is_continuation)
		self->ranking->continuations++;
	else
		sample_call(self, call);
	if (call.end - call.start < self->shortest_kept)
		return;
	VEC_PUSH(&self->longest, call);
	if (self->longest.count / 2 >= self->nth)
		keep_longest(self);
}

static void open_call(struct ranker *self, struct event event)
{
	bool is_forked = self->catalog->tasks.items[self->task].is_forked;
	VEC_PUSH(&self->open, { .start = event.time,
				.task = self->task,
				.function = self->catalog->arcs.items[event.arc].function,
				.is_continuation = !event_counts_as_call(event, is_forked) });
}

static void close_call(struct ranker *self, struct event event)
{
	struct found_call call = VEC_POP(&self->open);
	call.end = event.time;
	call.never_returned = event.kind == EVENT_LEFT_OPEN;
	add_call(self, call);
}

static void rank_calls(struct event_sink *sink, const struct event_batch *batch)
{
	struct ranker *self = CONTAINER_OF(sink, struct ranker, sink);
	for (size_t i = 0; i < batch->count; i++) {
		struct event event = batch->events[i];
		if (UNLIKELY(event.kind == EVENT_NOTE))
			self->ranking->has_switches |=
				note_is_switch(note_kind_of(event_payload(batch, event)));
		else if (LIKELY(!self->wants_arc[event.arc]))
			continue;
		else if (event_opens(event))
			open_call(self, event);
		else
			close_call(self, event);
	}
}

static struct event_sink *open_ranked_task(struct walk_visitor *visitor, uint32_t task)
{
	struct ranker *self = CONTAINER_OF(visitor, struct ranker, visitor);
	self->task = task;
	return &self->sink;
}

static void choose_typical(struct ranker *self, const struct selection *selection)
{
	struct call_ranking *ranking = self->ranking;
	const char *name = names_function(selection->names, ranking->chosen.function);
	for (uint32_t i = 0; i < self->catalog->functions.count; i++) {
		if (self->calls[i] && strcmp(names_function(selection->names, i), name) != 0)
			self->calls[i] = 0;
		ranking->namesakes += self->calls[i];
	}
	ranking->namesakes += ranking->chosen.is_continuation && ranking->namesakes;
	size_t kept = 0;
	VEC_FOR_EACH (call, &self->sample)
		if (self->calls[call->function])
			self->sample.items[kept++] = *call;
	self->sample.count = kept;
	VEC_SORT(&self->sample, compare_calls);
	ranking->typical = kept ? self->sample.items[kept / 2] : ranking->chosen;
}

static uint64_t count_untimed(const struct selection *selection, const bool *wants_arc)
{
	AUTO_VEC counted_calls_vec all = { 0 };
	uint64_t total = 0;
	trace_counted_calls(selection->trace, &selection->limits, &all);
	VEC_FOR_EACH (calls, &all)
		total += wants_arc[calls->arc] ? calls->count : 0;
	return total;
}

struct error *calls_rank(struct selection *selection, const bool *is_wanted, uint64_t nth,
			 struct call_ranking *out)
{
	const struct catalog *catalog = selection->catalog;
	AUTO_FREE bool *wants_arc = NEW_ARRAY(bool, catalog->arcs.count);
	AUTO_FREE uint64_t *calls = NEW_ARRAY(uint64_t, catalog->functions.count);
	for (size_t i = 0; i < catalog->arcs.count; i++)
		wants_arc[i] = is_wanted[catalog->arcs.items[i].function];
	struct ranker ranker = { .visitor.open_task = open_ranked_task,
				 .sink = { rank_calls, event_sink_ignore_end },
				 .catalog = catalog,
				 .wants_arc = wants_arc,
				 .calls = calls,
				 .ranking = out,
				 .nth = nth };
	*out = (struct call_ranking){ .untimed = count_untimed(selection, wants_arc) };
	struct error *error = selection_walk(selection, WALK_BY_TASK, &ranker.visitor);
	keep_longest(&ranker);
	if (ranker.longest.count && ranker.longest.count == nth) {
		out->chosen = VEC_LAST(&ranker.longest);
		choose_typical(&ranker, selection);
	}
	VEC_FREE(&ranker.open);
	VEC_FREE(&ranker.longest);
	VEC_FREE(&ranker.sample);
	return error;
}
