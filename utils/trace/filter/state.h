/* What the parts of the filter engine share. */
#pragma once

#include "utils/trace/call_sites.h"
#include "utils/trace/event.h"
#include "utils/trace/filter/rules.h"
#include "utils/trace/names.h"

#define SWITCH_ACTIONS (ACTION_TRACE_ON | ACTION_TRACE_OFF | ACTION_FINISH)

/* The engine's own flags, beside enum action_flag. */
#define RULE_KNOWN (1U << 31)
#define RULE_CONDITIONAL (1U << 30)
#define RULE_ERASED (1U << 29)

struct function_rule {
	struct actions actions; /* all zero until it is known */
	u32_vec conditional; /* the triggers with a condition that match it */
	bool is_hidden;
	bool is_wait;
};

/* As much of a function's rule as most calls need. */
struct arc_rule {
	uint32_t flags;
	uint32_t size; /* UINT32_MAX if no size filter may hide it */
};

#define ERASED_RULE ((struct arc_rule){ RULE_KNOWN | RULE_ERASED, 0 })

enum tracing { TRACING_ON, TRACING_OFF, TRACING_FINISHED };

struct tracing_switch {
	uint64_t time;
	size_t serial; /* keeps the order of those at one time */
	enum tracing tracing;
};

/* The switches of all tasks. */
struct timeline {
	enum tracing start; /* before the first of `switches` */
	VEC(struct tracing_switch) switches;
	size_t sorted_count;
	size_t forgotten_count;
	size_t added_count;
	u64_vec flips; /* the latest forgotten times at which tracing went on or off */
};

/* One task's place in the timeline. */
struct timeline_cursor {
	size_t position; /* counts forgotten switches too */
	enum tracing tracing;
	uint64_t since;
};

struct delay;

struct filter {
	const struct filter_rules *rules;
	const struct catalog *catalog;
	struct names *names;
	struct call_sites *call_sites;
	VEC(struct function_rule) functions;
	VEC(struct arc_rule) arcs;
	struct timeline timeline;
	VEC(struct delay *) delays;
	double ticks_per_ns;
	bool is_recording;
	bool keeps_placeholders;
	bool has_hidden_functions;
	bool has_warned_of_depth;
};

/* filter.c */
struct arc_rule filter_learn_arc(struct filter *filter, uint32_t arc);

/* filter->arcs has to be as long as the catalog's. */
static inline struct arc_rule filter_arc_rule(struct filter *filter, uint32_t arc)
{
	if (LIKELY(filter->arcs.items[arc].flags))
		return filter->arcs.items[arc];
	return filter_learn_arc(filter, arc);
}

bool filter_is_wait(struct filter *filter, uint32_t arc);

/* The actions for one call, given its arguments. */
struct actions filter_call_actions(struct filter *filter, uint32_t arc, struct payload arguments);

/* stack.c: the sink that selects. With no `next` it is a scout, and only adds to the timeline. */
struct event_sink *stack_filter_new(struct filter *filter, struct event_sink *next);
/* Takes the timeline into account up to `time`, before which the task has no more events. */
void stack_filter_catch_up(struct event_sink *sink, uint64_t time);

/* switches.c */
enum tracing tracing_after(uint32_t action_flags);
void timeline_add(struct timeline *timeline, uint64_t time, enum tracing tracing);
void timeline_sort(struct timeline *timeline);
/* Drops the switches before `time`, which every cursor must have passed. */
void timeline_forget(struct timeline *timeline, uint64_t time);
bool timeline_is_on(const struct timeline *timeline, uint64_t time);
struct timeline_cursor timeline_start(const struct timeline *timeline);
void cursor_switch(struct timeline_cursor *cursor, uint64_t time, enum tracing tracing);
/* Passes the sorted switches before `time`. */
void cursor_advance(struct timeline_cursor *cursor, const struct timeline *timeline, uint64_t time);

/* delay.c: while recording, scouts each event at once and selects it after filter_advance(). */
struct event_sink *delay_new(struct filter *filter, struct event_sink *next);
/* Returns false if the task has ended, and the delay is freed. */
bool delay_release(struct delay *delay, uint64_t time);
