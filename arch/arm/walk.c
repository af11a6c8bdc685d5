#include "arch/arm/walk.h"

#include "utils/elf/by_address.h"

struct walker {
	struct arm_decoder *decoder;
	const struct elf_function *function;
	struct arm_walk *walk;
	bool stops_when_lr_changes;
	uint64_t kept_call;
	bool *is_seen; /* by halfword */
	u64_vec starts;
};

static bool changes_lr(const struct walker *walker, const struct arm_instruction *instruction)
{
	return instruction->condition == ARM_ALWAYS && instruction->address != walker->kept_call &&
	       (instruction->writes_lr || arm_is_call(instruction));
}

static void follow_from(struct walker *walker, uint64_t address)
{
	const struct elf_function *function = walker->function;
	struct arm_instruction instruction = { 0 };

	for (; address - function->address < function->size; address = arm_end(&instruction)) {
		bool *is_seen = &walker->is_seen[(address - function->address) / 2];

		if (*is_seen)
			return;
		*is_seen = true;
		if (!arm_decode(walker->decoder, address, function->is_thumb,
				instruction.next_it_state, &instruction)) {
			walker->walk->is_partial = true;
			return;
		}
		VEC_PUSH(&walker->walk->instructions, instruction);
		walker->walk->is_partial |= instruction.kind == ARM_TABLE_JUMP;
		if (arm_is_jump(&instruction))
			VEC_PUSH(&walker->starts, arm_target_address(&instruction));
		if (arm_ends_flow(&instruction) ||
		    (walker->stops_when_lr_changes && changes_lr(walker, &instruction)))
			return;
	}
}

static void run(struct walker *walker)
{
	AUTO_FREE bool *is_seen = NEW_ARRAY(bool, walker->function->size / 2 + 1);

	walker->is_seen = is_seen;
	walker->walk->instructions.count = 0;
	walker->walk->is_partial = false;
	follow_from(walker, walker->function->address);
	while (walker->starts.count)
		follow_from(walker, VEC_POP(&walker->starts));
	VEC_FREE(&walker->starts);
	walker->is_seen = NULL;
}

void arm_walk_all(struct arm_decoder *decoder, const struct elf_function *function,
		  struct arm_walk *walk)
{
	run(&(struct walker){ .decoder = decoder, .function = function, .walk = walk });
	SORT_BY_ADDRESS(&walk->instructions);
}

/* Compilers take __builtin_return_address(0) from lr, before anything changes that. */
bool arm_reads_return_address(struct arm_decoder *decoder, const struct elf_function *function,
			      uint64_t kept_call)
{
	struct arm_walk walk = { 0 };
	bool reads = false, is_saved = false;

	run(&(struct walker){ .decoder = decoder,
			      .function = function,
			      .walk = &walk,
			      .stops_when_lr_changes = true,
			      .kept_call = kept_call });
	VEC_FOR_EACH (instruction, &walk.instructions) {
		/* A second copy on the stack is a variable. */
		reads |= instruction->reads_lr ||
			 (instruction->stores_lr && !instruction->pushes && is_saved);
		is_saved |= instruction->stores_lr;
	}
	VEC_FREE(&walk.instructions);
	return reads;
}
