#include "utils/plan/capture/triggers.h"

#include "utils/plan/capture/named.h"

#define GUEST_ACTIONS (ACTION_ARGUMENTS | ACTION_READ_STATM | ACTION_READ_PAGE_FAULT | ACTION_STACK)

bool trigger_captures(const struct trigger *trigger)
{
	return (trigger->actions.flags & GUEST_ACTIONS) || trigger->condition.argument;
}

bool capture_rules_exist(const struct filter_rules *rules)
{
	VEC_FOR_EACH (trigger, &rules->triggers) {
		if (trigger_captures(trigger))
			return true;
	}
	return false;
}

bool capture_rules_match(const struct filter_rules *rules, const struct pattern_subject *function)
{
	VEC_FOR_EACH (trigger, &rules->triggers) {
		if (trigger_captures(trigger) && pattern_matches(trigger->pattern, function))
			return true;
	}
	return false;
}

static bool may_be_off(const struct filter_rules *rules)
{
	return rules->options.starts_off || rules->options.has_outside_switches ||
	       (rules->all_flags & ACTION_TRACE_OFF);
}

bool trigger_wakes(const struct filter_rules *rules, const struct trigger *trigger)
{
	return may_be_off(rules) && (trigger->actions.flags & (ACTION_TRACE_ON | ACTION_FINISH));
}

bool capture_rules_watch(const struct filter_rules *rules, const struct pattern_subject *function)
{
	VEC_FOR_EACH (trigger, &rules->triggers) {
		if ((trigger_wakes(rules, trigger) ||
		     (may_be_off(rules) && trigger->condition.argument)) &&
		    (!function || pattern_matches(trigger->pattern, function)))
			return true;
	}
	return false;
}

bool trigger_takes_output(const struct trigger *trigger, enum spec_role role)
{
	return trigger->option == 'R' && role == SPEC_ARGUMENT;
}

static struct error *check_spec(const struct trigger *trigger, const char *spec,
				const struct calling_convention *convention, size_t *output_count)
{
	__attribute__((cleanup(capture_item_free))) struct capture_item item = { 0 };
	enum spec_role role;

	if (spec_is_named(spec))
		return named_spec_check(spec, convention);
	TRY(spec_parse(spec, convention, &role, &item));
	if (!trigger_takes_output(trigger, role))
		return NULL;
	if ((item.type != VALUE_STRING && item.type != VALUE_STD_STRING) || item.place.is_in_floats)
		return error_new(
			"a call cannot change this argument, so -R has nothing to show; use -A, or /s or /S for a string that the call fills in");
	if (++*output_count > CAPTURE_OUTPUT_LIMIT)
		return error_new("-R shows up to %d arguments of a call; name fewer",
				 CAPTURE_OUTPUT_LIMIT);
	return NULL;
}

struct error *capture_check_rules(const struct filter_rules *rules,
				  const struct calling_convention *convention)
{
	VEC_FOR_EACH (trigger, &rules->triggers) {
		size_t output_count = 0;

		VEC_FOR_EACH (spec, &trigger->argument_specs) {
			if (strcmp(*spec, AUTO_WORD) != 0)
				TRY(error_wrap(
					check_spec(trigger, *spec, convention, &output_count), "%s",
					*spec));
		}
	}
	return NULL;
}
