#include "arch/system_calls.h"

#include "arch/arm/assemble.h"
#include "arch/arm/stack.h"
#include "arch/arm/study.h"

#define ARM_SVC 0xef000000U
#define THUMB_SVC 0xdf00
#define NO_NUMBER UINT32_MAX

static bool is_of_interest(uint32_t number)
{
	switch (number) {
	case 11: /* execve */
	case 120: /* clone */
	case 172: /* prctl */
	case 174: /* rt_sigaction */
	case 175: /* rt_sigprocmask */
	case 190: /* vfork */
	case 383: /* seccomp */
	case 398: /* rseq */
	case 435: /* clone3 */
		return true;
	default:
		return false;
	}
}

/* The constant that it moves to r7. */
static uint32_t number_set_by(const struct arm_instruction *instruction)
{
	uint32_t bits = instruction->bits;

	if (instruction->size == 2)
		return bits >> 8 == 0x27 ? bits & 0xff : NO_NUMBER;
	if (instruction->is_thumb)
		return bits >> 8 == 0xf04f07 || (bits & 0xffff8f00) == 0xf2400700 ?
			       thumb_immediate_12(bits) :
			       NO_NUMBER;
	if (bits >> 12 == 0xe3a07)
		return arm_immediate(bits);
	return bits >> 12 == 0xe3007 ? bits & 0xfff : NO_NUMBER;
}

/* Whether any field that could hold a result's register names r7, or a list or pair with it. */
static bool may_write_number(const struct arm_instruction *instruction)
{
	uint32_t bits = instruction->bits;

	if (instruction->size == 2)
		return (bits & 7) == 7 || (bits >> 8 & 7) == 7 || (bits & 0xfe80) == 0xbc80 ||
		       (bits & 0xf880) == 0xc880;
	if ((bits & 0x0e100080) == 0x08100080 ||
	    (!instruction->is_thumb && (bits & 0x0e10f0f0) == 0x000060d0)) /* ldm, ldrd */
		return true;
	return arm_field(bits, 12) == 7 || arm_field(bits, 16) == 7 ||
	       (instruction->is_thumb && arm_field(bits, 8) == 7);
}

/* False unless it runs on to `end`, whatever the flags. */
static bool decode_before(struct code_study *study, uint64_t end, struct arm_instruction *out)
{
	uint64_t start = end - (*arm_marks(study, end - 2) & MARK_START ? 2 : 4);
	unsigned marks = *arm_marks(study, start);

	return !(*arm_marks(study, end) & MARK_ENTRY) &&
	       (marks & (MARK_START | MARK_IN_IT_BLOCK | MARK_DOUBTFUL | MARK_SEQUENCE)) ==
		       MARK_START &&
	       arm_decode(study->module->file, start, marks & MARK_THUMB, 0, out) &&
	       arm_end(out) == end && out->kind <= ARM_READS_PC;
}

static bool may_be_of_interest(struct code_study *study, uint64_t at)
{
	struct arm_instruction before;

	for (int i = 0; i < SYSTEM_CALL_LOOK_BACK && decode_before(study, at, &before); i++) {
		if (number_set_by(&before) != NO_NUMBER)
			return is_of_interest(number_set_by(&before));
		if (may_write_number(&before))
			break;
		at = before.address;
	}
	return true;
}

static bool is_system_call(const uint8_t *bytes, uint64_t left, bool is_thumb)
{
	return is_thumb ? left >= 2 && !memcmp(bytes, &(uint16_t){ THUMB_SVC }, 2) :
			  left >= WORD && !memcmp(bytes, &(uint32_t){ ARM_SVC }, WORD);
}

static bool leads_to_call(const struct elf_section *section, const uint8_t *bytes, uint64_t offset,
			  unsigned marks)
{
	struct arm_instruction jump;

	if (!(marks & MARK_IN_IT_BLOCK) &&
	    arm_decode_branch(bytes + offset, (size_t)(section->size - offset),
			      section->address + offset, marks & MARK_THUMB, &jump) &&
	    jump.kind == ARM_JUMP && jump.condition == ARM_ALWAYS)
		offset = arm_target_address(&jump) - section->address;
	return offset < section->size &&
	       is_system_call(bytes + offset, section->size - offset, marks & MARK_THUMB);
}

/* The hook's unwind rules take the frame to be as it was before the instruction. */
static void find(struct code_study *study, u64_vec *addresses)
{
	struct arm_instruction before;

	VEC_FOR_EACH (section, &study->module->file->sections) {
		const uint8_t *bytes =
			elf_file_code(study->module->file, section->address, section->size);

		for (uint64_t i = 0;
		     bytes && elf_section_is_code(section) && i + 2 <= section->size; i += 2) {
			uint64_t at = section->address + i;
			unsigned marks = *arm_marks(study, at);

			if ((marks & MARK_START) && leads_to_call(section, bytes, i, marks) &&
			    decode_before(study, at, &before) && arm_can_move(&before) &&
			    arm_stack_change(&before).kind == STACK_UNCHANGED &&
			    may_be_of_interest(study, at))
				VEC_PUSH(addresses, before.address);
		}
	}
}

static bool plan(struct code_study *study, const struct elf_function *function, struct site *site,
		 struct site_list *found)
{
	(void)function, (void)found;
	site->is_thumb = *arm_marks(study, site->address) & MARK_THUMB;
	return true;
}

const struct system_call_ops arm_system_calls = { find, plan };
