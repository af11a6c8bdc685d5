/*
 * The formats that other programs show: one file for each. They leave a failure to write in the
 * stream's error flag.
 */
#pragma once

#include <stdio.h>

#include "utils/libtracer/library.h"
#include "utils/profile/tree/summary.h"

/* From a summary with one root. These take one with no paths, too. */
void graphviz_write(struct call_summary *summary, FILE *out);
void mermaid_write(struct call_summary *summary, FILE *out);
void callgrind_write(struct call_summary *summary, FILE *out);

/* These spell out stacks: give them a tree from call_tree_fold_recursion() if it makes one. */

/* A stack's number is its self time in periods, or for a period of 0 its calls. */
void folded_write(const struct call_summary *summary, uint64_t period_ns, FILE *out);
/*
 * The smallest power of ten from 1 us up that keeps the run within a million samples; 0 with no
 * times.
 */
uint64_t folded_default_period_ns(const struct call_summary *summary);
struct error *pprof_write(const struct call_summary *summary, FILE *out);
void svg_write(struct call_summary *summary, FILE *out);

/* From the events themselves. */

struct event_format_options {
	bool no_args;
	uint64_t max_size; /* Perfetto's, in bytes; 0 for no limit */
};

struct error *listing_write(struct selection *selection, const struct event_format_options *options,
			    FILE *out);
struct error *chrome_write(struct selection *selection, const struct event_format_options *options,
			   FILE *out);
/* Leaves out the shortest calls if it must to fit, and logs a notice of that. */
struct error *perfetto_write(struct selection *selection,
			     const struct event_format_options *options, FILE *out);

/* From calls that were selected with SELECT_FOR_BATCHES. */
struct error *jsonl_write(struct tracer_calls *calls, const struct event_format_options *options,
			  FILE *out);
