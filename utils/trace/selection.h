/*
 * A trace as the user's selection options show it: the walk (walk.h) with the filter (filter.h),
 * the time range and the choice of threads applied. Readers get theirs from library_select().
 *
 * Calls that were open when the time range starts seem to begin 1 ns before it.
 */
#pragma once

#include "utils/trace/external.h"
#include "utils/trace/filter/filter.h"
#include "utils/trace/names.h"
#include "utils/trace/samples/stored.h"

/* One end of -r. */
struct time_bound {
	bool is_set;
	bool is_elapsed; /* counts from the trace's first event, and is no timestamp */
	uint64_t ns;
};

#define TIMES_CHOICES "own|measured"
enum times_choice { TIMES_OWN, TIMES_MEASURED };

/* A zeroed one selects everything. */
struct selection_options {
	struct filter_options filter;
	struct time_bound from;
	struct time_bound to;
	VEC(int32_t) tids;
	const char *symbol_directory; /* --with-syms, or NULL */
	enum times_choice times; /* for SELECT_OWN_TIMES */
};

/* Any enum trace_flag may be among them. */
enum selection_flag {
	SELECT_SCHEDULE_AS_CALLS = TRACE_SCHEDULE_AS_CALLS,
	SELECT_FOLLOW = TRACE_FOLLOW,
	SELECT_PLACEHOLDERS = 1 << 16, /* see filter_keep_placeholders(); for self times */
	SELECT_LONGJMP_AS_RETURN = 1 << 17, /* see longjmp.h */
	SELECT_EXTERNAL_MESSAGES = 1 << 18, /* see external.h */
	SELECT_ALL_NOTES = 1 << 19, /* see walk_limits */
	SELECT_OWN_TIMES = 1 << 24, /* for selection_walk_to_sum(); cleared where it cannot apply */
	SELECT_KNOWING_OF_COUNTS = 1 << 25, /* see selection_warn_of_counted_calls() */
};

/* Read the members freely. */
struct selection {
	const struct selection_options *options;
	struct trace *trace;
	const struct catalog *catalog;
	struct names *names; /* under the chosen --demangle */
	struct filter_rules *rules;
	struct filter *filter;
	struct walk_limits limits;
	struct external_messages *messages;
	struct walk_filter
		*before_filter; /* a consumer may set this, to see the events unfiltered */
	unsigned flags;
	/* For the walks. */
	struct walk_filter stages;
	struct walk_visitor scouts;
	struct own_times *own_times; /* of the last walk that took them, or NULL */
	bool is_scouted;
};

/*
 * Of a trace with HOLDS_CALLS. It and `options` must outlive the selection. Warns of patterns and
 * thread ids that match nothing.
 */
struct error *selection_new(struct trace *trace, const struct selection_options *options,
			    unsigned flags, struct selection **out);
void selection_free(struct selection *selection);
DEFINE_AUTO(selection_free, struct selection *)

/* Whether the function stands for a wait of a kind that no --no-sched or the like leaves out. */
bool selection_counts_wait(const struct selection *selection, uint32_t function);

/* May be called any number of times. Fails as trace_walk() does. */
struct error *selection_walk(struct selection *selection, enum walk_order order,
			     struct walk_visitor *visitor);
/* The same by task, and with SELECT_OWN_TIMES on the program's own clock (own_times.h). */
struct error *selection_walk_to_sum(struct selection *selection, struct walk_visitor *visitor);
/* Appends the selected calls that no walk gives. Warns if there are some that it cannot place. */
void selection_counted_calls(struct selection *selection, counted_calls_vec *out);
/*
 * Says once that a throttled trace lacks some single calls, unless SELECT_KNOWING_OF_COUNTS is set.
 * Every walk but the one to sum does this.
 */
void selection_warn_of_counted_calls(struct selection *selection);
/* See trace_walk_start(). One at a time. */
struct error *selection_walk_start(struct selection *selection, struct walk_visitor *visitor,
				   struct stepwise_walk **out);
/* By task, for one thread through all its images. Nothing if it is not selected. */
struct error *selection_walk_thread(struct selection *selection, int32_t tid,
				    struct walk_visitor *visitor);

/*
 * The first option given that needs events, such as "-F", or NULL. The others (-H, -L, -Z and
 * --no-libcall) only hide functions, which filter_rules_hide() can tell for a profile too.
 */
const char *selection_options_needing_events(const struct selection_options *options);
