/*
 * The call graph in the Callgrind format, for callgrind_annotate and KCachegrind. They take a
 * function's inclusive cost to be the sum over the calls to it, so a call inside another call of
 * the same function costs nothing here, and the program itself calls the outermost frames.
 */
#include <inttypes.h>

#include "utils/view/viewers.h"

struct callgrind_writer {
	const struct labels *labels;
	struct string_map modules, files;
	bool *is_named; /* by label */
	FILE *out;
};

/* A name goes with its number once; afterwards the number stands for it. */
static void write_path(struct callgrind_writer *writer, const char *key, struct string_map *known,
		       const char *path)
{
	uint64_t *number = &string_map_at(known, path)->value;
	if (*number) {
		fprintf(writer->out, "%s=(%" PRIu64 ")\n", key, *number);
		return;
	}
	*number = known->entries.count;
	fprintf(writer->out, "%s=(%" PRIu64 ") %s\n", key, *number, path);
}

/* Returns the function's line. */
static uint32_t write_function(struct callgrind_writer *writer, uint32_t label, bool is_callee)
{
	const struct label *function = &writer->labels->all.items[label];
	write_path(writer, is_callee ? "cob" : "ob", &writer->modules,
		   labels_module(writer->labels, label));
	write_path(writer, is_callee ? "cfi" : "fl", &writer->files,
		   function->source_path ?: "???");
	fprintf(writer->out, "%s=(%" PRIu32 ")", is_callee ? "cfn" : "fn", label + 1);
	if (!writer->is_named[label])
		fprintf(writer->out, function->is_root ? " [%s]" : " %s", function->name);
	writer->is_named[label] = true;
	putc('\n', writer->out);
	return function->source_line;
}

void callgrind_write(struct call_summary *summary, FILE *out)
{
	const struct call_graph *graph = call_summary_graph(summary);
	AUTO_VEC u32_vec edges = { 0 };
	AUTO_VEC u32_vec starts = { 0 };
	call_graph_group_edges(graph, &edges, &starts);
	AUTO_FREE bool *is_named = NEW_ARRAY(bool, graph->functions.count);
	struct callgrind_writer writer = { &summary->labels, .is_named = is_named, .out = out };

	uint64_t all_ns = 0;
	VEC_FOR_EACH (function, &graph->functions)
		all_ns += function->self_ns;
	fprintf(out,
		"# callgrind format\nversion: 1\ncreator: tracer\ncmd: %s\npositions: line\n"
		"event: ns : Time in nanoseconds\nevents: ns\nsummary: %" PRIu64 "\n",
		*summary->command ? summary->command : call_summary_title(summary), all_ns);

	for (uint32_t label = 0; label < graph->functions.count; label++) {
		putc('\n', out);
		uint32_t line = write_function(&writer, label, false);
		fprintf(out, "%" PRIu32 " %" PRIu64 "\n", line,
			graph->functions.items[label].self_ns);
		for (uint32_t at = starts.items[label]; at < starts.items[label + 1]; at++) {
			const struct call_edge *edge = &graph->edges.items[edges.items[at]];
			uint32_t callee_line = write_function(&writer, edge->callee, true);
			/* Readers take the cost after calls=0 for the caller's own. */
			fprintf(out, "calls=%" PRIu64 " %" PRIu32 "\n%" PRIu32 " %" PRIu64 "\n",
				MAX(edge->calls, 1), callee_line, line, edge->outermost_ns);
		}
	}
	string_map_free(&writer.modules);
	string_map_free(&writer.files);
}
