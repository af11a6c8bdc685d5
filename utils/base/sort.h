/* Sorting by position, for tables whose items must stay where they are. */
#pragma once

#include "utils/base/vec.h"

/* The numbers from 0 below `count`, ordered by `compare`, which gets pointers to two of them. */
u32_vec sorted_indices(size_t count, int (*compare)(const void *, const void *, void *),
		       void *context);

/* The same, by rising key. Equal keys keep their order. */
u32_vec indices_by_key(const double *keys, size_t count);
