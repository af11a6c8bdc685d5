/* For outputs with a budget: the calls that are long enough to keep. */
#pragma once

#include "utils/trace/selection.h"

/* Walks the selection task by task, without placeholders and frames shorter than `shortest_ns`. */
struct error *walk_long_frames(struct selection *selection, uint64_t shortest_ns,
			       struct walk_visitor *visitor);
