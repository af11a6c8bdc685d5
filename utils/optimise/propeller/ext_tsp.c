/*
 * Each block starts as a chain of its own. The two chains whose joining gains most are joined, one
 * of them perhaps cut in two, until nothing gains. What remains is laid out by density.
 */
#include "utils/optimise/propeller/ext_tsp.h"

#include "utils/base/map.h"
#include "utils/base/sort.h"
#include "utils/optimise/order/ranking.h"

#define JUMP_WEIGHT 0.1
#define FORWARD_REACH 1024.0
#define BACKWARD_REACH 640.0

/* Trying every cut is quadratic, so longer chains are only joined end to end. */
#define LONGEST_CUT_CHAIN 64
#define LEAST_GAIN 1e-6

struct chain {
	u32_vec blocks;
	u32_vec inner_edges;
	u32_vec outer_edges; /* to or from other chains */
	uint64_t size;
	double count;
	double score; /* of the inner edges */
	uint32_t version; /* rises with each change, which outdates its candidates */
};

enum arrangement { HEAD_OTHER_TAIL, OTHER_TAIL_HEAD, TAIL_HEAD_OTHER, TAIL_OTHER_HEAD };

/* A way to join `other` with `cut`, parted into a head of `head_length` blocks and a tail. */
struct join {
	double gain;
	uint32_t cut;
	uint32_t other;
	uint32_t head_length;
	enum arrangement arrangement;
	uint32_t versions; /* the sum of both chains' */
};

struct layout {
	const struct tsp_graph *graph;
	struct chain *chains;
	uint32_t *chain_of; /* by block, as are these two */
	uint32_t *position; /* in its chain */
	uint64_t *offset; /* from its chain's start */
	VEC(struct join) joins;
	/* Of equal gains the earliest, which keeps the compiler's order. */
	struct ranking best_joins;
};

static double edge_score(uint64_t from_end, uint64_t to, uint64_t count)
{
	if (from_end == to)
		return (double)count;

	double share = to > from_end ? (double)(to - from_end) / FORWARD_REACH :
				       (double)(from_end - to) / BACKWARD_REACH;

	return share < 1 ? JUMP_WEIGHT * (1 - share) * (double)count : 0;
}

enum piece { HEAD, TAIL, OTHER, PIECE_COUNT };

static const enum piece piece_orders[][PIECE_COUNT] = {
	[HEAD_OTHER_TAIL] = { HEAD, OTHER, TAIL },
	[OTHER_TAIL_HEAD] = { OTHER, TAIL, HEAD },
	[TAIL_HEAD_OTHER] = { TAIL, HEAD, OTHER },
	[TAIL_OTHER_HEAD] = { TAIL, OTHER, HEAD },
};

/* What to add to the offsets of each piece's blocks to get their offsets after the join. */
struct shifts {
	uint64_t of[PIECE_COUNT];
};

static struct shifts shifts_for(const struct layout *layout, const struct join *join)
{
	const struct chain *cut = &layout->chains[join->cut];
	uint64_t head_size = join->head_length < cut->blocks.count ?
				     layout->offset[cut->blocks.items[join->head_length]] :
				     cut->size;
	uint64_t sizes[] = { head_size, cut->size - head_size, layout->chains[join->other].size };
	struct shifts shifts = { 0 };
	uint64_t start = 0;

	for (int i = 0; i < PIECE_COUNT; i++) {
		enum piece piece = piece_orders[join->arrangement][i];

		shifts.of[piece] = piece == TAIL ? start - head_size : start;
		start += sizes[piece];
	}
	return shifts;
}

static uint64_t joined_offset(const struct layout *layout, const struct join *join,
			      const struct shifts *shifts, uint32_t block)
{
	enum piece piece = layout->position[block] < join->head_length ? HEAD : TAIL;

	return layout->offset[block] +
	       shifts->of[layout->chain_of[block] == join->other ? OTHER : piece];
}

/* An empty block would make a jump over it look like a fall-through. */
static uint32_t size_of(const struct layout *layout, uint32_t block)
{
	return MAX(layout->graph->blocks.items[block].size, 1);
}

