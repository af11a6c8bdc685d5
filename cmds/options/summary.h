/* From a command's inputs to the call tree that graph, dump, tui and view show. */
#pragma once

#include "cmds/options/reading.h"
#include "utils/profile/tree/summary.h"

struct summary_request {
	const char *purpose; /* for messages: "graph", "the svg format" */
	enum call_grouping grouping; /* several inputs have no images in common, only programs */
	bool merges_inputs;
	unsigned details; /* enum call_detail */
	bool needs_paths;
	unsigned needs; /* enum profile_content */
	/* Optional. Called with `user` for each trace, once it is open and before it is summed. */
	struct error *(*opened)(const struct tracer_calls *calls, void *user);
	void *user;
};

/*
 * If any input is a profile, the summary has no paths. Otherwise `calls` gets the last input,
 * still open.
 */
struct error *reading_summarise(struct reading_options *options,
				const struct summary_request *request, struct call_summary **out,
				struct tracer_calls **calls);

/* Fails with the remedy unless the trace has times. */
struct error *require_times(const struct selection *selection, const char *purpose);
