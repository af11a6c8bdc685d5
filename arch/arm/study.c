#include "arch/arm/study.h"

#include "arch/fixed_width.h"
#include "utils/base/by_address.h"

unsigned arm_marks_within(struct code_study *study, uint64_t start, uint64_t end)
{
	unsigned marks = 0;

	for (uint64_t at = start & ~1ULL; at < end; at += 2)
		marks |= *arm_marks(study, at);
	return marks;
}

void arm_mark(struct code_study *study, uint64_t start, uint64_t end, unsigned marks)
{
	for (uint64_t at = MAX(start & ~1ULL, study->start); at < MIN(end, study->end); at += 2)
		*arm_marks(study, at) |= marks;
}

const struct elf_function *arm_function_at(const struct code_study *study, uint64_t address)
{
	const struct elf_function *unlisted = LAST_UP_TO(&study->unlisted, address);

	return unlisted && address - unlisted->address < unlisted->size ?
		       unlisted :
		       elf_symbols_at(study->module->symbols, address);
}

bool arm_next_instruction(struct code_study *study, const struct elf_function *function,
			  struct arm_instruction *instruction)
{
	uint64_t first = instruction->size ? arm_end(instruction) : function->address;

	for (uint64_t at = first; at < MIN(function->address + function->size, study->end);
	     at += 2) {
		unsigned marks = *arm_marks(study, at);

		if (marks & MARK_START)
			return arm_decode(study->module->file, at, marks & MARK_THUMB,
					  at == first ? instruction->next_it_state : 0,
					  instruction);
	}
	return false;
}

bool arm_is_padding(struct code_study *study, uint64_t address)
{
	static const uint32_t words[] = { 0x8000f3af, ARM_NOP, 0xe1a00000 };
	const struct elf_file *file = study->module->file;

	if (*arm_marks(study, address) & (MARKS_KNOWN | MARK_ENTRY))
		return false;
	bool is_filler = arm_is_filler(file, address);

	for (size_t i = 0; i < COUNT_OF(words); i++)
		is_filler |= code_word_at(file, ALIGN_DOWN(address, 4)) == words[i];
	return is_filler;
}

static bool is_unexplained(struct code_study *study, uint64_t address)
{
	return (*arm_marks(study, address) &
		(MARKS_KNOWN | MARK_MAY_BE_DATA | MARK_CODE_SECTION)) == MARK_CODE_SECTION &&
	       !arm_is_padding(study, address);
}

bool arm_jumps_indirectly(struct code_study *study, const struct elf_function *function)
{
	for (struct arm_instruction jump = { 0 }; arm_next_instruction(study, function, &jump);) {
		if ((jump.kind == ARM_INDIRECT_JUMP || jump.kind == ARM_COMPUTED_JUMP) &&
		    (*arm_marks(study, jump.address) & (MARK_STAYS | MARK_GOES_ANYWHERE)) !=
			    MARK_STAYS)
			return true;
	}
	return false;
}

bool arm_hides_code(struct code_study *study, const struct elf_function *function)
{
	for (uint64_t at = function->address; at < function->address + function->size; at += 2) {
		if (is_unexplained(study, at))
			return arm_jumps_indirectly(study, function);
	}
	return false;
}

bool arm_is_arrived_at(struct code_study *study, uint64_t address)
{
	const struct incoming_branch *last = LAST_UP_TO(&study->incoming_branches, address);

	return (last && last->target == address) ||
	       (*arm_marks(study, address) & (MARK_POINTED_AT | MARK_ENTRY));
}
