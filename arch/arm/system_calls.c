#include "arch/system_calls.h"

#include "arch/arm/assemble.h"
#include "arch/arm/stack.h"
#include "arch/arm/study.h"
#include "arch/fixed_width.h"
#include "utils/base/by_address.h"

#define ARM_SVC 0xef000000U
#define THUMB_SVC 0xdf00
#define NO_NUMBER UINT32_MAX

static bool is_of_interest(int64_t number)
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
		return (bits >> 8 | 0x1000) == 0xf05f07 || (bits & 0xffff8f00) == 0xf2400700 ?
			       thumb_immediate_12(bits) :
			       NO_NUMBER;
	if ((bits >> 12 | 0x100) == 0xe3b07) /* mov, movs */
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

static bool decode_at(struct code_study *study, uint64_t address, struct arm_instruction *out)
{
	unsigned marks = *arm_marks(study, address);

	return (marks & (MARK_START | MARK_DOUBTFUL | MARK_SEQUENCE)) == MARK_START &&
	       arm_decode(study->module->file, address, marks & MARK_THUMB, 0, out);
}

static bool is_in_it_block(struct code_study *study, const struct arm_instruction *instruction)
{
	return *arm_marks(study, instruction->address) & MARK_IN_IT_BLOCK;
}

/* False unless it may run on to `end`. */
static bool decode_before(struct code_study *study, uint64_t end, struct arm_instruction *out)
{
	return decode_at(study, end - (*arm_marks(study, end - 2) & MARK_START ? 2 : 4), out) &&
	       arm_end(out) == end &&
	       (out->kind <= ARM_IF_THEN ||
		(arm_is_jump(out) && (!arm_ends_flow(out) || is_in_it_block(study, out))));
}

static bool step_back(void *context, uint64_t address, struct earlier_instruction *out)
{
	struct code_study *study = context;
	struct arm_instruction before;

	if (!decode_before(study, address, &before))
		return false;
	bool is_call = before.kind == ARM_SYSTEM_CALL;
	uint32_t number = is_in_it_block(study, &before) ? NO_NUMBER : number_set_by(&before);

	*out = (struct earlier_instruction){
		.address = before.address,
		.is_system_call = is_call,
		.writes_number = !is_call &&
				 (number_set_by(&before) != NO_NUMBER || may_write_number(&before)),
		.number = number == NO_NUMBER ? UNKNOWN_NUMBER : (int64_t)number,
		.is_only_way = !arm_is_arrived_at(study, address),
	};
	return true;
}

static enum call_forecast forecast(struct code_study *study, uint64_t address)
{
	static const struct number_search search = { step_back, is_of_interest, .munmap = 91,
						     .exit = 1, .exit_group = 248 };

	return forecast_system_call(&search, study, address);
}

static bool may_be_in(const struct elf_file *file, const struct elf_section *section)
{
	return section_has_instruction(file, section, THUMB_SVC, 2) ||
	       section_has_instruction(file, section, ARM_SVC, WORD);
}

/* An exit, or a loop to the entry, has its own use for the instruction. */
static bool stays_in_function(struct code_study *study, const struct arm_instruction *jump)
{
	const struct elf_function *function = arm_function_at(study, jump->address);

	return function && arm_function_at(study, arm_target_address(jump)) == function &&
	       arm_target_address(jump) != function->address;
}

/* The hook's unwind rules take the frame to be as it was before the instruction. */
static void add_ways_to(struct code_study *study, uint64_t call, way_in_vec *ways)
{
	const struct incoming_branch *branches = study->incoming_branches.items;
	struct arm_instruction way;

	if (decode_before(study, call, &way) && way.kind != ARM_SYSTEM_CALL && arm_can_move(&way) &&
	    arm_stack_change(&way).kind == STACK_UNCHANGED &&
	    (!arm_is_jump(&way) || stays_in_function(study, &way)) &&
	    wants_hook(forecast(study, call), false))
		VEC_PUSH(ways, { way.address, HOOK_AFTER });
	for (size_t i = COUNT_UP_TO(&study->incoming_branches, call);
	     i-- > 0 && branches[i].target == call;) {
		if (decode_at(study, branches[i].source, &way) && arm_is_jump(&way) &&
		    stays_in_function(study, &way) &&
		    wants_hook(forecast(study, way.address), arm_is_arrived_at(study, way.address)))
			VEC_PUSH(ways, { way.address, HOOK_IF_TAKEN });
	}
}

static void find(struct code_study *study, way_in_vec *ways)
{
	for (uint64_t at = study->start; at < study->end; at += 2) {
		unsigned marks = *arm_marks(study, at);
		size_t size = marks & MARK_THUMB ? 2 : WORD;
		const uint8_t *bytes =
			(marks & (MARK_START | MARK_ENTRY | MARK_IN_IT_BLOCK)) == MARK_START ?
				elf_file_code(study->module->file, at, size) :
				NULL;

		if (bytes && !memcmp(bytes, &(uint32_t){ size == 2 ? THUMB_SVC : ARM_SVC }, size))
			add_ways_to(study, at, ways);
	}
}

static bool plan(struct code_study *study, const struct elf_function *function, struct site *site,
		 struct site_list *found)
{
	(void)function, (void)found;
	site->is_thumb = *arm_marks(study, site->address) & MARK_THUMB;
	return true;
}

const struct system_call_ops arm_system_calls = { may_be_in, find, plan };
