#include "arch/system_calls.h"

#include "arch/x86_64/windows.h"
#include "utils/base/by_address.h"

#define OPCODE_MOVE_TO_EAX 0xb8
#define MOVE_TO_RAX "\x48\xc7\xc0"

static bool is_of_interest(int32_t number)
{
	switch (number) {
	case 13: /* rt_sigaction */
	case 14: /* rt_sigprocmask */
	case 56: /* clone */
	case 58: /* vfork */
	case 59: /* execve */
	case 157: /* prctl */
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

static bool may_be_of_interest(struct code_study *study, uint64_t at)
{
	struct x86_instruction before;

	for (int i = 0; i < SYSTEM_CALL_LOOK_BACK; i++, at = before.address) {
		if ((*x86_marks(study, at) & (X86_IS_ENTRY | X86_IS_BRANCHED_TO)) ||
		    !x86_instruction_before(study, at, &before) || x86_is_call(&before) ||
		    x86_is_system_call(&before))
			break;
		if (sets_number(&before))
			return is_of_interest(x86_read_i32(before.bytes + before.size - 4));
		if (x86_may_write_rax(study->reader.decoder, &before))
			break;
	}
	return true;
}

/* At `at` is a system call, or a jump to one. */
static void add_way_in(struct code_study *study, uint64_t at, u64_vec *addresses)
{
	struct x86_instruction before;

	if (!(*x86_marks(study, at) & X86_IS_ENTRY) && x86_instruction_before(study, at, &before) &&
	    before.flow == X86_FLOW_NEXT && !before.is_padding && !x86_is_system_call(&before) &&
	    may_be_of_interest(study, at))
		VEC_PUSH(addresses, before.address);
}

static void add_jumps_to(struct code_study *study, uint64_t call, u64_vec *addresses)
{
	const struct elf_function *function = elf_symbols_at(study->module->symbols, call);
	struct x86_instruction jump;

	if (!function)
		return;
	for (uint64_t at = function->address, end = x86_function_end(study, function); at < end;
	     at++) {
		if ((*x86_marks(study, at) & X86_STARTS) && x86_skim(&study->skimmer, at, &jump) &&
		    jump.flow == X86_FLOW_JUMP && x86_target(&jump) == call)
			add_way_in(study, at, addresses);
	}
}

static void find(struct code_study *study, u64_vec *addresses)
{
	VEC_FOR_EACH (call, &study->system_calls) {
		add_way_in(study, *call, addresses);
		if (*x86_marks(study, *call) & X86_IS_BRANCHED_TO)
			add_jumps_to(study, *call, addresses);
	}
	SORT_BY_ADDRESS(addresses);
}

const struct system_call_ops x86_64_system_calls = { find, x86_plan_probe };
