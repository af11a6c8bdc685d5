/*
 * A small process that makes the interventions for a recorder that has attached. It is in a session
 * of its own and takes no signal, so it finishes what it has begun if the recorder is killed, and
 * then detaches from every process.
 */
#pragma once

#include <sys/types.h>

#include "utils/record/target/intervention.h"

/* Zeroed, there is none. */
struct watchdog {
	pid_t pid;
	int socket;
};

/* Call it early, since the process keeps a copy of the recorder's memory. */
struct error *watchdog_start(struct watchdog *watchdog, char *const *own_arguments);
/* With no watchdog, or one that was killed, a thread of this process does it. */
struct error *watchdog_intervene(struct watchdog *watchdog, const struct intervention *intervention,
				 struct intervention_result *result);
/* Close the session first. */
void watchdog_stop(struct watchdog *watchdog);
