#include "arch/arm/assemble.h"

#define FAR_JUMP_SIZE 24 /* six ARM instructions */

static size_t encode(bool is_thumb, uint32_t arm, uint32_t thumb, uint8_t bytes[4])
{
	bool is_narrow = is_thumb && thumb <= UINT16_MAX;
	uint32_t word = !is_thumb ? arm : is_narrow ? thumb : thumb << 16 | thumb >> 16;

	memcpy(bytes, &word, sizeof(word));
	return is_narrow ? 2 : 4;
}

void arm_emit(const struct arm_writer *writer, uint32_t arm, uint32_t thumb)
{
	uint8_t bytes[4];

	emit_bytes(writer->emitter, bytes, encode(writer->is_thumb, arm, thumb, bytes));
}

void arm_patch(const struct arm_writer *writer, uint64_t address, uint32_t arm, uint32_t thumb)
{
	uint8_t bytes[4];

	emit_patch(writer->emitter, address, bytes, encode(writer->is_thumb, arm, thumb, bytes));
}

void arm_align(struct emitter *emitter)
{
	VEC_RESIZE(&emitter->code, ALIGN_UP(emitter->code.count, 4));
}

/* movw, or movt if `is_top`. */
static void emit_half(const struct arm_writer *writer, unsigned reg, uint32_t half, uint32_t is_top)
{
	arm_emit(writer, 0xe3000000 | is_top << 22 | half >> 12 << 16 | reg << 12 | (half & 0xfff),
		 0xf2400000 | is_top << 23 | half >> 12 << 16 | (half >> 11 & 1) << 26 |
			 (half >> 8 & 7) << 12 | reg << 8 | (half & 0xff));
}

/* `add reg, other` in Thumb, for any two registers. */
static uint32_t thumb_add(unsigned reg, unsigned other)
{
	return 0x4400 | reg >> 3 << 7 | other << 3 | (reg & 7);
}

void arm_emit_address(const struct arm_writer *writer, unsigned reg, uint64_t address)
{
	uint64_t pc_at_add = emitter_here(writer->emitter) + 8 + (writer->is_thumb ? 4 : 8);
	uint32_t distance = (uint32_t)(address - pc_at_add);

	emit_half(writer, reg, distance & 0xffff, false);
	emit_half(writer, reg, distance >> 16, true);
	arm_emit(writer, 0xe08f0000 | reg << 12 | reg, thumb_add(reg, ARM_PC));
}

static uint32_t jump_bits(bool is_thumb, uint64_t address, uint64_t target)
{
	uint32_t offset = (uint32_t)(target - address) - (is_thumb ? 4 : 8), sign = offset >> 31;

	if (!is_thumb)
		return 0xea000000 | (offset >> 2 & 0xffffff);
	return 0xf0009000 | sign << 26 | (offset >> 12 & 0x3ff) << 16 |
	       ((offset >> 23 ^ sign ^ 1) & 1) << 13 | ((offset >> 22 ^ sign ^ 1) & 1) << 11 |
	       (offset >> 1 & 0x7ff);
}

void arm_emit_jump(const struct arm_writer *writer, uint64_t target)
{
	uint32_t bits = jump_bits(writer->is_thumb, emitter_here(writer->emitter), target);

	arm_emit(writer, bits, bits);
}

void arm_patch_jump(const struct arm_writer *writer, uint64_t address, uint64_t target)
{
	uint32_t bits = jump_bits(writer->is_thumb, address, target);

	arm_patch(writer, address, bits, bits);
}

void arm_retarget(const struct arm_writer *writer, size_t offset, uint64_t target)
{
	struct emitter *emitter = writer->emitter;
	uint32_t bits = jump_bits(writer->is_thumb, emitter->code_address + offset, target);

	encode(writer->is_thumb, bits, bits, emitter->code.items + offset);
}

size_t arm_begin_if(const struct arm_writer *writer, unsigned condition)
{
	size_t begun = writer->emitter->code.count;

	if (condition == ARM_ALWAYS)
		return SIZE_MAX;
	arm_emit(writer, (condition ^ 1) << 28 | 0x0a000000, 0xd000 | (condition ^ 1) << 8);
	return begun;
}

