/* Finds single calls in a selection: a slow one, and a typical one. */
#pragma once

#include "utils/trace/selection.h"

/*
 * A flag for each function, to free: whether a pattern of `text` names it or another of its name.
 * Warns, naming `option`, of those that match nothing.
 */
struct error *calls_match(const struct selection *selection, const char *text, const char *option,
			  bool **is_wanted);

struct found_call {
	uint64_t start;
	uint64_t end;
	uint32_t task;
	uint32_t function;
	bool never_returned;
	bool is_continuation; /* after a fork, a fiber's switch or attaching */
};

struct call_ranking {
	uint64_t count; /* of all the wanted calls that were timed, and their continuations */
	uint64_t continuations;
	uint64_t untimed; /* throttling only counted these */
	/* The rest only if there are `nth` calls. */
	struct found_call chosen;
	uint64_t namesakes; /* it, and the other calls of its name */
	struct found_call typical; /* their median; past a million, that of a random million */
	bool has_switches; /* whether any thread is seen to leave the processor */
};

/* `nth` is 1 for the longest. Of two that are as long, the earlier comes first. */
struct error *calls_rank(struct selection *selection, const bool *is_wanted, uint64_t nth,
			 struct call_ranking *out);
