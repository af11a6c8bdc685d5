#include "utils/trace/filter/rules.h"

#include <ctype.h>
#include <errno.h>

#include "utils/base/text.h"
#include "utils/base/units.h"

static const struct {
	const char *word;
	uint32_t flag;
} plain_actions[] = {
	{ "filter", ACTION_FILTER },
	{ "notrace", ACTION_NOTRACE },
	{ "caller", ACTION_CALLER },
	{ "hide", ACTION_HIDE },
	{ "trace", ACTION_TRACE },
	{ "trace_on", ACTION_TRACE_ON },
	{ "trace-on", ACTION_TRACE_ON },
	{ "traceon", ACTION_TRACE_ON },
	{ "trace_off", ACTION_TRACE_OFF },
	{ "trace-off", ACTION_TRACE_OFF },
	{ "traceoff", ACTION_TRACE_OFF },
	{ "finish", ACTION_FINISH },
	{ "backtrace", ACTION_BACKTRACE },
	{ "stack", ACTION_STACK },
	{ "callsite", ACTION_CALLSITE },
	{ "recover", ACTION_RECOVER },
	{ "read=proc/statm", ACTION_READ_STATM },
	{ "read=page-fault", ACTION_READ_PAGE_FAULT },
};

/* In the orders of their enums. A longer operator comes before its own first character. */
static const char *const color_names[] = { "red",     "green", "blue", "yellow",
					   "magenta", "cyan",  "bold", "gray" };
static const char *const operators[] = { "==", "!=", "<=", ">=", "<", ">", "&" };

void actions_merge(struct actions *actions, const struct actions *later)
{
	static const uint32_t rivals[] = { ACTION_FILTER | ACTION_NOTRACE,
					   ACTION_TRACE_ON | ACTION_TRACE_OFF };
	for (size_t i = 0; i < COUNT_OF(rivals); i++)
		if (later->flags & rivals[i])
			actions->flags &= ~rivals[i];
	actions->flags |= later->flags;
	if (later->flags & ACTION_DEPTH)
		actions->depth = later->depth;
	if (later->flags & ACTION_TIME)
		actions->min_time_ns = later->min_time_ns;
	if (later->flags & ACTION_SIZE)
		actions->min_size = later->min_size;
	if (later->flags & ACTION_COLOR)
		actions->color = later->color;
}

bool condition_holds(const struct condition *condition, int64_t argument)
{
	switch (condition->comparison) {
	case COMPARISON_EQUAL:
		return argument == condition->value;
	case COMPARISON_NOT_EQUAL:
		return argument != condition->value;
	case COMPARISON_LESS_OR_EQUAL:
		return argument <= condition->value;
	case COMPARISON_GREATER_OR_EQUAL:
		return argument >= condition->value;
	case COMPARISON_LESS:
		return argument < condition->value;
	case COMPARISON_GREATER:
		return argument > condition->value;
	default:
		return (argument & condition->value) != 0;
	}
}

