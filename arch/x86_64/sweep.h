/*
 * Decodes whole programs. An instruction's length and kind follow from its prefixes, opcode, ModRM
 * and SIB bytes, so capstone is asked once for each such head, not once for each instruction.
 */
#pragma once

#include "arch/x86_64/decode.h"

struct x86_sweeper;

struct x86_sweeper *x86_sweeper_new(const struct elf_file *file);
void x86_sweeper_free(struct x86_sweeper *sweeper);
struct x86_decoder *x86_sweeper_decoder(const struct x86_sweeper *sweeper);

/* As x86_decode(), but with no stack effect, and no displacement unless it is relative to %rip. */
bool x86_sweep(struct x86_sweeper *sweeper, uint64_t address, struct x86_instruction *out);

bool x86_reads_flags(const struct x86_instruction *instruction);
/* Whether the code at `address` may read a flag that `inc` changes before it has set it. */
bool x86_flags_are_live(struct x86_sweeper *sweeper, uint64_t address);
