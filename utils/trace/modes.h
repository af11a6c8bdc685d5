/* The modes of recording, and what a trace made in each holds. */
#pragma once

enum trace_content {
	HOLDS_CALLS,
	HOLDS_FIRST_CALLS, /* events too, but only one call of each function */
	HOLDS_PROFILE, /* a section, and no events */
};

/* A mode is a row here and utils/record/mode/NAME.c. The first is the default. */
#define TRACE_MODES(ROW) \
	ROW(trace, HOLDS_CALLS) \
	ROW(profile, HOLDS_PROFILE) \
	ROW(first, HOLDS_FIRST_CALLS) \
	ROW(blocks, HOLDS_PROFILE)
