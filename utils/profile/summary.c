#include "utils/profile/summary.h"

#include <math.h>

#include "utils/profile/count.h"
#include "utils/profile/stem.h"
#include "utils/trace/sum.h"

void summary_free(struct summary *summary)
{
	VEC_FOR_EACH (row, &summary->rows) {
		free(row->name);
		free(row->source);
		free(row->nameless_in);
	}
	VEC_FREE(&summary->rows);
	string_map_free(&summary->row_of_name);
}

/* A demangler may have turned the suffix into " [clone .llvm.7]". */
static char *shown_stem(const char *name)
{
	const char *clone = strstr(name, " [clone .");
	AUTO_FREE char *plain = copy_prefix(name, clone ? (size_t)(clone - name) : strlen(name));

	return symbol_stem(plain);
}

static uint32_t row_for(struct summary *summary, const char *name, const struct catalog *catalog,
			const struct function *function)
{
	AUTO_FREE char *stem = summary->joins_clones ? shown_stem(name) : NULL;
	name = stem ?: name;
	AUTO_FREE char *source = function->source_file ?
					 format_string("%s:%u", function_shown_source(function),
						       function->source_line) :
					 NULL;
	AUTO_FREE char *key =
		source && summary->splits_by_source ? format_string("%s\n%s", name, source) : NULL;
	struct string_map_entry *entry = string_map_at(&summary->row_of_name, key ?: name);
	if (!entry->value) {
		const char *module = catalog->modules.items[function->module].path;
		VEC_PUSH(&summary->rows,
			 (struct summary_row){
				 .name = copy_string(name),
				 .source = source ? copy_string(source) : NULL,
				 .nameless_in = *function->name ? NULL : copy_string(module) });
		entry->value = summary->rows.count;
	}
	struct summary_row *row = &summary->rows.items[entry->value - 1];
	row->size = MAX(row->size, function->size);
	if (row->source && source && strcmp(row->source, source) != 0)
		free(TAKE(row->source));
	return entry->value - 1;
}

static void merge_spread(struct time_spread *into, bool is_first, const struct time_spread *from,
			 uint64_t weight)
{
	count_add(&into->sum, count_times(from->sum, weight));
	if (from->min > from->max)
		return;
	if (is_first || from->min < into->min) {
		into->min = from->min;
		into->min_start = from->min_start;
	}
	if (is_first || from->max > into->max) {
		into->max = from->max;
		into->max_start = from->max_start;
	}
}

/* Welford's update, which stays accurate where the times differ little. */
static void add_deviation(struct time_spread *spread, uint64_t time, double weight, double earlier)
{
	double distance = (double)time - spread->mean;
	spread->mean += distance * weight / (earlier + weight);
	spread->squared_deviations += weight * distance * ((double)time - spread->mean);
}

double time_spread_deviation(const struct time_spread *spread, uint64_t timed_calls)
{
	if (!timed_calls || spread->mean <= 0)
		return 0;
	return sqrt(spread->squared_deviations / (double)timed_calls) / spread->mean;
}

/* Of one input's share of a row, what few calls touch. */
struct tally_rest {
	uint64_t total_min_start, total_max_start, self_min_start, self_max_start;
	uint64_t stretches; /* timed calls that were resumed or inherited, not called */
	uint64_t estimated_calls;
	uint64_t counted_calls;
};

/* Slot 0 takes the placeholders, and slot r + 1 row r. Tasks are walked one after another. */
struct tallier {
	struct walk_visitor visitor;
	struct event_sink sink;
	struct summary *summary;
	const struct summary_input *input;
	struct call_observer *observer;
	bool wants_deviation;
	bool examines;
	uint32_t task;
	uint32_t *slot_of_arc; /* indexed by arc + 1, so that HIDDEN_ARC wraps to 0 */
	uint32_t *open_in_slot;
	struct call_sums *tallies;
	struct tally_rest *rests;
	struct summed_stack calls; /* keyed by slot; `spare` counts the hooked callees */
};

