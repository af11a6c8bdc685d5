/*
 * Programs repeat themselves, so each node remembers which child was called first inside it last
 * time (the head of its list) and which sibling after it (its successor). Most entries then find
 * their node without a search.
 */
#include "utils/profile/tree/builder.h"

#include "utils/trace/filter/filter.h"

struct tree_sink {
	struct event_sink sink;
	struct call_tree *tree;
	struct arc_labels *arcs;
	uint32_t task;
	uint64_t weight;
	struct summed_stack calls; /* keyed by node; a hidden frame has its caller's */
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

/* Searches for the node that `*prediction` should have had, and corrects that. The nodes may move.
 */
static uint32_t search(struct tree_sink *self, uint32_t caller, const uint32_t *prediction,
		       uint32_t arc)
{
	struct call_tree *tree = self->tree;
	uint32_t label = arc_label(self->arcs, arc);
	if (prediction == &tree->nodes.items[caller].first_child)
		return call_tree_lead_child(tree, caller, label);
	size_t previous = CONTAINER_OF(prediction, struct call_node, successor) - tree->nodes.items;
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

struct batch_state {
	struct tree_sink *self;
	unsigned details;
	const uint32_t *by_arc;
	uint64_t weight;
	struct call_node *nodes;
	const uint32_t *prediction;
};

SUM_STEP void open_call(void *user, struct summed_call *call, const struct event *event)
{
	struct batch_state *state = user;
	struct call_tree *tree = state->self->tree;

	if (UNLIKELY(event->arc == HIDDEN_ARC)) {
		call->key = call[-1].key;
		return;
	}
	uint32_t node = *state->prediction;

	if (UNLIKELY(state->nodes[node].label != state->by_arc[event->arc])) {
		node = search(state->self, call[-1].key, state->prediction, event->arc);
		state->nodes = tree->nodes.items;
		if (state->details & DETAIL_VARIANT && !tree->variants.items[node])
			tree->variants.items[node] = variant_of(state->self, event->arc);
	}
	call->key = node;
	if (LIKELY(call->is_call))
		state->nodes[node].calls += state->weight;
	if (state->details & DETAIL_FIRST)
		tree->first_ns.items[node] = MIN(tree->first_ns.items[node], event->time);
	state->prediction = &state->nodes[node].first_child;
}

SUM_STEP void close_call(void *user, struct summed_call *call, struct ended_call ended)
{
	struct batch_state *state = user;
	struct call_tree *tree = state->self->tree;

	if (UNLIKELY(ended.event->arc == HIDDEN_ARC))
		return;
	state->nodes[call->key].total_ns += ended.total * state->weight;
	if (state->details & DETAIL_SELF)
		tree->self_ns.items[call->key] += ended.self * state->weight;
	if (state->details & DETAIL_EXTREMES && ended.event->kind != EVENT_SAMPLED)
		call_extremes_add(&tree->extremes.items[call->key], ended);
	state->prediction = &state->nodes[call->key].successor;
}

SUM_STEP void add_events(struct tree_sink *self, const struct event_batch *batch, unsigned details)
{
	struct call_node *nodes = self->tree->nodes.items;
	struct batch_state state = {
		self,	      details, self->arcs->by_arc,
		self->weight, nodes,   &nodes[VEC_LAST(&self->calls.stack).key].first_child
	};

	sum_events(&self->calls, batch, &state, open_call, close_call);
}

/* The commonest sets of details have loops of their own. */
static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct tree_sink *self = CONTAINER_OF(sink, struct tree_sink, sink);
	unsigned details = self->tree->details;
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
	VEC_FREE(&self->calls.stack);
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
	self->calls.is_forked = arcs->catalog->tasks.items[task].is_forked;
	VEC_PUSH(&self->calls.stack, { .key = root });
	return &self->sink;
}

/* Counted calls, and the nodes that they are shared among. Both are by caller and callee. */
struct sharing {
	struct call_tree *tree;
	struct map calls;
	struct map time;
	bool has_guessed;
};

#define ANY_CALLER (NO_INDEX - 1)

typedef void sharing_step(struct sharing *self, struct call_node *node, uint64_t key);

static void add_node_time(struct sharing *self, struct call_node *node, uint64_t key)
{
	*map_at(&self->time, key) += node->total_ns + 1;
}

static void give_share(struct sharing *self, struct call_node *node, uint64_t key)
{
	uint64_t *calls = map_find(&self->calls, key), *all = map_find(&self->time, key);
	uint64_t time = node->total_ns + 1;
	double part = (double)*calls * (double)time / (double)MAX(*all, time);
	uint64_t share = time >= *all || part >= (double)*calls ? *calls : (uint64_t)part;

	self->has_guessed |= *calls && time < *all;
	node->calls += share;
	*calls -= share;
	*all -= time;
}

static void visit_takers(struct sharing *self, bool of_any_caller, sharing_step *step)
{
	struct call_node *nodes = self->tree->nodes.items;

	for (size_t parent = NO_NODE + 1; parent < self->tree->nodes.count; parent++) {
		uint32_t caller = of_any_caller			  ? ANY_CALLER :
				  nodes[parent].parent == NO_NODE ? NO_INDEX :
								    nodes[parent].label;

		for (uint32_t child = nodes[parent].first_child; child;
		     child = nodes[child].next_sibling) {
			uint64_t key = map_pair(caller, nodes[child].label);

			if (map_find(&self->calls, key))
				step(self, &nodes[child], key);
		}
	}
}

bool call_tree_add_counted(struct call_tree *tree, struct arc_labels *arcs,
			   const counted_calls_vec *counted, uint64_t weight)
{
	struct sharing direct = { .tree = tree }, orphans = { .tree = tree };

	if (!counted->count)
		return false;
	VEC_FOR_EACH (calls, counted) {
		uint32_t caller = calls->caller == NO_INDEX || arcs->keeps_overloads ?
					  calls->caller :
					  shared_label(arcs, calls->caller);

		*map_at(&direct.calls, map_pair(caller, arc_label(arcs, calls->arc))) +=
			calls->count * weight;
	}
	visit_takers(&direct, false, add_node_time);
	visit_takers(&direct, false, give_share);
	/* What is left has a caller that is hidden. */
	MAP_FOR_EACH (entry, &direct.calls) {
		if (entry->value)
			*map_at(&orphans.calls, map_pair(ANY_CALLER, (uint32_t)entry->key)) +=
				entry->value;
	}
	visit_takers(&orphans, true, add_node_time);
	visit_takers(&orphans, true, give_share);
	map_free(&direct.calls);
	map_free(&direct.time);
	map_free(&orphans.calls);
	map_free(&orphans.time);
	return direct.has_guessed || orphans.has_guessed;
}
