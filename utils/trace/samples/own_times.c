/*
 * The time between two events belongs to the innermost frame. A long stretch has samples enough of
 * its own, and loses those that were not the function's. A short one loses the hook's cost, and is
 * then scaled by what all samples so far have shown of its function (estimator.h). So measured
 * times rule for long and rare calls, and samples for short and frequent ones.
 */
#include "utils/trace/samples/own_times.h"

#include "utils/trace/format/chunk.h"
#include "utils/trace/samples/estimator.h"
#include "utils/trace/walk.h"

#define LONG_PERIODS 4
/* A thread that moves between processors may miss a tick each time. */
#define MISSED_PART 16
/* Leaves samples something to scale where the hooks seem to take all the time. */
#define LEAST_SHARE_BITS 3
#define NO_SHARE_BITS 63
/* A wait counts for this many frames at either end of a stack. */
#define WAITING_FRAMES 2048

/* Accounts are numbered: these two, and then the functions. */
enum { OUTSIDE_CALLS, HIDDEN_CALLS, FIRST_FUNCTION };

struct wait_account {
	uint64_t last_wait; /* that it has counted */
	struct waiting waiting;
};

struct own_times {
	struct own_times_options options;
	uint64_t long_stretch;
	struct estimator estimator;
	VEC(struct wait_account) wait_accounts;
	u32_vec account_of_arc; /* by arc + 1, so that HIDDEN_ARC wraps to 0 */
	uint64_t waits;
	VEC(struct event) out;
	u32_vec path;
};

struct retimer {
	struct event_sink sink;
	struct event_sink *next;
	struct own_times *own;
	struct sample_reader *samples;
	struct sample sample; /* the next, if `has_sample` */
	bool has_sample;
	u32_vec stack; /* of accounts */
	uint64_t clock; /* of the last event */
	uint64_t time, fraction; /* the same on the program's clock */
	int64_t debt; /* of cost that the last stretch was too short for; not above 0 */
	uint64_t absent_until;
	enum sample_kind absence;
	VEC(struct event) left_open; /* held back, in case they are the task's last */
};

/* The time between two events, as the samples in it show it. */
struct stretch {
	uint64_t start, end;
	uint64_t on_cpu;
	uint64_t sampled, sampled_own;
	bool has_pause;
};

struct own_times *own_times_new(const struct own_times_options *options)
{
	struct own_times *own = NEW(struct own_times);

	own->options = *options;
	/* With no timer, it only keeps a product and account.recent from overflowing. */
	own->long_stretch =
		MIN(options->period ?: UINT32_MAX, UINT32_MAX / LONG_PERIODS) * LONG_PERIODS;
	own->estimator = estimator_start(options->period, options->sees_kernel, options->hook_cost);
	VEC_PUSH(&own->account_of_arc, HIDDEN_CALLS);
	return own;
}

void own_times_free(struct own_times *own)
{
	estimator_free(&own->estimator);
	VEC_FREE(&own->wait_accounts);
	VEC_FREE(&own->account_of_arc);
	VEC_FREE(&own->out);
	VEC_FREE(&own->path);
	free(own);
}

struct waiting own_times_waiting(const struct own_times *own, uint32_t function)
{
	return function + FIRST_FUNCTION < own->wait_accounts.count ?
		       own->wait_accounts.items[function + FIRST_FUNCTION].waiting :
		       (struct waiting){ 0 };
}

static void follow_catalog(struct own_times *own)
{
	const struct catalog *catalog = own->options.catalog;
	size_t count = catalog->functions.count + FIRST_FUNCTION;

	if (own->wait_accounts.count < count) {
		estimator_open_accounts(&own->estimator, count);
		VEC_RESIZE(&own->wait_accounts, count);
	}
	for (size_t arc = own->account_of_arc.count - 1; arc < catalog->arcs.count; arc++)
		VEC_PUSH(&own->account_of_arc, catalog->arcs.items[arc].function + FIRST_FUNCTION);
}

static void read_sample(struct retimer *self)
{
	uint64_t to = self->own->options.to;

	self->has_sample =
		sample_read(self->samples, &self->sample) && (!to || self->sample.time < to);
}

static inline uint64_t less_cost(uint64_t length, int64_t cost, int64_t *debt, unsigned floor_bits)
{
	int64_t net = (int64_t)length - cost + *debt;

	*debt = MAX(MIN(net, 0), -cost);
	return (uint64_t)MAX(net, (int64_t)(length >> floor_bits));
}

static unsigned floor_bits_of(const struct own_times *own)
{
	return own->options.period ? LEAST_SHARE_BITS : NO_SHARE_BITS;
}

