/*
 * The few A64 encodings that the port reads and writes. Instructions are words with fixed fields,
 * so masks decode them: capstone 4 knows neither pointer authentication, BTI nor SVE.
 */
#pragma once

#include "arch/control.h"

#define A64_SIZE 4
#define A64_NOP 0xd503201fU
#define A64_B 0x14000000U
#define A64_BL 0x94000000U
#define A64_BRANCH_REACH (128 * MIB)
#define A64_PAGE 0x1000

enum { A64_X16 = 16, A64_X17 = 17, A64_LR = 30, A64_SP = 31, A64_REGISTERS };

/* A kind of instruction that changes the flow of control. */
struct a64_branch {
	uint32_t mask;
	uint32_t value;
	uint8_t control; /* enum control */
	uint8_t offset_shift; /* where a direct branch has its offset, in instructions */
	uint8_t offset_bits; /* 0 if it is not direct */
	bool is_conditional;
};

/* NULL for any other instruction. */
const struct a64_branch *a64_branch_of(uint32_t word);
uint64_t a64_branch_target(const struct a64_branch *branch, uint32_t word, uint64_t address);
/* The same direct branch, over another distance in bytes. */
uint32_t a64_with_offset(uint32_t word, uint64_t distance);

/* What adr, adrp or a load of a literal refers to. */
uint64_t a64_reference(uint32_t word, uint64_t address);

static inline unsigned a64_rd(uint32_t word)
{
	return word & 31;
}

static inline unsigned a64_rn(uint32_t word)
{
	return word >> 5 & 31;
}

static inline bool a64_is_adr(uint32_t word)
{
	return (word & 0x9f000000) == 0x10000000;
}

static inline bool a64_is_adrp(uint32_t word)
{
	return (word & 0x9f000000) == 0x90000000;
}

static inline bool a64_loads_literal(uint32_t word)
{
	return (word & 0x3b000000) == 0x18000000;
}

static inline bool a64_is_bti(uint32_t word)
{
	return (word & 0xffffff3f) == 0xd503241f;
}

static inline bool a64_is_br(uint32_t word)
{
	return (word & 0xfffffc1f) == 0xd61f0000;
}

static inline bool a64_is_blr(uint32_t word)
{
	return (word & 0xfffffc1f) == 0xd63f0000;
}

/* `ldr xT, [xN, #offset]` */
static inline bool a64_loads_pointer(uint32_t word)
{
	return (word & 0xffc00000) == 0xf9400000;
}

static inline uint32_t a64_pointer_offset(uint32_t word)
{
	return (word >> 10 & 0xfff) * (uint32_t)sizeof(uint64_t);
}
