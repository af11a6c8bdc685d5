/*
 * Single calls for the timeline. A list keeps the longest that it is offered, so it also has every
 * caller of each. Calls are numbered as they end, which tells how many it lacks, and between which.
 */
#pragma once

#include "utils/trace/payload.h"
#include "utils/trace/selection.h"
#include "utils/view/html/pack.h"

/* For the arc of a call that is listed only to give its callees their depth. */
#define UNLISTED_ARC NO_INDEX

struct single_call {
	uint64_t start_ns, end_ns;
	uint64_t ended_before; /* how many calls had ended when it began */
	uint64_t ended_after; /* and when it had ended itself */
	uint32_t arc;
	uint32_t caller_arc; /* NO_INDEX for an outermost call */
	uint32_t task;
	uint32_t depth;
	uint8_t opening, closing; /* enum event_kind */
	struct payload arguments, result; /* borrowed, but a list and call_copy() own theirs */
};

struct single_call call_copy(const struct single_call *call);
void call_free(struct single_call *call);

struct begun_call {
	uint64_t start_ns;
	uint64_t ended_before;
	uint32_t arc;
	uint32_t opening; /* no bit-fields, whose stores would each wait for a load */
	uint32_t argument_bytes;
};

/* One task's open calls. A zeroed one is empty. */
struct begun_calls {
	VEC(struct begun_call) calls;
	byte_vec arguments; /* of each in turn */
};

static inline struct begun_call begun_call_of(struct begun_calls *open,
					      const struct event_batch *batch, struct event event,
					      uint64_t ended)
{
	struct begun_call call = { event.time, ended, event.arc, event.kind, 0 };
	if (UNLIKELY(event.payload)) {
		struct payload arguments = event_payload(batch, event);
		VEC_APPEND(&open->arguments, arguments.bytes, arguments.size);
		call.argument_bytes = arguments.size;
	}
	return call;
}

/* For the innermost open call, whose arguments have been taken off the end of open->arguments. */
struct single_call begun_call_end(const struct begun_calls *open, const struct begun_call *call,
				  const struct event_batch *batch, struct event event);

struct call_list {
	VEC(struct single_call) calls; /* in the order in which they ended */
	uint64_t room; /* in calls; those with long values count as several */
	uint64_t always_ns; /* calls this long stay, room or not */
	uint64_t shortest_ns; /* it has every call of this length or more, and wants no other */
	uint64_t used, next_trim;
};

struct call_list call_list_of(uint64_t room, uint64_t always_ns);
void call_list_add(struct call_list *list, const struct single_call *call);
/* Makes it fit its room. Until then it may hold twice as much. */
void call_list_trim(struct call_list *list);
void call_list_free(struct call_list *list);

/* How the page knows functions and times. */
struct call_naming {
	struct selection *selection;
	uint32_t *label_of_arc; /* of those that the overview met */
	uint64_t origin_ns;
};

/* Appends the text of a call's arguments or result. */
void pack_put_values(struct pack_column *column, struct payload values,
		     const struct call_naming *naming);

/* Consecutive calls of a list, all of one task, and the stretch that they were taken from. */
struct call_stretch {
	const struct single_call *calls;
	size_t count;
	uint64_t from_ns, to_ns;
	uint64_t ended; /* calls in all, listed or not */
};

byte_vec call_stretch_pack(const struct call_stretch *stretch, const struct call_naming *naming);
