/*
 * A map of a module's code. Its bytes cannot simply be read in order, since constants and jump
 * tables lie among them and a stripped file does not say where. So control is followed from every
 * place at which it is known to arrive.
 */
#pragma once

#include "arch/arm/decode.h"

/* What is known of a halfword. */
enum code_mark {
	MARK_CODE_SECTION = 1 << 0, /* but not the PLT */
	MARK_START = 1 << 1, /* of an instruction */
	MARK_INSIDE = 1 << 2,
	MARK_THUMB = 1 << 3,
	MARK_IN_IT_BLOCK = 1 << 4,
	MARK_DATA = 1 << 5,
	MARK_MAY_BE_DATA = 1 << 6,
	MARK_ENTRY = 1 << 7, /* of a function */
	MARK_END = 1 << 8, /* a function with a symbol ends before it */
	MARK_POINTED_AT = 1 << 9, /* control may arrive by other than a direct branch or a return */
	MARK_STAYS = 1 << 10, /* an indirect jump that does not leave its function */
	MARK_GOES_ANYWHERE = 1 << 11, /* one of those that is through no table */
	MARK_DOUBTFUL = 1 << 12, /* it was read in two ways */
	MARK_HOOK_CALL = 1 << 13, /* which a patch takes out */
	MARK_LABEL = 1 << 14, /* of a computed goto */
	MARK_SEQUENCE = 1 << 15, /* restartable, so it stays in its place */
	MARKS_KNOWN = MARK_START | MARK_INSIDE | MARK_DATA,
};

/* A direct branch, or bytes that were not reached and look like one. */
struct incoming_branch {
	uint64_t target;
	uint64_t source;
	bool is_call;
};

struct taken_address {
	uint64_t source;
	uint32_t value;
	bool is_relative; /* to pc, so it is surely an address */
};

struct code_study {
	const struct module_code *module;
	const struct study_request *request;
	uint64_t start, end;
	uint16_t *marks;
	uint16_t outside; /* stands in for the marks of any other address */
	VEC(struct incoming_branch) incoming_branches; /* by target */
	VEC(struct taken_address) taken; /* by source */
	elf_function_vec unlisted; /* the code that no symbol covers */
};

/* These two are in starts.c. */
struct code_study *arm_study(const struct module_code *module, const struct study_request *request);
void arm_study_free(struct code_study *study);

static inline uint16_t *arm_marks(struct code_study *study, uint64_t address)
{
	study->outside = 0;
	return address - study->start < study->end - study->start ?
		       &study->marks[(address - study->start) / 2] :
		       &study->outside;
}

/* All the marks from `start` to `end`. */
unsigned arm_marks_within(struct code_study *study, uint64_t start, uint64_t end);
void arm_mark(struct code_study *study, uint64_t start, uint64_t end, unsigned marks);

/* With a symbol or not. NULL if there is none. */
const struct elf_function *arm_function_at(const struct code_study *study, uint64_t address);
/* Steps to the function's next instruction, from one that is zeroed at first. */
bool arm_next_instruction(struct code_study *study, const struct elf_function *function,
			  struct arm_instruction *instruction);
/* Other than from the instruction before. */
bool arm_is_arrived_at(struct code_study *study, uint64_t address);
/* Whether the halfword only fills the room between an instruction and what follows. */
bool arm_is_padding(struct code_study *study, uint64_t address);
/* Other than through a table that was read. */
bool arm_jumps_indirectly(struct code_study *study, const struct elf_function *function);
/* Whether an indirect jump may lead to bytes of the function that were not reached. */
bool arm_hides_code(struct code_study *study, const struct elf_function *function);
