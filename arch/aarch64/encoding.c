#include "arch/aarch64/encoding.h"

static const struct a64_branch branches[] = {
	{ 0xfc000000, A64_BL, CONTROL_CALL, 0, 26, false },
	{ 0xfc000000, A64_B, CONTROL_JUMP, 0, 26, false },
	{ 0xff000000, 0x54000000, CONTROL_JUMP, 5, 19, true }, /* b.cond */
	{ 0x7e000000, 0x34000000, CONTROL_JUMP, 5, 19, true }, /* cbz, cbnz */
	{ 0x7e000000, 0x36000000, CONTROL_JUMP, 5, 14, true }, /* tbz, tbnz */
	{ 0xfefff000, 0xd63f0000, CONTROL_CALL, 0, 0, false }, /* blr, blraa */
	{ 0xfefff000, 0xd61f0000, CONTROL_JUMP, 0, 0, false }, /* br, braa */
	{ 0xfffff000, 0xd65f0000, CONTROL_RETURN, 0, 0, false }, /* ret, retaa */
	{ 0xffc0001f, 0x5500001f, CONTROL_RETURN, 0, 0, false }, /* retaasppc */
	{ 0xffe0001f, 0xd4200000, CONTROL_TRAP, 0, 0, false }, /* brk */
};

const struct a64_branch *a64_branch_of(uint32_t word)
{
	/* The group of branches and system instructions. */
	if ((word & 0x1c000000) != 0x14000000)
		return NULL;
	for (size_t i = 0; i < COUNT_OF(branches); i++) {
		if ((word & branches[i].mask) == branches[i].value)
			return &branches[i];
	}
	return NULL;
}

static uint64_t signed_field(uint32_t word, unsigned shift, unsigned bits)
{
	uint64_t sign = (uint64_t)1 << (bits - 1);

	return ((word >> shift & (2 * sign - 1)) ^ sign) - sign;
}

uint64_t a64_branch_target(const struct a64_branch *branch, uint32_t word, uint64_t address)
{
	return address + signed_field(word, branch->offset_shift, branch->offset_bits) * A64_SIZE;
}

uint32_t a64_with_offset(uint32_t word, uint64_t distance)
{
	const struct a64_branch *branch = a64_branch_of(word);
	uint32_t field = ((1U << branch->offset_bits) - 1) << branch->offset_shift;

	return (word & ~field) | ((uint32_t)(distance / A64_SIZE) << branch->offset_shift & field);
}

uint64_t a64_reference(uint32_t word, uint64_t address)
{
	uint64_t offset = signed_field(word, 5, 19) * 4;

	if (a64_loads_literal(word))
		return address + offset;
	offset += word >> 29 & 3;
	return a64_is_adrp(word) ? ALIGN_DOWN(address, A64_PAGE) + offset * A64_PAGE :
				   address + offset;
}

bool a64_may_be_instruction(uint32_t word)
{
	unsigned group = word >> 25 & 15;

	return group > 3 || group == 2 /* SVE */ || (group == 0 && word >> 31) /* SME */;
}

bool a64_writes(uint32_t word, unsigned reg)
{
	bool is_access = a64_accesses_memory(word);
	bool is_pair = (word & 0x3a000000) == 0x28000000;

	if (!is_access)
		return a64_rd(word) == reg && a64_is_integer_arithmetic(word);
	if (word >> 26 & 1) /* of vector registers */
		return false;
	if (is_pair)
		return (word >> 22 & 1) && (a64_rd(word) == reg || (word >> 10 & 31) == reg);
	return a64_rd(word) == reg && (a64_loads_literal(word) || (word >> 22 & 3));
}

int64_t a64_stack_change(uint32_t word)
{
	bool is_vector = word >> 26 & 1;

	if (a64_rn(word) != A64_SP)
		return 0;
	if ((word & 0xbf80001f) == 0x9100001f) { /* add, sub */
		int64_t size = (int64_t)(word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);

		return word >> 30 & 1 ? -size : size;
	}
	if ((word & 0x3a800000) == 0x28800000) /* a pair, with write-back */
		return (int64_t)signed_field(word, 15, 7) *
		       (4 << (is_vector ? word >> 30 : word >> 31));
	if ((word & 0x3b200400) == 0x38000400) /* one register, likewise */
		return (int64_t)signed_field(word, 12, 9);
	return 0;
}

uint32_t a64_page_offset(uint32_t word)
{
	bool is_quad = (word & 0x04800000) == 0x04800000;
	unsigned scale = a64_adds_immediate(word) ? 0 : is_quad ? 4 : word >> 30;

	return (word >> 10 & 0xfff) << scale;
}
