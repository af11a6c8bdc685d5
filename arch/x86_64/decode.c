/*
 * capstone takes about a microsecond an instruction, and compilers repeat themselves, above all in
 * prologues. So results are remembered by the instruction's bytes.
 */
#include "arch/x86_64/decode.h"

#include <capstone/capstone.h>

#define MEMO_BITS 12

struct x86_decoder {
	const struct elf_file *file;
	const struct elf_segment *segment; /* of the last instruction */
	csh capstone;
	cs_insn *scratch;
	struct x86_instruction memo[1 << MEMO_BITS];
};

struct x86_decoder *x86_decoder_new(const struct elf_file *file)
{
	struct x86_decoder *decoder = NEW(struct x86_decoder);

	decoder->file = file;
	return decoder;
}

/* Not before the first instruction, since many modules need none decoded. */
static cs_insn *start_capstone(struct x86_decoder *decoder)
{
	if (!decoder->capstone &&
	    cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->capstone) == CS_ERR_OK) {
		cs_option(decoder->capstone, CS_OPT_DETAIL, CS_OPT_ON);
		decoder->scratch = cs_malloc(decoder->capstone);
	}
	return decoder->scratch;
}

void x86_decoder_free(struct x86_decoder *decoder)
{
	if (decoder->scratch)
		cs_free(decoder->scratch, 1);
	cs_close(&decoder->capstone);
	free(decoder);
}

static enum x86_flow flow_of(const struct x86_decoder *decoder, const cs_insn *decoded)
{
	const cs_x86 *x86 = &decoded->detail->x86;
	bool is_direct = x86->op_count == 1 && x86->operands[0].type == X86_OP_IMM;

	switch (decoded->id) {
	case X86_INS_JMP:
		return is_direct ? X86_FLOW_JUMP : X86_FLOW_INDIRECT_JUMP;
	case X86_INS_CALL:
		return is_direct ? X86_FLOW_CALL : X86_FLOW_INDIRECT_CALL;
	case X86_INS_LOOP:
	case X86_INS_LOOPE:
	case X86_INS_LOOPNE:
	case X86_INS_JECXZ:
	case X86_INS_JRCXZ:
		return X86_FLOW_COUNTED;
	case X86_INS_XBEGIN:
		return X86_FLOW_TRANSACTION;
	case X86_INS_RET:
	case X86_INS_RETF:
	case X86_INS_RETFQ:
	case X86_INS_LJMP:
	case X86_INS_UD2:
	case X86_INS_HLT:
		return X86_FLOW_STOP;
	default:
		return is_direct && cs_insn_group(decoder->capstone, decoded, CS_GRP_JUMP) ?
			       X86_FLOW_CONDITIONAL :
			       X86_FLOW_NEXT;
	}
}

static enum x86_base base_of(const x86_op_mem *memory)
{
	if (memory->base == X86_REG_RIP)
		return X86_BASE_RIP;
	if (memory->index != X86_REG_INVALID || memory->segment != X86_REG_INVALID)
		return X86_BASE_OTHER;
	if (memory->base == X86_REG_RSP)
		return X86_BASE_RSP;
	return memory->base == X86_REG_RBP ? X86_BASE_RBP : X86_BASE_OTHER;
}

static bool is_register(const cs_x86 *x86, unsigned index, x86_reg name)
{
	return index < x86->op_count && x86->operands[index].type == X86_OP_REG &&
	       x86->operands[index].reg == name;
}

static void describe_stack_effect(const cs_insn *decoded, struct x86_instruction *out)
{
	const cs_x86 *x86 = &decoded->detail->x86;
	bool adjusts = is_register(x86, 0, X86_REG_RSP) && x86->op_count == 2 &&
		       x86->operands[1].type == X86_OP_IMM;

	if (decoded->id == X86_INS_PUSH || decoded->id == X86_INS_POP) {
		out->stack_effect = X86_STACK_GROWS;
		out->stack_growth = decoded->id == X86_INS_PUSH ? 8 : -8;
	} else if (adjusts && (decoded->id == X86_INS_SUB || decoded->id == X86_INS_ADD)) {
		uint32_t amount = (uint32_t)x86->operands[1].imm;

		out->stack_effect = X86_STACK_GROWS;
		out->stack_growth = (int32_t)(decoded->id == X86_INS_SUB ? amount : -amount);
	} else if (adjusts && decoded->id == X86_INS_AND) {
		out->stack_effect = X86_STACK_ALIGNS;
	} else if (decoded->id == X86_INS_MOV && is_register(x86, 0, X86_REG_RBP) &&
		   is_register(x86, 1, X86_REG_RSP)) {
		out->stack_effect = X86_STACK_SETS_FRAME;
	}
}

