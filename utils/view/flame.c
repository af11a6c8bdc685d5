#include "utils/view/flame.h"

#include <inttypes.h>

#include "utils/view/markup.h"

/* In pixels. */
#define WIDTH 1200
#define MARGIN 10
#define HEADING_HEIGHT 40
#define ROW_HEIGHT 16
#define LETTER_WIDTH 7.3
#define NARROWEST_FRAME 0.1

struct box {
	uint32_t node;
	uint32_t depth;
	uint64_t left_ns;
};

typedef VEC(struct box) box_vec;

/* Returns the depth of the deepest box. */
static uint32_t lay_out(const struct call_tree *tree, double scale, box_vec *boxes)
{
	const struct call_node *nodes = tree->nodes.items;
	VEC_PUSH(boxes, { .node = call_tree_root(tree) });
	for (size_t at = 0; at < boxes->count; at++) {
		struct box box = boxes->items[at];
		for (uint32_t child = nodes[box.node].first_child; child;
		     child = nodes[child].next_sibling) {
			if ((double)nodes[child].total_ns * scale >= NARROWEST_FRAME)
				VEC_PUSH(boxes, { child, box.depth + 1, box.left_ns });
			box.left_ns += nodes[child].total_ns;
		}
	}
	return VEC_LAST(boxes).depth;
}

/* As much of the name as fits, cut between characters. */
static void write_caption(const char *name, double width, FILE *out)
{
	size_t length = 0;
	for (int room = (int)((width - 6) / LETTER_WIDTH); name[length] && room > 1; room--)
		for (length++; (name[length] & 0xc0) == 0x80;)
			length++;
	markup_write_text(name, length, out);
	if (name[length])
		fputs("…", out);
}

static void write_frame(struct flame_frame frame, double x, uint32_t y, double width, FILE *out)
{
	fputs("<g><title>", out);
	markup_write_text(frame.name, strlen(frame.name), out);
	fputs(" (", out);
	markup_write_text(frame.numbers, strlen(frame.numbers), out);
	fputs(")</title>", out);
	free(frame.numbers);
	fprintf(out,
		"<rect x=\"%.2f\" y=\"%" PRIu32 "\" width=\"%.2f\" height=\"%d\" rx=\"2\" "
		"fill=\"#%06" PRIx32 "\"/>",
		x, y, width, ROW_HEIGHT - 1, frame.color);
	if (width > 4 * LETTER_WIDTH) {
		fprintf(out, "<text x=\"%.2f\" y=\"%" PRIu32 "\">", x + 3, y + ROW_HEIGHT - 4);
		write_caption(frame.name, width, out);
		fputs("</text>", out);
	}
	fputs("</g>\n", out);
}

void flame_write(const struct call_tree *tree, const char *title,
		 const struct flame_painter *painter, FILE *out)
{
	const struct call_node *nodes = tree->nodes.items;
	uint64_t all_ns = nodes[call_tree_root(tree)].total_ns;
	double scale = (WIDTH - 2 * MARGIN) / (double)MAX(all_ns, 1);
	AUTO_VEC box_vec boxes = { 0 };
	uint32_t deepest = lay_out(tree, scale, &boxes);
	uint32_t height = HEADING_HEIGHT + (deepest + 1) * ROW_HEIGHT + MARGIN;

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" PRIu32 "\" "
		"viewBox=\"0 0 %d %" PRIu32 "\" font-family=\"monospace\" font-size=\"12\">\n"
		"<style>g:hover rect { stroke: black }</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
		"<text x=\"%d\" y=\"24\" font-size=\"16\" text-anchor=\"middle\">",
		WIDTH, height, WIDTH, height, WIDTH / 2);
	markup_write_text(title, strlen(title), out);
	fputs("</text>\n", out);
	VEC_FOR_EACH (box, &boxes) {
		const struct call_node *node = &nodes[box->node];
		write_frame(painter->paint(painter, box->node),
			    MARGIN + (double)box->left_ns * scale,
			    HEADING_HEIGHT + (deepest - box->depth) * ROW_HEIGHT,
			    (double)node->total_ns * scale, out);
	}
	fputs("</svg>\n", out);
}