/* Both forms of the branch have the offset in their first byte. */
void arm_end_if(const struct arm_writer *writer, size_t begun)
{
	byte_vec *code = &writer->emitter->code;

	if (begun != SIZE_MAX)
		code->items[begun] =
			(uint8_t)((code->count - begun) / (writer->is_thumb ? 2 : 4) - 2);
}

/*
 * Goes anywhere, in either instruction set, with no register to spare. It takes the same room
 * wherever the area lies.
 */
static void emit_far_jump(const struct arm_writer *writer, uint64_t target)
{
	struct emitter *emitter = writer->emitter;
	size_t end = emitter->code.count + FAR_JUMP_SIZE;
	uint32_t distance = (uint32_t)(target - emitter_here(emitter));
	uint32_t reach = ARM_JUMP_REACH - FAR_JUMP_SIZE;

	if (distance + reach < 2 * reach && (target & 1) == writer->is_thumb) {
		arm_emit_jump(writer, target & ~(uint64_t)1);
	} else if (distance + reach < 2 * reach && writer->is_thumb) {
		if (emitter->code.count % 4)
			arm_emit(writer, ARM_NOP, THUMB_NOP);
		arm_emit(writer, 0, 0x4778); /* bx pc, to the ARM code at the next word */
		arm_align(emitter);
		arm_emit_jump(&(struct arm_writer){ emitter, false }, target);
	} else {
		arm_emit(writer, 0xe92d0003, 0xb403); /* push {r0, r1} */
		arm_emit_address(writer, 0, target);
		arm_emit(writer, 0xe58d0004, 0x9001); /* str r0, [sp, #4] */
		arm_emit(writer, 0xe8bd8001, 0xbd01); /* pop {r0, pc} */
	}
	VEC_RESIZE(&emitter->code, end);
}

/* An instruction that reads pc, with a register that holds `value` in its place. */
struct substitute {
	uint32_t bits;
	uint32_t value;
};

static uint32_t with_field(uint32_t bits, unsigned shift, unsigned reg)
{
	return (bits & ~(15U << shift)) | reg << shift;
}

static bool field_is_pc(uint32_t bits, unsigned shift)
{
	return (bits >> shift & 15) == ARM_PC;
}

static bool substitute_arm(uint32_t bits, unsigned reg, struct substitute *out)
{
	bool is_arithmetic = (bits & 0x0c000000) == 0,
	     is_transfer = (bits & 0x0c000000) == 0x04000000;
	bool is_vldr = (bits & 0x0f300e00) == 0x0d100a00;
	bool has_short_offset = (bits & 0x00400090) == 0x00400090; /* ldrh, ldrd and their kin */
	bool has_rm = is_transfer ? bits >> 25 & 1 :
				    is_arithmetic && !(bits >> 25 & 1) && !has_short_offset;

	if (!is_vldr && (!(is_arithmetic || is_transfer) || field_is_pc(bits, 12)))
		return false;
	out->bits = field_is_pc(bits, 16) ? with_field(bits, 16, reg) : bits;
	if (has_rm && field_is_pc(bits, 0))
		out->bits = with_field(out->bits, 0, reg);
	return out->bits != bits;
}

static bool substitute_narrow(uint32_t bits, unsigned reg, struct substitute *out)
{
	if ((bits & 0xfd78) == 0x4478) { /* add or mov */
		out->bits = with_field(bits, 3, reg);
		return true;
	}
	out->value = ALIGN_DOWN(out->value, 4) + (bits & 0xff) * 4;
	/* `ldr rT, [reg]` for a literal, and `mov rD, reg` for adr. */
	out->bits = ((bits & 0xf800) == 0x4800 ? 0x6800 : 0x4600) | reg << 3 | (bits >> 8 & 7);
	return (bits & 0xf800) == 0x4800 || (bits & 0xf800) == 0xa000;
}

