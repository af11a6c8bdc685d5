#include "arch/x86_64/skim.h"

#define LOOKAHEAD 32
#define REX_B 1
#define REX_W 8
#define PREFIX_OPERAND_SIZE 0x66
#define PREFIX_REP 0xf3
#define ESCAPE 0x0f

enum form {
	RARE, /* left to the sweeper */
	BARE,
	BYTE, /* a constant follows */
	DWORD, /* likewise, of the operand's size but at most 32 bits */
	FULL, /* of the operand's size */
	SHORT_BRANCH,
	LONG_BRANCH,
	MODRM, /* this and the rest have one */
	MODRM_BYTE,
	MODRM_DWORD,
	UNARY_BYTE, /* `test` has a constant, and the others of its group none */
	UNARY_DWORD,
	PREFIX,
};

#define ARITHMETIC(first) \
	[(first)...(first) + 3] = MODRM, [(first) + 4] = BYTE, [(first) + 5] = DWORD

/* From the opcode maps of Intel's manual, volume 2, appendix A. */
/* clang-format off */
static const uint8_t forms[2][256] = { {
	ARITHMETIC(0x00), ARITHMETIC(0x08), ARITHMETIC(0x10), ARITHMETIC(0x18),
	ARITHMETIC(0x20), ARITHMETIC(0x28), ARITHMETIC(0x30), ARITHMETIC(0x38),
	[0x2e] = PREFIX, [0x64] = PREFIX, [0x66] = PREFIX, [0xf0] = PREFIX, [0xf2 ... 0xf3] = PREFIX,
	[0x50 ... 0x5f] = BARE, [0x63] = MODRM, [0x68] = DWORD, [0x69] = MODRM_DWORD, [0x6a] = BYTE,
	[0x6b] = MODRM_BYTE, [0x70 ... 0x7f] = SHORT_BRANCH, [0x80] = MODRM_BYTE, [0x81] = MODRM_DWORD,
	[0x83] = MODRM_BYTE, [0x84 ... 0x8b] = MODRM, [0x8d] = MODRM, [0x90 ... 0x99] = BARE,
	[0xa4 ... 0xa7] = BARE, [0xa8] = BYTE, [0xa9] = DWORD, [0xaa ... 0xaf] = BARE,
	[0xb0 ... 0xb7] = BYTE, [0xb8 ... 0xbf] = FULL, [0xc0 ... 0xc1] = MODRM_BYTE, [0xc3] = BARE,
	[0xc6] = MODRM_BYTE, [0xc7] = MODRM_DWORD, [0xc9] = BARE, [0xcc] = BARE,
	[0xd0 ... 0xd3] = MODRM, [0xd8 ... 0xdf] = MODRM, [0xe8 ... 0xe9] = LONG_BRANCH,
	[0xeb] = SHORT_BRANCH, [0xf6] = UNARY_BYTE, [0xf7] = UNARY_DWORD, [0xfe ... 0xff] = MODRM,
}, {
	[0x05] = BARE, [0x10 ... 0x17] = MODRM, [0x1e ... 0x1f] = MODRM, [0x28 ... 0x2f] = MODRM,
	[0x40 ... 0x6f] = MODRM, [0x70 ... 0x73] = MODRM_BYTE, [0x74 ... 0x76] = MODRM,
	[0x7e ... 0x7f] = MODRM, [0x80 ... 0x8f] = LONG_BRANCH, [0x90 ... 0x9f] = MODRM,
	[0xa3] = MODRM, [0xa4] = MODRM_BYTE, [0xa5] = MODRM, [0xab] = MODRM, [0xac] = MODRM_BYTE,
	[0xad] = MODRM, [0xaf ... 0xb1] = MODRM, [0xb3] = MODRM, [0xb6 ... 0xb8] = MODRM,
	[0xba] = MODRM_BYTE, [0xbb ... 0xc1] = MODRM, [0xc2] = MODRM_BYTE,
	[0xc4 ... 0xc6] = MODRM_BYTE, [0xc8 ... 0xcf] = BARE, [0xd0 ... 0xfe] = MODRM,
} };
/* clang-format on */

/* With the SIB byte and the displacement. */
static unsigned size_of_modrm(const uint8_t *modrm)
{
	unsigned mode = *modrm >> 6, has_sib = (mode != 3) & ((*modrm & 7) == 4);
	unsigned base = modrm[has_sib] & 7;

	return 1 + has_sib + (mode == 1) + 4 * ((mode == 2) | ((mode == 0) & (base == 5)));
}

