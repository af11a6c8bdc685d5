/* --signal: the signals by which the program's user switches tracing. */
#pragma once

#include "utils/base/error.h"
#include "utils/protocol/session.h"
#include "utils/trace/filter/filter.h"

/* Zeroed, it has none. */
struct signal_triggers {
	uint32_t actions[SIGNAL_LIMIT]; /* by number less 1: an enum action_flag, or 0 */
	uint64_t signals; /* as in struct signal_log */
	uint32_t taken_count;
};

/* Adds "SIGNAL@ACTION;SIGNAL@ACTION". */
struct error *signal_triggers_parse(struct signal_triggers *triggers, const char *text);
/* Throws the switches for the signals that have come since the last call. */
void signal_triggers_apply(struct signal_triggers *triggers, struct signal_log *log,
			   struct filter *filter);
