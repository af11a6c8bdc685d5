#include "arch/arm/decode.h"

static bool read_bits(const uint8_t *bytes, size_t left, uint64_t address, bool is_thumb,
		      struct arm_instruction *out)
{
	uint16_t halves[2] = { 0 };

	memcpy(halves, bytes, MIN(left, sizeof(halves)));
	*out = (struct arm_instruction){ .address = address,
					 .is_thumb = is_thumb,
					 .condition = ARM_ALWAYS,
					 .size = is_thumb && halves[0] < 0xe800 ? 2 : 4 };
	if (!is_thumb) {
		out->bits = (uint32_t)halves[1] << 16 | halves[0];
		out->condition = (uint8_t)MIN(out->bits >> 28, ARM_ALWAYS);
	} else {
		out->bits = out->size == 2 ? halves[0] : (uint32_t)halves[0] << 16 | halves[1];
	}
	return out->size <= left;
}

/* `offset` is a signed number of `width` bits. */
static bool set_branch(struct arm_instruction *out, enum arm_kind kind, uint32_t offset,
		       unsigned width, bool to_thumb)
{
	uint32_t sign = 1U << (width - 1);
	uint32_t pc = arm_pc(out);

	out->kind = kind;
	out->target = ((to_thumb ? pc : ALIGN_DOWN(pc, 4)) + (offset ^ sign) - sign) | to_thumb;
	return true;
}

static bool read_arm_branch(struct arm_instruction *out)
{
	uint32_t bits = out->bits, offset = (bits & 0xffffff) << 2, links = bits >> 24 & 1;

	if ((bits & 0x0e000000) != 0x0a000000)
		return false;
	if (bits >> 28 == 15) /* blx, whose link bit is part of the offset */
		return set_branch(out, ARM_CALL, offset | links << 1, 26, true);
	return set_branch(out, links ? ARM_CALL : ARM_JUMP, offset, 26, false);
}

static bool read_narrow_branch(struct arm_instruction *out)
{
	uint32_t bits = out->bits;

	if ((bits & 0xf500) == 0xb100)
		return set_branch(out, ARM_JUMP_ON_ZERO, (bits >> 3 & 0x40) | (bits >> 2 & 0x3e), 8,
				  true);
	if ((bits & 0xf800) == 0xe000)
		return set_branch(out, ARM_JUMP, (bits & 0x7ff) << 1, 12, true);
	if ((bits & 0xf000) != 0xd000 || (bits >> 8 & 15) >= ARM_ALWAYS)
		return false;
	out->condition = bits >> 8 & 15;
	return set_branch(out, ARM_JUMP, (bits & 0xff) << 1, 9, true);
}

static bool read_wide_branch(struct arm_instruction *out)
{
	uint32_t bits = out->bits, low = (bits & 0x7ff) << 1;
	uint32_t sign = bits >> 26 & 1, j1 = bits >> 13 & 1, j2 = bits >> 11 & 1;
	bool links = bits & 0x4000, stays_thumb = bits & 0x1000;

	if ((bits & 0xf8008000) != 0xf0008000)
		return false;
	if (links || stays_thumb)
		return set_branch(out, links ? ARM_CALL : ARM_JUMP,
				  sign << 24 | (j1 ^ sign ^ 1) << 23 | (j2 ^ sign ^ 1) << 22 |
					  (bits >> 16 & 0x3ff) << 12 | low,
				  25, stays_thumb);
	if ((bits >> 22 & 15) >= ARM_ALWAYS)
		return false;
	out->condition = bits >> 22 & 15;
	return set_branch(out, ARM_JUMP,
			  sign << 20 | j2 << 19 | j1 << 18 | (bits >> 16 & 0x3f) << 12 | low, 21,
			  true);
}

static bool read_branch(struct arm_instruction *out)
{
	if (!out->is_thumb)
		return read_arm_branch(out);
	return out->size == 2 ? read_narrow_branch(out) : read_wide_branch(out);
}

bool arm_decode_branch(const uint8_t *bytes, size_t left, uint64_t address, bool is_thumb,
		       struct arm_instruction *out)
{
	return read_bits(bytes, left, address, is_thumb, out) && read_branch(out);
}

static void set_literal(struct arm_instruction *out, bool adds, uint32_t offset, uint8_t size)
{
	uint32_t base = ALIGN_DOWN(arm_pc(out), 4);

	out->kind = ARM_READS_PC;
	out->target = adds ? base + offset : base - offset;
	out->literal_size = size;
}

