#include "utils/record/rebuild/stream.h"

#include "utils/record/kernel/scheduler.h"
#include "utils/record/rebuild/dormant_feed.h"
#include "utils/record/rebuild/plain_calls.h"
#include "utils/record/rebuild/stream_state.h"
#include "utils/record/rebuild/throttled_feed.h"

/* Small enough for the events to stay in the first-level cache on their way to the sink. */
#define BATCH_SIZE ((size_t)512)

#define COUNTS_INTERVAL_NS NS_PER_S

struct stream *stream_open(struct streams *streams, const struct ring_owner *owner)
{
	struct stream *stream = NEW(struct stream);

	stream->streams = streams;
	stream->owner = *owner;
	stream->owner.name[sizeof(owner->name) - 1] = '\0';
	stream->process = processes_get(&streams->processes, owner);
	stream->process->stream_count++;
	stream->current = &stream->own;
	stream->own.task = NO_INDEX;
	stream->awaited_turn = NO_TURN;
	return stream;
}

void stream_collect_counts(struct stream *stream, uint32_t tail, uint64_t now_ns)
{
	if (!stream->counters || now_ns < stream->next_counts_ns)
		return;
	stream->next_counts_ns = now_ns + COUNTS_INTERVAL_NS;
	counters_collect(stream->counters, tail);
}

uint32_t stream_task(const struct stream *stream)
{
	return stream->own.task;
}

uint64_t stream_awaited_turn(const struct stream *stream)
{
	return stream->awaited_turn;
}

void stream_allow_turns(struct stream *stream, uint64_t end)
{
	stream->turn_end = end;
}

/* Threads that are read in turn may be on either side of an unloading. */
static void match_cache_to_modules(struct stream *stream)
{
	struct site_cache *sites = &stream->process->sites;

	if (sites->unloads != stream->unloads) {
		site_cache_free(sites);
		stream->process->next_place = 0;
	}
	sites->unloads = stream->unloads;
}

static bool change_module(struct stream *stream, uint32_t number, const void *body, size_t size)
{
	if (number >= MODULE_LIMIT || size != sizeof(struct ring_module))
		return false;
	VEC_RESIZE(&stream->modules, MAX(stream->modules.count, number + 1));
	memcpy(&stream->modules.items[number], body, size);
	stream->unloads = stream->modules.items[number].unloads;
	if (stream->streams->sampler)
		sampler_note_module(stream->streams->sampler, stream->current->task, number,
				    &stream->modules.items[number]);
	if (stream->counters)
		counters_follow_unloads(stream->counters, stream->unloads);
	match_cache_to_modules(stream);
	return true;
}

/* False if it is known already, or makes no sense. */
static bool learn_call(struct stream *stream, struct ring_call call)
{
	struct namer *namer = &stream->streams->namer;
	struct process *process = stream->process;
	struct known_call known = { .key = call, .tail_arc = NO_INDEX };
	uint64_t bias, callers_bias;

	if (!call.site || site_cache_find(&process->sites, call))
		return false;
	struct call_places places = {
		module_table_find(&stream->modules, call.site, &bias),
		module_table_find(&stream->modules, call.return_address, &callers_bias),
	};

	known.start = namer_call(namer, &places, &process->next_place);
	if (known.start.arc != NO_INDEX) {
		const struct catalog *catalog = namer->catalog;
		const struct function *function =
			&catalog->functions.items[catalog->arcs.items[known.start.arc].function];

		known.function_address = (uint32_t)(bias + function->address);
		if (places.site.module != NO_MODULE)
			stream_place_module(stream, function->module, bias);
	}
	site_cache_add(&process->sites, &known);
	return true;
}

static void return_from_vfork(struct stream *stream, uint64_t time, uint32_t result)
{
	size_t first_event = stream->streams->out.events.count;

	call_stack_vfork_returned(&stream->current->stack, time);
	task_values_give_result(&stream->streams->namer, &stream->current->stack, first_event,
				result);
}

