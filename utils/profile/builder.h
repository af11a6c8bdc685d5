/*
 * Turns events into a profile, for the recorder's --mode=profile and for readers of a full trace.
 * Its memory depends on the code that ran and the tasks that are alive, not on the number of
 * events. For one thread.
 */
#pragma once

#include "utils/profile/profile.h"
#include "utils/trace/samples/own_times.h"

struct profile_builder;

/*
 * `catalog` is the one that the events refer to, and may grow. `contents` is what the events can
 * tell and the profile is to hold: any of PROFILE_COUNTS, PROFILE_TIMES, PROFILE_CALLS,
 * PROFILE_SEQUENCES and PROFILE_CONTEXTS.
 */
struct profile_builder *profile_builder_new(const struct catalog *catalog, unsigned contents);
/* For the events that come out of `own`, which must outlive it. */
struct profile_builder *profile_builder_for_own_times(const struct catalog *catalog,
						      unsigned contents,
						      const struct own_times *own);
/* Finish every sink first. */
void profile_builder_free(struct profile_builder *builder);
DEFINE_AUTO(profile_builder_free, struct profile_builder *)

struct event_sink *profile_builder_task_sink(struct profile_builder *builder, uint32_t task);
/* Takes the calls that were only counted, and with own times the places of ticks. */
void profile_builder_add_sample(struct profile_builder *builder, const struct sample *sample);
/* Takes a call that had no event. The task's sink must not have finished. */
void profile_builder_add_first_call(struct profile_builder *builder, uint32_t task,
				    uint32_t function, uint64_t time);
/* Takes the time of a SAMPLE_UNTIMED whose thread has no sink. */
void profile_builder_add_lone_time(struct profile_builder *builder, const struct sample *sample);

/*
 * A new profile of everything so far. Event times are multiplied by `ns_per_tick`. A call that is
 * still open ends at its task's last event.
 */
struct profile *profile_builder_snapshot(const struct profile_builder *builder, double ns_per_tick);
