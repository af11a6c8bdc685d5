/*
 * Stops processes for a moment, and has their guests attach, switch or detach: see
 * utils/protocol/control.h. What goes in and comes out holds no pointers but those of its arrays,
 * so that another process can do the work.
 */
#pragma once

#include "utils/protocol/control.h"
#include "utils/record/clock.h"
#include "utils/record/rebuild/open_calls.h"

enum intervention_kind {
	/* These are for the first of `pids`. This one clears up after a dead recorder, and loads.
	 */
	INTERVENTION_PREPARE,
	INTERVENTION_ATTACH,
	/* These are for every process that has the session. */
	INTERVENTION_SWITCH_ON,
	INTERVENTION_SWITCH_OFF,
	INTERVENTION_DETACH,
};

/* A planned module, and how to tell that it is still the same. */
struct checked_module {
	struct planned_module planned;
	uint64_t dynamic;
	uint64_t inode;
};

struct intervention {
	struct intervention_terms {
		enum intervention_kind kind;
		uint32_t session_name;
		uint64_t since; /* any guest but `pids` has started since: see proc_start_time() */
		struct trace_clock clock;
		char library[SESSION_PATH_SIZE];
		/* For INTERVENTION_ATTACH. */
		uint64_t loader;
		bool wraps_locks;
		char name_as_run[SESSION_NAME_SIZE];
		char assignment[128];
	} terms;
	u32_vec pids;
	VEC(struct checked_module) modules;
};

struct intervention_result {
	uint64_t longest_pause_ns;
	struct stopped_threads stopped; /* of the processes whose hooks went in */
};

/*
 * Goes on to the other processes after a failure. The calling thread should end soon after one,
 * since it may still hold a thread that would not stop. The code is ESTALE if the plans are out of
 * date.
 */
struct error *intervene(const struct intervention *intervention,
			struct intervention_result *result);
void intervention_result_free(struct intervention_result *result);
#define AUTO_INTERVENTION_RESULT __attribute__((cleanup(intervention_result_free)))
