#include "arch/arm/walk.h"

#include "arch/arm/stack.h"
#include "arch/fixed_width.h"

#define NO_REGISTER 16
/* From the comparison that bounds a switch to its jump. */
#define LONGEST_DISPATCH 24

/* Instructions in a row, and what they have shown of a switch that may follow. */
struct run {
	struct arm_path path;
	struct arm_instruction previous, current;
	uint64_t table; /* from the last adr */
	uint64_t entry_load_end; /* of the last `ldr rT, [rN, rM, lsl #2]` */
	unsigned index; /* its rM */
	bool had_saved_lr; /* before the previous instruction */
	struct {
		uint64_t address;
		unsigned reg;
		uint32_t highest;
		bool is_tested;
	} bound;
};

static void follow_later(struct arm_walker *walker, const struct run *run, uint64_t address)
{
	VEC_PUSH(&walker->branches, run->path);
	VEC_LAST(&walker->branches).address = (uint32_t)address;
}

static void mark_data(struct arm_walker *walker, uint64_t address, uint64_t size)
{
	if (arm_marks_within(walker->study, address, address + size) & (MARK_START | MARK_INSIDE))
		VEC_PUSH(&walker->misread, address);
	arm_mark(walker->study, address, address + size, MARK_DATA);
}

static void take_address(struct arm_walker *walker, const struct run *run, uint32_t value,
			 bool is_relative)
{
	VEC_PUSH(&walker->study->taken, { run->current.address, value, is_relative });
}

/* The register that a load or a move overwrites. Others seldom replace a constant that is in use.
 */
static unsigned replaced_register(const struct arm_instruction *instruction)
{
	uint32_t bits = instruction->bits;

	if (instruction->size == 4) {
		bool replaces = instruction->is_thumb ? (bits & 0xfe100000) == 0xf8100000 :
							(bits & 0x0c100000) == 0x04100000 ||
								(bits & 0x0de00000) == 0x01a00000;

		return replaces ? arm_field(bits, 12) : NO_REGISTER;
	}
	if ((bits & 0xf800) == 0x4800 || (bits & 0xf800) == 0x9800 || (bits & 0xf800) == 0x2000)
		return bits >> 8 & 7;
	if ((bits & 0xff00) == 0x4600)
		return (bits >> 4 & 8) | (bits & 7);
	return bits >= 0x5800 && bits < 0x9000 && (bits & 0x800) ? bits & 7 : NO_REGISTER;
}

/* An address is a literal, or the halves of movw and movt, to which pc may then be added. */
static void track_constants(struct arm_walker *walker, struct run *run)
{
	const struct arm_instruction *instruction = &run->current;
	uint32_t bits = instruction->bits, *constants = run->path.constants;
	bool is_thumb = instruction->is_thumb;
	unsigned reg = replaced_register(instruction);

	if (reg != NO_REGISTER) {
		constants[reg] =
			instruction->literal_size == 4 ?
				code_word_at(walker->study->module->file, instruction->target) :
				0;
	} else if (is_thumb ? (bits & 0xfb708000) == 0xf2400000 :
			      (bits & 0x0fb00000) == 0x03000000) {
		uint32_t half = arm_field(bits, 16) << 12 |
				(is_thumb ? thumb_immediate_12(bits) : bits & 0xfff);

		reg = arm_field(bits, is_thumb ? 8 : 12);
		constants[reg] =
			bits >> (is_thumb ? 23 : 22) & 1 ? constants[reg] | half << 16 : half;
	} else if (is_thumb ? (bits & ~0x87U) == 0x4478 : (bits & 0x0fff0ff0) == 0x008f0000) {
		uint32_t *offset = &constants[is_thumb ? (bits >> 4 & 8) | (bits & 7) : bits & 15];

		if (*offset)
			take_address(walker, run, arm_pc(instruction) + *offset, true);
		*offset = 0;
	}
	if (reg != NO_REGISTER && constants[reg] && walker->study->module->file->type == ET_EXEC)
		take_address(walker, run, constants[reg], false);
}

