/* What a recording in --mode=blocks holds: a profile, made from the counters of its plans. */
#pragma once

#include "utils/plan/planner.h"
#include "utils/profile/profile.h"

/* Of all that has run so far. `lost` gets the number of indirect branches that it lacks. */
struct profile *blocks_profile(struct planner *planner, uint64_t *lost);
