/* All that a recording learns of time besides its events: the kernel's records, and their sums. */
#pragma once

#include "utils/record/mode/mode.h"
#include "utils/record/rebuild/sampler.h"
#include "utils/record/rebuild/throttle.h"

enum throttle_choice { THROTTLE_BY_MODE, THROTTLE_YES, THROTTLE_NO };

struct timing_options {
	uint64_t sample_rate; /* a second on the CPU, if `has_sample_rate`; 0 for none */
	bool has_sample_rate;
	bool wants_system_calls; /* -k */
	enum throttle_choice throttle;
	const u32_vec *running; /* as in struct perf_log_options */
	/* These are for timing_settle() to fill in. */
	bool is_emulated;
	bool may_throttle;
	bool throttles;
};

struct timing_circumstances {
	const struct record_mode *mode;
	const struct filter_rules *rules;
	enum clock_choice clock;
	bool is_emulated;
	bool estimates_returns;
	bool is_flight_recording;
};

/* Fails if throttling was asked for and cannot be done. */
struct error *timing_settle(struct timing_options *options,
			    const struct timing_circumstances *circumstances);

/* Zeroed to begin with, and so it stays in a mode that has no times. */
struct timing {
	const struct record_mode *mode;
	struct collector *collector;
	struct scheduler *scheduler;
	struct sampler sampler;
	struct throttle throttle; /* its catalog is NULL if calls are not throttled */
	bool has_noted_hook_cost;
};

/* Call it just before the program starts. `pid` is as for perf_log_open(). */
void timing_start(struct timing *timing, const struct timing_options *options,
		  const struct record_mode *mode, struct collector *collector, struct namer *namer,
		  struct filter *selector, const struct filter_options *filter, pid_t pid);
/* Writes what a reader needs to know of the hooks, once the program has measured them. */
void timing_note_hook_cost(struct timing *timing);

struct tracing_cost {
	uint64_t own_ns;
	uint64_t tracing_ns;
};

/* Once every stream is closed. `cpu_ns` is the time that the processes took in all, or 0. */
struct tracing_cost timing_finish(struct timing *timing, uint64_t timed_calls, uint64_t cpu_ns);
void timing_free(struct timing *timing);