/* False if it makes no sense. */
static bool obey(struct stream *stream, struct ring_cell cell, const void *body, size_t size)
{
	struct call_stack *stack = &stream->current->stack;

	switch (cell.code % RING_CODE_UNIT) {
	case RING_PADDING:
		break;
	case RING_EXITING:
		stream->exit_time = cell.time;
		break;
	case RING_MODULE:
		return change_module(stream, cell.slot, body, size);
	case RING_JUMPED:
		task_values_drop_waiting(&stream->current->values);
		call_stack_jumped(stack, cell.time, cell.slot);
		break;
	case RING_SWITCHED:
		call_stack_switched(stack, cell.time);
		break;
	case RING_STACK:
		if (size)
			fibers_add_range(stack->fibers, cell.slot, *(const uint32_t *)body);
		return size;
	case RING_FORKING:
		stream_keep_fork_stack(stream, cell.slot);
		break;
	case RING_BORROWED:
		stream_lend(stream, cell.time, (int32_t)cell.slot);
		return_from_vfork(stream, cell.time, 0);
		break;
	case RING_GIVEN_BACK:
		stream_give_back(stream);
		return_from_vfork(stream, cell.time, cell.slot);
		break;
	case RING_ARGUMENTS:
	case RING_RESULT:
		return task_values_receive(&stream->current->values, &stream->streams->namer, stack,
					   cell, body, size);
	case RING_LOCK:
		return locks_add_note(&(struct lock_context){ &stream->streams->lock_names,
							      &stream->streams->namer,
							      &stream->modules, stack },
				      cell.time, body, size);
	case RING_STALLED:
		if (size && stream->streams->scheduler)
			scheduler_excuse_stall(stream->streams->scheduler, stream->current->tid,
					       *(const uint64_t *)body, cell.time);
		return size;
	case RING_WAKING:
		stream->is_waking = true;
		break;
	case RING_CRASHED:
		stream->has_crashed = true;
		if (stream->owner.pid != stream->streams->watched_pid) {
			stream->streams->crashed_pid = stream->owner.pid;
			stream->streams->crash_signal = (int)cell.slot;
		}
		stream_keep_last_stack(stream, (int)cell.slot);
		break;
	default:
		return false;
	}
	return true;
}

static void add_gap(struct stream *stream)
{
	if (!stream->is_in_gap)
		event_buffer_add_gap(&stream->streams->out, stream->current->stack.time, 0);
	stream->is_in_gap = stream->is_damaged = true;
	stream->streams->damaged_cells++;
}

static bool names_function(struct ring_cell cell)
{
	return cell.code == WITH_CALL(RING_ENTER) || cell.code == WITH_CALL(RING_PAIRED_ENTER) ||
	       cell.code == WITH_CALL(RING_PAIRED_EXIT);
}

/* Deals with a cell that the call stack would not take. Gives the number of cells used. */
static size_t take_other(struct stream *stream, const struct ring_cell *cells, size_t count)
{
	struct ring_cell cell = read_cell(cells);
	struct task_state *state = stream->current;
	size_t size = cells_of(cell);

	if (call_stack_awaits_turn(&state->stack, cell)) {
		stream->awaited_turn = MIN(cell.time, NO_TURN - 1);
		return 0;
	}
	if (cell.code % RING_CODE_UNIT > RING_PAIRED_EXIT) {
		size_t taken =
			state->values.waiting.count ?
				0 :
				task_values_take_calls(&state->values, &stream->streams->namer,
						       &state->stack, cells, count, BATCH_SIZE);

		stream->is_in_gap &= !taken;
		stream->is_waking &= !taken;
		if (taken)
			return taken;
		if (size <= count && obey(stream, cell, cells + 1, (size - 1) * RING_CELL_SIZE))
			return size;
	}
	add_gap(stream);
	return 1;
}

/* Takes at least one event, unless the first cell is something else. */
static size_t take_events(struct stream *stream, const struct ring_cell *cells, size_t count)
{
	struct task_state *state = stream->current;
	struct ring_cell first = read_cell(cells);
	size_t first_event = stream->streams->out.events.count;
	size_t wanted = MIN(count, state->values.waiting.count ? cells_of(first) : BATCH_SIZE);
	size_t taken = call_stack_take(&state->stack, cells, wanted);

	if (!taken && count > 1 && names_function(first) && learn_call(stream, read_call(cells))) {
		/* Another process may have shown that it is not worth timing. */
		bool may_count = stream->counters && !state->values.waiting.count &&
				 first.code == WITH_CALL(RING_ENTER);

		taken = call_stack_take(&state->stack, cells, may_count ? cells_of(first) : wanted);
		if (taken && may_count)
			counters_consider(stream->counters, &state->stack, cells, NULL);
	}
	if (taken && state->values.waiting.count)
		task_values_attach(&state->values, &stream->streams->namer, &state->stack, first,
				   first_event);
	stream->is_in_gap &= !taken;
	stream->is_waking &= !taken;
	return taken;
}

/* Gives the number of cells taken, which is 0 if the first is something else. */
static size_t take_dormant_entries(struct stream *stream, const struct ring_cell *cells,
				   size_t count)
{
	if (!is_dormant_entry(cells, count))
		return 0;
	struct dormant_feed feed = dormant_feed_start(cells, count, &stream->taken_early,
						      stream->streams->dormant_until);
	struct ring_cell entry[DORMANT_CELLS];

	stream->taken_early.count = 0;
	stream->current->stack.turn_end = UINT64_MAX;
	while (dormant_feed_next(&feed, entry)) {
		if (!take_events(stream, entry, DORMANT_CELLS))
			add_gap(stream);
	}
	return feed.taken;
}

static size_t take_throttled(struct stream *stream, const struct ring_cell *cells,
			     struct throttled_feed *feed)
{
	struct task_state *state = stream->current;
	bool has_values = state->values.waiting.count;
	struct cell_offer offer = throttled_feed_offer(feed, cells, state->stack.time, BATCH_SIZE);
	size_t taken = take_events(stream, offer.cells, offer.event_count);

