/* Folded stacks, `main;parse;next 12`, for flamegraph.pl, inferno and speedscope. */
#include <inttypes.h>

#include "utils/view/viewers.h"

#define MOST_SAMPLES 1000000

uint64_t folded_default_period_ns(const struct call_summary *summary)
{
	if (!summary->has_times)
		return 0;
	uint64_t period_ns = NS_PER_US;
	while (period_ns < NS_PER_S && summary->elapsed_ns / period_ns > MOST_SAMPLES)
		period_ns *= 10;
	return period_ns;
}

/* What the callees lose by rounding down goes to the caller, so that widths still add up. */
static uint64_t count_samples(const struct call_tree *tree, uint32_t node, uint64_t period_ns)
{
	const struct call_node *nodes = tree->nodes.items;
	if (!period_ns)
		return nodes[node].calls;
	uint64_t own_ns = call_tree_self_ns(tree, node);
	for (uint32_t child = nodes[node].first_child; child; child = nodes[child].next_sibling)
		own_ns += nodes[child].total_ns % period_ns;
	return own_ns / period_ns;
}

void folded_write(const struct call_summary *summary, uint64_t period_ns, FILE *out)
{
	const struct call_tree *tree = summary->tree;
	AUTO_VEC char_vec stack = { 0 }; /* ";main;parse" */
	AUTO_VEC VEC(size_t) lengths = { 0 }; /* of `stack`, by depth */
	VEC_PUSH(&lengths, 0);
	uint32_t root = call_tree_root(tree);
	for (struct call_walk walk = call_walk_below(tree, root); walk.node;
	     call_walk_next(&walk)) {
		uint32_t node = walk.node;
		lengths.count = walk.depth;
		stack.count = VEC_LAST(&lengths);
		VEC_PUSH(&stack, ';');
		/* The format has no escape for its separator, which Rust's `[u8; 4]` holds. */
		for (const char *at = labels_name(&summary->labels, tree->nodes.items[node].label);
		     *at; at++)
			VEC_PUSH(&stack, *at == ';' ? (char)':' : *at);
		VEC_PUSH(&lengths, stack.count);

		uint64_t samples = count_samples(tree, node, period_ns);
		if (samples) {
			fwrite(stack.items + 1, 1, stack.count - 1, out);
			fprintf(out, " %" PRIu64 "\n", samples);
		}
	}
}
