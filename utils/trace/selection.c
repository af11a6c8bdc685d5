#include "utils/trace/selection.h"

#include <inttypes.h>

#include "utils/base/log.h"
#include "utils/base/units.h"
#include "utils/trace/longjmp.h"

static uint64_t bound_ns(const struct trace *trace, struct time_bound bound)
{
	if (!bound.is_set)
		return 0;
	uint64_t origin = bound.is_elapsed ? trace_first_ns(trace) : 0;
	/* To the walk, 0 is no bound at all. */
	return MAX(origin + MIN(bound.ns, UINT64_MAX - origin), 1);
}

static struct error *set_range(struct selection *selection, const struct selection_options *options)
{
	const struct trace *trace = selection->trace;
	uint64_t from = bound_ns(trace, options->from), to = bound_ns(trace, options->to);
	if (to && from > to)
		return error_as(ERROR_BACKWARD_RANGE,
				error_new("the time range ends before it starts"));
	uint64_t first = trace_first_ns(trace), last = trace_last_ns(trace);
	if (first && !(selection->flags & SELECT_FOLLOW) && (from > last || (to && to < first)))
		log_warning("the time range lies outside the trace, which runs from %" PRIu64
			    ".%09" PRIu64 " for %" PRIu64 "us; a time with no unit is a timestamp",
			    (uint64_t)(first / NS_PER_S), (uint64_t)(first % NS_PER_S),
			    (uint64_t)((last - first) / NS_PER_US));
	selection->limits.from_ns = from;
	selection->limits.to_ns = to;
	return NULL;
}

static void warn_unknown_tids(const struct selection *selection)
{
	for (size_t i = 0; i < selection->limits.tid_count; i++) {
		bool is_known = false;
		VEC_FOR_EACH (task, &selection->catalog->tasks)
			is_known |= task->tid == selection->limits.tids[i];
		if (!is_known)
			log_message(MESSAGE_WARNING, ERROR_NO_SUCH_THREAD,
				    "--tid %" PRId32 " matches no thread",
				    selection->limits.tids[i]);
	}
}

static struct error *check_times(const struct selection *selection,
				 const struct selection_options *options)
{
	if (trace_has_times(selection->trace) ||
	    !(options->from.is_set || options->to.is_set || options->filter.min_time_ns ||
	      selection->rules->all_flags & ACTION_TIME))
		return NULL;
	return error_as(ERROR_NO_TIMES, error_new("%s has no times to select by",
						  trace_directory(selection->trace)));
}

static bool has_library_calls(const struct catalog *catalog)
{
	VEC_FOR_EACH (function, &catalog->functions)
		if (function->library)
			return true;
	return false;
}

static struct error *make_rules(struct selection *selection, struct filter_options options)
{
	/* uftrace leaves part of `record -t` to its readers. */
	const char *saved_time = trace_info(selection->trace, INFO_TIME_FILTER);
	if (saved_time && !options.has_min_time)
		error_free(parse_duration(saved_time, &options.min_time_ns));
	options.max_stack = 0; /* only for recording, as in uftrace */
	/* With nothing to hide, -D can still be left to the walk. */
	if (!(selection->flags & SELECT_FOLLOW) && !has_library_calls(selection->catalog))
		options.no_libcall = false;
	return filter_rules_new(&options, &selection->rules);
}

bool selection_counts_wait(const struct selection *selection, uint32_t function)
{
	const struct filter_options *options = &selection->rules->options;
	return trace_is_schedule(selection->trace, function) && !options->no_event &&
	       !options->no_sched &&
	       !(options->no_sched_preempt &&
		 strstr(selection->catalog->functions.items[function].name, "pre-empted"));
}

/* As with -H, the time of a wait that is left out does not become its caller's own. */
static void note_waits(struct selection *selection)
{
	for (uint32_t i = 0; i < selection->catalog->functions.count; i++)
		if (trace_is_schedule(selection->trace, i))
			filter_note_wait(selection->filter, i,
					 !selection_counts_wait(selection, i) ||
						 selection->rules->locations.count);
}

static void warn_unmatched(const struct selection *selection)
{
	filter_warn_unmatched(selection->filter);
	warn_unknown_tids(selection);
}

