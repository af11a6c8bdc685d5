/* Tells a function's returns and tail calls from its jump tables, and its code from its data. */
#include "arch/x86_64/study.h"

#include "arch/x86_64/conventions.h"
#include "utils/base/by_address.h"

#define PREFIX_NOTRACK 0x3e
/* The instructions between a table's `add` and its jump. */
#define LONGEST_DISPATCH 6

bool x86_releases_stack(const struct x86_instruction *instruction)
{
	const uint8_t *bytes = instruction->bytes;

	if (instruction->size <= 2)
		return (bytes[instruction->size - 1] & 0xf8) == 0x58 ? /* pop */
			       instruction->size == 1 || bytes[0] == 0x41 :
			       bytes[0] == 0xc9; /* leave */
	return bytes[0] == 0x48 && (bytes[1] | 2) == 0x83 && bytes[2] == 0xc4; /* add $n,%rsp */
}

/* `add %rX,%rY`, where rY has that number. */
static bool adds_to(const struct x86_instruction *instruction, unsigned target)
{
	const uint8_t *bytes = instruction->bytes;

	return instruction->size == 3 && (bytes[0] & 0xf8) == 0x48 && bytes[1] == 0x01 &&
	       bytes[2] >= 0xc0 && ((bytes[0] & 1U) << 3 | (bytes[2] & 7U)) == target;
}

static bool looks_like_dispatch(struct code_study *study, const struct elf_function *function,
				const struct x86_instruction *jump)
{
	const uint8_t *modrm = jump->bytes + jump->modrm_offset;
	unsigned target = (jump->size > 2 && modrm[-2] == 0x41 ? 8 : 0) | (*modrm & 7U);
	struct x86_instruction before = *jump;

	if (jump->bytes[0] == PREFIX_NOTRACK)
		return true;
	/* jmp *table(,%reg,8), which may hold functions too. */
	if (*modrm == 0x24 && (modrm[1] & 0xc7) == 0xc5) {
		const uint8_t *entry = elf_file_bytes(study->module->file,
						      (uint32_t)x86_read_i32(modrm + 2), WORD);

		return entry &&
		       (uint32_t)x86_read_i32(entry) - function->address - 1 < function->size;
	}
	for (int i = 0;
	     *modrm >= 0xc0 && i < LONGEST_DISPATCH &&
	     x86_instruction_before(study, before.address, &before) && before.flow == X86_FLOW_NEXT;
	     i++) {
		struct x86_instruction load;

		/* After a movslq, or anything if nothing comes between. */
		if (adds_to(&before, target))
			return !i || (x86_instruction_before(study, before.address, &load) &&
				      load.size > 2 && load.bytes[1] == 0x63);
	}
	return false;
}

static bool may_be_tail_call(struct code_study *study, const struct elf_function *function,
			     uint64_t address)
{
	struct x86_instruction jump, before;

	if (!x86_skim(&study->skimmer, address, &jump))
		return false;
	if (x86_instruction_before(study, address, &before) && x86_releases_stack(&before))
		return true;
	const struct elf_frame_row *row =
		elf_frame_row_at(x86_rows(&study->reader, function), address);

	return row->cfa_rule == CFA_REGISTER && row->cfa_register == DWARF_RSP &&
	       row->cfa_offset == WORD && !looks_like_dispatch(study, function, &jump);
}

static bool is_long_jump(struct code_study *study, uint64_t address)
{
	struct x86_instruction before = { .address = address };

	for (int i = 0;
	     i < LONGEST_DISPATCH && x86_instruction_before(study, before.address, &before) &&
	     before.flow == X86_FLOW_NEXT;
	     i++) {
		if (x86_loads_stack_pointer(&before))
			return true;
	}
	return false;
}

/* Marks the instructions that run on from `at`, and lists where they branch to. */
static bool follow_block(struct code_study *study, const struct elf_function *function, uint64_t at,
			 bool *is_reached, u64_vec *pending)
{
	uint64_t start = function->address, end = x86_function_end(study, function);
	struct x86_instruction instruction;

	for (; at - start < end - start && !is_reached[at - start]; at = x86_end(&instruction)) {
		/* glibc jumps over the lock prefix. */
		bool skips_prefix = at > start && (*x86_marks(study, at - 1) & X86_STARTS) &&
				    x86_code_is(study->module->file, at - 1, "\xf0", 1);

		if ((!(*x86_marks(study, at) & X86_STARTS) && !skips_prefix) ||
		    !x86_skim(&study->skimmer, at, &instruction))
			return false;
		is_reached[at - start] = true;
		if (x86_is_direct_branch(&instruction) && !x86_is_call(&instruction))
			VEC_PUSH(pending, x86_target(&instruction));
		if (x86_ends_flow(&instruction))
			break;
	}
	return true;
}