static enum arm_kind kind_of_bx(unsigned reg)
{
	if (reg == ARM_PC)
		return ARM_COMPUTED_JUMP;
	return reg == ARM_LR ? ARM_RETURN : ARM_INDIRECT_JUMP;
}

static void describe_narrow(struct arm_instruction *out)
{
	uint32_t bits = out->bits;
	unsigned source = arm_field(bits, 3);

	if ((bits & 0xff00) == 0x4700)
		out->kind = bits & 0x80 ? ARM_CALL_REGISTER : kind_of_bx(source);
	else if (bits == 0x46f7 || (bits & 0xff00) == 0xbd00) /* mov pc, lr; pop */
		out->kind = ARM_RETURN;
	else if ((bits & 0xfd87) == 0x4487) /* add or mov to pc */
		out->kind = ARM_COMPUTED_JUMP;
	else if ((bits & 0xfc00) == 0x4400 && source == ARM_PC)
		out->kind = ARM_READS_PC;
	else if ((bits & 0xf800) == 0x4800 || (bits & 0xf800) == 0xa000) /* ldr, adr */
		set_literal(out, true, (bits & 0xff) * 4, bits < 0xa000 ? 4 : 0);
	else if ((bits & 0xff00) == 0xde00)
		out->kind = ARM_TRAP;
	else if ((bits & 0xff00) == 0xdf00 || (bits & 0xff00) == 0xbe00) /* svc, bkpt */
		out->kind = ARM_SYSTEM_CALL;
}

/* vldr and its kin are alike in both sets. */
static void describe_coprocessor_load(struct arm_instruction *out)
{
	uint32_t bits = out->bits;

	if ((bits & 0x0e0f0000) == 0x0c0f0000 && (bits & 0x01a00000))
		set_literal(out, bits >> 23 & 1, (bits & 0xff) * 4, bits & 0x100 ? 8 : 4);
}

static void describe_wide(struct arm_instruction *out)
{
	uint32_t bits = out->bits;
	unsigned base = arm_field(bits, 16);
	bool adds = bits >> 23 & 1;

	if ((bits & 0xfff0ffe0) == 0xe8d0f000 || (bits & 0xff7ff000) == 0xf85ff000) /* tbb, ldr */
		out->kind = ARM_COMPUTED_JUMP;
	else if ((bits & 0xffd08000) == 0xe8908000 || (bits & 0xffd08000) == 0xe9108000) /* ldm */
		out->kind = base == ARM_SP ? ARM_RETURN : ARM_INDIRECT_JUMP;
	else if ((bits & 0xff70f000) == 0xf850f000) /* ldr pc */
		out->kind = (bits & 0xffffff00) == 0xf85dfb00 ? ARM_RETURN : ARM_INDIRECT_JUMP;
	else if ((bits & 0xfe1f0000) == 0xf81f0000)
		set_literal(out, adds, bits & 0xfff, 1 << (bits >> 21 & 3));
	else if ((bits & 0xff7f0000) == 0xe95f0000) /* ldrd */
		set_literal(out, adds, (bits & 0xff) * 4, 8);
	else if ((bits & 0xfb5f8000) == 0xf20f0000) /* adr */
		set_literal(out, !adds, thumb_immediate_12(bits), 0);
	else if ((bits & 0xfff0f000) == 0xf7f0a000)
		out->kind = ARM_TRAP;
	else if (bits >> 28 == 14)
		describe_coprocessor_load(out);
}

static void describe_arm_arithmetic(struct arm_instruction *out)
{
	uint32_t bits = out->bits, operation = bits >> 21 & 15;
	bool has_immediate = bits >> 25 & 1, is_move = (operation & 13) == 13;
	bool starts_from_pc = !is_move && arm_field(bits, 16) == ARM_PC;

	if ((bits & 0x0ffffff0) == 0x01a0f000) /* mov pc */
		out->kind = kind_of_bx(bits & 15);
	else if (arm_field(bits, 12) == ARM_PC && operation >> 2 != 2)
		out->kind = ARM_COMPUTED_JUMP;
	else if (starts_from_pc && has_immediate && (operation == 2 || operation == 4)) /* adr */
		set_literal(out, operation == 4, arm_immediate(bits), 0);
	else if (starts_from_pc || (!has_immediate && (bits & 15) == ARM_PC))
		out->kind = ARM_READS_PC;
}

