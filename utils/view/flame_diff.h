/* A differential flame graph, as plain SVG. */
#pragma once

#include <stdio.h>

#include "utils/profile/compare/comparison.h"

void flame_diff_write(const struct run_comparison *comparison, FILE *out);