static double joined_score(const struct layout *layout, const struct join *join,
			   const u32_vec *edges)
{
	struct shifts shifts = shifts_for(layout, join);
	double score = 0;

	VEC_FOR_EACH (index, edges) {
		const struct tsp_edge *edge = &layout->graph->edges.items[*index];

		score += edge_score(joined_offset(layout, join, &shifts, edge->from) +
					    size_of(layout, edge->from),
				    joined_offset(layout, join, &shifts, edge->to), edge->count);
	}
	return score;
}

static bool keeps_entry_first(const struct layout *layout, const struct join *join)
{
	enum piece first = piece_orders[join->arrangement][0];

	if (layout->chain_of[0] == join->cut)
		return first == HEAD;
	return layout->chain_of[0] != join->other || first == OTHER;
}

static void try_join(const struct layout *layout, struct join join, const u32_vec *between,
		     struct join *best)
{
	const struct chain *cut = &layout->chains[join.cut];

	if (!keeps_entry_first(layout, &join))
		return;
	join.gain = joined_score(layout, &join, between);
	if (join.head_length < cut->blocks.count)
		join.gain += joined_score(layout, &join, &cut->inner_edges) - cut->score;
	if (join.gain > best->gain)
		*best = join;
}

static void try_cuts(const struct layout *layout, uint32_t cut, uint32_t other,
		     const u32_vec *between, struct join *best)
{
	uint32_t length = layout->chains[cut].blocks.count;
	struct join join = { .cut = cut,
			     .other = other,
			     .head_length = length,
			     .versions =
				     layout->chains[cut].version + layout->chains[other].version };

	try_join(layout, join, between, best);
	if (length > LONGEST_CUT_CHAIN)
		return;
	for (join.head_length = 1; join.head_length < length; join.head_length++)
		for (join.arrangement = 0; join.arrangement < COUNT_OF(piece_orders);
		     join.arrangement++)
			try_join(layout, join, between, best);
}

static uint32_t far_chain(const struct layout *layout, uint32_t chain, uint32_t edge_index)
{
	const struct tsp_edge *edge = &layout->graph->edges.items[edge_index];

	return layout->chain_of[layout->chain_of[edge->from] == chain ? edge->to : edge->from];
}

