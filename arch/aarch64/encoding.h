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
#define A64_BR 0xd61f0000U
#define A64_BLR_LR 0xd63f03c0U
#define A64_RET 0xd65f03c0U
#define A64_PACM 0xd50324ffU /* adds an address of code to the next signature */
#define A64_BRANCH_REACH (128 * MIB)
#define A64_PAGE 0x1000

enum { A64_X16 = 16, A64_X17 = 17, A64_FP = 29, A64_LR, A64_SP, A64_REGISTERS };
enum { A64_ZERO = A64_SP };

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

/* False if it is in a group of encodings that holds no instruction, as 0 is. */
bool a64_may_be_instruction(uint32_t word);
/* For the usual ways to set a general register. */
bool a64_writes(uint32_t word, unsigned reg);
/* How many bytes it adds to sp, if that is a constant. */
int64_t a64_stack_change(uint32_t word);
/* What a64_adds_immediate() or a64_accesses_at_offset() adds to its base. */
uint32_t a64_page_offset(uint32_t word);

static inline unsigned a64_rd(uint32_t word)
{
	return word & 31;
}

static inline unsigned a64_rn(uint32_t word)
{
	return word >> 5 & 31;
}

static inline unsigned a64_rm(uint32_t word)
{
	return word >> 16 & 31;
}

static inline bool a64_is_call(uint32_t word)
{
	const struct a64_branch *branch = a64_branch_of(word);

	return branch && branch->control == CONTROL_CALL;
}

static inline bool a64_is_system_call(uint32_t word)
{
	return (word & 0xffe0001f) == 0xd4000001;
}

static inline bool a64_is_adr(uint32_t word)
{
	return (word & 0x9f000000) == 0x10000000;
}

static inline bool a64_is_adrp(uint32_t word)
{
	return (word & 0x9f000000) == 0x90000000;
}

/* The groups that process data, with an immediate or in registers. */
static inline bool a64_is_integer_arithmetic(uint32_t word)
{
	return (word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000;
}

/* The group of loads and stores, without those of SVE. */
static inline bool a64_accesses_memory(uint32_t word)
{
	return (word & 0x0a000000) == 0x08000000;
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
	return (word & 0xfffffc1f) == A64_BR;
}

static inline bool a64_is_ret(uint32_t word)
{
	return (word & 0xfffffc1f) == 0xd65f0000;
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

/* `str xT, [xN, #offset]` */
static inline bool a64_stores_pointer(uint32_t word)
{
	return (word & 0xffc00000) == 0xf9000000;
}

/* Any load or store with an unsigned offset. */
static inline bool a64_accesses_at_offset(uint32_t word)
{
	return (word & 0x3b000000) == 0x39000000;
}

/* `add xD, xN, #immediate`, not shifted */
static inline bool a64_adds_immediate(uint32_t word)
{
	return (word & 0xffc00000) == 0x91000000;
}

/* `add xD, xN, xM`, shifted or extended */
static inline bool a64_adds_registers(uint32_t word)
{
	return (word & 0xff000000) == 0x8b000000;
}

/* `pacm`, or `paciasppc` with either key */
static inline bool a64_signs_its_place(uint32_t word)
{
	return word == A64_PACM || (word & 0xfffffbff) == 0xdac1a3fe;
}

/* `retaa` or `retab` */
static inline bool a64_is_checked_return(uint32_t word)
{
	return (word & 0xfffffbff) == 0xd65f0bff;
}
