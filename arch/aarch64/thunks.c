/* Emits a site's thunk, as guest/hooks.S describes it, and moves an instruction there. */
#include "arch/aarch64/sites.h"

#include "utils/base/plan_first.h"

#define PUSH_X16_AND_LR 0xa9bf7bf0U
#define PUSH_X16 0xf81f0ff0U
#define POP_X16 0xf84107f0U
#define ADR 0x10000000U
#define ADRP 0x90000000U
#define ADD_IMMEDIATE 0x91000000U
#define EOR 0xca000000U
#define LDR_LITERAL 0x58000000U
#define LDR 0xf9400000U
#define LDRB 0x39400000U
#define BR 0xd61f0000U
#define CBZ 0xb4000000U
#define CBNZ 0xb5000000U
#define LITERAL_REACH MIB

static void emit_adr(struct emitter *emitter, uint32_t opcode, unsigned reg, uint64_t offset)
{
	emit_u32(emitter, opcode | (uint32_t)(offset & 3) << 29 |
				  (uint32_t)(offset >> 2 & 0x7ffff) << 5 | reg);
}

static void emit_page(struct emitter *emitter, unsigned reg, uint64_t address)
{
	emit_adr(emitter, ADRP, reg, address / A64_PAGE - emitter_here(emitter) / A64_PAGE);
}

/* Two instructions: the page, then `opcode` with the rest of the address in units of `scale`. */
static void emit_paged(struct emitter *emitter, uint32_t opcode, unsigned scale, unsigned reg,
		       uint64_t address)
{
	emit_page(emitter, reg, address);
	emit_u32(emitter, opcode | (uint32_t)(address % A64_PAGE / scale) << 10 | reg << 5 | reg);
}

static void emit_address(struct emitter *emitter, unsigned reg, uint64_t address)
{
	emit_paged(emitter, ADD_IMMEDIATE, 1, reg, address);
}

static void emit_load(struct emitter *emitter, unsigned reg, uint64_t address)
{
	emit_paged(emitter, LDR, sizeof(uint64_t), reg, address);
}

static void emit_br(struct emitter *emitter, unsigned reg)
{
	emit_u32(emitter, BR | reg << 5);
}

/* `word` is any direct branch. */
static void emit_branch(struct emitter *emitter, uint32_t word, uint64_t target)
{
	emit_u32(emitter, a64_with_offset(word, target - emitter_here(emitter)));
}

static void patch_word(struct emitter *emitter, uint64_t address, uint32_t word)
{
	emit_patch(emitter, address, &word, sizeof(word));
}

static void patch_branch(struct emitter *emitter, uint32_t word, uint64_t address, uint64_t target)
{
	patch_word(emitter, address, a64_with_offset(word, target - address));
}

