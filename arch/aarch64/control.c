/* Control flow of A64 instructions, from their encodings: capstone 4 lacks the authenticated ones.
 */
#include "arch/control_port.h"

struct encoding {
	uint32_t mask;
	uint32_t value;
	uint8_t control;
	uint8_t offset_shift; /* where a direct branch has its offset, in instructions */
	uint8_t offset_bits;
	bool is_conditional;
};

static const struct encoding branches[] = {
	{ 0xfc000000, 0x94000000, CONTROL_CALL, 0, 26, false }, /* bl */
	{ 0xfc000000, 0x14000000, CONTROL_JUMP, 0, 26, false }, /* b */
	{ 0xff000000, 0x54000000, CONTROL_JUMP, 5, 19, true }, /* b.cond */
	{ 0x7e000000, 0x34000000, CONTROL_JUMP, 5, 19, true }, /* cbz, cbnz */
	{ 0x7e000000, 0x36000000, CONTROL_JUMP, 5, 14, true }, /* tbz, tbnz */
	{ 0xfefff000, 0xd63f0000, CONTROL_CALL, 0, 0, false }, /* blr, blraa */
	{ 0xfefff000, 0xd61f0000, CONTROL_JUMP, 0, 0, false }, /* br, braa */
	{ 0xfffff000, 0xd65f0000, CONTROL_RETURN, 0, 0, false }, /* ret, retaa */
	{ 0xffe0001f, 0xd4200000, CONTROL_TRAP, 0, 0, false }, /* brk */
};

#define NOP 0xd503201fU
#define ADR_MASK 0x1f000000U /* adr and adrp */
#define ADR 0x10000000U
#define ADD_IMMEDIATE_MASK 0xff800000U
#define ADD_IMMEDIATE 0x91000000U
#define LOAD_STORE_UNSIGNED_MASK 0x3b000000U
#define LOAD_STORE_UNSIGNED 0x39000000U
#define LOW_12_BITS_FIELD 0x003ffc00U
#define ADR_OFFSET_FIELDS 0x60ffffe0U
#define REGISTER_MASK 31

static void describe_branch(const struct encoding *encoding, uint32_t word,
			    struct control_instruction *out)
{
	out->control = encoding->control;
	out->is_conditional = encoding->is_conditional;
	out->is_indirect = !encoding->offset_bits && encoding->control <= CONTROL_JUMP;
	if (encoding->offset_bits) {
		uint32_t field = ((1U << encoding->offset_bits) - 1) << encoding->offset_shift;
		int64_t sign = (int64_t)1 << (encoding->offset_bits - 1);
		int64_t offset = (((word & field) >> encoding->offset_shift) ^ sign) - sign;

		out->target = out->address + (uint64_t)(offset * 4);
		word &= ~field;
	}
	out->shape = word;
}

static void describe_word(struct control_state *state, uint32_t word,
			  struct control_instruction *out)
{
	uint32_t destination = 1U << (word & REGISTER_MASK);
	uint32_t base = 1U << (word >> 5 & REGISTER_MASK);

	for (size_t i = 0; i < COUNT_OF(branches); i++) {
		if ((word & branches[i].mask) == branches[i].value) {
			describe_branch(&branches[i], word, out);
			return;
		}
	}
	out->is_padding = word == NOP;
	out->shape = word;
	/* An address is formed in two steps: its page, then the low bits added to that register. */
	if ((word & ADR_MASK) == ADR) {
		state->address_registers |= destination;
		out->shape &= ~ADR_OFFSET_FIELDS;
	} else if ((state->address_registers & base) &&
		   ((word & ADD_IMMEDIATE_MASK) == ADD_IMMEDIATE ||
		    (word & LOAD_STORE_UNSIGNED_MASK) == LOAD_STORE_UNSIGNED)) {
		out->shape &= ~LOW_12_BITS_FIELD;
	}
}

static bool describe(struct control_state *state, const uint8_t *bytes, size_t size,
		     struct control_instruction *out)
{
	uint32_t word;

	if (size < sizeof(word))
		return false;
	memcpy(&word, bytes, sizeof(word));
	out->size = sizeof(word);
	describe_word(state, word, out);
	return true;
}

const struct control_ops aarch64_control = {
	.machine = EM_AARCH64,
	.capstone_arch = CS_ARCH_ARM64,
	.capstone_mode = CS_MODE_ARM,
	.alignment = 4,
	.describe = describe,
};
