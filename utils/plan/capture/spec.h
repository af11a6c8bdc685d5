/* uftrace's argument specs, such as arg2/x32%rsi. */
#pragma once

#include "utils/plan/capture/item.h"

enum spec_role { SPEC_ARGUMENT, SPEC_RESULT };

struct error *spec_parse(const char *text, const struct calling_convention *convention,
			 enum spec_role *role, struct capture_item *item);
