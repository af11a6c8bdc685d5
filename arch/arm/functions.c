/*
 * Finds the sites of functions: those that call mcount, and those that have no hook. The jump takes
 * four bytes, which in Thumb code may be two instructions. More than those move to the thunk if
 * they start an IT block, or a loop.
 */
#include "arch/arm/sites.h"

#include "arch/arm/walk.h"
#include "utils/elf/by_address.h"

#define LONGEST_MOVED_LOOP 256

/* A direct branch, or bytes that look like one. */
struct arrival {
	uint64_t target;
	uint64_t source;
	bool is_call;
};

struct patcher {
	const struct module_code *module;
	const struct prologue_request *request;
	struct arm_decoder *decoder;
	VEC(struct arrival) arrivals; /* at the bytes that a jump would take, by target */
	const struct elf_function *walked;
	struct arm_walk walk;
};

/* Gives whatever looks like a branch at each place where an instruction may start. */
static bool next_branch(const struct elf_file *file, const struct elf_function *function,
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
	static const uint16_t fillers[] = { 0xbf00, 0x46c0, 0x0000, 0xd4d4 };
	const uint8_t *bytes = elf_file_code(module->file, address, sizeof(uint16_t));

	for (size_t i = 0; bytes && i < COUNT_OF(fillers); i++) {
		if (memcmp(bytes, &fillers[i], sizeof(uint16_t)) == 0)
			return !elf_symbols_at(module->symbols, address);
	}
	return false;
}

