#include "utils/view/html/flame.h"

#include "utils/view/durations.h"

#define WIDEST_FRAMES 100000
#define FRAMES_PER_FUNCTION 8
#define MOST_TOP_DOWN_FRAMES 300000

#define MOST_BOTTOM_UP_FRAMES 150000
/* Each step of a stack costs a cache miss, and a compiler's run has millions of stacks. */
#define BOTTOM_UP_STEPS_PER_STACK 8
#define BOTTOM_UP_SPARE_STEPS 4000000
/* Callers are left out if they have less than this share of both their callee and the whole. */
#define SHARE_OF_CALLEE 50
#define SHARE_OF_WHOLE 20000

struct frame_columns {
	struct pack pack;
	struct pack_column *function, *depth, *total, *omitted;
};

static void add_columns(struct frame_columns *columns)
{
	columns->function = pack_numbers(&columns->pack, "function");
	columns->depth = pack_numbers(&columns->pack, "depth");
	columns->total = pack_numbers(&columns->pack, "total");
	columns->omitted = pack_numbers(&columns->pack, "omitted");
}

static void put_frame(struct frame_columns *columns, uint32_t label, uint32_t depth,
		      uint64_t total_ns, uint64_t omitted_ns)
{
	pack_put(columns->function, label);
	pack_put(columns->depth, depth);
	pack_put(columns->total, total_ns);
	pack_put(columns->omitted, omitted_ns);
}

struct widest_frames {
	uint64_t total_ns[FRAMES_PER_FUNCTION]; /* the widest first */
	uint32_t nodes[FRAMES_PER_FUNCTION];
};

static void offer_frame(struct widest_frames *widest, uint32_t node, uint64_t total_ns)
{
	size_t at = FRAMES_PER_FUNCTION - 1;
	if (widest->nodes[at] && widest->total_ns[at] >= total_ns)
		return;
	for (; at && (!widest->nodes[at - 1] || widest->total_ns[at - 1] < total_ns); at--) {
		widest->total_ns[at] = widest->total_ns[at - 1];
		widest->nodes[at] = widest->nodes[at - 1];
	}
	widest->total_ns[at] = total_ns;
	widest->nodes[at] = node;
}

/* Gives the number of frames that were not kept before. */
static size_t keep_stack(const struct call_tree *tree, uint32_t node, bool *is_kept)
{
	size_t added = 0;
	for (; node && !is_kept[node]; node = tree->nodes.items[node].parent, added++)
		is_kept[node] = true;
	return added;
}

static bool *choose_frames(const struct call_tree *tree, size_t label_count)
{
	const struct call_node *nodes = tree->nodes.items;
	AUTO_FREE struct durations *durations = NEW(struct durations);
	AUTO_FREE struct widest_frames *widest = NEW_ARRAY(struct widest_frames, label_count);
	for (uint32_t node = NO_NODE + 1; node < tree->nodes.count; node++) {
		durations_add(durations, nodes[node].total_ns, 1);
		offer_frame(&widest[nodes[node].label], node, nodes[node].total_ns);
	}
	uint64_t wide_ns = durations_cutoff_ns(durations, WIDEST_FRAMES);

	bool *is_kept = NEW_ARRAY(bool, tree->nodes.count);
	size_t kept = 0;
	for (uint32_t node = NO_NODE + 1; node < tree->nodes.count; node++)
		if (nodes[node].total_ns >= wide_ns)
			kept += keep_stack(tree, node, is_kept);
	for (size_t rank = 0; rank < FRAMES_PER_FUNCTION; rank++)
		for (size_t label = 0; label < label_count; label++)
			if (!rank || kept < MOST_TOP_DOWN_FRAMES)
				kept += keep_stack(tree, widest[label].nodes[rank], is_kept);
	return is_kept;
}

/* The nodes that the page has room for, in preorder. */
struct kept_frame {
	uint32_t node, depth;
	uint64_t omitted_ns;
};

typedef VEC(struct kept_frame) kept_frame_vec;

static kept_frame_vec list_frames(const struct call_tree *tree, size_t label_count)
{
	AUTO_FREE bool *is_kept = choose_frames(tree, label_count);
	kept_frame_vec frames = { 0 };
	for (struct call_walk at = call_walk_from(tree, call_tree_root(tree)); at.node;) {
		if (!is_kept[at.node]) {
			call_walk_skip(&at);
			continue;
		}
		uint64_t omitted_ns = 0;
		for (uint32_t child = at.nodes[at.node].first_child; child;
		     child = at.nodes[child].next_sibling)
			omitted_ns += is_kept[child] ? 0 : at.nodes[child].total_ns;
		VEC_PUSH(&frames, { at.node, at.depth, omitted_ns });
		call_walk_next(&at);
	}
	return frames;
}