/* Another function may be out of reach. A linker's veneer would then take x16 too. */
static void emit_far_jump(struct emitter *emitter, uint64_t target)
{
	if (target - emitter_here(emitter) + A64_BRANCH_REACH < 2 * A64_BRANCH_REACH) {
		emit_branch(emitter, A64_B, target);
		emit_u32(emitter, A64_NOP);
		emit_u32(emitter, A64_NOP);
	} else {
		emit_address(emitter, A64_X16, target);
		emit_br(emitter, A64_X16);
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
		emit_u32(emitter, PUSH_X16);
	emit_address(emitter, base, literal);
	emit_u32(emitter, load | base << 5 | a64_rd(word));
	if (is_vector)
		emit_u32(emitter, POP_X16);
}

/* Goes to `target` or else on after `address`, as the conditional branch there does. */
static void move_conditional(struct emitter *emitter, uint32_t word, uint64_t address,
			     uint64_t target)
{
	emit_u32(emitter, a64_with_offset(word, (uint64_t)2 * A64_SIZE));
	emit_branch(emitter, A64_B, address + A64_SIZE);
	emit_branch(emitter, A64_B, target);
}

static void move_branch(struct emitter *emitter, const struct a64_branch *branch, uint32_t word,
			uint64_t address)
{
	uint64_t here = emitter_here(emitter);

	/* A call returns to its old place, where an unwinder knows the frame. */
	if (branch->control == CONTROL_CALL)
		emit_address(emitter, A64_LR, address + A64_SIZE);
	if (a64_is_blr(word)) {
		emit_br(emitter, a64_rn(word));
	} else if (!branch->offset_bits) {
		emit_u32(emitter, word);
		if (branch->control == CONTROL_TRAP)
			emit_branch(emitter, A64_B, address + A64_SIZE);
	} else {
		uint64_t target = a64_branch_target(branch, word, address);

		if (target == address && branch->control == CONTROL_JUMP)
			target = here;
		if (branch->is_conditional)
			move_conditional(emitter, word, address, target);
		else
			emit_far_jump(emitter, target);
	}
}

/* Does what the instruction at `address` does, and goes on where it would. */
static void emit_moved(struct emitter *emitter, uint64_t address)
{
	uint32_t word = code_word_at(emitter->module->file, address);
	const struct a64_branch *branch = a64_branch_of(word);

	if (branch) {
		move_branch(emitter, branch, word, address);
		return;
	}
	if (a64_is_adrp(word))
		emit_page(emitter, a64_rd(word), a64_reference(word, address));
	else if (a64_is_adr(word) && a64_rd(word) != A64_SP)
		emit_address(emitter, a64_rd(word), a64_reference(word, address));
	else if (a64_loads_literal(word))
		move_literal_load(emitter, word, a64_reference(word, address));
	else if (word != A64_NOP)
		emit_u32(emitter, word);
	emit_branch(emitter, A64_B, address + A64_SIZE);
}

static void emit_entry_jump(struct emitter *emitter, enum plan_entry_point entry_point,
			    unsigned reg)
{
	uint64_t pointer = emitter_entry_point(emitter, entry_point);
	uint64_t distance = emitter_here(emitter) - pointer;

	if (distance <= LITERAL_REACH)
		emit_u32(emitter,
			 LDR_LITERAL | (uint32_t)(-distance / A64_SIZE & 0x7ffff) << 5 | reg);
	else
		emit_load(emitter, reg, pointer);
	emit_br(emitter, reg);
}

/* Makes the instruction at `offset` of the code, whose offset field is 0, refer to here. */
static void refer_to_here(struct emitter *emitter, size_t offset)
{
	uint32_t word;

	memcpy(&word, emitter->code.items + offset, sizeof(word));
	word |= (uint32_t)((emitter->code.count - offset) / A64_SIZE) << 5;
	memcpy(emitter->code.items + offset, &word, sizeof(word));
}

/*
 * While other threads run, the architecture lets a branch be replaced only by a NOP or another
 * branch. Any other site keeps its jump, and its thunk goes straight on.
 */
static void emit_removal(struct emitter *emitter, const struct thunk *thunk, uint64_t entry)
{
	uint32_t word = code_word_at(emitter->module->file, entry);
	bool can_remove = word == A64_NOP || (word & 0xfc000000) == A64_B;

	emit_first_site(emitter, thunk, entry, &word, can_remove ? sizeof(word) : 0);
}

/* Gives the continuation. */
static uint32_t emit_hook(struct emitter *emitter, const struct thunk *thunk, uint64_t entry)
{
	bool loses_scratch =
		thunk->entry_point == PLAN_ENTER && thunk->site->detail[A64_DETAIL_LOSES_SCRATCH];
	size_t skip = 0;

	if (!loses_scratch)
		emit_u32(emitter, PUSH_X16_AND_LR);
	if (thunk->entry_point == PLAN_FIRST) {
		emit_paged(emitter, LDRB, 1, A64_X16,
			   thunk->first + offsetof(struct plan_first_state, is_done));
		skip = emitter->code.count;
		emit_u32(emitter, CBNZ | A64_X16);
	}

	size_t adr = emitter->code.count;

	emit_u32(emitter, ADR | A64_X16);
	if (loses_scratch)
		emit_entry_jump(emitter, PLAN_ENTER_SCRATCH, A64_X17);
	else
		emit_entry_jump(emitter, thunk->entry_point, A64_LR);
	if (skip) {
		emit_removal(emitter, thunk, entry);
		refer_to_here(emitter, skip);
	}
	refer_to_here(emitter, adr);

	uint32_t continuation = (uint32_t)emitter->code.count;

	if (!loses_scratch)
		emit_u32(emitter, POP_X16);
	return continuation;
}

/* A branch through a register takes the thunk at `start` only if that holds what the GOT does. */
static void redirect_got_branch(struct emitter *emitter, uint64_t address, uint64_t slot,
				uint64_t start)
{
	uint32_t word = code_word_at(emitter->module->file, address);
	unsigned target = a64_rn(word), spare = target == A64_X16 ? A64_X17 : A64_X16;

	patch_branch(emitter, a64_is_blr(word) ? A64_BL : A64_B, address, emitter_here(emitter));
	emit_u32(emitter, (PUSH_X16 & ~31U) | spare);
	emit_load(emitter, spare, slot);
	emit_u32(emitter, EOR | target << 16 | spare << 5 | spare);
	emit_branch(emitter, CBZ | spare, emitter_here(emitter) + (uint64_t)3 * A64_SIZE);
	emit_u32(emitter, (POP_X16 & ~31U) | spare);
	emit_br(emitter, target);
	emit_u32(emitter, (POP_X16 & ~31U) | spare);
	emit_branch(emitter, A64_B, start);
}

/* A conditional branch cannot reach the thunk, so it moves there too. */
static void redirect_loop(struct emitter *emitter, uint64_t address, uint64_t moved)
{
	uint32_t word = code_word_at(emitter->module->file, address);
	bool is_conditional = a64_branch_of(word)->is_conditional;

	patch_branch(emitter, A64_B, address, is_conditional ? emitter_here(emitter) : moved);
	if (is_conditional)
		move_conditional(emitter, word, address, moved);
}

uint32_t a64_emit_site(struct emitter *emitter, const struct thunk *thunk)
{
	const struct site *site = thunk->site;
	uint64_t entry = site->kind == SITE_HOOK_CALL ?
				 a64_entry_of(emitter->module->file, site->function) :
				 site->address;
	uint64_t start = emitter_here(emitter);
	uint32_t continuation = emit_hook(emitter, thunk, entry);
	uint64_t moved = emitter_here(emitter);

	if (site->kind == SITE_GOT) {
		emit_load(emitter, A64_X16, site->address);
		emit_br(emitter, A64_X16);
		for (size_t i = 0; i < thunk->redirect_count; i++)
			redirect_got_branch(emitter, thunk->redirects[i].address, site->address,
					    start);
		return continuation;
	}
	emit_moved(emitter, entry);
	for (size_t i = 0; i < thunk->redirect_count; i++)
		redirect_loop(emitter, thunk->redirects[i].address, moved);
	patch_branch(emitter, A64_B, entry, start);
	if (site->kind == SITE_HOOK_CALL)
		a64_emit_unhooked(emitter, site);
	return continuation;
}

void a64_emit_unhooked(struct emitter *emitter, const struct site *site)
{
	patch_word(emitter, site->address, A64_NOP);
}