/* What only some reports need. Returns the self time. */
static uint64_t examine_call(struct tallier *tallier, struct summed_call *call, uint64_t total,
			     uint64_t self)
{
	uint64_t weight = tallier->input->weight;
	struct summary_row *row = call->key ? &tallier->summary->rows.items[call->key - 1] : NULL;
	call[-1].spare += !row || !row->is_schedule;
	if (!row)
		return self;
	if (!row->is_schedule)
		self = less_hooks(self, call->spare + 1ULL, tallier->input->hook_cost_ps);
	if (tallier->wants_deviation) {
		double earlier = (double)row->timed_calls +
				 (double)tallier->tallies[call->key].calls * (double)weight;
		add_deviation(&row->total, total, (double)weight, earlier);
		add_deviation(&row->self, self, (double)weight, earlier);
	}
	struct timed_call timed = { call->key - 1, tallier->task, call->start, total, self };
	if (tallier->observer)
		tallier->observer->observe(tallier->observer, &timed, weight);
	return self;
}

static void note_extremes(const struct call_sums *tally, struct tally_rest *rest, uint64_t start,
			  struct ended_call call)
{
	if (call.total < tally->extremes.total_min)
		rest->total_min_start = start;
	if (call.total > tally->extremes.total_max || !tally->calls)
		rest->total_max_start = start;
	if (call.self < tally->extremes.self_min)
		rest->self_min_start = start;
	if (call.self > tally->extremes.self_max || !tally->calls)
		rest->self_max_start = start;
}

SUM_STEP void open_call(void *user, struct summed_call *call, const struct event *event)
{
	struct tallier *tallier = user;

	call->key = tallier->slot_of_arc[(uint32_t)(event->arc + 1)];
	call->spare = 0;
	tallier->open_in_slot[call->key]++;
	if (UNLIKELY(!call->is_call))
		tallier->rests[call->key].stretches++;
}

SUM_STEP void close_call(void *user, struct summed_call *call, struct ended_call ended)
{
	struct tallier *tallier = user;
	struct call_sums *tally = &tallier->tallies[call->key];

	if (UNLIKELY(ended.event->kind == EVENT_SAMPLED)) {
		tallier->rests[call->key].stretches--;
		call_sums_add(tally, ended, !--tallier->open_in_slot[call->key], false);
		return;
	}
	if (UNLIKELY(tallier->examines))
		ended.self = examine_call(tallier, call, ended.total, ended.self);
	if (UNLIKELY(call_is_extreme(&tally->extremes, ended)))
		note_extremes(tally, &tallier->rests[call->key], call->start, ended);
	if (UNLIKELY(ended.event->kind == EVENT_EXIT_ESTIMATED))
		tallier->rests[call->key].estimated_calls++;
	call_sums_add(tally, ended, !--tallier->open_in_slot[call->key], true);
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct tallier *tallier = CONTAINER_OF(sink, struct tallier, sink);

	sum_events(&tallier->calls, batch, tallier, open_call, close_call);
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t task)
{
	struct tallier *tallier = CONTAINER_OF(visitor, struct tallier, visitor);
	tallier->task = task;
	tallier->calls.is_forked = tallier->input->selection->catalog->tasks.items[task].is_forked;
	return &tallier->sink;
}

static uint32_t *find_slots(struct summary *summary, const struct selection *selection)
{
	const struct catalog *catalog = selection->catalog;
	AUTO_FREE uint32_t *slot_of_function = NEW_ARRAY(uint32_t, catalog->functions.count);
	uint32_t *slot_of_arc = NEW_ARRAY(uint32_t, catalog->arcs.count + 1);
	for (size_t arc = 0; arc < catalog->arcs.count; arc++) {
		uint32_t function = catalog->arcs.items[arc].function;
		if (!slot_of_function[function]) {
			uint32_t row = row_for(summary,
					       names_function_unescaped(selection->names, function),
					       catalog, &catalog->functions.items[function]);
			summary->rows.items[row].is_schedule =
				trace_is_schedule(selection->trace, function);
			slot_of_function[function] = row + 1;
		}
		slot_of_arc[arc + 1] = slot_of_function[function];
	}
	return slot_of_arc;
}