static void track_link_register(struct run *run)
{
	struct stack_change change = arm_stack_change(&run->current);
	bool had_saved_lr = run->path.has_saved_lr;

	if ((change.kind == STACK_PUSH || change.kind == STACK_POP) && change.value >> ARM_LR & 1)
		run->path.has_saved_lr = change.kind == STACK_PUSH;
	/* `push {lr}; bl __gnu_mcount_nc`, which pops it again. */
	if (run->current.kind == ARM_CALL &&
	    (run->previous.bits == 0xb500 || run->previous.bits == 0xe52de004))
		run->path.has_saved_lr = run->had_saved_lr;
	run->had_saved_lr = had_saved_lr;
}

static void track_switch(struct run *run)
{
	const struct arm_instruction *instruction = &run->current;
	uint32_t bits = instruction->bits;
	bool is_thumb = instruction->is_thumb;

	if (is_thumb && (bits & ~0x7ffU) == 0x2800) {
		run->bound = (__typeof__(run->bound)){ instruction->address, bits >> 8 & 7,
						       bits & 0xff, false };
	} else if ((bits & 0xfff0ff00) == (is_thumb ? 0xf1b00f00 : 0xe3500000)) {
		run->bound = (__typeof__(run->bound)){ instruction->address, arm_field(bits, 16),
						       bits & 0xff, false };
	} else if (is_thumb ? (bits & 0xfff00ff0) == 0xf8500020 :
			      (bits & 0x0ff00ff0) == 0x07900100) {
		run->entry_load_end = arm_end(instruction);
		run->index = bits & 15;
	}
	run->bound.is_tested |= (instruction->condition | 1) == ARM_LOWER_OR_SAME;
}

static void note_reference(struct arm_walker *walker, struct run *run)
{
	const struct arm_instruction *instruction = &run->current;

	if (instruction->literal_size) {
		mark_data(walker, instruction->target, instruction->literal_size);
		return;
	}
	run->table = instruction->target;
	take_address(walker, run, (uint32_t)instruction->target, false);
	*arm_marks(walker->study, instruction->target) |= MARK_POINTED_AT;
	/* Mostly it is a constant for ldrd. */
	if (instruction->target % 4 == 0)
		arm_mark(walker->study, instruction->target, instruction->target + 8,
			 MARK_MAY_BE_DATA);
}

struct jump_table {
	uint64_t address;
	uint32_t base; /* what an entry is added to */
	uint8_t entry_size;
	uint8_t scale;
	uint8_t index; /* the register */
};

/* With no bound to be seen, a table ends where the first of its targets begins. */
static void follow_table(struct arm_walker *walker, const struct run *run, struct jump_table table)
{
	struct code_study *study = walker->study;
	const struct elf_function *owner = elf_symbols_at(study->module->symbols, table.address);
	uint64_t lowest = owner ? owner->address : study->start;
	uint64_t highest = owner ? owner->address + owner->size : study->end, end = highest;

	if (run->bound.is_tested && run->bound.reg == table.index &&
	    run->current.address - run->bound.address <= LONGEST_DISPATCH)
		end = MIN(end, table.address + (run->bound.highest + 1ULL) * table.entry_size);
	for (uint64_t at = table.address; at + table.entry_size <= end; at += table.entry_size) {
		const uint8_t *bytes = elf_file_code(study->module->file, at, table.entry_size);
		uint32_t entry = 0;

		if (!bytes || (*arm_marks(study, at) & (MARK_START | MARK_ENTRY)))
			break;
		memcpy(&entry, bytes, table.entry_size);

		uint64_t target = (table.base + entry * table.scale) & ~1U;

		if (target < lowest || target > highest ||
		    (target >= table.address && target <= at))
			break;
		end = target > at ? MIN(end, target) : end;
		mark_data(walker, at, table.entry_size);
		/* A case that cannot happen may lead to the function's end, or to its constants. */
		if (target == highest || (*arm_marks(study, target) & MARK_DATA))
			continue;
		*arm_marks(study, target) |= MARK_POINTED_AT;
		follow_later(walker, run, target | run->current.is_thumb);
	}
}

