/*
 * Makes the hooks dormant while tracing is off (utils/protocol/dormancy.h). Where ptrace is to be
 * had and no function has to be seen, it then takes them out until a signal switches tracing on.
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
	uint32_t dormancy_count;
};

/* Whether the options can ever lead to that. Modules have to be patched with a way back. */
bool switching_is_foreseen(const struct filter_rules *rules);
/* Throws the switches for the signals that have come. */
void switching_take_signals(struct switching *switching);
/* Call it after the filter has advanced. */
void switching_advance(struct switching *switching, const struct filter_rules *rules);