static void add_tally(struct summary_row *row, const struct call_sums *tally,
		      const struct tally_rest *rest, uint64_t weight, bool has_times,
		      bool has_own_times)
{
	count_add(&row->calls,
		  count_times(tally->calls - rest->stretches + rest->counted_calls, weight));
	if (!has_times)
		return;
	struct time_spread total = { .sum = tally->total,
				     .min = tally->extremes.total_min,
				     .max = tally->extremes.total_max,
				     .min_start = rest->total_min_start,
				     .max_start = rest->total_max_start };
	struct time_spread self = { .sum = tally->self,
				    .min = tally->extremes.self_min,
				    .max = tally->extremes.self_max,
				    .min_start = rest->self_min_start,
				    .max_start = rest->self_max_start };
	merge_spread(&row->total, !row->timed_calls, &total, weight);
	merge_spread(&row->self, !row->timed_calls, &self, weight);
	/* Samples supply the time of counted calls. */
	count_add(&row->timed_calls,
		  count_times(tally->calls + (has_own_times ? rest->counted_calls : 0), weight));
	count_add(&row->estimated_calls, count_times(rest->estimated_calls, weight));
	count_add(&row->outermost_total, count_times(tally->outermost_total, weight));
}

static void add_counts_and_waits(struct tallier *tallier)
{
	struct selection *selection = tallier->input->selection;
	const struct catalog *catalog = selection->catalog;
	AUTO_VEC counted_calls_vec counted = { 0 };
	AUTO_FREE bool *is_added = NEW_ARRAY(bool, catalog->functions.count);
	selection_counted_calls(selection, &counted);
	VEC_FOR_EACH (calls, &counted)
		tallier->rests[tallier->slot_of_arc[calls->arc + 1]].counted_calls += calls->count;
	for (size_t arc = 0; selection->own_times && arc < catalog->arcs.count; arc++) {
		uint32_t function = catalog->arcs.items[arc].function;
		if (is_added[function])
			continue;
		struct waiting waiting = own_times_waiting(selection->own_times, function);
		struct summary_row *row =
			&tallier->summary->rows.items[tallier->slot_of_arc[arc + 1] - 1];
		is_added[function] = true;
		count_add(&row->waiting.total, count_times(waiting.total, tallier->input->weight));
		count_add(&row->waiting.self, count_times(waiting.self, tallier->input->weight));
	}
}

static struct error *tally_input(struct summary *summary, const struct summary_input *input,
				 struct call_observer *observer, bool adds)
{
	AUTO_FREE uint32_t *slot_of_arc = find_slots(summary, input->selection);
	size_t slots = summary->rows.count + 1;
	AUTO_FREE uint32_t *open_in_slot = NEW_ARRAY(uint32_t, slots);
	AUTO_FREE struct tally_rest *rests = NEW_ARRAY(struct tally_rest, slots);
	AUTO_FREE char *tally_memory = allocate_zeroed(slots + 1, sizeof(struct call_sums));
	struct call_sums *tallies =
		(struct call_sums *)(tally_memory +
				     -(uintptr_t)tally_memory % sizeof(struct call_sums));
	for (size_t slot = 0; slot < slots; slot++)
		tallies[slot].extremes = NO_EXTREMES;
	bool has_times = trace_has_times(input->selection->trace);
	struct tallier tallier = {
		.visitor.open_task = open_task,
		.sink = { consume, event_sink_ignore_end },
		.summary = summary,
		.input = input,
		.observer = has_times ? observer : NULL,
		.wants_deviation = adds && has_times && summary->wants_deviation,
		.examines = observer || summary->wants_deviation || input->hook_cost_ps,
		.slot_of_arc = slot_of_arc,
		.open_in_slot = open_in_slot,
		.tallies = tallies,
		.rests = rests,
	};
	VEC_RESIZE(&tallier.calls.stack, 1);
	if (observer || summary->wants_deviation)
		selection_warn_of_counted_calls(input->selection);
	struct error *error = selection_walk_to_sum(input->selection, &tallier.visitor);
	bool has_own_times = input->selection->own_times;
	if (adds)
		add_counts_and_waits(&tallier);
	VEC_FREE(&tallier.calls.stack);
	for (size_t slot = 1; adds && slot < slots; slot++)
		add_tally(&summary->rows.items[slot - 1], &tallies[slot], &rests[slot],
			  input->weight, has_times, has_own_times);
	summary->has_times |= has_times;
	summary->has_own_times |= has_own_times;
	return error;
}

struct error *summary_add_trace(struct summary *summary, const struct summary_input *input,
				struct call_observer *observer)
{
	return tally_input(summary, input, observer, true);
}