static bool substitute_wide(uint32_t bits, unsigned reg, struct substitute *out)
{
	const uint32_t adds_offset = 1U << 23;

	out->value = ALIGN_DOWN(out->value, 4);
	out->bits = with_field(bits, 16, reg);
	if ((bits & 0xfe1f0000) == 0xf81f0000) { /* a load, which from a register cannot subtract */
		out->value += bits & adds_offset ? bits & 0xfff : -(bits & 0xfff);
		out->bits = (out->bits & ~0xfffU) | adds_offset;
		return true;
	}
	return (bits & 0xfb5f8000) == 0xf20f0000 || /* adr */
	       (bits & 0xff7f0000) == 0xe95f0000 || /* ldrd */
	       (bits & 0xff3f0e00) == 0xed1f0a00; /* vldr */
}

static bool substitute(const struct arm_instruction *instruction, unsigned reg,
		       struct substitute *out)
{
	out->value = (uint32_t)instruction->address + (instruction->is_thumb ? 4 : 8);
	if (!instruction->is_thumb)
		return substitute_arm(instruction->bits, reg, out);
	return instruction->size == 2 ? substitute_narrow(instruction->bits, reg, out) :
					substitute_wide(instruction->bits, reg, out);
}

/* A low register that no field names, nor the second of an ARM ldrd. */
static unsigned spare_register(const struct arm_instruction *instruction)
{
	uint32_t bits = instruction->bits;
	uint32_t named = 1U << (bits & 7) | 1U << (bits >> 8 & 7) | 3U << (bits >> 12 & 7) |
			 1U << (bits >> 16 & 7);

	return (unsigned)__builtin_ctz(~named);
}

bool arm_can_move(const struct arm_instruction *instruction)
{
	struct substitute unused;

	if (instruction->kind == ARM_READS_PC)
		return !instruction->uses_sp && substitute(instruction, 0, &unused);
	if (instruction->kind == ARM_CALL_REGISTER)
		return !instruction->reads_lr;
	return instruction->kind != ARM_TABLE_JUMP;
}

static void move_pc_reader(const struct arm_writer *writer,
			   const struct arm_instruction *instruction)
{
	unsigned spare = spare_register(instruction);
	struct substitute changed = { 0 };

	substitute(instruction, spare, &changed);
	arm_emit(writer, 0xe52d0004 | spare << 12, 0xb400 | 1U << spare); /* push */
	arm_emit_address(writer, spare, changed.value);
	arm_emit(writer, changed.bits, changed.bits);
	arm_emit(writer, 0xe49d0004 | spare << 12, 0xbc00 | 1U << spare); /* pop */
}

static void move_unchanged(const struct arm_writer *writer,
			   const struct arm_instruction *instruction)
{
	/* Outside an IT block, many narrow instructions would set the flags. */
	if (writer->is_thumb && instruction->condition != ARM_ALWAYS)
		arm_emit(writer, 0, 0xbf08 | (uint32_t)instruction->condition << 4);
	arm_emit(writer, instruction->bits, instruction->bits);
}

size_t arm_move(const struct arm_writer *writer, const struct arm_instruction *instruction)
{
	uint32_t bits = instruction->bits;

	if (instruction->kind == ARM_IF_THEN)
		return 0;
	if (instruction->kind == ARM_PLAIN || instruction->kind == ARM_LEAVES) {
		move_unchanged(writer, instruction);
		return 0;
	}

	size_t begun = arm_begin_if(writer, instruction->condition);

	if (instruction->kind == ARM_JUMP_ON_ZERO) /* the opposite test, to skip the jump */
		arm_emit(writer, 0, ((bits & 0xfd07) ^ 0x0800) | (FAR_JUMP_SIZE / 2 - 1) << 3);
	if (arm_is_call(instruction))
		arm_emit_address(writer, ARM_LR, arm_end(instruction) | writer->is_thumb);

	size_t jump = writer->emitter->code.count;

	if (instruction->kind == ARM_READS_PC)
		move_pc_reader(writer, instruction);
	else if (instruction->kind == ARM_CALL_REGISTER)
		arm_emit(writer, bits & ~0x20U, bits & ~0x80U); /* bx */
	else
		emit_far_jump(writer, instruction->target);
	arm_end_if(writer, begun);
	return jump;
}
