/*
 * The rows of `report`: calls and times by displayed name, summed over threads and inputs. Unlike
 * in a profile, functions that are shown alike share a row, and a call below another of its own row
 * counts as recursion. Times are nanoseconds.
 */
#pragma once

#include "utils/profile/profile.h"
#include "utils/trace/selection.h"

/* Over single calls. The stretches between a fiber's switches count as one call each here. */
struct time_spread {
	uint64_t sum;
	uint64_t min;
	uint64_t max;
	uint64_t min_start; /* when those two calls began; 0 if unknown */
	uint64_t max_start;
	double mean; /* these two only with summary.wants_deviation */
	double squared_deviations;
};

struct summary_row {
	char *name; /* not escaped */
	char *source; /* "file:line" if all its functions agree on one, else NULL */
	char *nameless_in; /* the path of its module if it has no symbol, else NULL */
	uint32_t size; /* of the largest */
	bool is_schedule;
	uint64_t calls;
	uint64_t timed_calls; /* what the spreads cover */
	uint64_t estimated_calls; /* of those, whose exits were not seen */
	uint64_t outermost_total;
	struct waiting waiting; /* only with own times */
	struct time_spread total;
	struct time_spread self;
};

struct summary {
	VEC(struct summary_row) rows; /* some may have neither calls nor timed calls */
	struct string_map row_of_name;
	bool splits_by_source; /* functions of one name get a row for each place of definition */
	bool joins_clones; /* names lose the parts that change from build to build: see stem.h */
	bool wants_deviation;
	bool has_times;
	bool has_own_times;
};

void summary_free(struct summary *summary);
#define AUTO_SUMMARY __attribute__((cleanup(summary_free)))

/* A call that has ended. */
struct timed_call {
	uint32_t row;
	uint32_t task;
	uint64_t start;
	uint64_t total;
	uint64_t self;
};

/* Embed it in the observer's own state. */
struct call_observer {
	void (*observe)(struct call_observer *observer, const struct timed_call *call,
			uint64_t weight);
};

struct summary_input {
	struct selection *selection; /* opened with SELECT_PLACEHOLDERS */
	uint64_t weight;
	uint64_t hook_cost_ps; /* taken off self times: half the callee's, half its caller's */
};

/* `observer` may be NULL. */
struct error *summary_add_trace(struct summary *summary, const struct summary_input *input,
				struct call_observer *observer);
/* Shows the calls of an input that has been added to another observer, and adds nothing. */
struct error *summary_observe_again(struct summary *summary, const struct summary_input *input,
				    struct call_observer *observer);

/* Leaves out the functions that `rules` hide, and warns of its patterns that match none. */
void summary_add_profile(struct summary *summary, const struct profile *profile,
			 const struct filter_rules *rules, uint64_t hook_cost_ps);

static inline bool summary_row_ran(const struct summary_row *row)
{
	return row->calls || row->timed_calls || row->outermost_total;
}

/* The standard deviation as a share of the mean. */
double time_spread_deviation(const struct time_spread *spread, uint64_t timed_calls);