struct error *selection_new(struct trace *trace, const struct selection_options *options,
			    unsigned flags, struct selection **out)
{
	AUTO(selection_free) struct selection *selection = NEW(struct selection);
	const struct filter_options *filter = &options->filter;
	selection->options = options;
	selection->flags = flags;
	selection->trace = trace;
	if (options->times == TIMES_MEASURED || !trace_has_own_times(selection->trace))
		selection->flags &= ~SELECT_OWN_TIMES;
	selection->catalog = trace_catalog(selection->trace);
	selection->names = names_new(selection->catalog, filter->style.demangle);
	TRY(make_rules(selection, *filter));
	TRY(check_times(selection, options));
	TRY(set_range(selection, options));

	selection->filter = filter_new(selection->rules, selection->catalog);
	if (flags & SELECT_PLACEHOLDERS)
		filter_keep_placeholders(selection->filter);
	note_waits(selection);
	selection->limits.depth = filter_depth_needed(selection->filter);
	selection->limits.tids = options->tids.items;
	selection->limits.tid_count = options->tids.count;
	selection->limits.all_notes = flags & SELECT_ALL_NOTES;
	if (flags & SELECT_FOLLOW) {
		*out = TAKE(selection);
		return NULL;
	}
	warn_unmatched(selection);
	if (!catalog_has_longjmp(selection->catalog))
		selection->flags &= ~SELECT_LONGJMP_AS_RETURN;
	if (flags & SELECT_EXTERNAL_MESSAGES)
		TRY(external_messages_load(selection->trace, &selection->limits,
					   &selection->messages));
	*out = TAKE(selection);
	return NULL;
}

void selection_free(struct selection *selection)
{
	if (selection->own_times)
		own_times_free(selection->own_times);
	if (selection->messages)
		external_messages_free(selection->messages);
	if (selection->filter)
		filter_free(selection->filter);
	if (selection->rules)
		filter_rules_free(selection->rules);
	if (selection->names)
		names_free(selection->names);
	free(selection);
}

/* Moves the entries of the calls that were open at the start of the range up to it. */
struct range_clip {
	struct event_sink sink;
	struct event_sink *next;
	uint64_t from_ns;
};

static void clip_consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct range_clip *clip = CONTAINER_OF(sink, struct range_clip, sink);
	struct event_batch rest = *batch;
	for (; rest.count && rest.events->time < clip->from_ns; rest.events++, rest.count--) {
		struct event early = *rest.events;
		early.time = clip->from_ns - 1;
		clip->next->consume(clip->next, &(struct event_batch){ &early, 1, rest.payloads });
	}
	if (rest.count)
		clip->next->consume(clip->next, &rest);
}

static void clip_finish(struct event_sink *sink)
{
	struct range_clip *clip = CONTAINER_OF(sink, struct range_clip, sink);
	clip->next->finish(clip->next);
	free(clip);
}

static struct event_sink *wrap_task(struct walk_filter *wrapper, uint32_t task,
				    struct event_sink *next)
{
	const struct selection *selection = CONTAINER_OF(wrapper, struct selection, stages);
	if (selection->flags & SELECT_LONGJMP_AS_RETURN)
		next = longjmp_sink(selection->catalog, next);
	if (selection->limits.from_ns) {
		struct range_clip *clip = NEW(struct range_clip);
		*clip = (struct range_clip){ { clip_consume, clip_finish },
					     next,
					     selection->limits.from_ns };
		next = &clip->sink;
	}
	next = filter_sink(selection->filter, next);
	if (selection->before_filter)
		next = selection->before_filter->wrap(selection->before_filter, task, next);
	return selection->messages ? external_messages_sink(selection->messages, task, next) : next;
}

static struct event_sink *open_scout(struct walk_visitor *scouts, uint32_t task)
{
	(void)task;
	return filter_scout(CONTAINER_OF(scouts, struct selection, scouts)->filter);
}

static struct error *prepare_walk(struct selection *selection)
{
	selection->stages.wrap = wrap_task;
	selection->scouts.open_task = open_scout;
	/* A lone task needs no news of switches, unless it is to skip some of its own. */
	if (!selection->is_scouted && filter_needs_scouts(selection->filter) &&
	    (selection->catalog->tasks.count > 1 || selection->limits.from_ns)) {
		struct walk_options scouting = { .limits = selection->limits };
		scouting.limits.from_ns = 0;
		TRY(trace_walk(selection->trace, &scouting, &selection->scouts));
		selection->is_scouted = true;
	}
	return NULL;
}

static struct error *walk_within(struct selection *selection, struct walk_limits limits,
				 enum walk_order order, struct own_times *own,
				 struct walk_visitor *visitor)
{
	bool follow = selection->flags & SELECT_FOLLOW;
	struct walk_options options = { order, limits, &selection->stages, .follow = follow };
	TRY(prepare_walk(selection));
	if (own && filter_selects_everything(selection->filter) && !limits.from_ns &&
	    !selection->before_filter)
		options.filter = NULL; /* so that the retiming can run ahead */
	TRY(own ? trace_walk_own_times(selection->trace, options, own, visitor) :
		  trace_walk(selection->trace, &options, visitor));
	if (follow)
		warn_unmatched(selection);
	return NULL;
}

