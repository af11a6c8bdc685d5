/* Lays counts over the code of counts.binary, so that BOLT would accept every offset. */
#pragma once

#include "utils/optimise/counts/counts.h"

/*
 * Afterwards each function that has code lists all its blocks, every fall-through, and its calls by
 * the instruction that made them. What the code has no place for is dropped. If `misfits` is not
 * NULL, it has an item for each function there was, which is set if anything was dropped.
 */
void counts_fit(struct counts *counts, bool *misfits);

/*
 * The part of that which concerns calls. A call that turns out to be another function's is handed
 * to that one, whose index is appended to `changed`. Gives the number of calls that fit nowhere.
 */
size_t counts_place_calls(struct counts *counts, uint32_t index, const struct cfg *cfg,
			  u32_vec *changed);