byte_vec flame_pack_top_down(const struct call_tree *tree, size_t label_count)
{
	AUTO_VEC kept_frame_vec frames = list_frames(tree, label_count);
	struct frame_columns columns = { 0 };
	add_columns(&columns);
	struct pack_column *self = pack_numbers(&columns.pack, "self");
	struct pack_column *calls = pack_numbers(&columns.pack, "calls");
	VEC_FOR_EACH (frame, &frames) {
		const struct call_node *node = &tree->nodes.items[frame->node];
		put_frame(&columns, node->label, frame->depth, node->total_ns, frame->omitted_ns);
		pack_put(self, call_tree_self_ns(tree, frame->node));
		pack_put(calls, node->calls);
	}
	return pack_finish(&columns.pack);
}

byte_vec flame_pack_changes(const struct compared_paths *paths, const uint32_t *label_of,
			    size_t label_count)
{
	AUTO_VEC kept_frame_vec frames = list_frames(paths->tree, label_count);
	struct frame_columns columns = { 0 };
	add_columns(&columns);
	struct pack_column *before = pack_numbers(&columns.pack, "before");
	struct pack_column *after = pack_numbers(&columns.pack, "after");
	VEC_FOR_EACH (frame, &frames) {
		const struct call_node *node = &paths->tree->nodes.items[frame->node];
		put_frame(&columns, label_of[node->label], frame->depth, node->total_ns,
			  frame->omitted_ns);
		pack_put_rounded(before, paths->total.items[frame->node].before);
		pack_put_rounded(after, paths->total.items[frame->node].after);
	}
	return pack_finish(&columns.pack);
}

/*
 * The whole inverted tree would be as large as all stacks spelled out. So it grows from the widest
 * frame on: each frame owns the stacks that end in its chain of functions, and gets its children by
 * sorting those by their next caller.
 */
struct stack {
	uint32_t next; /* the node of the first caller that its frame's chain lacks */
	uint64_t self_ns;
};

struct inverted_frame {
	uint32_t label;
	uint32_t first_child, child_count;
	uint32_t first_stack, stack_count;
	uint64_t total_ns;
	uint64_t outermost_ns; /* of the stacks that have no further caller */
};

struct step {
	uint32_t label, parent;
};

struct caller_sum {
	uint64_t total_ns;
	uint32_t count, position;
};

struct inverter {
	struct step *steps; /* by node: a quarter of its size, for the cache's sake */
	VEC(struct stack) stacks, spare;
	u32_vec next_labels; /* beside `spare` */
	VEC(struct inverted_frame) frames;
	struct caller_sum *sums; /* by label; zero between expansions */
	u32_vec callers; /* the labels in use there */
	u32_vec heap; /* of unexpanded frames, the widest on top */
};

static bool is_wider(const struct inverter *self, uint32_t a, uint32_t b)
{
	return self->frames.items[a].total_ns > self->frames.items[b].total_ns;
}

