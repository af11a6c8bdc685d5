/*
 * Reads BOLT's profile files, fdata and YAML, into a profile. They name functions and give offsets,
 * so their functions are named ones (profile_add_named_function()) of a module with no identity.
 */
#pragma once

#include "utils/profile/profile.h"

/* The end of a branch that lies in no known function. */
#define PROFILE_NOWHERE 0

/*
 * YAML has block numbers where fdata has offsets. Its blocks are laid out evenly in the upper half
 * of their function's span, and fdata's offsets keep to the lower half.
 */
#define NUMBERED_BLOCKS_START (PROFILE_NAMED_SPAN / 2)
#define MOST_NUMBERED_BLOCKS (1 << 17)

/* The room that each block gets. */
uint32_t numbered_block_size(uint32_t block_count);

/* A recording is a directory, so any file or pipe is taken for a profile. */
bool profile_is_file(const char *path);
struct error *profile_file_read(const char *path, struct profile *into);

/* The name that BOLT's file had for a function that was read from one. The caller frees it. */
char *profile_file_bolt_name(const struct function *function);
