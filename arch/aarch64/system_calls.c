#include "arch/system_calls.h"

#include "arch/aarch64/sites.h"

#define SVC 0xd4000001U
#define NUMBER_REGISTER 8
#define IS_MOVZ(word) (((word)&0x7fe00000) == 0x52800000)

static bool is_of_interest(uint32_t number)
{
	switch (number) {
	case 134: /* rt_sigaction */
	case 135: /* rt_sigprocmask */
	case 167: /* prctl */
	case 220: /* clone */
	case 221: /* execve */
	case 277: /* seccomp */
	case 293: /* rseq */
	case 435: /* clone3 */
		return true;
	default:
		return false;
	}
}

static bool may_be_of_interest(const struct a64_study *study, size_t index)
{
	for (int i = 0; i < SYSTEM_CALL_LOOK_BACK && index; i++) {
		uint32_t word = a64_word(&study->code, index - 1);

		if (study->marks.items[index--] & A64_IS_TARGET)
			break;
		if (a64_writes(word, NUMBER_REGISTER))
			return !IS_MOVZ(word) || is_of_interest(word >> 5 & 0xffff);
	}
	return true;
}

/* The hook's unwind rules take the frame to be as it was before the instruction. */
static bool can_precede_hook(uint32_t word)
{
	return !a64_branch_of(word) && word >> 24 != SVC >> 24 && word >> 24 != A64_NOP >> 24 &&
	       !a64_stack_change(word);
}

static bool leads_to_call(const struct a64_code *code, size_t index)
{
	uint32_t word = a64_word(code, index);

	if ((word & 0xfc000000) != A64_B)
		return word == SVC;
	uint64_t target = a64_branch_target(a64_branch_of(word), word, a64_address(code, index));

	index = (size_t)((target - code->address) / A64_SIZE);
	return target >= code->address && index < code->count && a64_word(code, index) == SVC;
}

static void find(struct code_study *opaque, u64_vec *addresses)
{
	struct a64_study *study = a64_study_of(opaque);

	VEC_FOR_EACH (function, &study->module->symbols->functions) {
		struct a64_code code = a64_code_of(study->module->file, function);

		for (size_t i = 1; i < code.count; i++) {
			if (!leads_to_call(&code, i) || !can_precede_hook(a64_word(&code, i - 1)) ||
			    elf_symbols_at(study->module->symbols, a64_address(&code, i)) !=
				    function)
				continue;
			if (study->code.address != code.address)
				a64_mark_code(study, function);
			if ((study->marks.items[i - 1] & A64_IS_CODE) &&
			    may_be_of_interest(study, i))
				VEC_PUSH(addresses, a64_address(&code, i - 1));
		}
	}
}

static bool plan(struct code_study *study, const struct elf_function *function, struct site *site,
		 struct site_list *found)
{
	(void)function, (void)found;
	site->size = A64_SIZE;
	return !a64_is_in_sequence(a64_study_of(study), site->address);
}

const struct system_call_ops aarch64_system_calls = { find, plan };