/* The jump goes into a row of branches, or into an unrolled loop. Gives whether it is the first. */
static bool follow_branches(struct arm_walker *walker, const struct run *run, uint64_t first)
{
	bool is_thumb = run->current.is_thumb;
	struct arm_instruction branch;
	uint64_t at = first;

	do {
		*arm_marks(walker->study, at) |= MARK_POINTED_AT;
		follow_later(walker, run, at | is_thumb);
		if (!arm_decode(walker->study->module->file, at, is_thumb, 0, &branch))
			break;
		at = arm_end(&branch);
	} while (branch.kind == ARM_JUMP &&
		 !(*arm_marks(walker->study, at) & (MARK_DATA | MARK_END)));
	return at > first + CODE_WORD_SIZE;
}

/* Gives the marks of a jump that is neither direct nor a return. */
static unsigned follow_indirect_jump(struct arm_walker *walker, const struct run *run)
{
	const struct arm_instruction *jump = &run->current;
	uint32_t bits = jump->bits, pc = arm_pc(jump);
	bool is_thumb = jump->is_thumb;
	bool table_follows = run->table >= arm_end(jump) && run->table - jump->address <= 16;

	if (is_thumb && bits == THUMB_TO_ARM) {
		*arm_marks(walker->study, pc) |= MARK_POINTED_AT;
		follow_later(walker, run, ALIGN_DOWN(pc, 4));
	} else if (is_thumb && (bits & 0xffffffe0) == 0xe8dff000) { /* tbb, tbh */
		follow_table(walker, run,
			     (struct jump_table){ pc, pc, bits & 16 ? 2 : 1, 2, bits & 15 });
	} else if (!is_thumb && (bits & 0x0ffffff0) == 0x079ff100) { /* ldr pc, [pc, rM, lsl #2] */
		follow_table(walker, run, (struct jump_table){ pc, 0, 4, 1, bits & 15 });
	} else if (table_follows && run->entry_load_end &&
		   arm_end(jump) - run->entry_load_end <= 2ULL * CODE_WORD_SIZE) {
		bool adds = run->entry_load_end < jump->address ||
			    (!is_thumb && jump->kind == ARM_COMPUTED_JUMP);

		follow_table(walker, run,
			     (struct jump_table){ run->table, adds ? (uint32_t)run->table : 0, 4, 1,
						  (uint8_t)run->index });
	} else if (table_follows && jump->kind == ARM_COMPUTED_JUMP) {
		return MARK_STAYS |
		       (follow_branches(walker, run, run->table & ~1U) ? 0 : MARK_GOES_ANYWHERE);
	} else if (!is_thumb &&
		   (bits & 0x0ffff010) == 0x008ff000 && /* add pc, pc, but in no veneer */
		   !(*arm_marks(walker->study, arm_end(jump)) & MARK_DATA)) {
		follow_later(walker, run, arm_end(jump));
		return MARK_STAYS | (follow_branches(walker, run, pc) ? 0 : MARK_GOES_ANYWHERE);
	} else {
		/* A tail call has restored lr, and Thumb's has to be able to reach ARM code. */
		bool stays =
			run->path.has_saved_lr || (jump->size == 2 && (bits & 0xff00) != 0x4700);

		return stays ? MARK_STAYS | MARK_GOES_ANYWHERE : 0;
	}
	return MARK_STAYS;
}

/* `mov lr, pc` and a jump, as ARMv4 calls. */
static bool is_old_call(const struct run *run)
{
	return !run->current.is_thumb && run->current.kind >= ARM_JUMP &&
	       (run->previous.bits & 0x0fffffff) == 0x01a0e00f;
}

