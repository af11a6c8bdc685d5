/* What a recording in --mode=blocks holds: a profile, made from the counters of its plans. */
#pragma once

#include "utils/record/recording.h"

/* Fails if the rules need the calls one by one, which this mode never sees. */
struct error *blocks_check_filter(const struct filter_rules *rules);

/* Of all that has run so far. Sets the recording's count of calls, and notes any gap in it. */
struct profile *blocks_profile(struct recording *recording);
