/* Prints the stacks that lead to a function. */
#include <inttypes.h>

#include "cmds/graph/print.h"

void print_backtraces(const struct call_summary *summary, const u32_vec *calls,
		      const struct graph_style *style)
{
	const struct call_node *nodes = summary->tree->nodes.items;
	size_t most_frames = summary->has_paths ? SIZE_MAX : 2;
	AUTO_VEC u32_vec stack = { 0 };
	fputs("=============== BACKTRACE ===============\n", style->out);
	for (size_t index = 0; index < calls->count; index++) {
		const struct call_node *call = &nodes[calls->items[index]];
		fprintf(style->out, " backtrace #%zu: hit %" PRIu64 ", time %s\n", index,
			call->calls, duration_text(call->total_ns, style->in_color).text);
		for (; call->parent && stack.count < most_frames; call = &nodes[call->parent])
			VEC_PUSH(&stack, call - nodes);
		for (size_t level = 0; stack.count; level++) {
			const struct label *label =
				call_node_label(summary->tree, VEC_POP(&stack), &summary->labels);
			fprintf(style->out, "   [%zu] %s (%#" PRIx64 ")\n", level, label->name,
				label->address);
		}
		putc('\n', style->out);
	}
}