static void count_wait(struct retimer *self, uint64_t length)
{
	struct own_times *own = self->own;
	const u32_vec *stack = &self->stack;

	own->waits++;
	own->wait_accounts.items[VEC_LAST(stack)].waiting.self += length;
	for (size_t i = 1; i < stack->count; i++) {
		struct wait_account *account = &own->wait_accounts.items[stack->items[i]];

		account->waiting.total += account->last_wait == own->waits ? 0 : length;
		account->last_wait = own->waits;
		if (i == WAITING_FRAMES && stack->count > 2 * WAITING_FRAMES)
			i = stack->count - WAITING_FRAMES;
	}
}

/* Takes off the stretch what it has of the latest absence, from `start` on. */
static void take_absence(struct retimer *self, struct stretch *stretch, uint64_t start)
{
	uint64_t end = MIN(self->absent_until, stretch->end);

	start = MAX(start, stretch->start);
	if (start >= end)
		return;
	stretch->on_cpu -= MIN(end - start, stretch->on_cpu);
	if (self->absence == SAMPLE_WAIT)
		count_wait(self, end - start);
}

static const struct function *function_of(const struct own_times *own, uint32_t account)
{
	return account < FIRST_FUNCTION ?
		       NULL :
		       &own->options.catalog->functions.items[account - FIRST_FUNCTION];
}

/* Whether the frame of the account `top` stands for that code. */
static bool covers(const struct own_times *own, uint32_t top, uint32_t account)
{
	const struct function *call = function_of(own, top), *code = function_of(own, account);

	return top == account || (call && library_call_covers(call, code));
}

/* ACTION_HIDE and ACTION_NOTRACE, as they apply to a frame that far above the stack. */
static uint32_t omission(const struct retimer *self, uint32_t arc, size_t level)
{
	const struct own_times_options *options = &self->own->options;
	uint32_t function = options->catalog->arcs.items[arc].function;

	if (options->depth && self->stack.count + level > options->depth)
		return ACTION_NOTRACE;
	return options->filter ? filter_actions(options->filter, function)->flags &
					 (ACTION_HIDE | ACTION_NOTRACE) :
				 0;
}

/* Takes an untimed sample with its callers. False if it is the top frame's own after all. */
static bool take_untimed(struct retimer *self, uint64_t length)
{
	struct own_times *own = self->own;
	uint32_t top = VEC_LAST(&self->stack);
	bool has_met_top = (top == HIDDEN_CALLS && !own->options.only_hides) ||
			   (top == OUTSIDE_CALLS && own->options.needs_outer_call);
	u32_vec *path = &own->path;

	path->count = 0;
	do {
		has_met_top = has_met_top ||
			      (top == HIDDEN_CALLS ?
				       omission(self, self->sample.item, 0) :
				       covers(own, top,
					      own->account_of_arc.items[self->sample.item + 1]));
		if (!has_met_top)
			VEC_PUSH(path, self->sample.item);
		read_sample(self);
	} while (self->has_sample && self->sample.kind == SAMPLE_CALLER);

	size_t first = own->out.count;
	uint32_t omitted = 0;

	for (size_t shown = 0; path->count && !(omitted & ACTION_NOTRACE); shown += !omitted) {
		uint32_t arc = VEC_POP(path);

		omitted = omission(self, arc, shown);
		if (!omitted || (own->options.filter && self->stack.count + shown > 1))
			VEC_PUSH(&own->out,
				 { self->time, omitted ? HIDDEN_ARC : arc, EVENT_RESUME, 0 });
	}
	if (own->out.count == first)
		return false;
	self->time += length;
	for (size_t i = own->out.count; i-- > first;) {
		uint32_t arc = own->out.items[i].arc;

		VEC_PUSH(&own->out, { self->time, arc, EVENT_SAMPLED, 0 });
	}
	return true;
}

static void take_sample(struct retimer *self, struct stretch *stretch)
{
	struct own_times *own = self->own;
	struct sample sample = self->sample;
	bool is_present = sample.time >= MAX(stretch->start, self->absent_until);

	if (sample.kind == SAMPLE_UNTIMED && is_present) {
		stretch->sampled += sample.amount;
		stretch->sampled_own += take_untimed(self, sample.amount) ? 0 : sample.amount;
		return;
	}
	read_sample(self);
	if (sample.kind == SAMPLE_COUNT) {
		uint32_t caller =
			sample.detail == NO_INDEX ? OUTSIDE_CALLS : sample.detail + FIRST_FUNCTION;

		estimator_note_counted_calls(&own->estimator, caller);
	} else if (sample.kind >= SAMPLE_WAIT && sample.time + sample.amount > self->absent_until) {
		uint64_t start = MAX(sample.time, self->absent_until);

		self->absent_until = sample.time + sample.amount;
		self->absence = sample.kind;
		take_absence(self, stretch, start);
	} else if (sample.kind == SAMPLE_TRACER && is_present) {
		stretch->sampled += sample.amount;
		estimator_learn_cost(&own->estimator, sample.amount);
	} else if (sample.kind == SAMPLE_PAUSED) {
		stretch->has_pause = true;
	} else if (sample.kind == SAMPLE_PROGRAM && is_present) {
		stretch->sampled += sample.amount;
		stretch->sampled_own += sample.amount;
	}
}

