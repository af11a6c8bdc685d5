/* The filter as a whole: what it has learnt of each function, and which sink a task needs. */
#include "utils/trace/filter/filter.h"
#include "utils/trace/filter/state.h"
#include "utils/trace/payload.h"

struct filter *filter_new(const struct filter_rules *rules, const struct catalog *catalog)
{
	struct filter *filter = NEW(struct filter);
	filter->rules = rules;
	filter->catalog = catalog;
	filter->names = names_new(catalog, rules->options.style.demangle);
	filter->call_sites = call_sites_new(catalog);
	filter->timeline.start = rules->options.starts_off ? TRACING_OFF : TRACING_ON;
	filter->ticks_per_ns = 1;
	return filter;
}

void filter_free(struct filter *filter)
{
	VEC_FOR_EACH (function, &filter->functions)
		VEC_FREE(&function->conditional);
	VEC_FREE(&filter->functions);
	VEC_FREE(&filter->arcs);
	VEC_FREE(&filter->timeline.switches);
	VEC_FREE(&filter->timeline.flips);
	VEC_FREE(&filter->delays);
	names_free(filter->names);
	call_sites_free(filter->call_sites);
	free(filter);
}

static struct function_rule *function_slot(struct filter *filter, uint32_t function)
{
	if (function >= filter->functions.count)
		VEC_RESIZE(&filter->functions, filter->catalog->functions.count);
	return &filter->functions.items[function];
}

static const struct function_rule *function_rule(struct filter *filter, uint32_t index)
{
	struct function_rule *rule = function_slot(filter, index);
	if (rule->actions.flags & RULE_KNOWN)
		return rule;
	const struct filter_rules *rules = filter->rules;
	const char *name =
		rules->triggers.count ? names_function_unescaped(filter->names, index) : "";
	struct pattern_subject subject = pattern_subject_of(filter->catalog, index, name);
	rule->actions = filter_rules_actions(rules, &subject);
	rule->actions.flags |= RULE_KNOWN;
	VEC_FOR_EACH (trigger, &rules->triggers)
		if (trigger->condition.argument && pattern_matches(trigger->pattern, &subject)) {
			VEC_PUSH(&rule->conditional, trigger - rules->triggers.items);
			rule->actions.flags |= RULE_CONDITIONAL;
		}
	return rule;
}

const struct actions *filter_actions(struct filter *filter, uint32_t function)
{
	return &function_rule(filter, function)->actions;
}

void filter_note_wait(struct filter *filter, uint32_t function, bool is_hidden)
{
	function_slot(filter, function)->is_wait = true;
	function_slot(filter, function)->is_hidden = is_hidden;
	filter->has_hidden_functions |= is_hidden;
}

bool filter_is_wait(struct filter *filter, uint32_t arc)
{
	return function_slot(filter, filter->catalog->arcs.items[arc].function)->is_wait;
}

struct arc_rule filter_learn_arc(struct filter *filter, uint32_t arc)
{
	uint32_t function = filter->catalog->arcs.items[arc].function;
	const struct function_rule *rule = function_rule(filter, function);
	uint32_t size = filter->catalog->functions.items[function].size;
	filter->arcs.items[arc] =
		rule->is_hidden ?
			(struct arc_rule){ RULE_KNOWN | ACTION_HIDE, UINT32_MAX } :
			(struct arc_rule){ rule->actions.flags, size ? size : UINT32_MAX };
	return filter->arcs.items[arc];
}

/* A value of unstated sign counts as negative when it would be shown so. So does (unsigned)-1. */
static int64_t value_as_integer(const struct value *value)
{
	uint64_t number = value_as_unsigned(value);

	if (value->type == VALUE_AUTO)
		return value_as_likely(value);
	if (value->is_unsigned)
		return value->size == 4 && number >> 16 == 0xffff ? (int32_t)number :
								    (int64_t)number;
	if (value->type == VALUE_SIGNED || value->type == VALUE_ENUM ||
	    value->type == VALUE_DECLARED)
		return value_as_signed(value);
	return (int64_t)number;
}

static bool arguments_meet(const struct condition *condition, struct payload arguments)
{
	struct value value;
	while (payload_take_value(&arguments, &value))
		if (value.argument == condition->argument)
			return condition_holds(condition, value_as_integer(&value));
	return false;
}

struct actions filter_call_actions(struct filter *filter, uint32_t arc, struct payload arguments)
{
	const struct function_rule *rule =
		&filter->functions.items[filter->catalog->arcs.items[arc].function];
	struct actions actions = rule->actions;
	VEC_FOR_EACH (index, &rule->conditional) {
		const struct trigger *trigger = &filter->rules->triggers.items[*index];
		if (arguments_meet(&trigger->condition, arguments))
			actions_merge(&actions, &trigger->actions);
	}
	return actions;
}

