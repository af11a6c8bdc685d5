#include "utils/trace/longjmp.h"

#include "utils/base/text.h"

enum jump_role { ROLE_UNKNOWN, ROLE_NONE, ROLE_SETJMP, ROLE_LONGJMP };

/* A call of setjmp whose caller is still running. */
struct landing {
	size_t depth;
	uint32_t arc;
};

struct jump_sink {
	struct event_sink sink;
	struct event_sink *next;
	const struct catalog *catalog;
	byte_vec roles; /* by arc */
	VEC(struct landing) landings; /* by rising depth */
	size_t depth;
	bool is_jumping;
	struct event held; /* the latest unwinding of that jump, which may prove its last */
	uint32_t any_setjmp; /* an arc, or NO_INDEX if none has been found */
};

static enum jump_role role_of_function(const struct function *function)
{
	if (!function->library)
		return ROLE_NONE;
	const char *name = function->name + strspn(function->name, "_");

	name += text_starts_with(name, "sig") ? strlen("sig") : 0;
	if (!strcmp(name, "setjmp"))
		return ROLE_SETJMP;
	return !strcmp(name, "longjmp") || !strcmp(name, "longjmp_chk") ? ROLE_LONGJMP : ROLE_NONE;
}

bool catalog_has_longjmp(const struct catalog *catalog)
{
	VEC_FOR_EACH (function, &catalog->functions) {
		if (role_of_function(function) == ROLE_LONGJMP)
			return true;
	}
	return false;
}

static enum jump_role role_of(struct jump_sink *self, uint32_t arc)
{
	const struct catalog *catalog = self->catalog;

	if (arc >= self->roles.count)
		VEC_RESIZE(&self->roles, arc + (size_t)1);
	if (self->roles.items[arc] == ROLE_UNKNOWN)
		self->roles.items[arc] = role_of_function(catalog_callee(catalog, arc));
	return self->roles.items[arc];
}

/* Where a filter has hidden the setjmp, any of the trace's has the right name, or nearly. */
static uint32_t landing_arc(struct jump_sink *self)
{
	if (self->landings.count)
		return VEC_LAST(&self->landings).arc;
	for (uint32_t arc = 0; self->any_setjmp == NO_INDEX && arc < self->catalog->arcs.count;
	     arc++) {
		if (role_of(self, arc) == ROLE_SETJMP)
			self->any_setjmp = arc;
	}
	return self->any_setjmp == NO_INDEX ? self->held.arc : self->any_setjmp;
}

static void give_held(struct jump_sink *self, uint32_t arc)
{
	struct event event = { self->held.time, arc, EVENT_UNWIND, 0 };

	self->next->consume(self->next, &(struct event_batch){ .events = &event, .count = 1 });
}

static void land(struct jump_sink *self)
{
	if (self->is_jumping)
		give_held(self, landing_arc(self));
	self->is_jumping = false;
}

static void follow_depth(struct jump_sink *self, struct event event)
{
	self->depth -= event_closes(event);
	while (self->landings.count && VEC_LAST(&self->landings).depth > self->depth)
		self->landings.count--;
	if (event.kind == EVENT_ENTER && role_of(self, event.arc) == ROLE_SETJMP) {
		self->landings.count -=
			self->landings.count && VEC_LAST(&self->landings).depth == self->depth;
		VEC_PUSH(&self->landings, { self->depth, event.arc });
	}
	self->depth += event_opens(event);
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct jump_sink *self = CONTAINER_OF(sink, struct jump_sink, sink);
	struct event_batch run = { batch->events, 0, batch->payloads };

	for (size_t at = 0; at < batch->count; at++) {
		struct event event = batch->events[at];
		bool unwinds = event.kind == EVENT_UNWIND;

		if (unwinds && self->is_jumping && event.time == self->held.time) {
			give_held(self, JUMPED_OVER_ARC);
		} else {
			land(self);
			self->is_jumping = unwinds && role_of(self, event.arc) == ROLE_LONGJMP;
		}
		follow_depth(self, event);
		if (!self->is_jumping) {
			run.count++;
			continue;
		}
		if (run.count)
			self->next->consume(self->next, &run);
		run = (struct event_batch){ batch->events + at + 1, 0, batch->payloads };
		self->held = event;
	}
	if (run.count)
		self->next->consume(self->next, &run);
}

static void finish(struct event_sink *sink)
{
	struct jump_sink *self = CONTAINER_OF(sink, struct jump_sink, sink);

	land(self);
	self->next->finish(self->next);
	VEC_FREE(&self->roles);
	VEC_FREE(&self->landings);
	free(self);
}

struct event_sink *longjmp_sink(const struct catalog *catalog, struct event_sink *next)
{
	struct jump_sink *self = NEW(struct jump_sink);

	self->sink = (struct event_sink){ consume, finish };
	self->next = next;
	self->catalog = catalog;
	self->any_setjmp = NO_INDEX;
	return &self->sink;
}
