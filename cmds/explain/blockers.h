/* The part of `explain` that tells who a call waited for, and whom it held up. */
#pragma once

#include <stdio.h>

#include "utils/explain/calls.h"
#include "utils/explain/waits.h"

struct error *print_blockers(FILE *out, struct selection *selection, const struct waits *waits,
			     const struct found_call *call);
