/* Which programs are traced. */
#pragma once

#include "utils/plan/planner.h"

/* False if --exe leaves it out. */
bool planner_wants_program(const struct planner *planner, const char *path,
			   const char *name_as_run);
