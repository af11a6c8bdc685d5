/* The flame graph of a summary's times. */
#include <inttypes.h>
#include <xxhash.h>

#include "utils/view/flame.h"
#include "utils/view/viewers.h"

struct time_painter {
	struct flame_painter painter;
	const struct call_summary *summary;
};

static struct flame_frame paint(const struct flame_painter *painter, uint32_t index)
{
	const struct call_summary *summary =
		CONTAINER_OF(painter, struct time_painter, painter)->summary;
	const struct call_node *nodes = summary->tree->nodes.items, *node = &nodes[index];
	const struct label *label = &summary->labels.all.items[node->label];
	uint64_t all_ns = nodes[call_tree_root(summary->tree)].total_ns;
	unsigned shade = XXH3_64bits(label->name, label->name_length) % 90;

	/* The program's own functions are warm, and the rest cool. */
	return (struct flame_frame){
		label->name,
		format_string("%" PRIu64 " ns, %.2f%%, calls: %" PRIu64, node->total_ns,
			      100 * (double)node->total_ns / (double)MAX(all_ns, 1), node->calls),
		label->in_program ? 0xf58a60 + (shade << 8) : 0x80cfa0 + shade
	};
}

void svg_write(struct call_summary *summary, FILE *out)
{
	AUTO_FREE char *title = format_string("Flame graph of %s", call_summary_title(summary));
	struct time_painter painter = { { paint }, summary };

	flame_write(summary->tree, title, &painter.painter, out);
}
