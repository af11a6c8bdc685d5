/* Moved code is far from its old neighbours, so every branch takes a long form. */
#include "arch/x86_64/relocate.h"

#include <assert.h>

void x86_emit_displacement(struct emitter *emitter, uint64_t target)
{
	emit_u32(emitter, (uint32_t)(target - emitter_here(emitter) - sizeof(int32_t)));
}

void x86_emit_jump(struct emitter *emitter, uint64_t target)
{
	VEC_PUSH(&emitter->code, OPCODE_JUMP);
	x86_emit_displacement(emitter, target);
}

size_t x86_emit_skip(struct emitter *emitter, uint8_t opcode)
{
	emit_bytes(emitter, (uint8_t[]){ opcode, 0 }, SHORT_JUMP_SIZE);
	return emitter->code.count;
}

void x86_end_skip(struct emitter *emitter, size_t skip_end)
{
	emitter->code.items[skip_end - 1] = (uint8_t)(emitter->code.count - skip_end);
}

static void store_displacement(uint8_t *bytes, uint64_t instruction_end, uint64_t target)
{
	uint32_t displacement = (uint32_t)(target - instruction_end);

	memcpy(bytes, &displacement, sizeof(displacement));
}

void x86_retarget(struct emitter *emitter, size_t end, uint64_t target)
{
	store_displacement(emitter->code.items + end - sizeof(int32_t), emitter->code_address + end,
			   target);
}

static void patch_long_jump(struct emitter *emitter, uint64_t address, uint64_t target)
{
	uint8_t jump[JUMP_SIZE] = { OPCODE_JUMP };

	store_displacement(jump + 1, address + JUMP_SIZE, target);
	emit_patch(emitter, address, jump, sizeof(jump));
}

void x86_patch_jump(struct emitter *emitter, uint64_t address, uint64_t island, uint64_t target)
{
	uint8_t jump[] = { OPCODE_SHORT_JUMP, (uint8_t)(island - address - SHORT_JUMP_SIZE) };

	if (island)
		emit_patch(emitter, address, jump, sizeof(jump));
	patch_long_jump(emitter, island ? island : address, target);
}

void x86_patch_branch(struct emitter *emitter, const struct x86_instruction *branch,
		      uint64_t island, uint64_t target)
{
	uint8_t displacement[sizeof(int32_t)];
	size_t size = island ? 1 : sizeof(displacement);

	store_displacement(displacement, x86_end(branch), island ? island : target);
	emit_patch(emitter, x86_end(branch) - size, displacement, size);
	if (island)
		patch_long_jump(emitter, island, target);
}

bool x86_operand_uses_rsp(const struct x86_instruction *call)
{
	uint8_t modrm = call->bytes[call->modrm_offset];
	bool has_sib = (modrm & 0xc0) != 0xc0 && (modrm & 7) == 4;

	if (call->modrm_offset >= 2 && (call->bytes[call->modrm_offset - 2] & 0xf1) == 0x41)
		return false; /* REX.B: it is %r12 */
	return has_sib ? (call->bytes[call->modrm_offset + 1] & 7) == 4 : (modrm & 7) == 4;
}

bool x86_can_move(const struct x86_instruction *instruction)
{
	bool is_relative = instruction->base == X86_BASE_RIP || x86_is_direct_branch(instruction);

	if (is_relative && llabs(instruction->displacement) > (long long)X86_OPERAND_REACH)
		return false;
	if (instruction->flow == X86_FLOW_INDIRECT_CALL)
		return !x86_operand_uses_rsp(instruction);
	/* An operand-size prefix would make a branch 16 bits wide, unless REX.W follows. */
	if (x86_is_direct_branch(instruction) && instruction->bytes[0] == 0x66)
		return instruction->flow == X86_FLOW_CALL && instruction->size == 8;
	return instruction->flow != X86_FLOW_TRANSACTION;
}

static void copy_instruction(struct emitter *emitter, const struct x86_instruction *instruction)
{
	size_t start = emitter->code.count;

	emit_bytes(emitter, instruction->bytes, instruction->size);
	if (instruction->base == X86_BASE_RIP)
		store_displacement(emitter->code.items + start + instruction->modrm_offset + 1,
				   emitter_here(emitter), x86_target(instruction));
}

void x86_move(struct emitter *emitter, const struct x86_instruction *instruction)
{
	assert(!x86_is_call(instruction) && instruction->flow != X86_FLOW_COUNTED);
	if (instruction->flow == X86_FLOW_JUMP) {
		x86_emit_jump(emitter, x86_target(instruction));
	} else if (instruction->flow == X86_FLOW_CONDITIONAL) {
		emit_bytes(emitter, (uint8_t[]){ 0x0f, 0x80 | x86_condition(instruction) }, 2);
		x86_emit_displacement(emitter, x86_target(instruction));
	} else {
		copy_instruction(emitter, instruction);
	}
	/* The unwind rules of what follows start a byte early: see thunk_frames.h. */
	if (x86_is_return(instruction))
		VEC_PUSH(&emitter->code, OPCODE_TRAP);
}
