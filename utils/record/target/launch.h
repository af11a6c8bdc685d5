/* Finds the program and its libmcount, and starts the one with the other preloaded. */
#pragma once

#include <sys/types.h>
#include <wordexp.h>

#include "arch/arch.h"
#include "utils/plan/planner.h"
#include "utils/record/target/pid_keeper.h"

struct request_server;

struct launch_options {
	const char *const *command; /* the program and its arguments, then NULL */
	const char *libmcount_directory; /* or NULL */
	const char *emulator; /* a command line, or NULL */
	bool no_randomize_address;
	bool wraps_locks; /* --locks, which has a libmcount of its own */
	struct pid_keeper keeper;
};

struct launch {
	const struct launch_options *options;
	const struct arch *arch; /* the program's; NULL for a script */
	wordexp_t emulator; /* no words if there is none */
	char *emulator_path; /* or NULL */
	char *program;
	bool is_static; /* the program, or the interpreter that it names */
	char *library; /* as it is to stand in LD_PRELOAD */
};

/* A part of the next, for a launch whose options and architecture are set. */
struct error *launch_choose_library(struct launch *launch);
/* Makes every check that needs no process, so that a mistake costs no earlier trace. */
struct error *launch_prepare(const struct launch_options *options, struct planner *planner,
			     struct launch *launch);
struct error *launch_start(const struct launch *launch, const char *session_assignment,
			   struct request_server *server, pid_t *pid);
void launch_free(struct launch *launch);
