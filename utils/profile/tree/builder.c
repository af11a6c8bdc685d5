/*
 * Programs repeat themselves, so each node remembers which child was called first inside it last
 * time, and which sibling after it. Most entries then find their node without a search.
 */
#include "utils/profile/tree/builder.h"

#include "utils/trace/filter.h"

struct frame {
	uint64_t start_ns;
	uint64_t callees_ns;
	uint32_t node; /* a hidden frame has its caller's */
	uint32_t last_callee;
};

struct tree_sink {
	struct event_sink sink;
	struct call_tree *tree;
	struct arc_labels *arcs;
	uint64_t weight;
	VEC(struct frame) stack; /* the root's frame comes first */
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

static inline uint32_t *expectation(struct call_node *nodes, const struct frame *caller)
{
	return caller->last_callee ? &nodes[caller->last_callee].expected_sibling :
				     &nodes[caller->node].expected_child;
}

static inline uint32_t enter(struct tree_sink *self, struct frame *caller, struct event event)
{
	uint32_t label = arc_label(self->arcs, event.arc);
	struct call_node *nodes = self->tree->nodes.items;
	uint32_t node = *expectation(nodes, caller);
	if (UNLIKELY(nodes[node].label != label)) {
		node = call_tree_child(self->tree, caller->node, label);
		nodes = self->tree->nodes.items;
		*expectation(nodes, caller) = node;
	}
	nodes[node].calls += event.kind == EVENT_ENTER ? self->weight : 0;
	nodes[node].first_ns = MIN(nodes[node].first_ns, event.time);
	caller->last_callee = node;
	return node;
}

static inline void leave(struct tree_sink *self, const struct frame *frame, uint64_t total_ns)
{
	struct call_tree *tree = self->tree;
	uint64_t self_ns = total_ns - frame->callees_ns;
	tree->nodes.items[frame->node].total_ns += total_ns * self->weight;
	tree->nodes.items[frame->node].self_ns += self_ns * self->weight;
	if (UNLIKELY(tree->keeps_extremes))
		call_extremes_merge(
			&tree->extremes.items[frame->node],
			&(struct call_extremes){ total_ns, total_ns, self_ns, self_ns });
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct tree_sink *self = CONTAINER_OF(sink, struct tree_sink, sink);
	VEC_RESERVE(&self->stack, self->stack.count + batch->count);
	struct frame *top = &VEC_LAST(&self->stack);
	const struct event *end = batch->events + batch->count;
	for (const struct event *event = batch->events; event < end; event++) {
		if (event_opens(*event)) {
			uint32_t node =
				event->arc == HIDDEN_ARC ? top->node : enter(self, top, *event);
			*++top = (struct frame){ .start_ns = event->time, .node = node };
		} else if (event_closes(*event)) {
			uint64_t total_ns = event->time - top->start_ns;
			if (top->node != top[-1].node)
				leave(self, top, total_ns);
			(--top)->callees_ns += total_ns;
		}
	}
	self->stack.count = top + 1 - self->stack.items;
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
	*self = (struct tree_sink){
		.sink = { consume, finish }, .tree = tree, .arcs = arcs, .weight = weight
	};
	VEC_PUSH(&self->stack, { .node = root });
	return &self->sink;
}
