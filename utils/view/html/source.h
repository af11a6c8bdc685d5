/* The hottest functions' lines with their times, as `tracer annotate` gives them (page/source.js).
 */
#pragma once

#include "utils/view/html/data.h"

/*
 * The samples in a selection's range and threads, with no walk of its events: a function's self
 * time is only what its samples stand for. NULL if other filters leave calls out, which samples
 * cannot.
 */
struct profile *source_samples_of(const struct selection *selection);

/* Changes the self times in `samples` to the summary's. Gives how many functions got source text.
 */
size_t source_add_to_page(struct html_data *data, struct call_summary *summary,
			  struct profile *samples, enum demangle_mode demangle);
