/*
 * Finding a large program's branches takes the length of each of its instructions. Those that
 * compilers use most are measured by a table, several times faster than the sweeper recalls them.
 */
#pragma once

#include "arch/x86_64/sweep.h"

struct x86_skimmer {
	const struct elf_file *file;
	const uint8_t *bytes; /* of the last instruction's segment */
	uint64_t start;
	uint64_t safe_size; /* of the part that has a whole instruction's worth after it */
	struct x86_sweeper *sweeper; /* for the rest; NULL until it is needed */
};

/* As x86_sweep(), but it may accept an encoding that is not valid. */
bool x86_skim(struct x86_skimmer *skimmer, uint64_t address, struct x86_instruction *out);
void x86_skimmer_close(struct x86_skimmer *skimmer);
