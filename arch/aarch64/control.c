/* Control flow of A64 instructions, from their bits: capstone 4 lacks the authenticated ones. */
#include "arch/aarch64/encoding.h"
#include "arch/control_port.h"

#define ADD_IMMEDIATE_MASK 0xff800000U
#define ADD_IMMEDIATE 0x91000000U
#define LOW_12_BITS_FIELD 0x003ffc00U
#define ADR_OFFSET_FIELDS 0x60ffffe0U

static void describe_branch(const struct a64_branch *encoding, uint32_t word,
			    struct control_instruction *out)
{
	out->control = encoding->control;
	out->is_conditional = encoding->is_conditional;
	out->is_indirect = !encoding->offset_bits && encoding->control <= CONTROL_JUMP;
	if (encoding->offset_bits) {
		out->target = a64_branch_target(encoding, word, out->address);
		word = a64_with_offset(word, 0);
	}
	out->shape = word;
}

static void describe_word(struct control_state *state, uint32_t word,
			  struct control_instruction *out)
{
	uint32_t destination = 1U << a64_rd(word);
	uint32_t base = 1U << a64_rn(word);
	const struct a64_branch *branch = a64_branch_of(word);

	if (branch) {
		describe_branch(branch, word, out);
		return;
	}
	out->is_padding = word == A64_NOP;
	out->shape = word;
	/* An address is formed in two steps: its page, then the low bits added to that register. */
	if (a64_is_adr(word) || a64_is_adrp(word)) {
		state->address_registers |= destination;
		out->shape &= ~ADR_OFFSET_FIELDS;
	} else if ((state->address_registers & base) &&
		   ((word & ADD_IMMEDIATE_MASK) == ADD_IMMEDIATE || a64_accesses_at_offset(word))) {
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
	.capstone_arch = CS_ARCH_ARM64,
	.capstone_mode = CS_MODE_ARM,
	.alignment = 4,
	.describe = describe,
};