/* Moves both clocks on over a stretch that is long or has samples. */
static void cross_slowly(struct retimer *self, uint64_t end)
{
	struct own_times *own = self->own;
	uint32_t top = VEC_LAST(&self->stack);
	struct stretch stretch = { .start = self->clock, .end = MAX(end, self->clock) };

	stretch.on_cpu = stretch.end - stretch.start;
	self->clock = stretch.end;
	take_absence(self, &stretch, 0);
	while (self->has_sample && self->sample.time < stretch.end)
		take_sample(self, &stretch);
	if (stretch.has_pause) {
		self->time += stretch.sampled_own;
		return;
	}
	/*
	 * What such a timer misses, a hypervisor has stolen. A tick follows at once. The time
	 * before a task's first call stays, since that call's start orders it among other tasks'.
	 */
	if (own->options.sees_kernel && stretch.sampled && top != OUTSIDE_CALLS &&
	    stretch.on_cpu > stretch.sampled + stretch.sampled / MISSED_PART + own->long_stretch)
		stretch.on_cpu = stretch.sampled;
	if (stretch.on_cpu >= own->long_stretch) {
		self->time +=
			stretch.on_cpu - MIN(stretch.sampled - stretch.sampled_own, stretch.on_cpu);
		return;
	}
	uint64_t net =
		less_cost(stretch.on_cpu, own->estimator.cost, &self->debt, floor_bits_of(own));

	self->time += net * own->estimator.accounts.items[top].scale >> SCALE_BITS;
	estimator_add_stretch(&own->estimator, top,
			      &(struct short_stretch){ stretch.on_cpu, net, stretch.sampled,
						       stretch.sampled_own });
}

static inline void follow_event(const struct event *event, uint64_t time,
				const uint32_t *account_of_arc, uint32_t **top, struct event *out)
{
	uint64_t word = event_word(event) & event_word(&(struct event){ .arc = ~0U, .kind = 0xf });

	/* Both are worked out, since which it is cannot be predicted. */
	(*top)[1] = account_of_arc[(uint32_t)(event->arc + 1)];
	*top += -(ptrdiff_t)!event_opens(*event) | 1;
	out->time = time;
	event_set_word(out, word);
}

/* The end of those that come before the next sample. */
static const struct event *end_of_unsampled(const struct retimer *self, const struct event *event,
					    const struct event *end)
{
	if (self->absent_until > self->clock)
		return event;
	if (!self->has_sample || end[-1].time <= self->sample.time)
		return end;
	while (event->time <= self->sample.time)
		event++;
	return event;
}

/*
 * Takes the events up to the first note, or the first whose stretch is long or fills its account,
 * and gives how many. This loop sets the speed of most readers, and is bound by its number of
 * instructions.
 */
static inline __attribute__((always_inline)) size_t cross_quickly(struct retimer *self,
								  const struct event *events,
								  size_t count, struct event *out,
								  unsigned floor_bits)
{
	struct own_times *own = self->own;
	const uint32_t *account_of_arc = own->account_of_arc.items;
	const uint64_t long_stretch = own->long_stretch, base = self->time;
	const int64_t cost = own->estimator.cost;
	struct account *accounts = own->estimator.accounts.items;
	uint32_t *top = &VEC_LAST(&self->stack);
	uint64_t clock = self->clock, elapsed = self->fraction;
	int64_t debt = self->debt;
	const struct event *event = events;

	for (const struct event *end = events + count; event < end; event++) {
		uint64_t length = event->time - clock;
		struct account *account = &accounts[*top];
		int64_t next_debt = debt;
		uint64_t net = less_cost(length, cost, &next_debt, floor_bits), recent;

		if (UNLIKELY(event->kind == EVENT_NOTE || length >= long_stretch ||
			     __builtin_add_overflow(account->recent, length << 32 | net, &recent)))
			break;
		prepare_to_store(out);
		clock = event->time;
		debt = next_debt;
		account->recent = recent;
		elapsed += net * account->scale;
		follow_event(event, base + (elapsed >> SCALE_BITS), account_of_arc, &top, out++);
	}
	self->clock = clock;
	self->time = base + (elapsed >> SCALE_BITS);
	self->fraction = elapsed % SCALE_ONE;
	self->debt = debt;
	self->stack.count = (size_t)(top - self->stack.items) + 1;
	return (size_t)(event - events);
}

