#include "utils/record/rebuild/open_calls.h"

void stopped_threads_append(struct stopped_threads *all, const struct stopped_threads *more)
{
	VEC_FOR_EACH (thread, &more->threads) {
		VEC_PUSH(&all->threads, *thread);
		VEC_LAST(&all->threads).first_frame += all->frames.count;
		VEC_LAST(&all->threads).first_module += all->modules.count;
	}
	VEC_APPEND(&all->frames, more->frames.items, more->frames.count);
	VEC_APPEND(&all->modules, more->modules.items, more->modules.count);
}

void stopped_threads_free(struct stopped_threads *stopped)
{
	VEC_FREE(&stopped->threads);
	VEC_FREE(&stopped->frames);
	VEC_FREE(&stopped->modules);
}

static const struct module_plan *plan_of(const struct namer *namer, struct code_place place)
{
	struct known_module known;

	return !place.is_thunk && request_server_module(namer->server, place.module, &known) ?
		       known.plan :
		       NULL;
}

bool open_call_frame(struct namer *namer, const module_table *modules,
		     const struct open_frame *open, struct frame *frame, uint64_t *bias)
{
	uint64_t callers_bias;
	struct call_places places = { module_table_find(modules, open->pc, bias),
				      module_table_find(modules, open->return_address,
							&callers_bias) };
	const struct module_plan *own = plan_of(namer, places.site);
	const struct module_plan *callers = plan_of(namer, places.caller);
	uint64_t continuation;
	enum open_call found = own ? module_plan_open_call(own, places.site.address,
							   open->was_interrupted, &continuation) :
				     OPEN_CALL_NONE;

	if (found == OPEN_CALL_HOOKED) {
		places.site = (struct code_place){ places.site.module, true, continuation };
	} else if (found == OPEN_CALL_NONE && callers &&
		   module_plan_library_call(callers, places.caller.address, &continuation)) {
		places.site = (struct code_place){ places.caller.module, true, continuation };
		*bias = callers_bias;
	} else if (found != OPEN_CALL_PAIRED) {
		return false;
	}
	struct frame_start start = namer_call(namer, &places, &(size_t){ 0 });

	*frame = found == OPEN_CALL_PAIRED ? (struct frame){ (uint32_t)open->return_address,
							     open->sp,
							     start.arc,
							     FRAME_PAIRED,
							     0,
							     0 } :
					     (struct frame){ (uint32_t)open->return_address,
							     open->slot,
							     start.arc,
							     FRAME_CALL,
							     start.flags,
							     0 };
	return start.arc != NO_INDEX;
}
