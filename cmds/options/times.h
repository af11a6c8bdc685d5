/* --times, and the line that says what a view's times are. */
#pragma once

#include "cmds/options/reading.h"

/* For a struct reading_options. */
extern const struct option_spec times_rows[];
#define TIMES_GROUP(offset) \
	{ \
		"Times and threads", times_rows, offset \
	}

/* Own and measured times do not add up. Chooses the latter unless every input, and `other` if it is
 * given, has both. */
void times_settle(struct reading_options *reading, const char *other);

/* The inputs as one profile of own times, for a view of its samples. No filter applies to those. */
struct error *times_load_samples(struct reading_options *reading, const char *purpose,
				 struct profile **out);

/*
 * Says what the sums of these inputs leave out, if that is much. `waiters` names the functions that
 * waited longest, or is NULL.
 */
void times_explain(const profile_input_vec *inputs, bool are_own, const char *waiters);
