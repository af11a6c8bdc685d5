#include "arch/x86_64/system_calls.h"

#include "arch/x86_64/windows.h"

#define OPCODE_MOVE_TO_EAX 0xb8
#define SYSCALL "\x0f\x05"
/* Decoding that starts anywhere falls in step with the instructions well within this. */
#define RUN_UP 128
#define SCAN_BLOCK 128
#define MOVE_TO_RAX "\x48\xc7\xc0"

static bool is_of_interest(int64_t number)
{
	switch (number) {
	case 13: /* rt_sigaction */
	case 14: /* rt_sigprocmask */
	case 56: /* clone */
	case 58: /* vfork */
	case 59: /* execve */
	case 157: /* prctl */
	case 158: /* arch_prctl */
	case 317: /* seccomp */
	case 334: /* rseq */
	case 435: /* clone3 */
		return true;
	default:
		return false;
	}
}

static bool sets_number(const struct x86_instruction *instruction)
{
	return (instruction->size == 5 && instruction->bytes[0] == OPCODE_MOVE_TO_EAX) ||
	       (instruction->size == 7 && !memcmp(instruction->bytes, MOVE_TO_RAX, 3));
}

const struct number_search x86_number_search = {
	.is_of_interest = is_of_interest, .munmap = 11, .exit = 60, .exit_group = 231
};

bool x86_describe_earlier(struct x86_decoder *decoder, const struct x86_instruction *instruction,
			  bool is_only_way, struct earlier_instruction *out)
{
	bool is_call = x86_is_system_call(instruction);

	*out = (struct earlier_instruction){
		.address = instruction->address,
		.is_system_call = is_call,
		.writes_number = !is_call && x86_may_write_rax(decoder, instruction),
		.number = sets_number(instruction) ? (uint32_t)x86_read_i32(instruction->bytes +
									    instruction->size - 4) :
						     (int64_t)UNKNOWN_NUMBER,
		.is_only_way = is_only_way,
	};
	return instruction->flow == X86_FLOW_NEXT || instruction->flow == X86_FLOW_CONDITIONAL;
}

static bool starts_instruction(struct x86_skimmer *skimmer, uint64_t from, uint64_t address)
{
	struct x86_instruction instruction;

	while (from < address)
		from = x86_skim(skimmer, from, &instruction) ? x86_end(&instruction) : from + 1;
	return from == address;
}

/* The first from `at` on, or `end`. Several times as quick as memmem() with so short a needle. */
static const uint8_t *find_bytes_of_call(const uint8_t *at, const uint8_t *end)
{
	for (; end - at > SCAN_BLOCK; at += SCAN_BLOCK) {
		uint8_t has_any = 0;

		for (int i = 0; i < SCAN_BLOCK; i++)
			has_any |=
				(at[i] == (uint8_t)SYSCALL[0]) & (at[i + 1] == (uint8_t)SYSCALL[1]);
		if (has_any)
			break;
	}
	return memmem(at, (size_t)(end - at), SYSCALL, 2) ?: end;
}

/* Most of the places with those two bytes are inside a displacement. */
static bool may_be_in(const struct elf_file *file, const struct elf_section *section)
{
	const uint8_t *bytes = elf_file_code(file, section->address, section->size);
	struct x86_skimmer skimmer = { .file = file };
	bool is_found = false;

	for (uint64_t offset = 0; bytes && !is_found && offset < section->size; offset++) {
		offset = (uint64_t)(find_bytes_of_call(bytes + offset, bytes + section->size) -
				    bytes);
		is_found = offset < section->size &&
			   starts_instruction(&skimmer,
					      section->address + offset - MIN(offset, RUN_UP),
					      section->address + offset);
	}
	x86_skimmer_close(&skimmer);
	return is_found;
}

static bool is_target(const struct code_study *study, uint64_t address)
{
	return *x86_marks(study, address) & (X86_IS_ENTRY | X86_IS_BRANCHED_TO);
}

static bool step_back(void *context, uint64_t address, struct earlier_instruction *out)
{
	struct code_study *study = context;
	struct x86_instruction before;

	return x86_instruction_before(study, address, &before) &&
	       x86_describe_earlier(study->reader.decoder, &before, !is_target(study, address),
				    out);
}

static enum call_forecast forecast(struct code_study *study, uint64_t address)
{
	struct number_search search = x86_number_search;

	search.step_back = step_back;
	return forecast_system_call(&search, study, address);
}

static void add_instruction_before(struct code_study *study, uint64_t call, way_in_vec *ways)
{
	struct x86_instruction before;

	if (x86_instruction_before(study, call, &before) &&
	    (before.flow == X86_FLOW_NEXT || before.flow == X86_FLOW_CONDITIONAL) &&
	    !x86_is_system_call(&before) && wants_hook(forecast(study, call), false))
		VEC_PUSH(ways, { before.address, HOOK_AFTER });
}

static void add_branches_to(struct code_study *study, uint64_t call, way_in_vec *ways)
{
	const struct elf_function *function = elf_symbols_at(study->module->symbols, call);
	struct x86_instruction jump;

	if (!function)
		return;
	for (uint64_t at = function->address, end = x86_function_end(study, function); at < end;
	     at++) {
		if ((*x86_marks(study, at) & X86_STARTS) && x86_skim(&study->skimmer, at, &jump) &&
		    (jump.flow == X86_FLOW_JUMP || jump.flow == X86_FLOW_CONDITIONAL) &&
		    x86_target(&jump) == call &&
		    wants_hook(forecast(study, at), is_target(study, at)))
			VEC_PUSH(ways, { at, HOOK_IF_TAKEN });
	}
}

static void find(struct code_study *study, way_in_vec *ways)
{
	VEC_FOR_EACH (call, &study->system_calls) {
		if (*x86_marks(study, *call) & X86_IS_ENTRY)
			continue;
		add_instruction_before(study, *call, ways);
		if (*x86_marks(study, *call) & X86_IS_BRANCHED_TO)
			add_branches_to(study, *call, ways);
	}
}

const struct system_call_ops x86_64_system_calls = { may_be_in, find, x86_plan_probe };
