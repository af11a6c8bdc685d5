/* Builds a call tree from one trace's events. */
#pragma once

#include "utils/profile/tree/call_tree.h"
#include "utils/profile/tree/labels.h"
#include "utils/trace/names.h"
#include "utils/trace/samples/stored.h"

/* Gives each arc of a trace its label, when first asked. */
struct arc_labels {
	struct labels *labels;
	const struct catalog *catalog;
	struct names *names;
	uint32_t *by_arc; /* NO_INDEX until asked */
	bool keeps_overloads; /* by_arc then holds functions, and the nodes need relabelling */
	struct map variants; /* process and function -> variant + 1 */
};

void arc_labels_init(struct arc_labels *arcs, struct labels *labels, const struct catalog *catalog,
		     struct names *names);
void arc_labels_free(struct arc_labels *arcs);
uint32_t arc_label(struct arc_labels *arcs, uint32_t arc);

/*
 * A sink that adds a task's calls below `root`, as if they had happened `weight` times. The time of
 * a frame of HIDDEN_ARC is nobody's self time.
 */
struct event_sink *call_tree_sink(struct call_tree *tree, uint32_t root, uint32_t task,
				  struct arc_labels *arcs, uint64_t weight);
/* Counted calls have no paths. This shares them among their callers' nodes, by time. True if some
 * had more than one to go to. */
bool call_tree_add_counted(struct call_tree *tree, struct arc_labels *arcs,
			   const counted_calls_vec *counted, uint64_t weight);
