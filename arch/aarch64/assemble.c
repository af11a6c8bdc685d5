#include "arch/aarch64/assemble.h"

#include <dwarf.h>

#include "utils/base/bytes.h"

#define PUSH_PAIR 0xa9bf03e0U
#define POP_PAIR 0xa8c103e0U
#define PAIR_SIZE 16
#define ADRP 0x90000000U
#define ADD_IMMEDIATE 0x91000000U
#define LDR_LITERAL 0x58000000U
#define LDR 0xf9400000U
#define LITERAL_REACH MIB
#define PUSH_TO_SHADOW_STACK 0xf800865eU /* str x30, [x18], #8 */

enum { SHADOW_STACK_REGISTER = 18, VECTOR_GRANULES_REGISTER = 46 };

static const uint8_t first_rules[] = { DW_CFA_def_cfa, A64_SP, 0 };

void a64_start_unwind_table(struct emitter *emitter)
{
	unwind_table_start(&emitter->unwind_table, A64_SIZE, A64_LR, first_rules,
			   sizeof(first_rules));
}

/* `paciasp`, or the same spelled `pacia x30, sp`, with either key. */
static bool signs_return_address(uint32_t word)
{
	return (word & 0xffffffbf) == 0xd503233f || (word & 0xfffffbff) == 0xdac103fe;
}

static bool uses_key_b(uint32_t word)
{
	return word == 0xd503237f || word == 0xdac107fe || word == 0xd65f0fff;
}

void a64_begin_frame(struct emitter *emitter, uint32_t word)
{
	if (uses_key_b(word))
		unwind_table_begin_with_key_b(&emitter->unwind_table, emitter_here(emitter));
	else
		unwind_table_begin(&emitter->unwind_table, emitter_here(emitter));
}

void a64_begin_stand_in(struct emitter *emitter, uint32_t *common)
{
	static const uint8_t rules[] = {
		DW_CFA_def_cfa, A64_SP, 0, DW_CFA_val_expression, A64_DWARF_PC, 2, DW_OP_breg30, 0
	};
	struct unwind_table *table = &emitter->unwind_table;

	*common = *common ?: unwind_table_add_common(table, A64_DWARF_PC, rules, sizeof(rules));
	unwind_table_begin_under(table, *common, emitter_here(emitter));
}

/* No two unwinders agree on a way to read the program counter in a rule, so this is a constant. */
void a64_stand_for(struct emitter *emitter, uint64_t address)
{
	A64_RULES(emitter, DW_CFA_val_expression, A64_DWARF_PC, 1 + sizeof(address), DW_OP_const8u);
	unwind_table_put_address(&emitter->unwind_table,
				 address + A64_SIZE - emitter->code_address);
}

void a64_end_frame(struct emitter *emitter)
{
	unwind_table_end(&emitter->unwind_table, emitter_here(emitter));
}

void a64_note_return_register(struct emitter *emitter, unsigned reg)
{
	if (reg == A64_LR)
		A64_RULES(emitter, DW_CFA_restore | A64_LR);
	else
		A64_RULES(emitter, DW_CFA_register, A64_LR, (uint8_t)reg);
}

void a64_note_signing(struct emitter *emitter)
{
	A64_RULES(emitter, DW_CFA_AARCH64_negate_ra_state);
}

static void note_depth(struct emitter *emitter, uint64_t depth)
{
	uint8_t rule[1 + ULEB_ROOM] = { DW_CFA_def_cfa_offset };

	unwind_table_row(&emitter->unwind_table, emitter_here(emitter), rule,
			 (size_t)(put_uleb(rule + 1, depth) - rule));
}

void a64_note_pushed(struct emitter *emitter)
{
	note_depth(emitter, PAIR_SIZE);
}

void a64_emit_push(struct emitter *emitter, unsigned first, unsigned second, unsigned link)
{
	emit_u32(emitter, PUSH_PAIR | second << 10 | first);
	a64_note_pushed(emitter);
	if (link == first || link == second)
		A64_RULES(emitter, DW_CFA_offset | A64_LR, link == second ? 1 : 2);
}

void a64_emit_pop(struct emitter *emitter, unsigned first, unsigned second, unsigned link)
{
	emit_u32(emitter, POP_PAIR | second << 10 | first);
	note_depth(emitter, 0);
	if (link == first || link == second)
		a64_note_return_register(emitter, link);
}

/* What a function's first instruction has done. A register that it saved still has its value. */
static void note_effect(struct emitter *emitter, uint32_t word)
{
	if (a64_stack_change(word) < 0)
		note_depth(emitter, (uint64_t)-a64_stack_change(word));
	else if (signs_return_address(word))
		a64_note_signing(emitter);
	else if (word == PUSH_TO_SHADOW_STACK)
		A64_RULES(emitter, DW_CFA_val_expression, SHADOW_STACK_REGISTER, 2,
			  DW_OP_breg0 + SHADOW_STACK_REGISTER, -8 & 0x7f);
	else if ((word & 0xfffffc1f) == 0x043f541f) /* addvl sp, sp, #-vectors */
		A64_RULES(emitter, DW_CFA_def_cfa_expression, 11, DW_OP_breg31, 0, DW_OP_bregx,
			  VECTOR_GRANULES_REGISTER, 0, DW_OP_const1u,
			  (uint8_t)(32 - (word >> 5 & 31)), DW_OP_mul, DW_OP_lit8, DW_OP_mul,
			  DW_OP_plus);
}

