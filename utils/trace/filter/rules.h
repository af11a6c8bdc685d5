/*
 * The selection options, compiled: what each function does to a filter (filter.h). -F, -N, -C and
 * -H are short for triggers, so all become one list of `PATTERN@ACTION,ACTION`. Rules never change
 * once made, and threads may share them.
 */
#pragma once

#include "utils/trace/filter/pattern.h"

/* The value of -F, -N, -C, -H, -T or -L. */
struct filter_argument {
	char option;
	const char *text;
};

/* As the user gave them. A zeroed one selects everything. */
struct filter_options {
	VEC(struct filter_argument) arguments; /* in order, since the later of two wins */
	string_vec probes; /* -E, where it names more than the scheduler's events */
	struct pattern_style style;
	/* `graph FUNC`: -D counts from this name, and all callers of its selected calls are kept.
	 */
	const char *focus;
	uint32_t ignored_actions; /* of the arguments, as enum action_flag; -L is ACTION_HIDE */
	uint32_t depth; /* -D; 0 for no limit */
	uint32_t max_stack; /* like -D, but it counts every frame and nothing restarts it */
	uint32_t min_size; /* -Z */
	uint64_t min_time_ns; /* -t */
	bool has_min_time; /* -t was given, even if as 0 */
	bool starts_off; /* --disable, --trace=off */
	bool has_outside_switches; /* filter_switch() will be called, as for --signal */
	bool no_libcall;
	bool no_event;
	bool no_sched;
	bool no_sched_preempt;
	bool no_outer_sched; /* none outside every call, hidden ones included */
};

enum action_flag {
	ACTION_FILTER = 1 << 0,
	ACTION_NOTRACE = 1 << 1,
	ACTION_CALLER = 1 << 2,
	ACTION_HIDE = 1 << 3, /* also set by -L and --no-libcall */
	ACTION_DEPTH = 1 << 4,
	ACTION_TIME = 1 << 5,
	ACTION_SIZE = 1 << 6,
	ACTION_TRACE = 1 << 7,
	ACTION_TRACE_ON = 1 << 8,
	ACTION_TRACE_OFF = 1 << 9,
	ACTION_FINISH = 1 << 10,
	ACTION_BACKTRACE = 1 << 11,
	ACTION_COLOR = 1 << 12,
	ACTION_CALLSITE = 1 << 13,
	/* The filter leaves these to the traced process. */
	ACTION_READ_STATM = 1 << 14,
	ACTION_READ_PAGE_FAULT = 1 << 15,
	ACTION_STACK = 1 << 16,
	ACTION_RECOVER =
		1 << 17, /* uftrace's; every function sees its real return address anyway */
	ACTION_ARGUMENTS = 1 << 18, /* see trigger.argument_specs */
	ACTION_FOCUS = 1 << 19, /* see filter_options.focus */
};

enum action_color {
	ACTION_RED,
	ACTION_GREEN,
	ACTION_BLUE,
	ACTION_YELLOW,
	ACTION_MAGENTA,
	ACTION_CYAN,
	ACTION_BOLD,
	ACTION_GRAY,
};

/* Each value counts only if its flag is set. */
struct actions {
	uint32_t flags;
	uint32_t depth;
	uint32_t min_size;
	enum action_color color;
	uint64_t min_time_ns;
};

enum comparison {
	COMPARISON_EQUAL,
	COMPARISON_NOT_EQUAL,
	COMPARISON_LESS_OR_EQUAL,
	COMPARISON_GREATER_OR_EQUAL,
	COMPARISON_LESS,
	COMPARISON_GREATER,
	COMPARISON_ANY_BIT,
};

/* `if:argN OP VALUE`. The argument has to be recorded for it to hold. */
struct condition {
	uint32_t argument; /* from 1; 0 if there is no condition */
	enum comparison comparison;
	int64_t value;
};

struct trigger {
	char option; /* the one that it came from; 0 for the focus */
	struct pattern *pattern;
	struct actions actions;
	struct condition condition;
	text_vec argument_specs; /* words such as "arg1/s" and "retval", unparsed */
};

struct location_rule {
	struct pattern *pattern;
	bool hides;
};

struct filter_rules {
	struct filter_options options; /* without its arguments */
	VEC(struct trigger) triggers;
	VEC(struct location_rule) locations; /* if any, subjects need their source_file */
	uint32_t all_flags; /* of every trigger */
};

struct error *filter_rules_new(const struct filter_options *options, struct filter_rules **out);
void filter_rules_free(struct filter_rules *rules);
DEFINE_AUTO(filter_rules_free, struct filter_rules *)

/* What the triggers with no condition, -L and --no-libcall make of a function. */
struct actions filter_rules_actions(const struct filter_rules *rules,
				    const struct pattern_subject *function);

/*
 * Whether no call of the function can be shown or change what else is, so that it need not be
 * hooked. Never true unless filter_rules_may_hide(), which spares the demangling.
 */
bool filter_rules_hide(const struct filter_rules *rules, const struct pattern_subject *function);
bool filter_rules_may_hide(const struct filter_rules *rules);

/* The flag for an action that takes no value, or 0. */
uint32_t action_from_word(const char *word);
/* Adds `later` to `actions`; where they disagree, it wins. */
void actions_merge(struct actions *actions, const struct actions *later);
bool condition_holds(const struct condition *condition, int64_t argument);
