/* What the viewers know of their inputs: the call tree, and the run info that heads a page. */
#pragma once

#include "utils/profile/profile.h"
#include "utils/profile/tree/call_graph.h"
#include "utils/profile/tree/labels.h"
#include "utils/trace/selection.h"

/* Which calls share a root. */
enum call_grouping {
	GROUP_ALL,
	GROUP_BY_PROGRAM,
	GROUP_BY_IMAGE, /* exec starts an image; a forked child stays in its parent's */
};

struct call_root {
	uint32_t node;
	uint64_t session; /* tells the images of one program apart */
};

struct call_summary {
	enum call_grouping grouping;
	struct labels labels;
	struct call_tree *tree;
	VEC(struct call_root) roots; /* oldest first; one at least after call_summary_finish() */
	struct call_graph *graph; /* see call_summary_graph() */
	bool has_paths; /* if not, the tree is call_graph_spanning_tree() */
	bool has_times; /* if not, they are all 0 */
	bool has_own_times;
	char *command; /* of the first input, safe for a terminal; "" if unknown */
	char *recorder; /* its name and version, likewise */
	uint64_t duration_ns;
	uint64_t elapsed_ns; /* of the whole runs, traced or not */
	uint64_t thread_count;
	struct string_map root_by_program; /* -> position in `roots` + 1 */
};

/* `details` are the tree's. More than one trace needs DETAIL_FIRST. */
struct call_summary *call_summary_new(enum call_grouping grouping, unsigned details);
void call_summary_free(struct call_summary *summary);
DEFINE_AUTO(call_summary_free, struct call_summary *)

/* The flags to open a selection with, for the totals to be `report`'s. */
#define SELECT_FOR_SUMMARY (SELECT_SCHEDULE_AS_CALLS | SELECT_PLACEHOLDERS | SELECT_OWN_TIMES)

/* Add any number of traces, then finish. */
struct error *call_summary_add_trace(struct call_summary *summary, struct selection *selection,
				     uint64_t weight);
void call_summary_finish(struct call_summary *summary);

/* For a profile with PROFILE_CALLS, which knows callers but no paths. */
struct call_summary *call_summary_of_profile(const struct profile *profile,
					     enum demangle_mode mode);

/* The graph of all roots, made when first asked for. */
const struct call_graph *call_summary_graph(struct call_summary *summary);

/* Appends the nodes below `root` through which a function is called. */
void call_summary_find_calls(const struct call_summary *summary, uint32_t root, uint32_t label,
			     u32_vec *calls);
/* A new tree with that function as its root. `calls` is not empty. */
struct call_tree *call_summary_callees(const struct call_summary *summary, const u32_vec *calls);

/* That of the very function that was called, if the tree keeps it. */
static inline const struct label *call_node_label(const struct call_tree *tree, uint32_t node,
						  const struct labels *labels)
{
	uint32_t variant = tree->details & DETAIL_VARIANT ? tree->variants.items[node] : 0;
	return variant ? &labels->variants.items[variant - 1] :
			 &labels->all.items[tree->nodes.items[node].label];
}

/* The name of the first root. */
static inline const char *call_summary_title(const struct call_summary *summary)
{
	const struct call_tree *tree = summary->tree;
	return labels_name(&summary->labels, tree->nodes.items[summary->roots.items[0].node].label);
}
