/* Words for what the guests could not trace. */
#pragma once

#include "utils/base/error.h"
#include "utils/plan/planner.h"
#include "utils/protocol/session.h"

/* NULL if the user left that program out anyway. */
struct error *obstacle_describe(struct planner *planner, uint32_t obstacle, const char *name);
