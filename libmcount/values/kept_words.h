/*
 * Words that only a call's entry sees, kept for its exit. A call is known by its slot, so it may
 * end in another thread or never. A word is lost if so many were kept since that it was pushed out.
 */
#pragma once

#include "libmcount/guest.h"

/* A `key` tells the words of one slot apart. */
void word_keep(uintptr_t slot, uint32_t key, uintptr_t word);
/* These give false if it was lost. The second also frees its place. */
bool word_find(uintptr_t slot, uint32_t key, uintptr_t *word);
bool word_take(uintptr_t slot, uint32_t key, uintptr_t *word);
