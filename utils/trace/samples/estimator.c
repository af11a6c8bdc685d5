#include "utils/trace/samples/estimator.h"

#include <math.h>

/* The measured time less the hooks' cost weighs as much as this many samples. */
#define MEASUREMENT_WEIGHT 8
/* Hooks are a small part of a function's time below one in this many. */
#define SMALL_PART 8
#define DISPLACED_PART 20
/* What a function was given too much or too little is made good within this part of its past. */
#define REPAYMENT_SPEED 2
/* Hooks cost more in a large program than where they were measured, but not more than this. */
#define COST_FACTOR_LIMIT 3
#define SAMPLES_TO_TELL_COST 32
#define SCALE_LIMIT 8

struct estimator estimator_start(uint64_t period, bool sees_kernel, double hook_cost)
{
	return (struct estimator){ period, sees_kernel, hook_cost,
				   .cost = (int64_t)MIN(hook_cost / 2 + 0.5, INT32_MAX) };
}

void estimator_free(struct estimator *estimator)
{
	VEC_FREE(&estimator->accounts);
	VEC_FREE(&estimator->evidence);
}

void estimator_open_accounts(struct estimator *estimator, size_t count)
{
	while (estimator->accounts.count < count)
		VEC_PUSH(&estimator->accounts, { .scale = SCALE_ONE });
	VEC_RESIZE(&estimator->evidence, estimator->accounts.count);
}

static double own_share_of_counting(const struct estimator *estimator)
{
	return (estimator->of_counting.sampled_own + 1) / (estimator->of_counting.sampled + 1);
}

/* Where the hooks are a small part, the clock is exact and samples only tell whose time it was. */
static double estimate_by_share(double measured, double expected, const struct evidence *evidence,
				double weight)
{
	return (measured * evidence->sampled_own + weight * expected) /
	       (evidence->sampled + weight);
}

/*
 * Where they are not, the clock is read out of order and shifts time between neighbours, so samples
 * count by themselves. Those in the function's displaced instructions have gone to the hooks.
 */
static double estimate_by_count(double in_hooks, double expected, const struct evidence *evidence,
				double weight)
{
	return expected * (weight + evidence->sampled_own + in_hooks / DISPLACED_PART) /
	       (weight + expected);
}

void estimator_count_recent(struct estimator *estimator, uint32_t number)
{
	struct account *account = &estimator->accounts.items[number];

	estimator->evidence.items[number].measured += account->recent >> 32;
	estimator->evidence.items[number].net += (uint32_t)account->recent;
	account->recent = 0;
}

/* Sets the scale so that the own time given out follows the best estimate of it. */
static void rescale(struct estimator *estimator, uint32_t number)
{
	estimator_count_recent(estimator, number);
	struct account *account = &estimator->accounts.items[number];
	struct evidence *evidence = &estimator->evidence.items[number];
	double measured = (double)evidence->measured + 1, net = (double)evidence->net + 1;
	double period = (double)estimator->period, weight = MEASUREMENT_WEIGHT * period + 1;
	double expected =
		evidence->holds_counted_calls ? measured * own_share_of_counting(estimator) : net;
	double trust = MAX(1 - SMALL_PART * (1 - expected / measured), 0);
	double estimate =
		trust * estimate_by_share(measured, expected, evidence, weight) +
		(1 - trust) * estimate_by_count(measured - net, expected, evidence, weight);

	/* The timer may be blind to the kernel, whose time counts for the call that entered it. */
	if (!estimator->sees_kernel && measured - evidence->sampled > 3 * sqrt(measured * period))
		estimate = MAX(estimate, measured - (evidence->sampled - evidence->sampled_own));
	evidence->given += (double)(evidence->net - evidence->settled_net) *
			   (double)account->scale / SCALE_ONE;
	evidence->settled_net = evidence->net;
	double scale = (estimate + REPAYMENT_SPEED * (estimate - evidence->given)) / net;

	account->scale = (uint32_t)(MIN(MAX(scale, 0), SCALE_LIMIT) * SCALE_ONE);
}

static void add_evidence(struct evidence *evidence, const struct short_stretch *stretch)
{
	evidence->sampled += (double)stretch->sampled;
	evidence->sampled_own += (double)stretch->sampled_own;
}

void estimator_add_stretch(struct estimator *estimator, uint32_t number,
			   const struct short_stretch *stretch)
{
	struct evidence *evidence = &estimator->evidence.items[number];

	evidence->measured += stretch->measured;
	evidence->net += stretch->net;
	if (!stretch->sampled)
		return;
	add_evidence(evidence, stretch);
	if (evidence->holds_counted_calls)
		add_evidence(&estimator->of_counting, stretch);
	rescale(estimator, number);
}

void estimator_note_counted_calls(struct estimator *estimator, uint32_t number)
{
	struct evidence *evidence = &estimator->evidence.items[number];

	if (evidence->holds_counted_calls || !estimator->period)
		return;
	evidence->holds_counted_calls = true;
	rescale(estimator, number);
}

void estimator_learn_cost(struct estimator *estimator, uint64_t length)
{
	double least = estimator->hook_cost / 2;

	estimator->in_tracer += (double)length;
	if (++estimator->tracer_samples >= SAMPLES_TO_TELL_COST)
		estimator->cost = (int64_t)MIN(
			MAX(estimator->in_tracer / (double)estimator->events, least) + 0.5,
			MIN(least * COST_FACTOR_LIMIT, INT32_MAX));
}