void filter_warn_unmatched(struct filter *filter)
{
	const struct filter_rules *rules = filter->rules;
	if (!rules->triggers.count && !rules->locations.count)
		return;
	AUTO_VEC string_vec names = { 0 };
	AUTO_VEC string_vec sources = { 0 };
	for (uint32_t i = 0; i < filter->catalog->functions.count; i++) {
		function_rule(filter, i);
		VEC_PUSH(&names, names_function(filter->names, i));
		if (filter->catalog->functions.items[i].source_file)
			VEC_PUSH(&sources, filter->catalog->functions.items[i].source_file);
	}
	VEC_FOR_EACH (trigger, &rules->triggers)
		if (trigger->option && !pattern_has_matched(trigger->pattern))
			pattern_warn_unmatched(trigger->pattern,
					       (char[]){ '-', trigger->option, 0 }, &names);
	VEC_FOR_EACH (location, &rules->locations)
		if (!pattern_has_matched(location->pattern))
			pattern_warn_unmatched_source(location->pattern, &sources);
}

static bool has_switches(const struct filter *filter)
{
	return filter->rules->all_flags & SWITCH_ACTIONS ||
	       filter->rules->options.has_outside_switches;
}

/* Whether calls may be hidden without using up a level of -D. */
static bool hides_frames(const struct filter *filter)
{
	const struct filter_rules *rules = filter->rules;
	/* The recorder does not hook library calls in the first place. */
	return rules->all_flags & (ACTION_HIDE | ACTION_SIZE) || rules->locations.count ||
	       rules->options.min_size || rules->options.starts_off || has_switches(filter) ||
	       (rules->options.no_libcall && !filter->is_recording);
}

bool filter_selects_everything(const struct filter *filter)
{
	const struct filter_options *options = &filter->rules->options;
	uint32_t selecting = ACTION_FILTER | ACTION_NOTRACE | ACTION_CALLER | ACTION_DEPTH |
			     ACTION_TIME | ACTION_BACKTRACE | ACTION_CALLSITE;
	/* Nor does it ask for the events that it would drop. */
	bool drops_notes = !filter->is_recording &&
			   (options->no_event || options->no_sched || options->no_sched_preempt);
	return !(filter->rules->all_flags & selecting) && !options->depth && !options->max_stack &&
	       !options->min_time_ns && !hides_frames(filter) && !drops_notes &&
	       !filter->has_hidden_functions;
}

struct event_sink *filter_sink(struct filter *filter, struct event_sink *next)
{
	if (filter_selects_everything(filter))
		return next;
	if (filter->is_recording && has_switches(filter))
		return delay_new(filter, next);
	timeline_sort(&filter->timeline);
	return stack_filter_new(filter, next);
}

void filter_set_tick_rate(struct filter *filter, double ticks_per_ns)
{
	filter->ticks_per_ns = ticks_per_ns;
	filter->is_recording = true;
}

void filter_advance(struct filter *filter, uint64_t time)
{
	timeline_sort(&filter->timeline);
	size_t running = 0;
	VEC_FOR_EACH (delay, &filter->delays)
		if (delay_release(*delay, time))
			filter->delays.items[running++] = *delay;
	filter->delays.count = running;
	timeline_forget(&filter->timeline, time);
}

void filter_switch(struct filter *filter, uint64_t time, enum action_flag action)
{
	timeline_add(&filter->timeline, time, tracing_after(action));
}

bool filter_was_on(struct filter *filter, uint64_t time)
{
	timeline_sort(&filter->timeline);
	return timeline_is_on(&filter->timeline, time);
}

bool filter_is_off(const struct filter *filter)
{
	return filter->timeline.start == TRACING_OFF && !filter->timeline.switches.count;
}

bool filter_has_finished(const struct filter *filter)
{
	return filter->timeline.start == TRACING_FINISHED;
}

bool filter_needs_scouts(const struct filter *filter)
{
	return has_switches(filter);
}

struct event_sink *filter_scout(struct filter *filter)
{
	return stack_filter_new(filter, NULL);
}

void filter_keep_placeholders(struct filter *filter)
{
	filter->keeps_placeholders = true;
}

uint32_t filter_depth_needed(const struct filter *filter)
{
	uint32_t reaching_deeper =
		ACTION_FILTER | ACTION_CALLER | ACTION_DEPTH | ACTION_TIME | ACTION_TRACE;
	uint32_t depth = filter->rules->options.depth;
	if (!depth || depth == UINT32_MAX || filter->rules->all_flags & reaching_deeper ||
	    hides_frames(filter))
		return 0;
	return depth + filter->keeps_placeholders;
}
