/* Translates the counts of a binary that BOLT rewrote to the binary that BOLT was given. */
#pragma once

#include "utils/optimise/counts/counts.h"

/*
 * The counts must have been fitted to a binary with a BAT note. Afterwards they have no binary,
 * cold parts have joined their functions, and blocks have BOLT's own numbers and hashes.
 */
void counts_unbolt(struct counts *counts);
