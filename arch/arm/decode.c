#include "arch/arm/decode.h"

#include <capstone/capstone.h>

struct arm_decoder {
	const struct elf_file *file;
	csh capstone[2]; /* by is_thumb */
	cs_insn *decoded[2];
};

struct arm_decoder *arm_decoder_new(const struct elf_file *file)
{
	struct arm_decoder *decoder = NEW(struct arm_decoder);

	decoder->file = file;
	for (size_t is_thumb = 0; is_thumb < 2; is_thumb++) {
		csh *capstone = &decoder->capstone[is_thumb];

		if (cs_open(CS_ARCH_ARM, is_thumb ? CS_MODE_THUMB : CS_MODE_ARM, capstone))
			continue;
		cs_option(*capstone, CS_OPT_DETAIL, CS_OPT_ON);
		decoder->decoded[is_thumb] = cs_malloc(*capstone);
	}
	return decoder;
}

void arm_decoder_free(struct arm_decoder *decoder)
{
	for (size_t is_thumb = 0; is_thumb < 2; is_thumb++) {
		if (decoder->decoded[is_thumb]) {
			cs_free(decoder->decoded[is_thumb], 1);
			cs_close(&decoder->capstone[is_thumb]);
		}
	}
	free(decoder);
}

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
	uint32_t pc = (uint32_t)out->address + (out->is_thumb ? 4 : 8);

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

static uint32_t mask_of(unsigned capstone_register)
{
	if (capstone_register == ARM_REG_SP)
		return 1U << ARM_SP;
	if (capstone_register == ARM_REG_LR)
		return 1U << ARM_LR;
	return capstone_register == ARM_REG_PC ? 1U << ARM_PC : 0;
}

static bool starts_with(const cs_insn *decoded, const char *prefix)
{
	return strncmp(decoded->mnemonic, prefix, strlen(prefix)) == 0;
}

/* Whether the operand is only written. capstone 4's own account of that has many mistakes. */
static bool is_result(const cs_insn *decoded, size_t index)
{
	switch (decoded->id) {
	case ARM_INS_POP:
		return true;
	case ARM_INS_LDM:
	case ARM_INS_LDMDA:
	case ARM_INS_LDMDB:
	case ARM_INS_LDMIB:
		return index > 0;
	case ARM_INS_LDRD:
	case ARM_INS_LDREXD:
	case ARM_INS_SMULL:
	case ARM_INS_UMULL:
		return index < 2;
	case ARM_INS_VMOV:
		return decoded->detail->arm.op_count == 3 && index == 1 ?
			       decoded->detail->arm.operands[0].reg < ARM_REG_D0 ||
				       decoded->detail->arm.operands[0].reg > ARM_REG_D31 :
			       index == 0;
	case ARM_INS_BLX:
	case ARM_INS_BX:
	case ARM_INS_CMN:
	case ARM_INS_CMP:
	case ARM_INS_PUSH:
	case ARM_INS_TEQ:
	case ARM_INS_TST:
		return false;
	default:
		return index == 0 && (!starts_with(decoded, "st") || starts_with(decoded, "strex"));
	}
}

static enum arm_kind kind_of(const cs_insn *decoded, uint32_t reads, uint32_t writes)
{
	bool jumps = writes >> ARM_PC & 1 || decoded->id == ARM_INS_BX;

	if (decoded->id == ARM_INS_BLX)
		return ARM_CALL_REGISTER;
	if (decoded->id == ARM_INS_TBB || decoded->id == ARM_INS_TBH)
		return ARM_TABLE_JUMP;
	/* Thumb's `add pc, rN` names pc only once. */
	if (jumps && (reads >> ARM_PC & 1 || decoded->id == ARM_INS_ADD))
		return ARM_TABLE_JUMP;
	if (jumps || decoded->id == ARM_INS_UDF || decoded->id == ARM_INS_TRAP)
		return ARM_LEAVES;
	return reads >> ARM_PC & 1 || decoded->id == ARM_INS_ADR ? ARM_READS_PC : ARM_PLAIN;
}

static void describe(const cs_insn *decoded, struct arm_instruction *out)
{
	const cs_arm *arm = &decoded->detail->arm;
	bool is_stack = decoded->id == ARM_INS_PUSH || decoded->id == ARM_INS_POP;
	uint32_t reads = is_stack << ARM_SP, writes = 0;

	for (size_t i = 0; i < arm->op_count; i++) {
		const cs_arm_op *operand = &arm->operands[i];

		if (operand->type == ARM_OP_MEM)
			reads |= mask_of(operand->mem.base) | mask_of(operand->mem.index);
		else if (operand->type == ARM_OP_REG)
			*(is_result(decoded, i) ? &writes : &reads) |=
				mask_of((unsigned)operand->reg);
	}

	bool stores = decoded->id == ARM_INS_PUSH || starts_with(decoded, "st");

	out->kind = kind_of(decoded, reads, writes);
	out->uses_sp = (reads | writes) >> ARM_SP & 1;
	out->pushes = stores && out->uses_sp && (is_stack || arm->writeback);
	out->stores_lr = reads >> ARM_LR & 1 && stores && out->uses_sp;
	out->reads_lr = reads >> ARM_LR & 1 && !out->stores_lr && out->kind != ARM_LEAVES;
	out->writes_lr = writes >> ARM_LR & 1;
}

/* The state's upper half is the next instruction's condition, and its low five bits shift up. */
static void follow_it_block(uint8_t it_state, struct arm_instruction *out)
{
	if (!it_state)
		return;
	out->condition = (uint8_t)MIN(it_state >> 4, ARM_ALWAYS);
	out->next_it_state = it_state & 7 ? (it_state & 0xe0) | (it_state << 1 & 0x1f) : 0;
}

bool arm_decode(struct arm_decoder *decoder, uint64_t address, bool is_thumb, uint8_t it_state,
		struct arm_instruction *out)
{
	size_t left = elf_file_code(decoder->file, address, 4) ? 4 : 2;
	const uint8_t *bytes = elf_file_code(decoder->file, address, left);
	cs_insn *decoded = decoder->decoded[is_thumb];

	if (!bytes || !decoded || !read_bits(bytes, left, address, is_thumb, out))
		return false;
	/* capstone would carry the block's conditions over to whatever it is shown next. */
	if (out->size == 2 && (out->bits & 0xff00) == 0xbf00 && (out->bits & 15)) {
		out->kind = ARM_IF_THEN;
		out->next_it_state = (uint8_t)out->bits;
		return true;
	}
	if (!read_branch(out)) {
		if (!cs_disasm_iter(decoder->capstone[is_thumb], &bytes, &left, &address, decoded))
			return false;
		describe(decoded, out);
	}
	follow_it_block(it_state, out);
	return true;
}
