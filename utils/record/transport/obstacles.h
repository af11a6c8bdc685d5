/* Words for what the guests could not trace. */
#pragma once

#include "utils/base/error.h"
#include "utils/protocol/session.h"

/* NULL if there is no such obstacle. */
struct error *obstacle_describe(uint32_t obstacle, const char *name);
