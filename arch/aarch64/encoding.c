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
