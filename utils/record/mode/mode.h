/* A mode of recording: how the program is instrumented, and what becomes of its events. */
#pragma once

#include "utils/plan/planner.h"
#include "utils/profile/profile.h"
#include "utils/protocol/session.h"
#include "utils/record/clock.h"
#include "utils/trace/format/writer.h"

/* What a mode works with during one recording. */
struct collector {
	struct catalog *catalog;
	struct trace_writer *writer;
	struct planner *planner;
	const struct trace_clock *clock;
	const struct session *session;
	uint64_t sample_period_ns; /* 0 if no timer runs */
	bool samples_kernel;
	void *state; /* the mode's own */
	const char *gap; /* the mode may say here what its profile lacks */
};

struct record_mode {
	const char *name;
	enum instrumentation instrumentation;
	bool throttles; /* unless asked not to */
	const char *next_command; /* what `record` suggests */
	/* These three are optional. The first fails for rules that the mode cannot follow. */
	struct error *(*check)(const struct filter_rules *rules);
	void (*open)(struct collector *collector);
	void (*close)(struct collector *collector);
	struct event_sink *(*task_sink)(struct collector *collector, uint32_t task);
	/* NULL if the mode has no times. A task that gets samples need not have a sink. */
	void (*take_sample)(struct collector *collector, uint32_t task,
			    const struct sample *sample);
	/* Optional: a counted call that may be the function's first. The task still has its sink.
	 */
	void (*take_first_call)(struct collector *collector, uint32_t task, uint32_t function,
				uint64_t time);
	/* For a mode with HOLDS_PROFILE: all that has run so far. The second is optional. */
	struct profile *(*profile)(struct collector *collector, bool is_last);
	struct profile *(*own_profile)(struct collector *collector);
};

#define DECLARE_MODE(name, content) extern const struct record_mode name##_mode;
TRACE_MODES(DECLARE_MODE)

static inline enum trace_content record_mode_content(const struct record_mode *mode)
{
	enum trace_content content = HOLDS_CALLS;

	trace_content_of_mode(mode->name, &content);
	return content;
}
