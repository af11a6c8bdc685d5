/*
 * Programs repeat themselves, so each node remembers which child was called first inside it last
 * time, and which sibling after it. Most entries then find their node without a search.
 */
#include "utils/profile/tree/builder.h"

#include "utils/trace/filter.h"

struct frame {
	uint64_t start_ns;
	uint64_t siblings_ns; /* the time of its caller's earlier callees */
	uint32_t caller; /* a node */
};

struct tree_sink {
	struct event_sink sink;
	struct call_tree *tree;
	struct arc_labels *arcs;
	uint64_t weight;
	VEC(struct frame) stack;
	uint32_t current; /* the innermost frame's node; a hidden frame has its caller's */
	uint64_t callees_ns; /* of that frame, so far */
};

void arc_labels_init(struct arc_labels *arcs, struct labels *labels, const struct catalog *catalog,
		     struct names *names)
{
	*arcs = (struct arc_labels){ labels, catalog, names,
				     NEW_ARRAY(uint32_t, catalog->arcs.count) };
}

void arc_labels_free(struct arc_labels *arcs)
{
	free(arcs->by_arc);
}

uint32_t arc_labels_add(struct arc_labels *arcs, uint32_t arc)
{
	uint32_t function = arcs->catalog->arcs.items[arc].function;
	uint32_t label = labels_add_function(arcs->labels, names_function(arcs->names, function),
					     arcs->catalog, function);
	arcs->by_arc[arc] = label + 1;
	return label;
}

/* Takes whatever the guess in `*expected` does not cover. The nodes may move. */
static uint32_t enter_unexpected(struct tree_sink *self, uint32_t caller, const uint32_t *expected,
				 struct event event)
{
	struct call_tree *tree = self->tree;
	if (event.arc == HIDDEN_ARC)
		return caller;
	size_t offset = (const char *)expected - (const char *)tree->nodes.items;
	uint32_t node = call_tree_child(tree, caller, arc_label(self->arcs, event.arc));
	memcpy((char *)tree->nodes.items + offset, &node, sizeof(node));
	/* Every frame is counted when it closes, but only an entry is a call. */
	if (event.kind != EVENT_ENTER)
		tree->nodes.items[node].calls -= self->weight;
	return node;
}

/* The innermost frame is kept in locals, which the processor need not wait for. */
static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct tree_sink *self = CONTAINER_OF(sink, struct tree_sink, sink);
	const uint32_t *by_arc = self->arcs->by_arc;
	const uint64_t weight = self->weight;
	VEC_RESERVE(&self->stack, self->stack.count + batch->count);
	struct frame *top = self->stack.items + self->stack.count;
	struct call_node *nodes = self->tree->nodes.items;
	uint32_t current = self->current, *expected = &nodes[current].expected_child;
	uint64_t callees_ns = self->callees_ns;

	const struct event *end = batch->events + batch->count;
	for (const struct event *event = batch->events; event < end; event++) {
		if (event_opens(*event)) {
			*top++ = (struct frame){ event->time, callees_ns, current };
			callees_ns = 0;
			uint32_t node = *expected;
			if (UNLIKELY(!node || event->kind != EVENT_ENTER ||
				     event->arc == HIDDEN_ARC ||
				     nodes[node].label + 1 != by_arc[event->arc])) {
				node = enter_unexpected(self, current, expected, *event);
				nodes = self->tree->nodes.items;
			}
			current = node;
			expected = &nodes[node].expected_child;
		} else if (LIKELY(event_closes(*event))) {
			uint64_t total_ns = event->time - (--top)->start_ns;
			uint64_t self_ns = total_ns - callees_ns;
			struct call_node *node = &nodes[current];
			if (LIKELY(current != top->caller)) {
				node->calls += weight;
				node->total_ns += total_ns * weight;
				node->self_ns += self_ns * weight;
				node->first_ns = MIN(node->first_ns, top->start_ns);
				if (UNLIKELY(self->tree->keeps_extremes))
					call_extremes_merge(
						&self->tree->extremes.items[current],
						&(struct call_extremes){ total_ns, total_ns,
									 self_ns, self_ns });
				expected = &node->expected_sibling;
			}
			current = top->caller;
			callees_ns = top->siblings_ns + total_ns;
		}
	}
	self->stack.count = top - self->stack.items;
	self->current = current;
	self->callees_ns = callees_ns;
}

static void finish(struct event_sink *sink)
{
	struct tree_sink *self = CONTAINER_OF(sink, struct tree_sink, sink);
	VEC_FREE(&self->stack);
	free(self);
}

struct event_sink *call_tree_sink(struct call_tree *tree, uint32_t root, struct arc_labels *arcs,
				  uint64_t weight)
{
	struct tree_sink *self = NEW(struct tree_sink);
	*self = (struct tree_sink){ .sink = { consume, finish },
				    .tree = tree,
				    .arcs = arcs,
				    .weight = weight,
				    .current = root };
	return &self->sink;
}
