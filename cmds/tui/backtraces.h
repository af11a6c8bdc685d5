/*
 * The stacks that lead to a function, as a tree with one chain of nodes for each: the function,
 * its caller and so on outwards. There can be millions, so a chain is short until it is completed.
 */
#pragma once

#include "cmds/graph/fields.h"

struct backtrace_origin {
	uint32_t call; /* the node of the summary's tree that the chain starts from */
	uint32_t frame; /* the one at or above it that this node stands for */
};

struct backtraces {
	const struct call_summary *summary;
	struct call_tree
		tree; /* only links and labels; it takes no call_tree_*() that changes it */
	VEC(struct backtrace_origin) origins; /* by node */
};

/* `calls` are from call_summary_find_calls(). */
struct backtraces *backtraces_new(const struct call_summary *summary, const u32_vec *calls);
void backtraces_free(struct backtraces *self);
/* Completes the chain that `node` is in, or with NO_NODE every chain. This adds nodes. */
void backtraces_complete(struct backtraces *self, uint32_t node);
/* All along a chain, those of the calls that it starts from. */
struct call_figures backtraces_figures(const struct backtraces *self, uint32_t node);
