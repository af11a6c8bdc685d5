/* The options that every reader of traces takes: which inputs, and which of their calls. */
#pragma once

#include <stdio.h>

#include "cmds/options/filter.h"
#include "utils/libtracer/library.h"
#include "utils/profile/load.h"

#define DEFAULT_TRACE_DIRECTORY "tracer.data"

struct reading_options {
	profile_input_vec inputs;
	uint64_t next_weight; /* of a --weight whose input has not come yet; else 0 */
	struct selection_options selection;
};

/* All for a struct reading_options: -d once, -d with --weight, and -r with --tid. */
extern const struct option_spec single_input_rows[], merged_input_rows[], extent_rows[];

/* The parser of -d, for a command that takes its inputs as operands too. */
option_parser reading_add_input;

#define SELECTION_GROUPS(offset) \
	FILTER_GROUP((offset) + offsetof(struct reading_options, selection.filter)), \
	{ \
		"Times and threads", extent_rows, offset \
	}
/* For a command's list of groups, given where its struct reading_options lies. */
#define READING_GROUPS(offset) { "Input", single_input_rows, offset }, SELECTION_GROUPS(offset)
#define MERGING_GROUPS(offset) { "Input", merged_input_rows, offset }, SELECTION_GROUPS(offset)

/*
 * Leaves at least one input in options->inputs. The default is tracer.data, or uftrace.data where
 * only that exists.
 */
struct error *reading_settle_inputs(struct reading_options *options);
/* The same, and refuses a second input. */
struct error *reading_settle_single_input(struct reading_options *options, const char *command);

/* For a command that needs only sums: settles the inputs and merges them. */
struct error *reading_load_profile(struct reading_options *options,
				   struct profile_load_options loading, struct profile **out);
/* Whether the input has every call, and not just sums. Nothing is logged. */
bool reading_finds_calls(const char *path);
/* Opens one input and selects from it. Fails unless it has calls, saying that `command` needs them.
 */
struct error *reading_select(const struct reading_options *options, const char *path,
			     unsigned selection_flags, const char *command,
			     struct tracer_calls **out);
/* The same for a command that reads a single trace, after settling which. */
struct error *reading_open(struct reading_options *options, unsigned selection_flags,
			   const char *command, struct tracer_calls **out);

/* " -d DIR" for a suggested command, or "" if that is the default. To be freed. */
char *directory_option_text(const char *directory);
/* Names the `replay` that shows one thread from `start` to `end`, after all that `out` has had. */
void reading_suggest_replay(const struct reading_options *options, FILE *out, const char *purpose,
			    int32_t tid, uint64_t start, uint64_t end);
