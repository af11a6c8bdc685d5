/* Plans and links the modules of a running process, so that stopping it leaves little to do. */
#pragma once

#include "utils/record/target/intervention.h"
#include "utils/record/transport/request_server.h"

/*
 * For a process that has been prepared. Fills in what INTERVENTION_ATTACH needs to know of it. No
 * guest may be asking the server meanwhile. The code is EAGAIN if it is worth another try.
 */
struct error *attach_plans_make(pid_t pid, struct request_server *server,
				struct intervention *intervention);
