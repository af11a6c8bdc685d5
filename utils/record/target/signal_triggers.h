/* --signal: the signals by which the program's user switches tracing. */
#pragma once

#include "utils/base/error.h"
#include "utils/protocol/session.h"
#include "utils/trace/filter/filter.h"

/* Zeroed, it has none. */
struct signal_triggers {
	uint32_t actions[SIGNAL_LIMIT]; /* by number less 1: an enum action_flag, or 0 */
	uint64_t signals; /* as in struct signal_log */
	uint64_t opening_signals;
	uint32_t taken_count;
};

/* Adds "SIGNAL@ACTION;SIGNAL@ACTION". */
struct error *signal_triggers_parse(struct signal_triggers *triggers, const char *text);

struct signal_switch {
	uint64_t time;
	enum action_flag action;
};

typedef VEC(struct signal_switch) signal_switch_vec;

/* Gives the switches for the signals that have come since the last call, in order of time. */
void signal_triggers_take(struct signal_triggers *triggers, struct signal_log *log,
			  signal_switch_vec *switches);