static void push_frame(struct inverter *self, uint32_t frame)
{
	size_t at = self->heap.count;
	VEC_PUSH(&self->heap, frame);
	uint32_t *heap = self->heap.items;
	for (; at && is_wider(self, frame, heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = frame;
}

static uint32_t pop_widest(struct inverter *self)
{
	uint32_t *heap = self->heap.items, widest = heap[0], last = VEC_POP(&self->heap);
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < self->heap.count; at = child) {
		child += child + 1 < self->heap.count &&
			 is_wider(self, heap[child + 1], heap[child]);
		if (!is_wider(self, heap[child], last))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return widest;
}

/* Moves each of the frame's stacks into `spare`, one caller further out, and sums them by that. */
static void step_outwards(struct inverter *self, struct inverted_frame *frame)
{
	const struct stack *stacks = self->stacks.items + frame->first_stack;
	VEC_RESERVE(&self->spare, frame->stack_count);
	VEC_RESERVE(&self->next_labels, frame->stack_count);
	self->spare.count = self->callers.count = 0;
	for (size_t at = 0; at < frame->stack_count; at++) {
		if (at + 16 < frame->stack_count)
			__builtin_prefetch(&self->steps[stacks[at + 16].next]);
		struct step step = self->steps[stacks[at].next];
		if (step.parent == NO_NODE) {
			frame->outermost_ns += stacks[at].self_ns;
			continue;
		}
		if (!self->sums[step.label].count++)
			VEC_PUSH(&self->callers, step.label);
		self->sums[step.label].total_ns += stacks[at].self_ns;
		self->next_labels.items[self->spare.count] = step.label;
		self->spare.items[self->spare.count++] =
			(struct stack){ step.parent, stacks[at].self_ns };
	}
}

static void expand(struct inverter *self, uint32_t index)
{
	step_outwards(self, &self->frames.items[index]);
	struct inverted_frame frame = self->frames.items[index];
	uint64_t narrowest_ns = index ? MIN(frame.total_ns / SHARE_OF_CALLEE,
					    self->frames.items[0].total_ns / SHARE_OF_WHOLE) :
					0;
	uint32_t first_child = self->frames.count, position = frame.first_stack;
	VEC_FOR_EACH (label, &self->callers) {
		struct caller_sum *sum = &self->sums[*label];
		sum->position = position;
		position += sum->count;
		if (sum->total_ns >= narrowest_ns)
			VEC_PUSH(&self->frames, { .label = *label,
						  .first_stack = sum->position,
						  .stack_count = sum->count,
						  .total_ns = sum->total_ns });
	}
	for (size_t at = 0; at < self->spare.count; at++)
		self->stacks.items[self->sums[self->next_labels.items[at]].position++] =
			self->spare.items[at];
	VEC_FOR_EACH (label, &self->callers)
		self->sums[*label] = (struct caller_sum){ 0 };
	self->frames.items[index].first_child = first_child;
	self->frames.items[index].child_count = self->frames.count - first_child;
}

static void push_children(struct inverter *self, uint32_t index)
{
	const struct inverted_frame *frame = &self->frames.items[index];
	for (uint32_t child = 0; child < frame->child_count; child++)
		push_frame(self, frame->first_child + child);
}

static void grow_inverted_tree(struct inverter *self)
{
	expand(self, 0);
	/* Every function gets its direct callers, however little time it has. */
	for (uint32_t function = 1; function <= self->frames.items[0].child_count; function++) {
		expand(self, function);
		push_children(self, function);
	}
	uint64_t steps = self->stacks.count * BOTTOM_UP_STEPS_PER_STACK + BOTTOM_UP_SPARE_STEPS;
	while (self->heap.count && self->frames.count < MOST_BOTTOM_UP_FRAMES) {
		uint32_t frame = pop_widest(self);
		if (self->frames.items[frame].stack_count > steps)
			continue;
		steps -= self->frames.items[frame].stack_count;
		expand(self, frame);
		push_children(self, frame);
	}
}

static byte_vec pack_inverted_tree(const struct inverter *self)
{
	struct frame_columns columns = { 0 };
	add_columns(&columns);
	AUTO_VEC u64_vec pending = { 0 }; /* a depth and a frame */
	VEC_PUSH(&pending, 0);
	while (pending.count) {
		uint64_t place = VEC_POP(&pending);
		const struct inverted_frame *frame = &self->frames.items[(uint32_t)place];
		uint32_t depth = place >> 32;
		uint64_t omitted_ns = frame->total_ns - frame->outermost_ns;
		for (uint32_t child = 0; child < frame->child_count; child++) {
			omitted_ns -= self->frames.items[frame->first_child + child].total_ns;
			VEC_PUSH(&pending, map_pair(depth + 1, frame->first_child + child));
		}
		put_frame(&columns, frame->label, depth, frame->total_ns, omitted_ns);
	}
	return pack_finish(&columns.pack);
}

byte_vec flame_pack_bottom_up(const struct call_tree *tree, size_t label_count)
{
	AUTO_FREE struct step *steps = NEW_ARRAY(struct step, tree->nodes.count);
	AUTO_FREE struct caller_sum *sums = NEW_ARRAY(struct caller_sum, label_count);
	struct inverter inverter = { .steps = steps, .sums = sums };
	struct inverted_frame root = { .label = tree->nodes.items[call_tree_root(tree)].label };
	VEC_RESERVE(&inverter.stacks, tree->nodes.count);
	for (uint32_t node = NO_NODE + 1; node < tree->nodes.count; node++) {
		steps[node] = (struct step){ tree->nodes.items[node].label,
					     tree->nodes.items[node].parent };
		uint64_t self_ns = call_tree_self_ns(tree, node);
		if (self_ns)
			VEC_PUSH(&inverter.stacks, { node, self_ns });
		root.total_ns += self_ns;
	}
	root.stack_count = inverter.stacks.count;
	VEC_PUSH(&inverter.frames, root);
	grow_inverted_tree(&inverter);

	byte_vec stream = pack_inverted_tree(&inverter);
	VEC_FREE(&inverter.stacks);
	VEC_FREE(&inverter.spare);
	VEC_FREE(&inverter.next_labels);
	VEC_FREE(&inverter.frames);
	VEC_FREE(&inverter.callers);
	VEC_FREE(&inverter.heap);
	return stream;
}
