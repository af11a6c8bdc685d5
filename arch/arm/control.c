/* Control flow of ARM and Thumb instructions. */
#include "arch/control_port.h"

static bool is_register(const cs_arm_op *operand, arm_reg name)
{
	return operand->type == ARM_OP_REG && operand->reg == (int)name;
}

static bool lists_pc(const cs_arm *arm)
{
	return arm->op_count && is_register(&arm->operands[arm->op_count - 1], ARM_REG_PC);
}

static enum control control_of(const cs_insn *decoded)
{
	const cs_arm *arm = &decoded->detail->arm;

	switch (decoded->id) {
	case ARM_INS_BL:
	case ARM_INS_BLX:
		return CONTROL_CALL;
	case ARM_INS_B:
	case ARM_INS_CBZ:
	case ARM_INS_CBNZ:
	case ARM_INS_TBB:
	case ARM_INS_TBH:
		return CONTROL_JUMP;
	case ARM_INS_BX:
		return is_register(&arm->operands[0], ARM_REG_LR) ? CONTROL_RETURN : CONTROL_JUMP;
	case ARM_INS_POP:
	case ARM_INS_LDM:
	case ARM_INS_LDMDB:
		return lists_pc(arm) ? CONTROL_RETURN : CONTROL_NEXT;
	case ARM_INS_LDR:
	case ARM_INS_MOV:
	case ARM_INS_ADD:
		if (!is_register(&arm->operands[0], ARM_REG_PC))
			return CONTROL_NEXT;
		return is_register(&arm->operands[1], ARM_REG_LR) ||
				       (decoded->id == ARM_INS_LDR &&
					arm->operands[1].mem.base == ARM_REG_SP) ?
			       CONTROL_RETURN :
			       CONTROL_JUMP;
	case ARM_INS_UDF:
	case ARM_INS_TRAP:
		return CONTROL_TRAP;
	default:
		return CONTROL_NEXT;
	}
}

static bool describe(struct control_state *state, const uint8_t *bytes, size_t size,
		     struct control_instruction *out)
{
	const cs_insn *decoded = control_disassemble(state, bytes, size, out);

	if (!decoded)
		return false;

	const cs_arm *arm = &decoded->detail->arm;
	bool compares = decoded->id == ARM_INS_CBZ || decoded->id == ARM_INS_CBNZ;
	const cs_arm_op *destination = &arm->operands[compares];

	out->control = control_of(decoded);
	out->is_padding = decoded->id == ARM_INS_NOP;
	out->is_conditional = out->control != CONTROL_NEXT &&
			      (compares || (arm->cc != ARM_CC_AL && arm->cc != ARM_CC_INVALID));
	if (out->control == CONTROL_CALL || out->control == CONTROL_JUMP) {
		out->is_indirect = destination->type != ARM_OP_IMM;
		out->target = out->is_indirect ? 0 : (uint32_t)destination->imm;
		out->is_table_jump = out->is_indirect && out->control == CONTROL_JUMP &&
				     decoded->id != ARM_INS_BX;
	}
	/* Addresses lie in literal pools, which are data, or in the halves of a movw and movt. */
	if (out->target || decoded->id == ARM_INS_MOVW || decoded->id == ARM_INS_MOVT)
		out->shape = decoded->id << 8 | arm->cc;
	else
		out->shape = control_shape(decoded->bytes, decoded->size);
	return true;
}

const struct control_ops arm_control = {
	.capstone_arch = CS_ARCH_ARM,
	.capstone_mode = CS_MODE_ARM,
	.alignment = 4,
	.describe = describe,
};