static unsigned size_of_constant(enum form form, uint8_t modrm, unsigned operand_size)
{
	static const uint8_t largest[PREFIX] = {
		[BYTE] = 1,	   [DWORD] = 4,	     [FULL] = 8,       [MODRM_BYTE] = 1,
		[MODRM_DWORD] = 4, [UNARY_BYTE] = 1, [UNARY_DWORD] = 4
	};
	bool has_none = (form >= UNARY_BYTE) & ((modrm & 0x30) != 0);

	return MIN((unsigned)largest[form], operand_size) * !has_none;
}

static bool describe_branch(const uint8_t *opcode, bool is_long, struct x86_instruction *out)
{
	out->flow = *opcode == OPCODE_CALL ? X86_FLOW_CALL :
		    *opcode > OPCODE_CALL  ? X86_FLOW_JUMP :
					     X86_FLOW_CONDITIONAL;
	out->displacement = is_long ? x86_read_i32(opcode + 1) : (int8_t)opcode[1];
	out->size += is_long ? sizeof(int32_t) : 1;
	return true;
}

static bool describe_modrm(const uint8_t *opcode, bool is_escaped, struct x86_instruction *out)
{
	unsigned operation = opcode[1] >> 3 & 7;

	out->modrm_offset = out->size;
	out->size += size_of_modrm(opcode + 1);
	out->is_lea = !is_escaped & (*opcode == 0x8d);
	out->is_padding = is_escaped & (*opcode == 0x1f);
	if ((opcode[1] & 0xc7) == 5 && !out->is_padding) {
		out->base = X86_BASE_RIP;
		out->displacement = x86_read_i32(opcode + 2);
	}
	if (is_escaped || *opcode < 0xc6)
		return true;
	if (*opcode == OPCODE_INDIRECT && (operation == 2 || operation == 4))
		out->flow = operation == 2 ? X86_FLOW_INDIRECT_CALL : X86_FLOW_INDIRECT_JUMP;
	/* Far branches, and transactions. */
	return *opcode == OPCODE_INDIRECT ? operation != 3 && operation != 5 :
					    *opcode > 0xc7 || !operation;
}

static bool measure(const uint8_t *bytes, struct x86_instruction *out)
{
	const uint8_t *at = bytes;
	bool is_narrow = false, repeats = false;

	for (; UNLIKELY(forms[0][*at] == PREFIX) && at < bytes + 8; at++) {
		is_narrow |= *at == PREFIX_OPERAND_SIZE;
		repeats |= *at == PREFIX_REP;
	}
	uint8_t rex = (*at & 0xf0) == 0x40 ? *at : 0;

	at += rex != 0;
	bool is_escaped = *at == ESCAPE;

	at += is_escaped;
	enum form form = forms[is_escaped][*at];

	out->size = (uint8_t)(at + 1 - bytes);
	if (form == SHORT_BRANCH || form == LONG_BRANCH)
		return at == bytes + is_escaped && describe_branch(at, form == LONG_BRANCH, out);
	if (form == RARE || form == PREFIX ||
	    (form >= MODRM && !describe_modrm(at, is_escaped, out)))
		return false;
	out->size += size_of_constant(form, at[1], rex & REX_W ? 8 : is_narrow ? 2 : 4);
	if (form == BARE && !is_escaped) {
		out->flow = *at == OPCODE_RETURN ? X86_FLOW_STOP : X86_FLOW_NEXT;
		out->is_padding =
			*at == OPCODE_TRAP || (*at == OPCODE_NOP && !repeats && !(rex & REX_B));
	}
	return out->size <= MAX_INSTRUCTION_SIZE;
}

static bool skim_elsewhere(struct x86_skimmer *skimmer, uint64_t address,
			   struct x86_instruction *out)
{
	const struct elf_segment *segment = address - skimmer->start < skimmer->safe_size ?
						    NULL :
						    elf_file_segment_at(skimmer->file, address);

	if (segment && (segment->flags & PF_X) &&
	    address - segment->address + LOOKAHEAD < segment->file_size) {
		skimmer->bytes = skimmer->file->bytes + segment->offset;
		skimmer->start = segment->address;
		skimmer->safe_size = segment->file_size - LOOKAHEAD;
		return x86_skim(skimmer, address, out);
	}
	if (!skimmer->sweeper)
		skimmer->sweeper = x86_sweeper_new(skimmer->file);
	return x86_sweep(skimmer->sweeper, address, out);
}

bool x86_skim(struct x86_skimmer *skimmer, uint64_t address, struct x86_instruction *out)
{
	uint64_t offset = address - skimmer->start;

	if (LIKELY(offset < skimmer->safe_size)) {
		*out = (struct x86_instruction){ .address = address,
						 .bytes = skimmer->bytes + offset };
		if (LIKELY(measure(out->bytes, out)))
			return true;
	}
	return skim_elsewhere(skimmer, address, out);
}

void x86_skimmer_close(struct x86_skimmer *skimmer)
{
	if (skimmer->sweeper)
		x86_sweeper_free(skimmer->sweeper);
}