static __attribute__((noinline)) size_t pass_on_quickly(struct retimer *self,
							const struct event *events, size_t count)
{
	struct event_sink *next = self->next;

	VEC_RESERVE(&self->own->out, count);
	struct event *out = walk_room_in(next, count) ?: self->own->out.items;

	count = self->own->options.period ?
			cross_quickly(self, events, count, out, LEAST_SHARE_BITS) :
			cross_quickly(self, events, count, out, NO_SHARE_BITS);
	if (count)
		next->consume(next, &(struct event_batch){ out, count, NULL });
	return count;
}

static void prepare(struct retimer *self)
{
	follow_catalog(self->own);
	if (!self->has_sample)
		read_sample(self);
}

static void pass_on(struct retimer *self)
{
	struct event_batch batch = { self->own->out.items, self->own->out.count, NULL };

	self->own->out.count = 0;
	if (batch.count)
		self->next->consume(self->next, &batch);
}

static void pass_on_slowly(struct retimer *self, const struct event *event)
{
	struct own_times *own = self->own;

	cross_slowly(self, event->time);
	VEC_PUSH(&own->out, { 0 });
	uint32_t *top = &VEC_LAST(&self->stack);

	follow_event(event, self->time, own->account_of_arc.items, &top, &VEC_LAST(&own->out));
	self->stack.count = (size_t)(top - self->stack.items) + 1;
	pass_on(self);
}

static void retime(struct retimer *self, const struct event *event, size_t count)
{
	struct own_times *own = self->own;

	prepare(self);
	own->estimator.events += count;
	VEC_RESERVE(&self->stack, self->stack.count + count + 1);
	for (const struct event *end = event + count, *unsampled = event; event < end;) {
		if (event >= unsampled)
			unsampled = end_of_unsampled(self, event, end);
		event += pass_on_quickly(self, event, (size_t)(unsampled - event));
		if (event == end)
			break;
		uint32_t top = VEC_LAST(&self->stack);

		if (event->kind == EVENT_NOTE)
			event++;
		else if (own->estimator.accounts.items[top].recent)
			estimator_count_recent(&own->estimator, top); /* which may be enough */
		else
			pass_on_slowly(self, event++);
	}
}

static void close_left_open(struct retimer *self)
{
	if (self->left_open.count)
		retime(self, self->left_open.items, self->left_open.count);
	self->left_open.count = 0;
}

/*
 * Calls that never returned ran for as long as there are samples. A filter also leaves calls open
 * where it stops showing them, and those did not.
 */
static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct retimer *self = CONTAINER_OF(sink, struct retimer, sink);
	const struct own_times_options *options = &self->own->options;
	size_t count = batch->count;

	while (count && batch->events[count - 1].kind == EVENT_LEFT_OPEN &&
	       (!options->filter || options->only_hides))
		count--;
	if (count) {
		close_left_open(self);
		retime(self, batch->events, count);
	}
	if (count < batch->count)
		VEC_APPEND(&self->left_open, batch->events + count, batch->count - count);
}

static void take_remaining_samples(struct retimer *self)
{
	uint64_t end = MAX(self->clock, self->absent_until);

	prepare(self);
	struct sample_reader ahead = *self->samples;
	struct sample sample = self->sample;

	for (bool has_more = self->has_sample; has_more; has_more = sample_read(&ahead, &sample))
		end = MAX(end, sample_end(&sample));
	cross_slowly(self, MIN(end, self->own->options.to ?: UINT64_MAX));
}

uint64_t own_times_catch_up(struct event_sink *sink)
{
	struct retimer *self = CONTAINER_OF(sink, struct retimer, sink);

	take_remaining_samples(self);
	VEC_PUSH(&self->own->out, { .time = self->time, .kind = EVENT_NOTE });
	pass_on(self);
	return self->clock;
}

static void finish(struct event_sink *sink)
{
	struct retimer *self = CONTAINER_OF(sink, struct retimer, sink);

	take_remaining_samples(self);
	pass_on(self);
	close_left_open(self);
	self->next->finish(self->next);
	VEC_FREE(&self->stack);
	VEC_FREE(&self->left_open);
	free(self);
}

struct event_sink *own_times_sink(struct own_times *own, struct sample_reader *samples,
				  struct event_sink *next)
{
	struct retimer *self = NEW(struct retimer);

	*self = (struct retimer){ .sink = { consume, finish },
				  .next = next,
				  .own = own,
				  .samples = samples,
				  .clock = own->options.from,
				  .time = own->options.from };
	VEC_PUSH(&self->stack, OUTSIDE_CALLS);
	return &self->sink;
}
