/*
 * Answers the guests' requests, on a thread of its own so that planning a large module does not
 * hold up the draining. The functions here are for the draining thread.
 */
#pragma once

#include "utils/plan/capture/capture.h"
#include "utils/plan/planner.h"
#include "utils/record/kernel/scheduler.h"
#include "utils/record/stack/native_stack.h"
#include "utils/record/transport/channel.h"

#define CRASH_FRAME_LIMIT 32
#define CALL_FRAME_LIMIT 128

/* What a module handle stands for. */
struct known_module {
	struct module_plan *plan;
	uint64_t load_bias; /* in the first process that had it */
};

struct request_server;

/* NULL, with errno set, if no thread can be started. */
struct request_server *request_server_start(struct channel *channel, struct planner *planner);
/* Has the waits for answers left out of its events. Call it before any request. Accepts NULL. */
void request_server_report_to(struct request_server *server, struct scheduler *scheduler);
/*
 * Has `action` run while the first guest that is no launcher, such as env, waits for its first
 * plan. The system's shell may turn out to be one, so for that `is_last` is false and the next
 * guest has it run again. Call it before any request.
 */
void request_server_before_first_plan(struct request_server *server,
				      void (*action)(void *argument, bool is_last), void *argument);
bool request_server_awaits_first_plan(const struct request_server *server);
/* These two are for planning ahead, while there is no guest. A failure is kept as any other. */
bool request_server_answer(struct request_server *server, struct request *request);
void request_server_note_failure(struct request_server *server, struct error *error);
/* After this the planner is the caller's again. */
void request_server_stop(struct request_server *server);
void request_server_free(struct request_server *server);

bool request_server_module(struct request_server *server, uint32_t handle,
			   struct known_module *out);
/* NULL for an id that was never given out. */
const struct capture *request_server_capture(struct request_server *server, uint32_t id);
/* The NOTE_NATIVE_STACK with that number, to free; empty if there is none. */
byte_vec request_server_take_stack_note(struct request_server *server, uint32_t number);
/* The next description of a module that stays unhooked, to free, or NULL. */
char *request_server_take_failure(struct request_server *server);
/* Of the first thread that crashed. Call it once the server has stopped. */
const native_frame_vec *request_server_native_stack(const struct request_server *server,
						    int32_t *tid);

/* As for REQUEST_WATCH_EXEC. Another thread may call it only before any guest runs. */
struct error *request_server_watch_exec(struct request_server *server, pid_t tid, bool is_spawn,
					const char *path);
