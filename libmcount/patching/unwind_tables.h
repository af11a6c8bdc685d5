/* The areas' unwind tables. */
#pragma once

#include "libmcount/guest.h"
#include "utils/protocol/plan_unwind.h"

/* The FDE for an address in the area, or for one of the few jumps inside the module; or NULL. */
const struct unwind_frame *unwind_tables_find(const struct unwind_index *index, uintptr_t address);
