/* Proves a new binary against the original: that it does the same, and how much less that costs. */
#pragma once

#include "utils/optimise/trial/paired.h"
#include "utils/optimise/trial/stand_in.h"
#include "utils/optimise/trial/work.h"

struct trial {
	struct work_list *list;
	struct written *written;
	const struct target *target;
	struct stand_in *stand_in; /* NULL until trial_check() */
	bool has_differed; /* the new binary has, and that is the error */
	uint64_t round_ns; /* for every timed command on both sides */
};

/*
 * Runs each command twice, to learn what to expect. It fails, before any time goes into a new
 * binary, if a command cannot run or nothing could be proved with it.
 */
struct error *trial_open(struct work_list *list, struct trial *trial);
void trial_close(struct trial *trial);

/* Fails unless every command does with the new binary what it does with the original. */
struct error *trial_check(struct trial *trial, const struct target *target, const char *new_path);

struct timing {
	size_t rounds;
	struct paired_ratio metrics[METRIC_COUNT];
};

/* Checks each of these runs too. For 0 `rounds` it takes as many as fit a fixed time. */
struct error *trial_time(struct trial *trial, size_t rounds, struct timing *timing);

/* What there was to compare beside the status. An empty stream proves little. */
struct compared {
	bool has_stdout, has_stderr;
	size_t files;
};

struct compared trial_compared(const struct trial *trial);
