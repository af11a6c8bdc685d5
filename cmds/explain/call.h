/* `explain FUNC`: sets one call beside the typical one. */
#pragma once

#include <stdio.h>

#include "utils/explain/calls.h"

struct error *explain_call(FILE *out, struct selection *selection,
			   const struct call_ranking *ranking, uint64_t nth);
