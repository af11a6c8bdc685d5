/*
 * Answers the guests' requests, on a thread of its own so that planning a large module does not
 * hold up the draining. The functions here are for the draining thread.
 */
#pragma once

#include "utils/plan/capture/capture.h"
#include "utils/record/channel.h"
#include "utils/record/scheduler.h"
#include "utils/record/stack/native_stack.h"

#define CRASH_FRAME_LIMIT 32
#define CALL_FRAME_LIMIT 128

/* What a module handle stands for. */
struct known_module {
	struct module_plan *plan;
	uint64_t load_bias; /* in the first process that had it */
};

struct broker;

/* NULL, with errno set, if no thread can be started. */
struct broker *broker_start(struct channel *channel, struct planner *planner);
/* Has the waits for answers left out of its events. Call it before any request. Accepts NULL. */
void broker_report_to(struct broker *broker, struct scheduler *scheduler);
/* Has `action` run while the first guest waits for its first plan. Call it before any request. */
void broker_before_first_plan(struct broker *broker, void (*action)(void *), void *argument);
/* After this the planner is the caller's again. */
void broker_stop(struct broker *broker);
void broker_free(struct broker *broker);

bool broker_module(struct broker *broker, uint32_t handle, struct known_module *out);
/* NULL for an id that was never given out. */
const struct capture *broker_capture(struct broker *broker, uint32_t id);
/* The NOTE_NATIVE_STACK with that number, to free; empty if there is none. */
byte_vec broker_take_stack_note(struct broker *broker, uint32_t number);
/* The next description of a module that stays unhooked, to free, or NULL. */
char *broker_take_failure(struct broker *broker);
/* Of the first thread that crashed. Call it once the broker has stopped. */
const native_frame_vec *broker_native_stack(const struct broker *broker, int32_t *tid);
