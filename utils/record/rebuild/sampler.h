/* Turns the timer's ticks and the threads' absences into samples, and sums what tracing cost. */
#pragma once

#include "utils/record/rebuild/process.h"
#include "utils/trace/filter/filter.h"

/* Not a round rate, which a periodic program could keep step with. A tick costs 7 us in a VM. */
#define DEFAULT_SAMPLE_RATE 2999

/* Set the first six fields, zero the rest and call sampler_start(). */
struct sampler {
	struct namer *namer;
	const struct trace_clock *clock;
	struct filter *filter;
	uint64_t period_ns;
	void (*take)(void *context, uint32_t task, const struct sample *sample);
	void *context;
	bool makes_no_frames; /* since they would be deeper than the filters allow */
	/* Optional: appends the arcs of the counted calls that a tick lies in, innermost first. */
	void (*find_counted)(void *context, uint32_t task, uint32_t function, const uint64_t *stack,
			     u32_vec *arcs);
	void *counting_context;

	struct scheduler_listener listener;
	uint64_t own, tracing, waiting; /* in ticks of the clock */
	uint64_t period;
	uint64_t tick_count;
	struct map images; /* pid -> struct image */
	struct map functions; /* module and address -> index into the catalog's */
	size_t indexed_functions;
	u32_vec untimed_arcs; /* by function: + 1, or 0 if it has events */
	struct map hooked_modules;
	struct map unhooked_ticks; /* handle and address -> how many there have been */
	u32_vec path;
};

void sampler_start(struct sampler *sampler);
void sampler_free(struct sampler *sampler);
/* A thread of `task` has reported a module. */
void sampler_note_module(struct sampler *sampler, uint32_t task, uint32_t number,
			 const struct ring_module *module);
