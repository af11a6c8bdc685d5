/* Finds the functions with computed gotos, which BOLT fails on or breaks when it moves them. */
#pragma once

#include "utils/base/map.h"
#include "utils/profile/build.h"

/* Each adds their names. This is for tables of labels that the loader relocates. */
void labels_find_in_data(const struct build *build, struct string_map *names);
/* For `goto *(&&base + offsets[i])`. No relocation tells of such offsets, so they go stale. */
void labels_find_in_code(const struct build *build, struct string_map *names);