/* Finds the whole instructions that cover the function's first `wanted` bytes, if they can move. */
static enum skip_reason measure_moved(const struct module_code *module, struct arm_decoder *decoder,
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
		if (!arm_decode(decoder, at, function->is_thumb, instruction.next_it_state,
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

	for (uint32_t offset = 0; next_branch(file, function, &offset, &call);) {
		/* Thumb code may enter a PLT entry by two instructions of its own before it. */
		uint64_t entry = arm_target_address(&call) + (call.target & 1 ? ARM_JUMP_SIZE : 0);
		const struct hook_target *target = hook_target_at(targets, entry);

		*address = call.address;
		if (target && call.kind == ARM_CALL && call.condition == ARM_ALWAYS)
			return target;
	}
	return NULL;
}

void arm_find_hook_calls(const struct module_code *module, const hook_target_vec *targets,
			 struct site_list *found)
{
	AUTO(arm_decoder_free) struct arm_decoder *decoder = arm_decoder_new(module->file);

	VEC_FOR_EACH (function, &module->symbols->functions) {
		struct site site = site_in_function(function, SITE_HOOK_CALL, function->address);
		const struct hook_target *hook =
			find_hook(module->file, function, targets, &site.address);

		if (!hook || measure_moved(module, decoder, function, ARM_JUMP_SIZE,
					   &site.detail[ARM_DETAIL_MOVED_SIZE]))
			continue;

		bool pops_lr = strcmp(hook->name, "__gnu_mcount_nc") == 0;

		site.detail[ARM_DETAIL_POPS_LR] = pops_lr;
		site.reads_return_address =
			arm_reads_return_address(decoder, function, pops_lr ? site.address : 0);
		VEC_PUSH(&found->sites, site);
	}
}

static void find_arrivals(struct patcher *patcher)
{
	const struct elf_symbols *symbols = patcher->module->symbols;
	struct arm_instruction branch;

	VEC_FOR_EACH (function, &symbols->functions) {
		for (uint32_t offset = 0;
		     next_branch(patcher->module->file, function, &offset, &branch);) {
			uint64_t target = arm_target_address(&branch);
			bool is_local = target - function->address < function->size;
			const struct elf_function *reached =
				is_local ? function : elf_symbols_at(symbols, target);
			bool is_call = branch.kind == ARM_CALL;

			/* What comes to the very start is a call, unless it is a loop. */
			if (reached && target - reached->address < ARM_JUMP_SIZE &&
			    (target != reached->address || (is_local && !is_call)))
				VEC_PUSH(&patcher->arrivals, { target, branch.address, is_call });
		}
	}
	SORT_BY_ADDRESS(&patcher->arrivals);
}

static const struct arm_walk *walk_of(struct patcher *patcher, const struct elf_function *function)
{
	if (patcher->walked != function)
		arm_walk_all(patcher->decoder, function, &patcher->walk);
	patcher->walked = function;
	return &patcher->walk;
}

/* Where a jump table hides part of a function, all that looks like an instruction may be one. */
static bool may_be_instruction(struct patcher *patcher, uint64_t address)
{
	const struct elf_symbols *symbols = patcher->module->symbols;
	const struct elf_function *owner = elf_symbols_at(symbols, address);

	if (!owner || elf_symbols_mapping_at(symbols, address) == 'd')
		return !owner;
	if (!elf_file_code(patcher->module->file, owner->address, owner->size))
		return true;

	const struct arm_walk *walk = walk_of(patcher, owner);
	const struct arm_instruction *before = LAST_UP_TO(&walk->instructions, address);

	return before && arm_end(before) > address ? before->address == address : walk->is_partial;
}

/*
 * How many bytes must move so that no jump from the rest of the function leads back into them, or 0
 * if that cannot be known.
 */
static uint64_t measure_loops(struct patcher *patcher, const struct elf_function *function)
{
	const struct arm_walk *walk = walk_of(patcher, function);
	uint64_t size = ARM_JUMP_SIZE;

	VEC_FOR_EACH (jump, &walk->instructions) {
		if (arm_is_jump(jump) && arm_target_address(jump) - function->address < size)
			size = MAX(size, arm_end(jump) - function->address);
	}
	return walk->is_partial || size > LONGEST_MOVED_LOOP ? 0 : size;
}

/* Whether a pointer leads past the start of the first `size` bytes. */
static bool is_pointed_into(const struct patcher *patcher, const struct elf_function *function,
			    uint64_t size)
{
	const uint64_t *last =
		LAST_UP_TO(&patcher->request->indirect_targets, function->address + size - 1);

	return last && *last > function->address + 1 && (*last & 1) == function->is_thumb;
}

static enum skip_reason plan_prologue(struct patcher *patcher, const struct elf_function *function,
				      uint32_t *size)
{
	const struct module_code *module = patcher->module;
	enum skip_reason reason =
		measure_moved(module, patcher->decoder, function, ARM_JUMP_SIZE, size);
	bool loops = false, is_entered_midway = false;

	if (function_is_outlined(function))
		return SKIP_NOT_CALLED;
	if (reason)
		return reason;
	if (is_pointed_into(patcher, function, ARM_JUMP_SIZE))
		return SKIP_INDIRECT_TARGET;
	for (size_t i = COUNT_UP_TO(&patcher->arrivals, function->address - 1);
	     i < COUNT_UP_TO(&patcher->arrivals, function->address + ARM_JUMP_SIZE - 1); i++) {
		const struct arrival *arrival = &patcher->arrivals.items[i];

		if (!may_be_instruction(patcher, arrival->source))
			continue;
		if (arrival->is_call || arrival->source - function->address >= function->size)
			return SKIP_BRANCH_TARGET;
		loops = true;
		is_entered_midway |= arrival->target != function->address;
	}

	uint64_t loop_size = loops ? measure_loops(patcher, function) : 0;

	if (loop_size && !is_pointed_into(patcher, function, loop_size) &&
	    !measure_moved(module, patcher->decoder, function, loop_size, size))
		return SKIP_NONE;
	/* A jump to the start with calls on its way is tail recursion, and may count as one. */
	return is_entered_midway ? SKIP_BRANCH_TARGET : SKIP_NONE;
}

void arm_plan_prologues(const struct module_code *module, const struct prologue_request *request,
			struct site_list *found)
{
	AUTO(arm_decoder_free) struct arm_decoder *decoder = arm_decoder_new(module->file);
	struct patcher patcher = { .module = module, .request = request, .decoder = decoder };

	find_arrivals(&patcher);
	for (size_t i = 0; i < request->functions.count; i++) {
		const struct elf_function *function = request->functions.items[i];
		struct site site = site_in_function(function, SITE_PROLOGUE, function->address);
		enum skip_reason reason =
			plan_prologue(&patcher, function, &site.detail[ARM_DETAIL_MOVED_SIZE]);

		if (reason) {
			site_list_skip(found, function, reason);
		} else {
			site.reads_return_address = arm_reads_return_address(decoder, function, 0);
			VEC_PUSH(&found->sites, site);
		}
		prologue_request_advance(request, i);
	}
	VEC_FREE(&patcher.arrivals);
	VEC_FREE(&patcher.walk.instructions);
}

bool arm_function_reads_return_address(const struct module_code *module,
				       const struct elf_function *function)
{
	AUTO(arm_decoder_free) struct arm_decoder *decoder = arm_decoder_new(module->file);

	return arm_reads_return_address(decoder, function, 0);
}
