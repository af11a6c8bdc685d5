#include "arch/system_calls.h"

#include "arch/aarch64/sites.h"

#define SVC 0xd4000001U
#define NUMBER_REGISTER 8
#define IS_MOVZ(word) (((word)&0x7fe00000) == 0x52800000)

static bool is_of_interest(int64_t number)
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

/* Its addresses are indexes. */
static bool step_back(void *context, uint64_t index, struct earlier_instruction *out)
{
	const struct a64_study *study = context;
	uint32_t word = index ? a64_word(&study->code, (size_t)index - 1) : A64_RET;

	*out = (struct earlier_instruction){
		.address = index - 1,
		.is_system_call = word == SVC,
		.writes_number = a64_writes(word, NUMBER_REGISTER),
		.number = IS_MOVZ(word) ? (int64_t)(word >> 5 & 0xffff) : UNKNOWN_NUMBER,
		.is_only_way = !(study->marks.items[index] & A64_IS_TARGET),
	};
	return !a64_branch_of(word) || a64_branch_of(word)->is_conditional;
}

static enum call_forecast forecast(const struct a64_study *study, size_t index)
{
	static const struct number_search search = { step_back, is_of_interest, .munmap = 215,
						     .exit = 93, .exit_group = 94 };

	return forecast_system_call(&search, (void *)study, index);
}

bool a64_wants_system_call_hook(const struct a64_study *study, size_t index)
{
	return wants_hook(forecast(study, index), study->marks.items[index] & A64_IS_TARGET);
}

static bool may_be_in(const struct elf_file *file, const struct elf_section *section)
{
	return section_has_instruction(file, section, SVC, A64_SIZE);
}

/* 0 unless it is a jump that stays in the function, and so is no exit and no loop to the entry. */
static size_t index_of_target(const struct a64_code *code, size_t index)
{
	uint32_t word = a64_word(code, index);
	const struct a64_branch *branch = a64_branch_of(word);

	if (!branch || !branch->offset_bits || a64_is_call(word))
		return 0;
	uint64_t target =
		(a64_branch_target(branch, word, a64_address(code, index)) - code->address) /
		A64_SIZE;

	return target < code->count ? (size_t)target : 0;
}

static bool is_call_at(const struct a64_code *code, size_t index)
{
	return index && index < code->count && a64_word(code, index) == SVC;
}

/* One that gives up stack may also load an argument. */
static bool runs_on_to_call(const struct a64_code *code, size_t index)
{
	uint32_t word = a64_word(code, index);

	return is_call_at(code, index + 1) && word >> 24 != SVC >> 24 &&
	       (word >> 24 != A64_NOP >> 24 || word == A64_NOP) && a64_stack_change(word) <= 0 &&
	       (!a64_branch_of(word) ||
		(a64_branch_of(word)->is_conditional && index_of_target(code, index)));
}

static void find(struct code_study *opaque, way_in_vec *ways)
{
	struct a64_study *study = a64_study_of(opaque);

	VEC_FOR_EACH (function, &study->module->symbols->functions) {
		struct a64_code code = a64_code_of(study->module->file, function);

		if (!code.count ||
		    !memmem(code.bytes, code.count * A64_SIZE, &(uint32_t){ SVC }, A64_SIZE))
			continue;
		a64_mark_code(study, function);
		for (size_t i = 0; i < code.count; i++) {
			uint64_t address = a64_address(&code, i);

			if (!(study->marks.items[i] & A64_IS_CODE) ||
			    elf_symbols_at(study->module->symbols, address) != function)
				continue;
			/* Unwinders may take the frame to be as it was before the instruction. */
			if (runs_on_to_call(&code, i) && wants_hook(forecast(study, i + 1), false))
				VEC_PUSH(ways, { address, a64_stack_change(a64_word(&code, i)) ?
								  HOOK_BEFORE :
								  HOOK_AFTER });
			if (is_call_at(&code, index_of_target(&code, i)) &&
			    a64_wants_system_call_hook(study, i))
				VEC_PUSH(ways, { address, HOOK_IF_TAKEN });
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

const struct system_call_ops aarch64_system_calls = { may_be_in, find, plan };