static void describe_arm_transfer(struct arm_instruction *out)
{
	uint32_t bits = out->bits;
	bool has_index = bits >> 25 & 1, is_from_pc = arm_field(bits, 16) == ARM_PC;

	if ((bits & 0x0ffff000) == 0x049df000)
		out->kind = ARM_RETURN;
	else if ((bits & 0x0010f000) == 0x0010f000)
		out->kind = is_from_pc ? ARM_COMPUTED_JUMP : ARM_INDIRECT_JUMP;
	else if (is_from_pc && !has_index)
		set_literal(out, bits >> 23 & 1, bits & 0xfff, bits >> 22 & 1 ? 1 : 4);
	else if (is_from_pc || arm_field(bits, 12) == ARM_PC)
		out->kind = ARM_READS_PC;
}

static void describe_arm(struct arm_instruction *out)
{
	uint32_t bits = out->bits;

	if (bits >> 28 == 15)
		return;
	if ((bits & 0x0fffffd0) == 0x012fff10) {
		out->kind = bits & 0x20 ? ARM_CALL_REGISTER : kind_of_bx(bits & 15);
	} else if ((bits & 0x0e000090) == 0x00000090) { /* products, and ldrh, ldrd and their kin */
		if ((bits & 0x60) && (bits & 0x004f0000) == 0x004f0000)
			set_literal(out, bits >> 23 & 1, (bits >> 4 & 0xf0) | (bits & 15),
				    bits >> 20 & 1 ? 2 : 8);
		else if ((bits & 0x60) && arm_field(bits, 16) == ARM_PC)
			out->kind = ARM_READS_PC;
	} else if ((bits & 0x0c000000) == 0) {
		if ((bits & 0x01900000) != 0x01000000) /* not movw, msr or the like */
			describe_arm_arithmetic(out);
	} else if ((bits & 0x0e000010) == 0x06000010) {
		out->kind = (bits & 0x0ff000f0) == 0x07f000f0 ? ARM_TRAP : ARM_PLAIN;
	} else if ((bits & 0x0c000000) == 0x04000000) {
		describe_arm_transfer(out);
	} else if ((bits & 0x0e108000) == 0x08108000) { /* ldm, which may restore sp as well */
		out->kind = arm_field(bits, 16) == ARM_SP || bits >> ARM_SP & 1 ? ARM_RETURN :
										  ARM_INDIRECT_JUMP;
	} else if ((bits & 0x0e108000) == 0x08008000) {
		out->kind = ARM_READS_PC;
	} else if ((bits & 0x0f000000) == 0x0f000000) {
		out->kind = ARM_SYSTEM_CALL;
	} else {
		describe_coprocessor_load(out);
	}
}

/* The state's upper half is the next instruction's condition, and its low five bits shift up. */
static void follow_it_block(uint8_t it_state, struct arm_instruction *out)
{
	if (!it_state)
		return;
	out->condition = (uint8_t)MIN(it_state >> 4, ARM_ALWAYS);
	out->next_it_state = it_state & 7 ? (it_state & 0xe0) | (it_state << 1 & 0x1f) : 0;
}

bool arm_decode(const struct elf_file *file, uint64_t address, bool is_thumb, uint8_t it_state,
		struct arm_instruction *out)
{
	const uint8_t *word = elf_file_code(file, address, 4);
	const uint8_t *bytes = word ?: elf_file_code(file, address, 2);

	if (!bytes || !read_bits(bytes, word ? 4 : 2, address, is_thumb, out))
		return false;
	if (out->size == 2 && (out->bits & 0xff00) == 0xbf00 && (out->bits & 15)) {
		out->kind = ARM_IF_THEN;
		out->next_it_state = (uint8_t)out->bits;
		return true;
	}
	if (!read_branch(out))
		(!is_thumb ? describe_arm : out->size == 2 ? describe_narrow : describe_wide)(out);
	follow_it_block(it_state, out);
	return true;
}

bool arm_is_filler(const struct elf_file *file, uint64_t address)
{
	static const uint16_t fillers[] = { THUMB_NOP, 0x46c0, 0x0000, 0xd4d4 };
	const uint8_t *bytes = elf_file_code(file, address, sizeof(uint16_t));

	for (size_t i = 0; bytes && i < COUNT_OF(fillers); i++) {
		if (memcmp(bytes, &fillers[i], sizeof(uint16_t)) == 0)
			return true;
	}
	return false;
}
