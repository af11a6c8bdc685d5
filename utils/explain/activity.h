/* What one thread did in a stretch of time: by call path, and by what the time was used for. */
#pragma once

#include "utils/explain/absences.h"
#include "utils/explain/paths.h"
#include "utils/trace/event.h"
#include "utils/trace/trace.h"

/* Signed, to hold differences too. */
struct time_split {
	int64_t ns[USE_COUNT];
};

/* `sign` is 1, or -1 to subtract. */
void time_split_add(struct time_split *to, const struct time_split *from, int sign);
int64_t time_split_total(const struct time_split *split);
/* The use with the most time. */
enum time_use time_split_main_use(const struct time_split *split);

struct activity_node {
	struct time_split self;
	uint64_t calls;
	uint64_t hooks; /* each of which cost half as much as a call's */
	uint64_t total_ns, longest_ns; /* of its calls, as far as they lie in the stretch */
	uint32_t arguments; /* of the longest: 0, or 1 + an index into activity.arguments */
};

struct activity_frame {
	uint32_t function;
	byte_vec arguments;
};

typedef VEC(struct activity_frame) activity_stack;

struct stretch {
	uint32_t task;
	uint64_t from;
	uint64_t to;
	/* NO_INDEX, or the function whose call this is. Then paths start at that call. */
	uint32_t function;
};

struct activity {
	struct paths *paths;
	VEC(struct activity_node) nodes; /* by path; those that were added later are missing */
	VEC(byte_vec) arguments;
	struct time_split total;
	/* The open calls, outermost first: down to the stretch's own, or else at its end. */
	activity_stack stack;
	bool has_switches; /* as in struct absences */
	byte_vec result; /* of the stretch's own call */
};

/*
 * `trace` is opened without TRACE_SCHEDULE_AS_CALLS. Activities that are to be compared share
 * `paths`. Free `out` even after an error.
 */
struct error *activity_load(struct trace *trace, struct stretch stretch, struct paths *paths,
			    struct activity *out);
void activity_free(struct activity *activity);
#define AUTO_ACTIVITY __attribute__((cleanup(activity_free)))

/* Those of the call that took most of the path's time. Empty if none did. */
struct payload activity_arguments(const struct activity *activity, uint32_t path);

/* A path's own time, with that of the callees that are too small to be named by themselves. */
struct finding {
	uint32_t path;
	struct time_split extra;
	uint64_t calls;
	uint64_t base_calls;
};

typedef VEC(struct finding) finding_vec;

/*
 * Replaces `findings` with the innermost paths that each account for `least_ns` of what `activity`
 * took beyond `base`, which may be NULL. The largest comes first, and no time is in two.
 */
void activity_compare(const struct activity *activity, const struct activity *base,
		      int64_t least_ns, finding_vec *findings);
