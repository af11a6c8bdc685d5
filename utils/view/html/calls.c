#include "utils/view/html/calls.h"

#include "utils/view/durations.h"

#define VALUE_BYTES_PER_CALL 64
#define LONGEST_VALUE_TEXT 1000

static struct payload copy_payload(struct payload payload)
{
	if (!payload.size)
		return (struct payload){ 0 };
	return (struct payload){
		memcpy(reallocate(NULL, payload.size, 1), payload.bytes, payload.size), payload.size
	};
}

struct single_call call_copy(const struct single_call *call)
{
	struct single_call copy = *call;
	copy.arguments = copy_payload(call->arguments);
	copy.result = copy_payload(call->result);
	return copy;
}

void call_free(struct single_call *call)
{
	free((void *)call->arguments.bytes);
	free((void *)call->result.bytes);
}

struct single_call begun_call_end(const struct begun_calls *open, const struct begun_call *call,
				  const struct event_batch *batch, struct event event)
{
	struct single_call ended = { .start_ns = call->start_ns,
				     .end_ns = event.time,
				     .ended_before = call->ended_before,
				     .arc = call->arc,
				     .depth = call - open->calls.items,
				     .opening = call->opening,
				     .closing = event.kind };
	ended.caller_arc = ended.depth ? call[-1].arc : NO_INDEX;
	if (call->argument_bytes)
		ended.arguments = (struct payload){ open->arguments.items + open->arguments.count,
						    call->argument_bytes };
	/* The payload of a suspension is only a mark. */
	if (event.kind != EVENT_SUSPEND)
		ended.result = event_payload(batch, event);
	return ended;
}

struct call_list call_list_of(uint64_t room, uint64_t always_ns)
{
	return (struct call_list){ .room = room, .always_ns = always_ns, .next_trim = 2 * room };
}

static uint64_t room_for(const struct single_call *call)
{
	return 1 + (call->arguments.size + call->result.size) / VALUE_BYTES_PER_CALL;
}

void call_list_add(struct call_list *list, const struct single_call *call)
{
	VEC_PUSH(&list->calls, call_copy(call));
	list->used += room_for(call);
	if (list->used > list->next_trim)
		call_list_trim(list);
}

void call_list_trim(struct call_list *list)
{
	if (list->used <= list->room)
		return;
	AUTO_FREE struct durations *durations = NEW(struct durations);
	VEC_FOR_EACH (call, &list->calls)
		durations_add(durations, call->end_ns - call->start_ns, room_for(call));
	list->shortest_ns = MIN(durations_cutoff_ns(durations, list->room), list->always_ns);

	size_t kept = 0;
	VEC_FOR_EACH (call, &list->calls) {
		if (call->end_ns - call->start_ns >= list->shortest_ns) {
			list->calls.items[kept++] = *call;
		} else {
			list->used -= room_for(call);
			call_free(call);
		}
	}
	list->calls.count = kept;
	list->next_trim = 2 * MAX(list->room, list->used);
}

void call_list_free(struct call_list *list)
{
	VEC_FOR_EACH (call, &list->calls)
		call_free(call);
	VEC_FREE(&list->calls);
}

void pack_put_values(struct pack_column *column, struct payload values,
		     const struct call_naming *naming)
{
	AUTO_VEC byte_vec text = { 0 };
	if (values.size)
		payload_format_values(values, naming->selection->names, &text);
	pack_put_cut(column, (const char *)text.items, text.count, LONGEST_VALUE_TEXT);
}

/*
 * A stretch is packed as events, since those lie close in time: a token, and the time since the one
 * before. page/layer.js reads them.
 */
enum packed_token {
	PACKED_CLOSE,
	PACKED_CLOSE_WITH_MORE, /* the next items of "kinds", "arguments" and "result" are its */
	PACKED_RUN, /* the next item of "run" says how many calls are missing since the last event
		     */
	PACKED_OPEN_UNLISTED,
	PACKED_OPEN, /* + the label */
};

struct packer {
	const struct call_naming *naming;
	struct pack_column *token, *time, *run, *kinds, *arguments, *result;
	uint64_t now_ns;
	uint64_t ended;
};

static void put_event(struct packer *packer, uint64_t token, uint64_t time)
{
	time = MAX(time, packer->now_ns);
	pack_put(packer->token, token);
	pack_put(packer->time, time - packer->now_ns);
	packer->now_ns = time;
}

static void put_run(struct packer *packer, uint64_t ended, uint64_t time)
{
	if (ended <= packer->ended)
		return;
	put_event(packer, PACKED_RUN, time);
	pack_put(packer->run, ended - packer->ended);
	packer->ended = ended;
}

static void put_opening(struct packer *packer, const struct single_call *call)
{
	put_run(packer, call->ended_before, call->start_ns);
	put_event(packer,
		  call->arc == UNLISTED_ARC ? PACKED_OPEN_UNLISTED :
					      PACKED_OPEN + packer->naming->label_of_arc[call->arc],
		  call->start_ns);
}

static void put_closing(struct packer *packer, const struct single_call *call)
{
	bool has_more = call->arguments.size || call->result.size || call->opening != EVENT_ENTER ||
			call->closing != EVENT_EXIT;
	put_run(packer, call->ended_after - 1, call->end_ns);
	put_event(packer, has_more ? PACKED_CLOSE_WITH_MORE : PACKED_CLOSE, call->end_ns);
	packer->ended = call->ended_after;
	if (!has_more)
		return;
	pack_put(packer->kinds, call->opening << 4 | call->closing);
	pack_put_values(packer->arguments, call->arguments, packer->naming);
	pack_put_values(packer->result, call->result, packer->naming);
}

/* The events of the calls, the last first: twice a call's position, and 1 more for its end. */
static u64_vec events_backwards(const struct call_stretch *stretch)
{
	u64_vec events = { 0 };
	AUTO_VEC u64_vec open = { 0 };
	for (size_t at = stretch->count; at--;) {
		while (open.count > stretch->calls[at].depth)
			VEC_PUSH(&events, VEC_POP(&open));
		VEC_PUSH(&events, 2 * at + 1);
		VEC_PUSH(&open, 2 * at);
	}
	while (open.count)
		VEC_PUSH(&events, VEC_POP(&open));
	return events;
}

byte_vec call_stretch_pack(const struct call_stretch *stretch, const struct call_naming *naming)
{
	struct pack pack = { 0 };
	struct packer packer = { .naming = naming };
	packer.token = pack_numbers(&pack, "token");
	packer.time = pack_numbers(&pack, "time");
	packer.run = pack_numbers(&pack, "run");
	packer.kinds = pack_numbers(&pack, "kinds");
	packer.arguments = pack_texts(&pack, "arguments");
	packer.result = pack_texts(&pack, "result");

	AUTO_VEC u64_vec events = events_backwards(stretch);
	packer.now_ns = stretch->from_ns;
	if (events.count)
		packer.now_ns = MIN(packer.now_ns, stretch->calls[VEC_LAST(&events) / 2].start_ns);
	packer.now_ns = MAX(packer.now_ns, naming->origin_ns);
	pack_put(pack_numbers(&pack, "start"), packer.now_ns - naming->origin_ns);
	while (events.count) {
		uint64_t event = VEC_POP(&events);
		(event % 2 ? put_closing : put_opening)(&packer, &stretch->calls[event / 2]);
	}
	put_run(&packer, stretch->ended, stretch->to_ns);
	return pack_finish(&pack);
}
