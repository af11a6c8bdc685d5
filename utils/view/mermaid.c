/*
 * The call tree as a Mermaid flowchart. As with uftrace, it comes in a page that loads Mermaid from
 * its CDN, and a node's id is its depth and its place in the order of first calls.
 */
#include <ctype.h>
#include <inttypes.h>

#include "utils/view/embed.h"
#include "utils/view/markup.h"
#include "utils/view/viewers.h"

EMBED(mermaid_script, PAGE_FILE("mermaid.js"));

/* Whether the character would end a label, or start a tag, an entity or a Markdown string. */
static bool is_syntax(const unsigned char *at)
{
	if (*at == '<')
		return isalpha(at[1]) || (at[1] && strchr("/!?", at[1]));
	if (*at == '&' || *at == '#')
		return isalnum(at[1]) || at[1] == '#';
	return *at == '"' || *at == '`';
}

/* All else stays as uftrace writes it, and the page's script keeps Mermaid from styling it. */
static void write_name(const char *name, FILE *out)
{
	for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
		if (is_syntax(at))
			fprintf(out, "#%d;", *at);
		else
			putc(*at, out);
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

static int compare_first_calls(const void *left, const void *right, void *tree)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	return COMPARE(call_tree_rank(tree, a), call_tree_rank(tree, b)) ?: COMPARE(a, b);
}

/* By node. The root's is 0. */
static uint32_t *number_nodes(const struct call_tree *tree)
{
	AUTO_VEC u32_vec nodes = { 0 };
	for (uint32_t node = 1; node < tree->nodes.count; node++)
		if (tree->nodes.items[node].parent)
			VEC_PUSH(&nodes, node);
	if (nodes.count)
		qsort_r(nodes.items, nodes.count, sizeof(uint32_t), compare_first_calls,
			(void *)tree);
	uint32_t *ids = NEW_ARRAY(uint32_t, tree->nodes.count);
	for (uint32_t at = 0; at < nodes.count; at++)
		ids[nodes.items[at]] = at + 1;
	return ids;
}

void mermaid_write(struct call_summary *summary, FILE *out)
{
	const char *title = call_summary_title(summary);
	fputs("<!DOCTYPE html>\n<html>\n<meta charset=\"utf-8\">\n<h2>Function Call Graph for ",
	      out);
	markup_write_text(title, strlen(title), out);
	fputs("</h2>\n<style>.node { cursor: pointer } #calls { white-space: pre }</style>\n"
	      "<p id=\"controls\" hidden><button id=\"whole\">Whole graph</button>\n"
	      "<label>Levels: <input id=\"depth\" type=\"number\" min=\"1\" placeholder=\"all\"></label>\n"
	      "Click a function to see only what it calls.</p>\n"
	      "<div id=\"chart\"></div>\n<div id=\"calls\" class=\"mermaid\">\nflowchart TB\n",
	      out);

	const struct call_tree *tree = summary->tree;
	AUTO_FREE uint32_t *ids = number_nodes(tree);
	uint32_t root = call_tree_root(tree);
	for (struct call_walk at = call_walk_below(tree, root); at.node; call_walk_next(&at)) {
		uint32_t node = at.node, parent = at.nodes[node].parent;
		fputs("  ", out);
		write_node(summary, parent, at.depth - 1, ids[parent], out);
		fprintf(out, " -->|%" PRIu64 "| ", tree->nodes.items[node].calls);
		write_node(summary, node, at.depth, ids[node], out);
		fputs(";\n", out);
	}
	fprintf(out,
		"</div>\n"
		"<script src=\"https://cdn.jsdelivr.net/npm/mermaid@11/dist/mermaid.min.js\"></script>\n"
		"<script>\n%s</script>\n</html>\n",
		mermaid_script);
}