	if (taken && !has_values)
		throttled_feed_consider(feed, cells + taken, &state->stack);
	/* Only after an event are the modules sure to have been reported in full. */
	if (taken)
		counters_inherit(stream->counters, taken);
	return throttled_feed_settle(feed, taken ?: take_other(stream, offer.cells, offer.count));
}

/* A child's return from fork() takes no time: until then it ran only libmcount's code. */
static uint64_t start_time(const struct ring_owner *owner, const struct ring_cell *cells,
			   size_t count)
{
	for (size_t at = 0; owner->fork_token && at < count;) {
		struct ring_cell cell = *(const volatile struct ring_cell *)&cells[at];

		if (cell.code % RING_CODE_UNIT <= RING_PAIRED_EXIT)
			return cell.time;
		at += cells_of(cell);
	}
	return owner->start_time;
}

size_t stream_feed(struct stream *stream, const struct ring_cell *cells, size_t count,
		   size_t enough, bool gives_up)
{
	struct throttled_feed feed = { .first = cells, .count = count };
	size_t taken = 0;

	stream->awaited_turn = NO_TURN;
	if (!stream->own.sink &&
	    !stream_start_task(stream, start_time(&stream->owner, cells, count), gives_up))
		return 0;
	feed.counters = stream->counters;
	stream_take_up_held(stream);
	match_cache_to_modules(stream);
	while (taken < MIN(count, enough)) {
		stream->current->stack.turn_end =
			gives_up || stream->is_damaged ? UINT64_MAX : stream->turn_end;
		size_t step = stream->counters ? take_throttled(stream, cells + taken, &feed) :
			      take_events(stream, cells + taken, count - taken)		 ?:
			      take_dormant_entries(stream, cells + taken, count - taken) ?:
						 take_other(stream, cells + taken, count - taken);

		if (!step)
			break;
		taken += step;
		if (stream->streams->out.events.count >= BATCH_SIZE) {
			stream_pass_on(stream, true);
			stream_take_up_held(stream);
		}
	}
	stream_pass_on(stream, true);
	return taken;
}

void stream_take_dormant_entries(struct stream *stream, const struct ring_cell *cells, size_t count)
{
	stream_feed(stream, cells, count, count, true);
	stream_flush(stream);
	stream->taken_early.count = 0;
	VEC_APPEND(&stream->taken_early, cells, count);
}

bool stream_is_waking(const struct stream *stream)
{
	return stream->is_waking;
}

void stream_take_open_calls(struct stream *stream, const struct stopped_threads *stopped,
			    const struct stopped_thread *thread)
{
	struct streams *streams = stream->streams;
	const struct catalog *catalog = streams->namer.catalog;
	AUTO_VEC frame_vec frames = { 0 };

	if (!stream->own.sink)
		stream_start_task(stream, thread->owner.start_time, true);
	stream_take_up_held(stream);
	stream_give_back(stream);
	for (size_t i = 0; i < thread->module_count; i++)
		change_module(stream, (uint32_t)i,
			      &stopped->modules.items[thread->first_module + i],
			      sizeof(struct ring_module));
	for (size_t i = thread->frame_count; i--;) {
		struct frame frame;
		uint64_t bias;

		if (!open_call_frame(&streams->namer, &stream->modules,
				     &stopped->frames.items[thread->first_frame + i], &frame,
				     &bias))
			continue;
		VEC_PUSH(&frames, frame);
		stream_place_module(
			stream,
			catalog->functions.items[catalog->arcs.items[frame.arc].function].module,
			bias);
	}
	task_values_drop_waiting(&stream->own.values);
	call_stack_replace(&stream->own.stack, thread->owner.start_time, &frames);
	stream_pass_on(stream, false);
}

void stream_flush(struct stream *stream)
{
	if (!stream->current->held.events.count)
		return;
	stream_take_up_held(stream);
	call_stack_let_library_call_go(&stream->current->stack);
	stream_pass_on(stream, false);
}

void stream_note_damage(struct stream *stream)
{
	stream_feed(stream, NULL, 0, 0, true);
	stream_flush(stream);
	add_gap(stream);
	stream_pass_on(stream, false);
}

static uint64_t end_time(const struct stream *stream)
{
	struct scheduler *scheduler = stream->streams->scheduler;

	if (stream->exit_time || !scheduler)
		return stream->exit_time;
	return scheduler_exit_time(scheduler, stream->own.tid, stream->own.task);
}

void stream_close(struct stream *stream, bool was_killed)
{
	if (stream->own.sink) {
		stream_take_up_held(stream);
		stream_give_back(stream);
		if (stream->owner.pid == stream->streams->watched_pid &&
		    stream->own.stack.frames.count > 1)
			stream_keep_last_stack(stream, 0);
		if (!was_killed && !stream->has_crashed)
			call_stack_close_unseen(&stream->own.stack, end_time(stream));
		if (stream->counters)
			counters_finish(stream->counters);
		stream_finish_task(stream);
	}
	stream->process->stream_count--;
	VEC_FREE(&stream->modules);
	VEC_FREE(&stream->taken_early);
	free(stream);
}