static void emit_adr(struct emitter *emitter, uint32_t opcode, unsigned reg, uint64_t offset)
{
	emit_u32(emitter, opcode | (uint32_t)(offset & 3) << 29 |
				  (uint32_t)(offset >> 2 & 0x7ffff) << 5 | reg);
}

void a64_emit_page(struct emitter *emitter, unsigned reg, uint64_t address)
{
	emit_adr(emitter, ADRP, reg, address / A64_PAGE - emitter_here(emitter) / A64_PAGE);
}

void a64_emit_paged(struct emitter *emitter, uint32_t opcode, unsigned scale, unsigned reg,
		    uint64_t address)
{
	a64_emit_page(emitter, reg, address);
	emit_u32(emitter, opcode | (uint32_t)(address % A64_PAGE / scale) << 10 | reg << 5 | reg);
}

void a64_emit_address(struct emitter *emitter, unsigned reg, uint64_t address)
{
	a64_emit_paged(emitter, ADD_IMMEDIATE, 1, reg, address);
}

void a64_emit_load(struct emitter *emitter, unsigned reg, uint64_t address)
{
	a64_emit_paged(emitter, LDR, sizeof(uint64_t), reg, address);
}

void a64_emit_br(struct emitter *emitter, unsigned reg)
{
	emit_u32(emitter, A64_BR | reg << 5);
}

void a64_emit_branch(struct emitter *emitter, uint32_t word, uint64_t target)
{
	emit_u32(emitter, a64_with_offset(word, target - emitter_here(emitter)));
}

void a64_patch_word(struct emitter *emitter, uint64_t address, uint32_t word)
{
	emit_patch(emitter, address, &word, sizeof(word));
}

void a64_patch_branch(struct emitter *emitter, uint32_t word, uint64_t address, uint64_t target)
{
	a64_patch_word(emitter, address, a64_with_offset(word, target - address));
}

/* Another function may be out of reach. A linker's veneer would then take x16 too. */
void a64_emit_far_jump(struct emitter *emitter, uint64_t target)
{
	if (target - emitter_here(emitter) + A64_BRANCH_REACH < 2 * A64_BRANCH_REACH) {
		a64_emit_branch(emitter, A64_B, target);
		emit_u32(emitter, A64_NOP);
		emit_u32(emitter, A64_NOP);
	} else {
		a64_emit_address(emitter, A64_X16, target);
		a64_emit_br(emitter, A64_X16);
	}
}

static void move_literal_load(struct emitter *emitter, uint32_t word, uint64_t literal)
{
	/* The same loads from a register, by the fields V and opc. Each last is a prefetch. */
	static const uint32_t loads[2][4] = { { 0xb9400000, LDR, 0xb9800000, A64_NOP },
					      { 0xbd400000, 0xfd400000, 0x3dc00000, A64_NOP } };
	bool is_vector = word >> 26 & 1;
	uint32_t load = loads[is_vector][word >> 30];
	unsigned base = is_vector ? A64_X16 : a64_rd(word);

	if (load == A64_NOP || base == A64_SP)
		return;
	if (is_vector)
		a64_emit_push(emitter, A64_X16, A64_X17, A64_LR);
	a64_emit_address(emitter, base, literal);
	emit_u32(emitter, load | base << 5 | a64_rd(word));
	if (is_vector)
		a64_emit_pop(emitter, A64_X16, A64_X17, A64_LR);
}

static void move_unchanged(struct emitter *emitter, uint32_t word, uint64_t address)
{
	if (!a64_is_integer_arithmetic(word) && !a64_is_ret(word))
		emitter_note_origin(emitter, address, false);
	emit_u32(emitter, word);
}

void a64_emit_relocated(struct emitter *emitter, uint64_t address)
{
	uint32_t word = code_word_at(emitter->module->file, address);

	if (a64_is_adrp(word))
		a64_emit_page(emitter, a64_rd(word), a64_reference(word, address));
	else if (a64_is_adr(word) && a64_rd(word) != A64_SP)
		a64_emit_address(emitter, a64_rd(word), a64_reference(word, address));
	else if (a64_loads_literal(word))
		move_literal_load(emitter, word, a64_reference(word, address));
	else if (word != A64_NOP)
		move_unchanged(emitter, word, address);
}

void a64_emit_moved(struct emitter *emitter, uint64_t address)
{
	a64_emit_relocated(emitter, address);
	note_effect(emitter, code_word_at(emitter->module->file, address));
}

void a64_emit_entry_point(struct emitter *emitter, unsigned reg, enum plan_entry_point entry_point)
{
	uint64_t pointer = emitter_entry_point(emitter, entry_point);
	uint64_t distance = emitter_here(emitter) - pointer;

	if (distance <= LITERAL_REACH)
		emit_u32(emitter,
			 LDR_LITERAL | (uint32_t)(-distance / A64_SIZE & 0x7ffff) << 5 | reg);
	else
		a64_emit_load(emitter, reg, pointer);
}

uint32_t a64_emit_hook(struct emitter *emitter, enum plan_entry_point entry_point, unsigned other,
		       unsigned slot)
{
	unsigned link = slot == A64_ZERO ? other : slot;

	a64_emit_push(emitter, other, slot, link);
	a64_emit_entry_point(emitter, A64_LR, entry_point);
	emit_u32(emitter, A64_BLR_LR);

	uint32_t continuation = (uint32_t)emitter->code.count;

	a64_emit_pop(emitter, other, slot, link);
	return continuation;
}