static bool decode_afresh(struct x86_decoder *decoder, const uint8_t *bytes, size_t size,
			  struct x86_instruction *out)
{
	const uint8_t *next = bytes;
	uint64_t end = 0;
	cs_insn *decoded = start_capstone(decoder);

	if (!decoded || !cs_disasm_iter(decoder->capstone, &next, &size, &end, decoded))
		return false;

	const cs_x86 *x86 = &decoded->detail->x86;

	*out = (struct x86_instruction){
		.bytes = bytes,
		.size = (uint8_t)decoded->size,
		.flow = flow_of(decoder, decoded),
		.modrm_offset = x86->encoding.modrm_offset,
		.is_padding = decoded->id == X86_INS_NOP || decoded->id == X86_INS_INT3,
		.is_lea = decoded->id == X86_INS_LEA,
	};
	describe_stack_effect(decoded, out);
	if (x86_is_direct_branch(out)) {
		out->displacement = (int32_t)((uint64_t)x86->operands[0].imm - end);
		return true;
	}
	for (unsigned i = 0; i < x86->op_count && !out->is_padding; i++) {
		if (x86->operands[i].type != X86_OP_MEM)
			continue;
		if (x86->operands[i].mem.base == X86_REG_EIP)
			return false;
		out->base = base_of(&x86->operands[i].mem);
		out->displacement = (int32_t)x86->operands[i].mem.disp;
	}
	/* Relocation rewrites the displacement, so capstone's word on its place is checked. */
	return out->base != X86_BASE_RIP ||
	       (out->modrm_offset + 1U + sizeof(int32_t) <= out->size &&
		x86_read_i32(bytes + out->modrm_offset + 1) == out->displacement);
}

static size_t memo_index(const uint8_t *bytes, size_t size)
{
	uint32_t start = 0;

	memcpy(&start, bytes, MIN(size, sizeof(start)));
	return (start * 0x9e3779b1U) >> (32 - MEMO_BITS);
}

bool x86_decode(struct x86_decoder *decoder, uint64_t address, struct x86_instruction *out)
{
	const struct elf_segment *segment = decoder->segment;

	if (!segment || address - segment->address >= segment->file_size) {
		segment = elf_file_segment_at(decoder->file, address);
		if (!segment || !(segment->flags & PF_X))
			return false;
		decoder->segment = segment;
	}

	uint64_t offset = address - segment->address;
	const uint8_t *bytes = decoder->file->bytes + segment->offset + offset;
	size_t size = MIN(segment->file_size - offset, MAX_INSTRUCTION_SIZE);
	struct x86_instruction *known = &decoder->memo[memo_index(bytes, size)];

	if (known->size && known->size <= size && memcmp(known->bytes, bytes, known->size) == 0)
		*out = *known;
	else if (decode_afresh(decoder, bytes, size, out))
		*known = *out;
	else
		return false;
	out->address = address;
	out->bytes = bytes;
	return true;
}

bool x86_may_write_rax(struct x86_decoder *decoder, const struct x86_instruction *instruction)
{
	struct x86_instruction unused;
	cs_regs read, written;
	uint8_t read_count, count;

	if (!decode_afresh(decoder, instruction->bytes, instruction->size, &unused) ||
	    cs_regs_access(decoder->capstone, decoder->scratch, read, &read_count, written, &count))
		return true;
	for (const uint16_t *reg = written; reg < written + count; reg++) {
		if (*reg == X86_REG_RAX || *reg == X86_REG_EAX || *reg == X86_REG_AX ||
		    *reg == X86_REG_AH || *reg == X86_REG_AL)
			return true;
	}
	return false;
}

bool x86_code_is(const struct elf_file *file, uint64_t address, const char *bytes, size_t size)
{
	const uint8_t *code = elf_file_code(file, address, size);

	return code && memcmp(code, bytes, size) == 0;
}

bool x86_is_endbr(const struct elf_file *file, uint64_t address)
{
	return x86_code_is(file, address, ENDBR, ENDBR_SIZE);
}

const uint8_t *x86_nop(size_t size)
{
	static const uint8_t longest[] = { 0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00 };

	return longest + sizeof(longest) - size;
}