static int compare_words(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Queues the best join of `chain` with each neighbour from `first_neighbour` on. */
static void queue_joins(struct layout *layout, uint32_t chain, uint32_t first_neighbour)
{
	AUTO_VEC u64_vec by_neighbour = { 0 };
	AUTO_VEC u32_vec between = { 0 };

	VEC_FOR_EACH (edge, &layout->chains[chain].outer_edges)
		VEC_PUSH(&by_neighbour, map_pair(far_chain(layout, chain, *edge), *edge));
	VEC_SORT(&by_neighbour, compare_words);
	for (size_t i = 0; i < by_neighbour.count; between.count = 0) {
		uint32_t neighbour = by_neighbour.items[i] >> 32;
		struct join best = { .gain = LEAST_GAIN };

		while (i < by_neighbour.count && by_neighbour.items[i] >> 32 == neighbour)
			VEC_PUSH(&between, (uint32_t)by_neighbour.items[i++]);
		if (neighbour < first_neighbour)
			continue;
		try_cuts(layout, MIN(chain, neighbour), MAX(chain, neighbour), &between, &best);
		try_cuts(layout, MAX(chain, neighbour), MIN(chain, neighbour), &between, &best);
		if (best.gain > LEAST_GAIN) {
			ranking_set(&layout->best_joins, layout->joins.count, best.gain);
			VEC_PUSH(&layout->joins, best);
		}
	}
}

static void free_chain(struct chain *chain)
{
	VEC_FREE(&chain->blocks);
	VEC_FREE(&chain->inner_edges);
	VEC_FREE(&chain->outer_edges);
}

static void join_blocks(struct layout *layout, const struct join *join, struct chain *joined)
{
	const u32_vec *cut = &layout->chains[join->cut].blocks;
	const u32_vec *other = &layout->chains[join->other].blocks;
	const uint32_t *starts[] = { cut->items, cut->items + join->head_length, other->items };
	size_t lengths[] = { join->head_length, cut->count - join->head_length, other->count };

	for (int i = 0; i < PIECE_COUNT; i++) {
		enum piece piece = piece_orders[join->arrangement][i];

		VEC_APPEND(&joined->blocks, starts[piece], lengths[piece]);
	}
	for (uint32_t i = 0; i < joined->blocks.count; i++) {
		uint32_t block = joined->blocks.items[i];

		layout->chain_of[block] = join->cut;
		layout->position[block] = i;
		layout->offset[block] = joined->size;
		joined->size += size_of(layout, block);
	}
}

static void apply_join(struct layout *layout, const struct join *join)
{
	struct chain *cut = &layout->chains[join->cut], *other = &layout->chains[join->other];
	struct chain joined = {
		.count = cut->count + other->count,
		.score = cut->score + other->score + join->gain,
		.version = cut->version + 1,
	};

	VEC_APPEND(&joined.inner_edges, cut->inner_edges.items, cut->inner_edges.count);
	VEC_APPEND(&joined.inner_edges, other->inner_edges.items, other->inner_edges.count);
	VEC_FOR_EACH (edge, &cut->outer_edges) {
		u32_vec *edges = far_chain(layout, join->cut, *edge) == join->other ?
					 &joined.inner_edges :
					 &joined.outer_edges;

		VEC_PUSH(edges, *edge);
	}
	VEC_FOR_EACH (edge, &other->outer_edges)
		if (far_chain(layout, join->other, *edge) != join->cut)
			VEC_PUSH(&joined.outer_edges, *edge);
	join_blocks(layout, join, &joined);
	free_chain(cut);
	free_chain(other);
	*cut = joined;
	other->version++;
}

static void start_chains(struct layout *layout)
{
	const struct tsp_graph *graph = layout->graph;

	for (uint32_t i = 0; i < graph->blocks.count; i++) {
		VEC_PUSH(&layout->chains[i].blocks, i);
		layout->chains[i].size = size_of(layout, i);
		layout->chains[i].count = (double)graph->blocks.items[i].count;
		layout->chain_of[i] = i;
	}
	/* A block's jump to itself scores the same in any order. */
	for (uint32_t i = 0; i < graph->edges.count; i++) {
		const struct tsp_edge *edge = &graph->edges.items[i];

		if (edge->from != edge->to && edge->count) {
			VEC_PUSH(&layout->chains[edge->from].outer_edges, i);
			VEC_PUSH(&layout->chains[edge->to].outer_edges, i);
		}
	}
	for (uint32_t i = 0; i < graph->blocks.count; i++)
		queue_joins(layout, i, i);
}

static u32_vec concatenate_chains(const struct layout *layout)
{
	size_t count = layout->graph->blocks.count;
	AUTO_FREE double *keys = NEW_ARRAY(double, count);
	u32_vec order = { 0 };

	for (size_t i = 0; i < count; i++)
		keys[i] = -layout->chains[i].count / (double)layout->chains[i].size;
	keys[layout->chain_of[0]] = -__builtin_inf();

	AUTO_VEC u32_vec by_density = indices_by_key(keys, count);

	VEC_FOR_EACH (index, &by_density) {
		struct chain *chain = &layout->chains[*index];

		VEC_APPEND(&order, chain->blocks.items, chain->blocks.count);
		free_chain(chain);
	}
	return order;
}

u32_vec ext_tsp_order(const struct tsp_graph *graph)
{
	size_t count = graph->blocks.count;

	if (!count)
		return (u32_vec){ 0 };

	AUTO_FREE struct chain *chains = NEW_ARRAY(struct chain, count);
	AUTO_FREE uint32_t *chain_of = NEW_ARRAY(uint32_t, count);
	AUTO_FREE uint32_t *position = NEW_ARRAY(uint32_t, count);
	AUTO_FREE uint64_t *offset = NEW_ARRAY(uint64_t, count);
	struct layout layout = { graph, chains, chain_of, position, .offset = offset };

	start_chains(&layout);
	for (uint32_t best; ranking_take(&layout.best_joins, &best);) {
		struct join join = layout.joins.items[best];

		if (join.versions != chains[join.cut].version + chains[join.other].version)
			continue;
		apply_join(&layout, &join);
		queue_joins(&layout, join.cut, 0);
	}
	VEC_FREE(&layout.joins);
	ranking_free(&layout.best_joins);
	return concatenate_chains(&layout);
}
