/*
 * A leaf that is called twice as often costs twice as much, and is not to blame. So each function
 * hands the part of its change that its own calls explain to the callers whose calls changed, and
 * keeps the rest. An edge that did not change carries nothing, so an interpreter's cycles cannot
 * smear the blame as they would if costs were spread by their averages.
 *
 * Callees must come before their callers. Each cycle of changed edges is therefore cut where it
 * changed least, and that edge counts as recursion: it explains nothing.
 */
#include "utils/profile/compare/blame.h"

#include <math.h>

/* The changed edges of each function, as lists. */
struct edge_lists {
	uint32_t *first; /* by function; NO_INDEX if it has none */
	uint32_t *next; /* by edge */
};

struct judge {
	const struct blame_graph *graph;
	struct blame_run before, after;
	struct edge_lists incoming, outgoing;
	bool *is_recursion; /* by edge */
	struct blame blame;
};

#define FOR_EACH_EDGE(edge, lists, function) \
	for (uint32_t edge = (lists)->first[function]; edge != NO_INDEX; edge = (lists)->next[edge])

static double change_of(const struct judge *judge, uint32_t edge)
{
	return judge->after.calls[edge] - judge->before.calls[edge];
}

static struct edge_lists list_edges(const struct judge *judge, bool by_callee)
{
	const struct blame_graph *graph = judge->graph;
	struct edge_lists lists = { NEW_ARRAY(uint32_t, graph->function_count),
				    NEW_ARRAY(uint32_t, graph->edges.count) };

	for (uint32_t i = 0; i < graph->function_count; i++)
		lists.first[i] = NO_INDEX;
	for (uint32_t edge = 0; edge < graph->edges.count; edge++) {
		struct blame_edge ends = graph->edges.items[edge];
		uint32_t function = by_callee ? ends.callee : ends.caller;

		if (function == NO_INDEX || change_of(judge, edge) == 0)
			continue;
		lists.next[edge] = lists.first[function];
		lists.first[function] = edge;
	}
	return lists;
}

enum visit { UNSEEN, ON_STACK, ORDERED };

/* A depth-first search from callees to their callers. */
struct search {
	u32_vec stack;
	uint32_t *edge; /* by function: the incoming edge that it follows, or is to follow next */
	uint8_t *visits;
};

/* The cycle is the stack from `start` up. The search resumes below the cut. */
static void cut_cycle(struct judge *judge, struct search *search, uint32_t start)
{
	const uint32_t *stack = search->stack.items;
	size_t weakest = search->stack.count - 1;

	for (size_t at = weakest; stack[at] != start;) {
		at--;
		if (fabs(change_of(judge, search->edge[stack[at]])) <
		    fabs(change_of(judge, search->edge[stack[weakest]])))
			weakest = at;
	}
	judge->is_recursion[search->edge[stack[weakest]]] = true;
	while (search->stack.count > weakest + 1)
		search->visits[VEC_POP(&search->stack)] = UNSEEN;
}

static void visit(struct search *search, uint32_t function)
{
	search->visits[function] = ON_STACK;
	VEC_PUSH(&search->stack, function);
}

static void order_callers_first(struct judge *judge, u32_vec *order)
{
	uint32_t count = judge->graph->function_count;
	AUTO_FREE uint32_t *edges = NEW_ARRAY(uint32_t, count);
	AUTO_FREE uint8_t *visits = NEW_ARRAY(uint8_t, count);
	struct search search = { .edge = edges, .visits = visits };

	memcpy(edges, judge->incoming.first, count * sizeof(*edges));
	for (uint32_t start = 0; start < count; start++) {
		if (visits[start] == UNSEEN)
			visit(&search, start);
		while (search.stack.count) {
			uint32_t function = VEC_LAST(&search.stack), edge = edges[function];

			if (edge == NO_INDEX) {
				visits[function] = ORDERED;
				VEC_PUSH(order, VEC_POP(&search.stack));
				continue;
			}

			uint32_t caller = judge->graph->edges.items[edge].caller;

			if (caller == NO_INDEX || judge->is_recursion[edge] ||
			    visits[caller] == ORDERED)
				edges[function] = judge->incoming.next[edge];
			else if (visits[caller] == UNSEEN)
				visit(&search, caller);
			else
				cut_cycle(judge, &search, caller);
		}
	}
	VEC_FREE(&search.stack);
}

