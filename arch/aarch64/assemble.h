/* Writes A64 instructions to an area, with their unwind rules. */
#pragma once

#include "arch/aarch64/encoding.h"
#include "arch/fixed_width.h"

#define A64_LDRB 0x39400000U
#define A64_DWARF_PC 32

void a64_emit_page(struct emitter *emitter, unsigned reg, uint64_t address);
/* Two instructions: the page, then `opcode` with the rest of the address in units of `scale`. */
void a64_emit_paged(struct emitter *emitter, uint32_t opcode, unsigned scale, unsigned reg,
		    uint64_t address);
/* Two instructions each. */
void a64_emit_address(struct emitter *emitter, unsigned reg, uint64_t address);
void a64_emit_load(struct emitter *emitter, unsigned reg, uint64_t address);
/* One instruction if it reaches. */
void a64_emit_entry_point(struct emitter *emitter, unsigned reg, enum plan_entry_point entry_point);
void a64_emit_br(struct emitter *emitter, unsigned reg);
/* `word` is any direct branch. */
void a64_emit_branch(struct emitter *emitter, uint32_t word, uint64_t target);
void a64_emit_far_jump(struct emitter *emitter, uint64_t target);
/* Does what the instruction at `address` does, which is no branch. */
void a64_emit_relocated(struct emitter *emitter, uint64_t address);
/* The same for the first of a function, with the unwind rules that follow from it. */
void a64_emit_moved(struct emitter *emitter, uint64_t address);

void a64_patch_word(struct emitter *emitter, uint64_t address, uint32_t word);
void a64_patch_branch(struct emitter *emitter, uint32_t word, uint64_t address, uint64_t target);

/* Call frame instructions that hold from here on. */
#define A64_RULES(emitter, ...) \
	unwind_table_row(&(emitter)->unwind_table, emitter_here(emitter), \
			 (const uint8_t[]){ __VA_ARGS__ }, \
			 sizeof((const uint8_t[]){ __VA_ARGS__ }))

/* Comes before any code. */
void a64_start_unwind_table(struct emitter *emitter);
/*
 * Code lies between these two, and starts as a function does. `word` is the instruction that it
 * stands in for, which tells the key of a signed return address.
 */
void a64_begin_frame(struct emitter *emitter, uint32_t word);
/*
 * Or else it is a frame of its own, which "returns" just past the instruction that it stands for,
 * so that the module's own rules take over. `common` is 0 at first, and kept for the later frames.
 */
void a64_begin_stand_in(struct emitter *emitter, uint32_t *common);
/* In such a frame: from here on the registers are as before the instruction at `address`. */
void a64_stand_for(struct emitter *emitter, uint64_t address);
void a64_end_frame(struct emitter *emitter);
/* From here on, the return address is in that register. */
void a64_note_return_register(struct emitter *emitter, unsigned reg);
/* From here on, it is signed if it was not, and the other way round. */
void a64_note_signing(struct emitter *emitter);
/* From here on, the stack is as a64_emit_push() leaves it. */
void a64_note_pushed(struct emitter *emitter);
/* Two registers, with nothing else on the stack. `link` holds the return address. */
void a64_emit_push(struct emitter *emitter, unsigned first, unsigned second, unsigned link);
void a64_emit_pop(struct emitter *emitter, unsigned first, unsigned second, unsigned link);
/* Pushes two registers, of which `slot` holds the return address, for a call. Gives its end. */
uint32_t a64_emit_hook(struct emitter *emitter, enum plan_entry_point entry_point, unsigned other,
		       unsigned slot);
