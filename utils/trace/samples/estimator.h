/*
 * For own_times.c: what the samples so far have shown of each function's short stretches, as a
 * scale from their time less the hooks' cost (net) to their own time. Also what an event costs.
 */
#pragma once

#include "utils/base/vec.h"

#define SCALE_BITS 12
#define SCALE_ONE (1U << SCALE_BITS)

/* What each short stretch of a function touches. */
struct account {
	/* What its evidence has yet to count: `measured` above `net`, which is never the larger. */
	uint64_t recent;
	uint64_t scale; /* from net to own */
};

/* The rest of an account, which only samples touch. */
struct evidence {
	uint64_t measured; /* of the short stretches */
	uint64_t net; /* less the hooks' cost */
	double sampled, sampled_own;
	double given; /* own time, up to `settled_net` */
	uint64_t settled_net;
	bool holds_counted_calls; /* so its stretches are mostly not its own */
};

struct estimator {
	uint64_t period; /* these three as in struct own_times_options */
	bool sees_kernel;
	double hook_cost;

	int64_t cost; /* of an event */
	uint64_t events; /* so far, which the user counts */
	VEC(struct account) accounts;
	VEC(struct evidence) evidence;
	double in_tracer;
	uint64_t tracer_samples;
	struct evidence of_counting; /* all that hold counted calls together */
};

struct short_stretch {
	uint64_t measured, net;
	uint64_t sampled, sampled_own;
};

struct estimator estimator_start(uint64_t period, bool sees_kernel, double hook_cost);
void estimator_free(struct estimator *estimator);
/* Until there are `count`. */
void estimator_open_accounts(struct estimator *estimator, size_t count);

/* Empties account.recent into the evidence. */
void estimator_count_recent(struct estimator *estimator, uint32_t number);
/* One that account.recent does not hold. Its samples change the scale. */
void estimator_add_stretch(struct estimator *estimator, uint32_t number,
			   const struct short_stretch *stretch);
/* The function makes calls that are counted, and not timed. */
void estimator_note_counted_calls(struct estimator *estimator, uint32_t number);
/* A sample has fallen in the hooks. */
void estimator_learn_cost(struct estimator *estimator, uint64_t length);
