/*
 * Turns what a guest captured (utils/protocol/capture.h) into payloads and notes. A signal
 * handler's events may come between the values and their event, so values wait for the event at
 * their slot.
 */
#pragma once

#include "utils/record/rebuild/call_stack.h"
#include "utils/record/rebuild/captured.h"

struct waiting_values {
	uint32_t slot;
	bool is_result;
	byte_vec message;
};

struct entry_counters {
	uint32_t slot;
	uint64_t counters[COUNTER_COUNT];
};

/* One task's. Zeroed to begin with. */
struct task_values {
	VEC(struct waiting_values) waiting;
	VEC(struct entry_counters) readings; /* of the open calls */
	/* Kept from call to call, since allocating it costs more than filling it. */
	byte_vec spare_message;
};

void task_values_free(struct task_values *values);
/* Their events will never come, as after a longjmp. */
void task_values_drop_waiting(struct task_values *values);

/*
 * The quick way, for when no values wait: takes messages for as long as each is followed by its own
 * event, and `stack->out` has fewer events than the limit. Gives the number of cells taken.
 */
size_t task_values_take_calls(struct task_values *values, struct namer *namer,
			      struct call_stack *stack, const struct ring_cell *cells, size_t count,
			      size_t event_limit);
/* Takes a RING_ARGUMENTS or RING_RESULT. False if it is malformed. */
bool task_values_receive(struct task_values *values, struct namer *namer, struct call_stack *stack,
			 struct ring_cell cell, const void *body, size_t size);
/* Call it after each cell while values wait. The cell's events start at `first_event`. */
void task_values_attach(struct task_values *values, struct namer *namer, struct call_stack *stack,
			struct ring_cell cell, size_t first_event);
/* For exits that had no hook, whose result the recorder knows by itself. */
void task_values_give_result(struct namer *namer, struct call_stack *stack, size_t first_event,
			     uint64_t number);
