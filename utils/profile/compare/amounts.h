/* A comparison's numbers as people read them. */
#pragma once

#include "utils/base/units.h"
#include "utils/profile/compare/comparison.h"

/* "1,234" or "1.234 ms", of the amount's size. */
struct unit_text amount_text(enum metric metric, double amount);
/* The same after a sign. */
struct unit_text change_text(enum metric metric, double change);
/* "+1.25%", or "new" if `whole` is 0. */
struct unit_text percent_text(double change, double whole);