/* With no indirect jump, what no branch reaches is data or dead. False if it is out of step. */
static bool unmark_unreached(struct code_study *study, const struct elf_function *function)
{
	uint64_t start = function->address, size = x86_function_end(study, function) - start;
	AUTO_FREE bool *is_reached = NEW_ARRAY(bool, size);
	AUTO_VEC u64_vec pending = { 0 };
	uint8_t *marks = x86_marks(study, start);
	const uint8_t landing = X86_IS_BRANCHED_TO | X86_IS_PINNED;
	bool is_sound = true;

	VEC_PUSH(&pending, start);
	for (uint64_t i = 0; i < size; i++) {
		if ((marks[i] & landing) == landing)
			VEC_PUSH(&pending, start + i);
	}
	for (size_t i = COUNT_BELOW(&study->crossings, start);
	     i < study->crossings.count && study->crossings.items[i].target - start < size; i++)
		VEC_PUSH(&pending, study->crossings.items[i].target);
	while (pending.count)
		is_sound &= follow_block(study, function, VEC_POP(&pending), is_reached, &pending);
	for (uint64_t i = 0; i < size; i++)
		marks[i] &= (uint8_t)(is_reached[i] ? ~0 : ~X86_STARTS);
	return is_sound;
}

unsigned x86_analyse(struct code_study *study, const struct elf_function *function)
{
	struct x86_function *findings = x86_function_of(study, function);
	const unsigned doubts = X86_FUNCTION_HAS_ORPHAN | X86_FUNCTION_HAS_LABEL;
	struct way_out *ways = study->ways.items + findings->first_way;
	bool dispatches = false;
	uint32_t kept = 0;

	if (findings->flags & X86_FUNCTION_IS_ANALYSED)
		return findings->flags;
	findings->flags |= X86_FUNCTION_IS_ANALYSED;
	for (uint32_t i = 0; i < findings->way_count; i++) {
		if (ways[i].kind == WAY_INDIRECT_JUMP && is_long_jump(study, ways[i].address))
			findings->flags |= X86_FUNCTION_IS_UNCERTAIN;
		else if (ways[i].kind == WAY_INDIRECT_JUMP &&
			 !may_be_tail_call(study, function, ways[i].address))
			dispatches = true;
		else
			ways[kept++] = ways[i];
	}
	findings->way_count = kept;
	/* A function with no frame may dispatch by what looks like a tail call. */
	dispatches |= (findings->flags & X86_FUNCTION_JUMPS_INDIRECTLY) &&
		      (findings->flags & (doubts | X86_FUNCTION_TAKES_LABEL));
	if (dispatches && (findings->flags & (X86_FUNCTION_HAS_ORPHAN | X86_FUNCTION_TAKES_LABEL)))
		findings->flags |= X86_FUNCTION_IS_OPAQUE;
	if (!dispatches && (findings->flags & doubts) && !unmark_unreached(study, function))
		findings->flags |= X86_FUNCTION_IS_UNCERTAIN;
	return findings->flags;
}

bool x86_find_ways_out(struct code_study *study, const struct elf_function *function,
		       way_out_vec *ways)
{
	bool is_certain = !(x86_analyse(study, function) & X86_FUNCTION_IS_UNCERTAIN);
	struct x86_function *findings = x86_function_of(study, function);

	findings->flags |= X86_FUNCTION_MAY_CHANGE;
	for (uint32_t i = 0; i < findings->way_count; i++) {
		const struct way_out *way = &study->ways.items[findings->first_way + i];

		if (way->kind == WAY_RETURN && (findings->flags & X86_FUNCTION_RETURNS_FLAGS))
			is_certain = false;
		else if (*x86_marks(study, way->address) & X86_STARTS)
			VEC_PUSH(ways, *way);
		else
			is_certain &= way->kind == WAY_ONWARD;
	}
	return is_certain && x86_is_studied(study, function->address);
}

void x86_find_taken_addresses(struct code_study *study, const struct elf_function *function,
			      u64_vec *addresses)
{
	uint64_t end = x86_function_end(study, function);
	bool has_fixed_address = study->module->file->type == ET_EXEC;
	struct x86_instruction instruction;

	for (uint64_t at = function->address;
	     at < end && x86_skim(&study->skimmer, at, &instruction); at = x86_end(&instruction)) {
		uint64_t address = 0;

		if (instruction.is_lea && instruction.base == X86_BASE_RIP)
			address = x86_target(&instruction);
		else if (has_fixed_address && instruction.size >= JUMP_SIZE)
			address = (uint32_t)x86_read_i32(instruction.bytes + instruction.size - 4);
		if (x86_is_studied(study, address) && (*x86_marks(study, address) & X86_IS_ENTRY))
			VEC_PUSH(addresses, address);
	}
}