/* How often a function was called, recursion aside. */
struct entries {
	double before;
	double change;
};

/* The part of `change`, in something of which there was `before`, that the calls account for. */
static double explained_share(struct entries entries, double before, double change,
			      double least_rate)
{
	if (change * entries.change <= 0)
		return 0;
	if (entries.before == 0)
		return 1;
	return fmin(1, entries.change * fmax(before / entries.before, least_rate) / change);
}

static void hand_to_callers(struct judge *judge, uint32_t function, struct entries entries,
			    double amount)
{
	double all = 0;

	FOR_EACH_EDGE (edge, &judge->incoming, function) {
		if (!judge->is_recursion[edge] && change_of(judge, edge) * entries.change > 0)
			all += change_of(judge, edge);
	}
	FOR_EACH_EDGE (edge, &judge->incoming, function) {
		if (!judge->is_recursion[edge] && change_of(judge, edge) * entries.change > 0)
			judge->blame.through_edge[edge] += amount * change_of(judge, edge) / all;
	}
}

static void judge_function(struct judge *judge, uint32_t function, struct entries entries)
{
	struct blame *blame = &judge->blame;
	double before = judge->before.costs[function];
	double change = judge->after.costs[function] - before;
	double handed = change * explained_share(entries, before, change, 0);

	blame->of_function[function] = blame->of_own_code[function] = change - handed;
	FOR_EACH_EDGE (edge, &judge->outgoing, function) {
		/* Each new call of a dispatcher may lead to a callee that used to be rare. */
		double explained = blame->through_edge[edge] *
				   explained_share(entries, judge->before.calls[edge],
						   change_of(judge, edge), 1);

		handed += explained;
		blame->of_edge[edge] = blame->through_edge[edge] - explained;
		blame->of_function[function] += blame->of_edge[edge];
	}
	hand_to_callers(judge, function, entries, handed);
	FOR_EACH_EDGE (edge, &judge->incoming, function) {
		if (judge->graph->edges.items[edge].caller != NO_INDEX)
			continue;
		blame->of_edge[edge] = blame->through_edge[edge];
		blame->of_function[function] += blame->of_edge[edge];
	}
}

struct blame blame_new(const struct blame_graph *graph, struct blame_run before,
		       struct blame_run after)
{
	size_t functions = graph->function_count, edges = graph->edges.count;
	AUTO_FREE bool *is_recursion = NEW_ARRAY(bool, edges);
	AUTO_FREE struct entries *entries = NEW_ARRAY(struct entries, functions);
	AUTO_VEC u32_vec order = { 0 };
	struct judge judge = { graph, before, after, .is_recursion = is_recursion,
			       .blame = { NEW_ARRAY(double, functions),
					  NEW_ARRAY(double, functions), NEW_ARRAY(double, edges),
					  NEW_ARRAY(double, edges) } };

	judge.incoming = list_edges(&judge, true);
	judge.outgoing = list_edges(&judge, false);
	order_callers_first(&judge, &order);
	for (uint32_t edge = 0; edge < edges; edge++) {
		struct blame_edge ends = graph->edges.items[edge];

		judge.blame.through_edge[edge] = graph->call_cost * change_of(&judge, edge);
		if (is_recursion[edge] || ends.caller == ends.callee)
			continue;
		entries[ends.callee].before += before.calls[edge];
		entries[ends.callee].change += change_of(&judge, edge);
	}
	while (order.count) {
		uint32_t function = VEC_POP(&order);

		judge_function(&judge, function, entries[function]);
	}
	free(judge.incoming.first);
	free(judge.incoming.next);
	free(judge.outgoing.first);
	free(judge.outgoing.next);
	return judge.blame;
}

void blame_free(struct blame *blame)
{
	free(blame->of_function);
	free(blame->of_own_code);
	free(blame->of_edge);
	free(blame->through_edge);
}
