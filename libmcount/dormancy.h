/* The guest's side of utils/protocol/dormancy.h. The hooks are in arch/NAME/guest/dormant.S. */
#pragma once

#include "libmcount/guest.h"
#include "utils/protocol/plan.h"

/* What stands in for that entry point in this session, or NULL. */
void (*dormancy_hook(enum plan_entry_point entry_point))(void);
bool dormancy_is_on(void);
/* Wakes the hooks, before the entry of a function that may switch tracing. */
void dormancy_end_for_call(void);
/* Comes before each entry of -finstrument-functions. */
void dormancy_meet_function(uintptr_t function);
