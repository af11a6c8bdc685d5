/*
 * Records processes that are running already. Each is stopped twice, briefly: to load libmcount,
 * and once every module has been planned, to put the hooks in.
 */
#pragma once

#include "utils/record/target/launch.h"
#include "utils/record/target/watchdog.h"
#include "utils/record/transport/request_server.h"

struct attach_options {
	u32_vec pids; /* none if a program is to be launched */
	uint64_t duration_ns; /* 0 for no limit */
};

/* Zeroed to begin with. */
struct attachment {
	VEC(struct intervention) planned; /* by process */
	VEC(int) watches; /* pidfds */
	uint64_t end_ns;
};

/*
 * Makes every check that leaves the processes alone, and puts each in the place of any of its
 * threads. Fills in `launch` as for the first one's program. `signals` are those that libmcount is
 * to catch.
 */
struct error *attach_check(struct attach_options *options, uint64_t signals,
			   struct planner *planner, struct launch *launch);
/* `base` has the terms that hold for the whole recording. */
struct error *attach_prepare(struct attachment *attachment, const struct intervention *base,
			     struct watchdog *watchdog, struct channel *channel,
			     struct request_server *server);
/* Appends the threads of each process. After a failure, some may have their hooks in. */
struct error *attach_start(struct attachment *attachment, const struct attach_options *options,
			   struct watchdog *watchdog, struct request_server *server,
			   struct stopped_threads *stopped);
/* Whether the time is up, or the processes and all that they started have ended. */
bool attach_is_over(const struct attachment *attachment, const struct channel *channel);
/* Once the session is closed and its rings are read. */
struct error *attach_end(const struct intervention *base, struct watchdog *watchdog);
void attachment_free(struct attachment *attachment);
