/*
 * Programs repeat themselves, so each node remembers which child was called first inside it last
 * time (the head of its list) and which sibling after it (its successor). Most entries then find
 * their node without a search.
 *
 * An entry takes its time from the node's total and an exit adds its own, which is right once the
 * frame has closed, however the sum wraps meanwhile.
 */
#include "utils/profile/tree/builder.h"

#include "utils/trace/filter/filter.h"

/* Kept only for DETAIL_SELF. */
struct frame_times {
	uint64_t start_ns;
	uint64_t callees_ns;
};

struct tree_sink {
	struct event_sink sink;
	struct call_tree *tree;
	struct arc_labels *arcs;
	uint32_t task;
	bool is_forked;
	uint64_t weight;
	u32_vec stack; /* of nodes, from the root; a hidden frame has its caller's */
	VEC(struct frame_times) times; /* room for one beside each of those */
};

void arc_labels_init(struct arc_labels *arcs, struct labels *labels, const struct catalog *catalog,
		     struct names *names)
{
	*arcs = (struct arc_labels){ .labels = labels,
				     .catalog = catalog,
				     .names = names,
				     .by_arc = NEW_ARRAY(uint32_t, catalog->arcs.count) };
	for (size_t arc = 0; arc < catalog->arcs.count; arc++)
		arcs->by_arc[arc] = NO_INDEX;
}

void arc_labels_free(struct arc_labels *arcs)
{
	free(arcs->by_arc);
	map_free(&arcs->variants);
}

static uint32_t shared_label(struct arc_labels *arcs, uint32_t function)
{
	return labels_add_function(arcs->labels, names_function(arcs->names, function),
				   arcs->catalog, function);
}

static __attribute__((noinline)) void label_arc(struct arc_labels *arcs, uint32_t arc)
{
	uint32_t function = arcs->catalog->arcs.items[arc].function;
	arcs->by_arc[arc] = arcs->keeps_overloads ? function : shared_label(arcs, function);
}

uint32_t arc_label(struct arc_labels *arcs, uint32_t arc)
{
	if (UNLIKELY(arcs->by_arc[arc] == NO_INDEX))
		label_arc(arcs, arc);
	return arcs->by_arc[arc];
}

/* Searches for the node that `*guess` should have had, and corrects that. The nodes may move. */
static uint32_t search(struct tree_sink *self, uint32_t caller, const uint32_t *guess, uint32_t arc)
{
	struct call_tree *tree = self->tree;
	uint32_t label = arc_label(self->arcs, arc);
	if (guess == &tree->nodes.items[caller].first_child)
		return call_tree_lead_child(tree, caller, label);
	size_t previous = CONTAINER_OF(guess, struct call_node, successor) - tree->nodes.items;
	uint32_t node = call_tree_child(tree, caller, label);
	tree->nodes.items[previous].successor = node;
	return node;
}

static __attribute__((noinline)) uint32_t variant_of(const struct tree_sink *self, uint32_t arc)
{
	struct arc_labels *arcs = self->arcs;
	const struct catalog *catalog = arcs->catalog;
	uint32_t function = catalog->arcs.items[arc].function;
	uint64_t *variant = map_at(&arcs->variants,
				   map_pair(catalog->tasks.items[self->task].process, function));
	if (!*variant)
		*variant = 1 +
			   labels_add_variant(arcs->labels, shared_label(arcs, function),
					      &catalog->functions.items[function],
					      catalog_shown_address(catalog, function, self->task));
	return *variant;
}

static inline void close_times(struct tree_sink *self, struct frame_times *frame, uint32_t node,
			       const struct event *event)
{
	struct call_tree *tree = self->tree;
	uint64_t total_ns = event->time - frame->start_ns;
	uint64_t self_ns = total_ns - frame->callees_ns;
	frame[-1].callees_ns += total_ns;
	if (UNLIKELY(event->arc == HIDDEN_ARC))
		return;
	tree->self_ns.items[node] += self_ns * self->weight;
	if (tree->details & DETAIL_EXTREMES)
		call_extremes_merge(
			&tree->extremes.items[node],
			&(struct call_extremes){ total_ns, total_ns, self_ns, self_ns });
}

/* Inlined for each set of details that has a loop of its own. */
static inline __attribute__((always_inline)) void
add_events(struct tree_sink *self, const struct event_batch *batch, unsigned details)
{
	const uint32_t *by_arc = self->arcs->by_arc;
	const uint64_t weight = self->weight;
	struct call_node *nodes = self->tree->nodes.items;
	uint32_t *top = &VEC_LAST(&self->stack);
	struct frame_times *times = self->times.items + self->stack.count - 1;
	const uint32_t *guess = &nodes[*top].first_child;

	const struct event *end = batch->events + batch->count;
	for (const struct event *event = batch->events; event < end; event++) {
		if (event_opens(*event)) {
			if (details & DETAIL_SELF)
				*++times = (struct frame_times){ event->time, 0 };
			if (UNLIKELY(event->arc == HIDDEN_ARC)) {
				top[1] = top[0];
				top++;
				continue;
			}
			uint32_t node = *guess;
			if (UNLIKELY(nodes[node].label != by_arc[event->arc])) {
				node = search(self, *top, guess, event->arc);
				nodes = self->tree->nodes.items;
				if (details & DETAIL_VARIANT && !self->tree->variants.items[node])
					self->tree->variants.items[node] =
						variant_of(self, event->arc);
			}
			*++top = node;
			nodes[node].total_ns -= event->time * weight;
			if (event_counts_as_call(*event, self->is_forked))
				nodes[node].calls += weight;
			if (details & DETAIL_FIRST) {
				uint64_t *first_ns = &self->tree->first_ns.items[node];
				*first_ns = MIN(*first_ns, event->time);
			}
			guess = &nodes[node].first_child;
		} else if (LIKELY(event_closes(*event))) {
			uint32_t node = *top--;
			if (details & DETAIL_SELF)
				close_times(self, times--, node, event);
			if (UNLIKELY(event->arc == HIDDEN_ARC))
				continue;
			nodes[node].total_ns += event->time * weight;
			guess = &nodes[node].successor;
		}
	}
	self->stack.count = top + 1 - self->stack.items;
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct tree_sink *self = CONTAINER_OF(sink, struct tree_sink, sink);
	unsigned details = self->tree->details;
	VEC_RESERVE(&self->stack, self->stack.count + batch->count);
	VEC_RESERVE(&self->times, self->stack.count + batch->count);
	if (!details)
		add_events(self, batch, 0);
	else if (details == DETAIL_FIRST)
		add_events(self, batch, DETAIL_FIRST);
	else
		add_events(self, batch, details);
}

static void finish(struct event_sink *sink)
{
	struct tree_sink *self = CONTAINER_OF(sink, struct tree_sink, sink);
	VEC_FREE(&self->stack);
	VEC_FREE(&self->times);
	free(self);
}

struct event_sink *call_tree_sink(struct call_tree *tree, uint32_t root, uint32_t task,
				  struct arc_labels *arcs, uint64_t weight)
{
	struct tree_sink *self = NEW(struct tree_sink);
	*self = (struct tree_sink){ .sink = { consume, finish },
				    .tree = tree,
				    .arcs = arcs,
				    .task = task,
				    .weight = weight };
	self->is_forked = arcs->catalog->tasks.items[task].is_forked;
	VEC_PUSH(&self->stack, root);
	VEC_PUSH(&self->times, { 0 });
	return &self->sink;
}
