/*
 * Finds the sites of functions: those that call mcount, and those that have no hook. The jump takes
 * four bytes, which in Thumb code may be two instructions. More than those move to the thunk if
 * they start an IT block, or a loop.
 */
#include "arch/arm/sites.h"

#include "arch/arm/study.h"
#include "utils/base/by_address.h"

#define LONGEST_MOVED_LOOP 256

bool arm_next_branch(const struct elf_file *file, const struct elf_function *function,
		     uint32_t *offset, struct arm_instruction *branch)
{
	const uint8_t *code = elf_file_code(file, function->address, function->size);

	while (code && *offset < function->size) {
		uint32_t at = *offset;

		*offset += function->is_thumb ? 2 : 4;
		if (arm_decode_branch(code + at, function->size - at, function->address + at,
				      function->is_thumb, branch))
			return true;
	}
	return false;
}

/* The spare halfword after a two-byte function. */
static bool is_padding(const struct module_code *module, uint64_t address)
{
	return arm_is_filler(module->file, address) && !elf_symbols_at(module->symbols, address);
}

/* Finds the whole instructions that cover the function's first `wanted` bytes, if they can move. */
static enum skip_reason measure_moved(const struct module_code *module,
				      const struct elf_function *function, uint64_t wanted,
				      uint32_t *size)
{
	struct arm_instruction instruction = { 0 };
	uint64_t at = function->address, end = at + wanted;

	for (; at < end || instruction.next_it_state; at = arm_end(&instruction)) {
		if (elf_symbols_at(module->symbols, at) != function) {
			if (!arm_ends_flow(&instruction) || !is_padding(module, at))
				return SKIP_TOO_SMALL;
			break;
		}
		/* A call returns to its old place, which must be intact and lead on from there. */
		if (arm_is_call(&instruction))
			return SKIP_UNMOVABLE;
		if (!arm_decode(module->file, at, function->is_thumb, instruction.next_it_state,
				&instruction))
			return SKIP_UNDECODABLE;
		if (!arm_can_move(&instruction))
			return SKIP_UNMOVABLE;
	}
	*size = (uint32_t)(at - function->address);
	return SKIP_NONE;
}

static const struct hook_target *find_hook(const struct elf_file *file,
					   const struct elf_function *function,
					   const hook_target_vec *targets, uint64_t *address)
{
	struct arm_instruction call;

	for (uint32_t offset = 0; arm_next_branch(file, function, &offset, &call);) {
		uint64_t entry = arm_target_address(&call);
		const struct hook_target *target = hook_target_at(targets, entry);

		/* Thumb code may enter a PLT entry by two instructions of its own before it. */
		if (!target && call.target & 1)
			target = hook_target_at(targets, entry + ARM_JUMP_SIZE);
		*address = call.address;
		if (target && call.kind == ARM_CALL && call.condition == ARM_ALWAYS)
			return target;
	}
	return NULL;
}

void arm_find_hook_calls(const struct module_code *module, const hook_target_vec *targets,
			 struct site_list *found)
{
	VEC_FOR_EACH (function, &module->symbols->functions) {
		struct site site = site_in_function(function, SITE_HOOK_CALL, function->address);
		const struct hook_target *hook =
			find_hook(module->file, function, targets, &site.address);

		if (!hook || measure_moved(module, function, ARM_JUMP_SIZE,
					   &site.detail[ARM_DETAIL_MOVED_SIZE]))
			continue;
		site.detail[ARM_DETAIL_POPS_LR] = strcmp(hook->name, "__gnu_mcount_nc") == 0;
		VEC_PUSH(&found->sites, site);
	}
}

/* How many bytes must move so that no jump from the rest of the function leads back into them. */
static uint64_t measure_loops(struct code_study *study, const struct elf_function *function)
{
	uint64_t size = ARM_JUMP_SIZE;

	for (struct arm_instruction jump = { 0 }; arm_next_instruction(study, function, &jump);) {
		if (arm_is_jump(&jump) && arm_target_address(&jump) - function->address < size)
			size = MAX(size, arm_end(&jump) - function->address);
	}
	return size;
}

/* What leads past the start of the function's first `size` bytes, from outside `known` bytes. */
static enum skip_reason check_incoming_branches(struct code_study *study,
						const struct elf_function *function, uint64_t size,
						uint64_t known)
{
	uint64_t start = function->address;

	if (arm_marks_within(study, start + (function->is_thumb ? 2 : 4), start + size) &
	    MARK_POINTED_AT)
		return SKIP_INDIRECT_TARGET;
	for (size_t i = COUNT_UP_TO(&study->incoming_branches, start);
	     i < COUNT_BELOW(&study->incoming_branches, start + size); i++) {
		const struct incoming_branch *incoming_branch = &study->incoming_branches.items[i];

		if ((*arm_marks(study, incoming_branch->target) & MARK_START) &&
		    (incoming_branch->is_call || incoming_branch->source - start >= known))
			return SKIP_BRANCH_TARGET;
	}
	return SKIP_NONE;
}

static enum skip_reason plan_prologue(struct code_study *study, const struct elf_function *function,
				      uint32_t *size)
{
	enum skip_reason reason = measure_moved(study->module, function, ARM_JUMP_SIZE, size);

	if (function_is_outlined(function))
		return SKIP_NOT_CALLED;
	if (reason)
		return reason;

	uint64_t loop_size = measure_loops(study, function);

	if (loop_size <= LONGEST_MOVED_LOOP &&
	    !check_incoming_branches(study, function, loop_size, loop_size) &&
	    !measure_moved(study->module, function, loop_size, size))
		return SKIP_NONE;
	/* A jump to the start with calls on its way is tail recursion, and may count as one. */
	return check_incoming_branches(study, function, *size, *size);
}

void arm_plan_prologues(struct code_study *study, const function_vec *functions,
			struct site_list *found)
{
	for (size_t i = 0; i < functions->count; i++) {
		const struct elf_function *function = functions->items[i];
		struct site site = site_in_function(function, SITE_PROLOGUE, function->address);
		enum skip_reason reason =
			plan_prologue(study, function, &site.detail[ARM_DETAIL_MOVED_SIZE]);
		uint64_t end = function->address + site.detail[ARM_DETAIL_MOVED_SIZE];

		if (!reason && (arm_marks_within(study, function->address, end) & MARK_SEQUENCE))
			reason = SKIP_UNMOVABLE;
		if (reason)
			site_list_skip(found, function, reason);
		else
			VEC_PUSH(&found->sites, site);
	}
}
