/*
 * Takes the hooks out while tracing is off, and puts them back when a signal switches it on. The
 * filter alone makes the trace right, so where ptrace is not to be had the hooks simply stay in.
 */
#pragma once

#include "utils/record/recording.h"
#include "utils/record/target/signal_triggers.h"
#include "utils/record/target/watchdog.h"
#include "utils/record/transport/drain.h"

/* Set the first six fields, and zero the rest. */
struct switching {
	struct session *session;
	struct signal_triggers *triggers;
	struct recording *recording;
	struct drain *drain;
	struct watchdog *watchdog;
	const struct intervention *base;

	uint64_t off_since_ns; /* 0 while tracing is on */
	uint32_t processes_switched; /* session.process_count, when the hooks were last taken out */
	uint64_t earliest_switch; /* in ticks */
};

/* Whether the options can ever lead to that. Modules have to be patched with a way back. */
bool switching_is_foreseen(const struct filter_rules *rules);
/* Throws the switches for the signals that have come. */
void switching_take_signals(struct switching *switching);
/* Call it after the filter has advanced. */
void switching_advance(struct switching *switching, const struct filter_rules *rules);