struct error *summary_observe_again(struct summary *summary, const struct summary_input *input,
				    struct call_observer *observer)
{
	return tally_input(summary, input, observer, false);
}

static void add_function_stats(struct summary_row *row, const struct function_stats *stats,
			       uint64_t self)
{
	count_add(&row->calls, stats->calls);
	count_add(&row->waiting.total, stats->wait);
	count_add(&row->waiting.self, stats->self_wait);
	struct time_spread total_spread = { .sum = stats->nested_total,
					    .min = stats->timed_calls ? stats->total_range.min :
									UINT64_MAX,
					    .max = stats->total_range.max };
	struct time_spread self_spread = { .sum = self,
					   .min = stats->timed_calls ? stats->self_range.min :
								       UINT64_MAX,
					   .max = stats->self_range.max };
	merge_spread(&row->total, !row->timed_calls, &total_spread, 1);
	merge_spread(&row->self, !row->timed_calls, &self_spread, 1);
	count_add(&row->timed_calls, stats->timed_calls);
	count_add(&row->estimated_calls, stats->estimated_calls);
}

/*
 * A profile knows recursion only by function. Where several share a row, take off the direct calls
 * between them; what other functions come between is limited by the time that the threads ran.
 */
static void add_profile_totals(struct summary *summary, const struct profile *profile,
			       const uint32_t *row_of_function)
{
	struct row_total {
		uint64_t sum, largest;
	};
	AUTO_FREE struct row_total *totals = NEW_ARRAY(struct row_total, summary->rows.count);
	uint64_t run_time = 0;
	for (size_t i = 0; i < profile->stats.count; i++) {
		const struct function_stats *stats = &profile->stats.items[i];
		count_add(&run_time, stats->self);
		if (row_of_function[i] == NO_INDEX)
			continue;
		struct row_total *total = &totals[row_of_function[i]];
		count_add(&total->sum, stats->total);
		total->largest = MAX(total->largest, stats->total);
	}
	VEC_FOR_EACH (call, &profile->calls) {
		uint32_t row = row_of_function[call->callee];
		if (row != NO_INDEX && call->caller != NO_INDEX && call->caller != call->callee &&
		    row_of_function[call->caller] == row)
			totals[row].sum -= MIN(totals[row].sum, call->total);
	}
	for (size_t row = 0; row < summary->rows.count; row++)
		count_add(&summary->rows.items[row].outermost_total,
			  MAX(totals[row].largest, MIN(totals[row].sum, run_time)));
}

void summary_add_profile(struct summary *summary, const struct profile *profile,
			 const struct filter_rules *rules, uint64_t hook_cost_ps)
{
	const struct catalog *catalog = profile->catalog;
	AUTO(names_free) struct names *names = names_new(catalog, rules->options.style.demangle);
	AUTO(filter_free) struct filter *filter = filter_new(rules, catalog);
	AUTO_FREE uint32_t *row_of_function = NEW_ARRAY(uint32_t, catalog->functions.count);
	AUTO_FREE uint64_t *calls_made = NEW_ARRAY(uint64_t, catalog->functions.count);
	filter_warn_unmatched(filter);
	VEC_FOR_EACH (call, &profile->calls)
		if (call->caller != NO_INDEX)
			count_add(&calls_made[call->caller], call->count);

	for (uint32_t i = 0; i < catalog->functions.count; i++) {
		const struct function *function = &catalog->functions.items[i];
		const struct function_stats *stats = &profile->stats.items[i];
		row_of_function[i] = NO_INDEX;
		if (!profile_function_ran(profile, i) ||
		    filter_actions(filter, i)->flags & ACTION_HIDE ||
		    (function->size && function->size < rules->options.min_size))
			continue;
		row_of_function[i] =
			row_for(summary, names_function_unescaped(names, i), catalog, function);
		count_add(&calls_made[i], stats->calls);
		add_function_stats(&summary->rows.items[row_of_function[i]], stats,
				   less_hooks(stats->self, calls_made[i], hook_cost_ps));
	}
	add_profile_totals(summary, profile, row_of_function);
	summary->has_times |= (profile->contents & PROFILE_TIMES) != 0;
	summary->has_own_times |= (profile->contents & PROFILE_OWN_TIMES) != 0;
}
