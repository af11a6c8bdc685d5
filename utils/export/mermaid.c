/*
 * The call tree as a Mermaid flowchart. As with uftrace, it comes in a page that loads Mermaid from
 * its CDN, and a node's id is its depth and its place in preorder.
 */
#include <ctype.h>
#include <inttypes.h>

#include "utils/export/markup.h"
#include "utils/export/viewers.h"

/* Mermaid's own entities keep a name from being read as syntax, Markdown or HTML. */
static void write_name(const char *name, FILE *out)
{
	for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
		bool inside_word = *at == '_' && at > (const unsigned char *)name &&
				   isalnum(at[-1]) && isalnum(at[1]);
		if (*at >= 0x80 || isalnum(*at) || *at == ' ' || inside_word)
			putc(*at, out);
		else
			fprintf(out, "#%d;", *at);
	}
}

static void write_node(const struct call_summary *summary, uint32_t node, uint32_t depth,
		       uint32_t id, FILE *out)
{
	const struct call_node *source = &summary->tree->nodes.items[node];
	fprintf(out, "%" PRIu32 "_%" PRIu32 "[\"", depth, id);
	write_name(labels_name(&summary->labels, source->label), out);
	fputs("\"]", out);
}

void mermaid_write(struct call_summary *summary, FILE *out)
{
	const char *title = call_summary_title(summary);
	fputs("<!DOCTYPE html>\n<html>\n<meta charset=\"utf-8\">\n<h2>Function Call Graph for ",
	      out);
	markup_write_text(title, strlen(title), out);
	fputs("</h2>\n<div class=\"mermaid\">\nflowchart TB\n", out);

	const struct call_tree *tree = summary->tree;
	AUTO_FREE uint32_t *ids = NEW_ARRAY(uint32_t, tree->nodes.count);
	uint32_t root = call_tree_root(tree), count = 0;
	for (struct call_walk at = call_walk_below(tree, root); at.node; call_walk_next(&at)) {
		uint32_t node = at.node, parent = at.nodes[node].parent;
		ids[node] = ++count;
		fputs("  ", out);
		write_node(summary, parent, at.depth - 1, ids[parent], out);
		fprintf(out, " -->|%" PRIu64 "| ", tree->nodes.items[node].calls);
		write_node(summary, node, at.depth, ids[node], out);
		fputs(";\n", out);
	}
	fputs("</div>\n"
	      "<script src=\"https://cdn.jsdelivr.net/npm/mermaid@11/dist/mermaid.min.js\"></script>\n"
	      "<script>mermaid.initialize({ maxTextSize: 1e9, maxEdges: 1e9, "
	      "flowchart: { useMaxWidth: false } });</script>\n</html>\n",
	      out);
}