void selection_warn_of_counted_calls(struct selection *selection)
{
	if (selection->flags & SELECT_KNOWING_OF_COUNTS ||
	    !trace_info(selection->trace, INFO_THROTTLED))
		return;
	selection->flags |= SELECT_KNOWING_OF_COUNTS;
	if (selection->flags & SELECT_FOLLOW || trace_counted_call_count(selection->trace))
		log_warning(
			"%s was throttled, so the calls that were only counted are left out wherever single calls are shown or compared",
			trace_directory(selection->trace));
}

struct error *selection_walk(struct selection *selection, enum walk_order order,
			     struct walk_visitor *visitor)
{
	selection_warn_of_counted_calls(selection);
	return walk_within(selection, selection->limits, order, NULL, visitor);
}

static const char *option_needing_events(const struct filter_options *filter)
{
	VEC_FOR_EACH (argument, &filter->arguments)
		switch (argument->option) {
		case 'F':
			return "-F";
		case 'N':
			return "-N";
		case 'C':
			return "-C";
		case 'T':
			return "-T";
		default:
			break;
		}
	if (filter->depth)
		return "-D";
	if (filter->min_time_ns)
		return "-t";
	return filter->starts_off ? "--trace=off" : NULL;
}

struct error *selection_walk_to_sum(struct selection *selection, struct walk_visitor *visitor)
{
	if (!(selection->flags & SELECT_OWN_TIMES))
		return walk_within(selection, selection->limits, WALK_BY_TASK, NULL, visitor);
	struct own_times_options options = trace_own_times_options(selection->trace);

	options.from = MAX(options.from, selection->limits.from_ns - !!selection->limits.from_ns);
	options.to = selection->limits.to_ns;
	options.filter = filter_selects_everything(selection->filter) ? NULL : selection->filter;
	options.depth = selection->rules->options.depth;
	options.needs_outer_call = selection->rules->all_flags & (ACTION_FILTER | ACTION_CALLER);
	options.only_hides = !option_needing_events(&selection->options->filter);
	if (selection->own_times)
		own_times_free(selection->own_times);
	selection->own_times = own_times_new(&options);
	return walk_within(selection, selection->limits, WALK_BY_TASK, selection->own_times,
			   visitor);
}

void selection_counted_calls(struct selection *selection, counted_calls_vec *out)
{
	struct selection_options in_any_thread = *selection->options;
	AUTO_VEC counted_calls_vec all = { 0 };

	in_any_thread.tids.count = 0;
	const char *option = selection_options_needing_events(&in_any_thread);

	trace_counted_calls(selection->trace, &selection->limits, &all);
	if (all.count && option) {
		log_warning(
			"%s cannot select among the calls that were only counted, so the counts leave them out",
			option);
		return;
	}
	VEC_FOR_EACH (calls, &all) {
		uint32_t function = selection->catalog->arcs.items[calls->arc].function;
		uint32_t size = selection->catalog->functions.items[function].size;

		if (!(filter_actions(selection->filter, function)->flags & ACTION_HIDE) &&
		    (!size || size >= selection->rules->options.min_size))
			VEC_PUSH(out, *calls);
	}
}

struct error *selection_walk_thread(struct selection *selection, int32_t tid,
				    struct walk_visitor *visitor)
{
	struct walk_limits limits = selection->limits;
	if (!walk_limits_have_thread(&limits, tid))
		return NULL;
	selection_warn_of_counted_calls(selection);
	limits.tids = &tid;
	limits.tid_count = 1;
	return walk_within(selection, limits, WALK_BY_TASK, NULL, visitor);
}

struct error *selection_walk_start(struct selection *selection, struct walk_visitor *visitor,
				   struct stepwise_walk **out)
{
	struct walk_options options = { .limits = selection->limits, .filter = &selection->stages };
	selection_warn_of_counted_calls(selection);
	TRY(prepare_walk(selection));
	*out = trace_walk_start(selection->trace, &options, visitor);
	return NULL;
}

const char *selection_options_needing_events(const struct selection_options *options)
{
	const char *option = option_needing_events(&options->filter);
	if (option)
		return option;
	if (options->from.is_set || options->to.is_set)
		return "-r";
	return options->tids.count ? "--tid" : NULL;
}
