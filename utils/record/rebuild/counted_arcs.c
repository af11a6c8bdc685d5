#include "utils/record/rebuild/counted_arcs.h"

#include "utils/record/kernel/perf_log.h"

#define DEPTH_LIMIT 32

void counted_arcs_free(struct counted_arcs *arcs)
{
	VEC_FREE(&arcs->list);
	map_free(&arcs->by_return);
	VEC_FREE(&arcs->functions);
}

static uint64_t key_of(struct code_place place)
{
	return ((uint64_t)(place.module * 2 + place.is_thunk) << 40) + place.address;
}

static bool is_same(const struct counted_arc *a, const struct counted_arc *b)
{
	return a->arc == b->arc && a->caller == b->caller && key_of(a->site) == key_of(b->site) &&
	       key_of(a->previous_site) == key_of(b->previous_site);
}

void counted_arcs_add(struct counted_arcs *arcs, const struct catalog *catalog,
		      struct counted_arc arc)
{
	uint64_t *first = map_at(&arcs->by_return, key_of(arc.return_address));

	VEC_RESIZE(&arcs->functions, catalog->functions.count);
	arcs->functions.items[catalog->arcs.items[arc.arc].function] =
		(struct counted_function){ arc.site, arc.arc + 1 };
	arc.next_alike = (uint32_t)*first;
	for (uint32_t number = arc.next_alike; number;
	     number = arcs->list.items[number - 1].next_alike) {
		if (is_same(&arcs->list.items[number - 1], &arc))
			return;
	}
	VEC_PUSH(&arcs->list, arc);
	*first = arcs->list.count;
}

const struct counted_function *counted_arcs_function(const struct counted_arcs *arcs,
						     uint32_t function)
{
	return function < arcs->functions.count && arcs->functions.items[function].arc_number ?
		       &arcs->functions.items[function] :
		       NULL;
}

/* For NO_INDEX, any library call will do. */
static const struct counted_arc *call_returning_to(const struct counted_arcs *arcs,
						   const struct catalog *catalog,
						   struct code_place place, uint32_t function)
{
	const uint64_t *first = place.address ? map_find(&arcs->by_return, key_of(place)) : NULL;

	for (size_t number = first ? (size_t)*first : 0; number;) {
		const struct counted_arc *call = &arcs->list.items[number - 1];
		uint32_t callee = catalog->arcs.items[call->arc].function;

		if (function == NO_INDEX ? catalog->functions.items[callee].library != NULL :
					   callee == function)
			return call;
		number = call->next_alike;
	}
	return NULL;
}

/*
 * There are no frame pointers to go by. But the first word on the stack that is a return address of
 * the function's own counted calls is seldom a stale one, and names the next function to look for.
 */
void counted_arcs_find_path(const struct counted_arcs *arcs, const struct catalog *catalog,
			    const module_table *modules, uint32_t function, const uint64_t *stack,
			    u32_vec *path)
{
	const struct counted_function *innermost = counted_arcs_function(arcs, function);
	uint64_t bias;

	if (function != NO_INDEX && !innermost)
		return;
	for (size_t word = 0; stack && word < TICK_STACK_WORDS && path->count < DEPTH_LIMIT;) {
		const struct counted_arc *call = call_returning_to(
			arcs, catalog, module_table_find(modules, stack[word], &bias), function);

		word += !call || !catalog->arcs.items[call->arc].is_tail_call;
		if (!call)
			continue;
		VEC_PUSH(path, call->arc);
		function = call->caller;
		if (!counted_arcs_function(arcs, function))
			break;
	}
	if (innermost && !path->count)
		VEC_PUSH(path, innermost->arc_number - 1);
}
