/*
 * A module's own restartable sequences. The kernel knows one by its addresses, and disarms it if it
 * finds the thread anywhere else. So neither its code may move, nor the instruction before, which
 * arms it.
 */
#pragma once

#include "utils/elf/file.h"

struct elf_sequence {
	uint64_t start, end; /* with the last byte of the instruction before */
	uint64_t abort; /* where the kernel sends a thread that it has interrupted */
};

typedef VEC(struct elf_sequence) elf_sequence_vec;

/* Appends those that the section __rseq_cs lists. */
void elf_sequences(const struct elf_file *file, elf_sequence_vec *out);
bool elf_sequences_overlap(const elf_sequence_vec *sequences, uint64_t address, uint64_t size);
