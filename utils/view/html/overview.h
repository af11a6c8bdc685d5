/*
 * What one walk learns of single calls, in memory that does not grow with their number: the longest
 * of all, and for each function how its durations spread.
 */
#pragma once

#include "utils/base/log_bucket.h"
#include "utils/libtracer/library.h"
#include "utils/profile/tree/labels.h"
#include "utils/view/html/calls.h"

#define SLOWEST_CALLS 5
/* Four to each power of two, up to five hours. page/spread.js has the edges too. */
#define SPREAD_BUCKETS 172

struct spread {
	uint64_t slow_ns; /* a call must take this long to join the slowest */
	uint64_t counts[SPREAD_BUCKETS];
	VEC(struct single_call) slowest; /* the slowest first */
	VEC(struct single_call) examples; /* the first call in each bucket, without its values */
};

static inline unsigned spread_bucket(uint64_t ns)
{
	return MIN(log_bucket_of(ns, 2), SPREAD_BUCKETS - 1);
}

struct thread_overview {
	uint32_t task;
	uint32_t outermost_arc; /* of its longest outermost call */
	uint32_t depth;
	uint64_t calls;
	uint64_t first_ns, last_ns;
	u64_vec marks_ns; /* times that cut its calls into parts of CALLS_PER_MARK or so */
};

#define CALLS_PER_MARK 65536

struct overview {
	struct tracer_calls *source; /* its own, so that it can be walked beside the sums */
	struct overview_builder *builder; /* until it is finished */
	struct call_naming naming;
	struct call_list longest;
	VEC(struct thread_overview) threads; /* those with calls, by task */
	VEC(struct spread *) spreads; /* by label; NULL for one with no call */
	uint64_t calls;
};

/* Opens the trace of `calls` again, selects the same, and starts to walk that on another thread. */
struct error *overview_start(const struct tracer_calls *calls, struct overview **out);
/* Waits for the walk. Labels are added for what sums leave out: waits. */
struct error *overview_finish(struct overview *overview, struct labels *labels);
void overview_free(struct overview *overview);
DEFINE_AUTO(overview_free, struct overview *)

/* Its position in `threads`, or NO_INDEX. */
uint32_t overview_find_thread(const struct overview *overview, uint32_t task);
