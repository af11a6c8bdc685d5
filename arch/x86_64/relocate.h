/* Writes x86-64 branches, and moves instructions from a module into an emitter's code. */
#pragma once

#include "arch/x86_64/sites.h"

#define EMIT(emitter, text) emit_bytes(emitter, text, sizeof(text) - 1)

/* A displacement to `target` that ends its instruction. */
void x86_emit_displacement(struct emitter *emitter, uint64_t target);
void x86_emit_jump(struct emitter *emitter, uint64_t target);
/* Gives the end of a short branch, which x86_end_skip() leads to what is written next. */
size_t x86_emit_skip(struct emitter *emitter, uint8_t opcode);
void x86_end_skip(struct emitter *emitter, size_t skip_end);
/* Makes the displacement that ends at `end`, an offset into the code, lead to `target`. */
void x86_retarget(struct emitter *emitter, size_t end, uint64_t target);

/* Overwrites the module at `address` with a jump: a long one, or a short one by way of `island`. */
void x86_patch_jump(struct emitter *emitter, uint64_t address, uint64_t island, uint64_t target);
/* Makes a direct branch of the module lead to `target`; a short one needs an `island`. */
void x86_patch_branch(struct emitter *emitter, const struct x86_instruction *branch,
		      uint64_t island, uint64_t target);

/* Of an indirect branch. */
bool x86_operand_uses_rsp(const struct x86_instruction *call);
bool x86_can_move(const struct x86_instruction *instruction);
/*
 * Emits one instruction that does what this one does in its own place. That of a direct branch ends
 * with the displacement to its target. Not for a call, nor for a branch that has no long form.
 */
void x86_move(struct emitter *emitter, const struct x86_instruction *instruction);