/* False where the run ends. */
static bool follow_control(struct arm_walker *walker, struct run *run)
{
	const struct arm_instruction *instruction = &run->current;
	struct code_study *study = walker->study;
	bool is_call = arm_is_call(instruction) || is_old_call(run);

	if (instruction->kind == ARM_CALL || arm_is_jump(instruction))
		VEC_PUSH(&study->incoming_branches,
			 { arm_target_address(instruction), instruction->address,
			   instruction->kind == ARM_CALL });
	if (instruction->kind == ARM_CALL)
		VEC_PUSH(&walker->callees, (uint32_t)instruction->target);
	else if (is_old_call(run))
		*arm_marks(study, instruction->address) |= MARK_STAYS;
	else if (arm_is_jump(instruction))
		follow_later(walker, run, instruction->target);
	if (!is_call &&
	    (instruction->kind == ARM_INDIRECT_JUMP || instruction->kind == ARM_COMPUTED_JUMP)) {
		unsigned marks = follow_indirect_jump(walker, run);

		*arm_marks(study, instruction->address) |= marks;
	}
	if (!is_call || instruction->condition != ARM_ALWAYS)
		return !arm_ends_flow(instruction);
	/* It may never return, which shows once the other paths have marked the constants. */
	run->path.address = (uint32_t)arm_end(instruction) | instruction->is_thumb;
	VEC_PUSH(&walker->returns, run->path);
	return false;
}

/* Marks the next instruction, unless the run ends before it. */
static bool claim_instruction(struct code_study *study, struct run *run, uint64_t address)
{
	bool is_thumb = run->path.address & 1;
	uint8_t it_state = run->current.next_it_state;
	unsigned marks = *arm_marks(study, address), mode = is_thumb ? MARK_THUMB : 0;

	run->previous = run->current;
	if (!(marks & MARK_CODE_SECTION) ||
	    (marks & (MARK_START | MARK_THUMB)) == (MARK_START | mode) || (marks & MARK_DATA) ||
	    !arm_decode(study->module->file, address, is_thumb, it_state, &run->current))
		return false;
	if ((!is_thumb && address % 4) ||
	    (arm_marks_within(study, address, arm_end(&run->current)) &
	     (MARK_START | MARK_INSIDE))) {
		*arm_marks(study, address) |= MARK_DOUBTFUL;
		return false;
	}
	*arm_marks(study, address) |= MARK_START | mode | (it_state ? MARK_IN_IT_BLOCK : 0);
	arm_mark(study, address + 2, arm_end(&run->current), MARK_INSIDE);
	return true;
}

static void follow_run(struct arm_walker *walker, struct arm_path path)
{
	struct run run = { .path = path };

	for (uint64_t at = path.address & ~1U; claim_instruction(walker->study, &run, at);
	     at = arm_end(&run.current)) {
		if (run.current.kind == ARM_READS_PC && run.current.target)
			note_reference(walker, &run);
		track_constants(walker, &run);
		track_link_register(&run);
		track_switch(&run);
		if (!follow_control(walker, &run))
			break;
	}
}

/* Whether code goes on after a call, and not the next function or a pool of constants. */
static bool can_return_to(struct code_study *study, uint64_t address)
{
	const unsigned stops = MARK_DATA | MARK_MAY_BE_DATA | MARK_ENTRY | MARK_END;

	while (!(*arm_marks(study, address) & stops) && arm_is_padding(study, address))
		address += 2;
	return !(*arm_marks(study, address) & stops);
}

void arm_walk(struct arm_walker *walker, uint64_t address, bool has_saved_lr)
{
	VEC_PUSH(&walker->branches, { .address = (uint32_t)address, .has_saved_lr = has_saved_lr });
	for (size_t next_return = 0;;) {
		if (walker->branches.count) {
			follow_run(walker, VEC_POP(&walker->branches));
		} else if (next_return < walker->returns.count) {
			struct arm_path path = walker->returns.items[next_return++];

			if (can_return_to(walker->study, path.address & ~1U))
				follow_run(walker, path);
		} else {
			break;
		}
	}
	walker->returns.count = 0;
}

void arm_walker_free(struct arm_walker *walker)
{
	VEC_FREE(&walker->branches);
	VEC_FREE(&walker->returns);
	VEC_FREE(&walker->callees);
	VEC_FREE(&walker->misread);
}
