/* The call graph in Graphviz's DOT language, with each edge once. */
#include <inttypes.h>

#include "utils/view/viewers.h"

/* Graphviz shows a name as a label, where backslashes and entities such as &lt; are special. */
static void write_quoted(const char *text, FILE *out)
{
	putc('"', out);
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			putc('\\', out);
		putc(*text, out);
		if (*text == '&')
			fputs("amp;", out);
	}
	putc('"', out);
}

void graphviz_write(struct call_summary *summary, FILE *out)
{
	const struct labels *labels = &summary->labels;
	const char *title = call_summary_title(summary);
	AUTO_FREE char *root_name = format_string(
		"%s%s", title, labels_find(labels, title) == NO_INDEX ? "" : " (program)");

	fprintf(out, "# version\":\"%s\"\n", summary->recorder);
	fprintf(out, "# command_line \"%s\"\n\ndigraph ", summary->command);
	write_quoted(title, out);
	fputs(" { \n", out);
	const struct call_graph *graph = call_summary_graph(summary);
	VEC_FOR_EACH (edge, &graph->edges) {
		fputs("    ", out);
		const struct label *caller = &labels->all.items[edge->caller];
		write_quoted(caller->is_root ? root_name : caller->name, out);
		fputs(" -> ", out);
		write_quoted(labels_name(labels, edge->callee), out);
		fprintf(out, " [xlabel = \"%" PRIu64 "\"]\n", edge->calls);
	}
	fputs("}\n", out);
}