static const char *after_prefix(const char *text, const char *prefix)
{
	return strncasecmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static struct error *parse_condition(const char *text, struct condition *condition)
{
	const char *number = after_prefix(text + strspn(text, " "), "arg");
	char *rest = NULL;
	unsigned long argument = number && isdigit(*number) ? strtoul(number, &rest, 10) : 0;
	for (size_t i = 0; argument && argument <= UINT8_MAX && i < COUNT_OF(operators); i++) {
		const char *value = after_prefix(rest + strspn(rest, " "), operators[i]);
		if (!value)
			continue;
		errno = 0;
		*condition = (struct condition){ argument, i, (int64_t)strtoull(value, &rest, 0) };
		if (!errno && rest != value && !*rest)
			return NULL;
		break;
	}
	return error_new(
		"'if:%s' is no condition; write one like if:arg1>100, with == != < <= > >= or &",
		text);
}

static struct error *parse_color(const char *name, enum action_color *color)
{
	for (*color = 0; *color < COUNT_OF(color_names); (*color)++)
		if (!strcasecmp(name, color_names[*color]))
			return NULL;
	return error_new(
		"there is no color '%s'; use red, green, blue, yellow, magenta, cyan, bold or gray",
		name);
}

static struct error *parse_u32(const char *text, uint32_t *out)
{
	uint64_t number;
	TRY(parse_count(text, &number));
	*out = MIN(number, UINT32_MAX);
	return NULL;
}

static bool is_argument_spec(const char *word)
{
	const char *number = after_prefix(word, "arg");
	if (!number)
		number = after_prefix(word, "fparg");
	const char *format = after_prefix(word, "retval");
	return (number && isdigit(*number)) || (format && (!*format || strchr("/%", *format))) ||
	       !strcmp(word, "auto-args");
}

/* Such as req->id. A bare name may yet prove a module's: only the function's types can tell. */
static bool is_named_spec(const char *word, char option)
{
	if (strchr(word, '='))
		return false;
	if (strstr(word, "->") || *word == '*')
		return true;
	if (option != 'A' && option != 'R')
		return false;
	return strpbrk(word, "/[") ||
	       !(isdigit((unsigned char)*word) || strpbrk(word, "-+") || strstr(word, ".so") ||
		 text_starts_with(word, "lib") || !strcasecmp(word, "plt"));
}

static struct error *unknown_action(const char *word)
{
	struct near_names near = { .typed = word };
	for (size_t i = 0; i < COUNT_OF(plain_actions); i++)
		near_names_offer(&near, plain_actions[i].word);
	AUTO_FREE char *list = near_names_list(&near, "");
	if (list)
		return error_new("there is no action '%s'; did you mean %s?", word, list);
	return error_new(
		"there is no action '%s'; some are depth=N, time=T, size=N, color=NAME and trace_on",
		word);
}

uint32_t action_from_word(const char *word)
{
	for (size_t i = 0; i < COUNT_OF(plain_actions); i++)
		if (!strcasecmp(word, plain_actions[i].word))
			return plain_actions[i].flag;
	return 0;
}

/* Leaves `action` empty for a word that can only be a module's name. */
static struct error *parse_word(const char *word, struct trigger *trigger, struct actions *action)
{
	action->flags = action_from_word(word);
	if (action->flags)
		return NULL;
	const char *value;
	if ((value = after_prefix(word, "depth="))) {
		action->flags = ACTION_DEPTH;
		return parse_u32(value, &action->depth);
	}
	if ((value = after_prefix(word, "size="))) {
		action->flags = ACTION_SIZE;
		return parse_u32(value, &action->min_size);
	}
	if ((value = after_prefix(word, "time="))) {
		action->flags = ACTION_TIME;
		return parse_duration(value, &action->min_time_ns);
	}
	if ((value = after_prefix(word, "color="))) {
		action->flags = ACTION_COLOR;
		return parse_color(value, &action->color);
	}
	if (is_argument_spec(word) || is_named_spec(word, trigger->option)) {
		action->flags = ACTION_ARGUMENTS;
		VEC_PUSH(&trigger->argument_specs, copy_string(word));
		return NULL;
	}
	if (after_prefix(word, "read=pmu-"))
		return error_new("%s is not supported; use `perf record` for hardware counters",
				 word);
	if (!strcasecmp(word, "clear"))
		return error_new(
			"clear is not supported, since there is no agent; record again without the filter");
	return strchr(word, '=') ? unknown_action(word) : NULL;
}

static uint32_t implied_action(char option, bool is_negated)
{
	switch (option) {
	case 'F':
		return is_negated ? ACTION_NOTRACE : ACTION_FILTER;
	case 'N':
		return ACTION_NOTRACE;
	case 'C':
		return ACTION_CALLER;
	case 'H':
		return ACTION_HIDE;
	case 'A':
	case 'R':
		return ACTION_ARGUMENTS;
	default:
		return 0;
	}
}

static void free_trigger(struct trigger *trigger)
{
	if (trigger->pattern)
		pattern_free(trigger->pattern);
	text_vec_free(&trigger->argument_specs);
}

static struct error *add_trigger(struct filter_rules *rules, char option,
				 const struct pattern_clause *clause)
{
	bool is_negated = option == 'F' && clause->name[0] == '!';
	VEC_PUSH(&rules->triggers,
		 (struct trigger){ .option = option,
				   .actions.flags = implied_action(option, is_negated) });
	struct trigger *trigger = &VEC_LAST(&rules->triggers);
	const char *module = NULL;
	VEC_FOR_EACH (word, &clause->words) {
		const char *condition = after_prefix(*word, "if:");
		struct actions action = { 0 };
		TRY(condition ? parse_condition(condition, &trigger->condition) :
				parse_word(*word, trigger, &action));
		actions_merge(&trigger->actions, &action);
		if (action.flags || condition)
			continue;
		if (module)
			return unknown_action(*word);
		module = strcasecmp(*word, "kernel") == 0 || strcmp(*word, "k") == 0 ?
				 KERNEL_MODULE :
				 *word;
	}
	if (!trigger->actions.flags)
		return module ? unknown_action(module) :
				error_new("the trigger has no action; write one like %s@depth=2",
					  clause->name);
	if (!(trigger->actions.flags &= ~rules->options.ignored_actions)) {
		free_trigger(&VEC_POP(&rules->triggers));
		return NULL;
	}
	trigger->pattern = pattern_new(clause->name + is_negated, module, &rules->options.style);
	rules->all_flags |= trigger->actions.flags;
	return NULL;
}

static struct error *add_location(struct filter_rules *rules, const struct pattern_clause *clause)
{
	VEC_FOR_EACH (word, &clause->words)
		if (strcasecmp(*word, "hide") != 0)
			return error_new("there is no action '%s' for a location; only @hide",
					 *word);
	struct pattern_style style = { rules->options.style.syntax, DEMANGLE_NO };
	VEC_PUSH(&rules->locations, (struct location_rule){ pattern_new(clause->name, NULL, &style),
							    clause->words.count > 0 });
	return NULL;
}

static struct error *add_argument(struct filter_rules *rules,
				  const struct filter_argument *argument)
{
	AUTO_CLAUSES pattern_clause_vec clauses = { 0 };
	TRY(pattern_split(argument->text, &clauses));
	VEC_FOR_EACH (clause, &clauses)
		if (argument->option != 'L')
			TRY(add_trigger(rules, argument->option, clause));
		else if (!(rules->options.ignored_actions & ACTION_HIDE))
			TRY(add_location(rules, clause));
	return NULL;
}

static void add_focus(struct filter_rules *rules)
{
	const struct filter_options *options = &rules->options;
	struct actions actions = { .flags = ACTION_FOCUS | (options->depth ? ACTION_DEPTH : 0),
				   .depth = options->depth };
	VEC_PUSH(&rules->triggers,
		 { .pattern = pattern_of_name(options->focus, options->style.demangle),
		   .actions = actions });
	rules->all_flags |= actions.flags;
}

struct error *filter_rules_new(const struct filter_options *options, struct filter_rules **out)
{
	AUTO(filter_rules_free) struct filter_rules *rules = NEW(struct filter_rules);
	rules->options = *options;
	memset(&rules->options.arguments, 0, sizeof(rules->options.arguments));
	/* As in uftrace, -T has the last word wherever it stands. */
	for (int takes_triggers = 0; takes_triggers <= 1; takes_triggers++)
		VEC_FOR_EACH (argument, &options->arguments)
			if ((argument->option == 'T') == takes_triggers)
				TRY(error_wrap(add_argument(rules, argument), "-%c %s",
					       argument->option, argument->text));
	/* With nothing to hide, it would only slow the walk. */
	if (options->focus && (options->arguments.count || options->depth || options->no_libcall))
		add_focus(rules);
	*out = TAKE(rules);
	return NULL;
}

void filter_rules_free(struct filter_rules *rules)
{
	VEC_FOR_EACH (trigger, &rules->triggers)
		free_trigger(trigger);
	VEC_FOR_EACH (location, &rules->locations)
		pattern_free(location->pattern);
	VEC_FREE(&rules->triggers);
	VEC_FREE(&rules->locations);
	free(rules);
}

static bool location_hides(const struct filter_rules *rules, const struct pattern_subject *function)
{
	bool hides = false;
	VEC_FOR_EACH (location, &rules->locations)
		hides |= !location->hides;
	VEC_FOR_EACH (location, &rules->locations)
		if (pattern_matches_source(location->pattern, function))
			hides = location->hides;
	return hides;
}

struct actions filter_rules_actions(const struct filter_rules *rules,
				    const struct pattern_subject *function)
{
	struct actions actions = { 0 };
	VEC_FOR_EACH (trigger, &rules->triggers)
		if (!trigger->condition.argument && pattern_matches(trigger->pattern, function))
			actions_merge(&actions, &trigger->actions);
	if (location_hides(rules, function) ||
	    (rules->options.no_libcall && function->is_library_call))
		actions.flags |= ACTION_HIDE;
	return actions;
}

bool filter_rules_may_hide(const struct filter_rules *rules)
{
	return rules->all_flags & ACTION_HIDE || rules->locations.count || rules->options.min_size;
}

bool filter_rules_hide(const struct filter_rules *rules, const struct pattern_subject *function)
{
	if (!filter_rules_may_hide(rules))
		return false;
	uint32_t flags = filter_rules_actions(rules, function).flags;
	uint32_t least_min_size = rules->options.min_size;
	VEC_FOR_EACH (trigger, &rules->triggers) {
		if (trigger->actions.flags & ACTION_SIZE)
			least_min_size = MIN(least_min_size, trigger->actions.min_size);
		if (trigger->condition.argument && pattern_matches(trigger->pattern, function))
			flags |= trigger->actions.flags & ~ACTION_HIDE;
	}
	if (function->size && function->size < least_min_size)
		return !(flags & (ACTION_SIZE | ACTION_TIME));
	return (flags & ~ACTION_COLOR) == ACTION_HIDE;
}
