/*
 * Reads all of a module's code once, for its blocks and for every way into them. Jump tables need
 * no finding, since the copy looks up the target of an indirect branch as it runs.
 */
#include "arch/x86_64/blocks/copy.h"

#include "arch/x86_64/conventions.h"
#include "arch/x86_64/relocate.h"
#include "utils/base/by_address.h"

#define MODRM_OPERATION(modrm) ((modrm) >> 3 & 7)
#define OPERATION_CALL 2
#define OPERATION_JUMP 4

enum mention_kind { MENTION_BRANCH, MENTION_ADDRESS, MENTION_DATA };

/* An instruction names a place in the code, and what that means is clear only once all is read. */
struct mention {
	uint64_t target;
	struct counted_function *source; /* NULL for code in no function */
	enum mention_kind kind;
};

struct scanner {
	struct block_copy *copy;
	bool leaves_system_calls;
	struct x86_skimmer skimmer;
	VEC(struct mention) mentions;
	u64_vec constants; /* that may be the addresses of their function's labels */
	struct map flag_takers;
};

static void tie(struct block_copy *copy, const struct counted_function *a,
		const struct counted_function *b)
{
	uint64_t first = (uint64_t)(a - copy->map.functions.items),
		 second = (uint64_t)(b - copy->map.functions.items);

	VEC_PUSH(&copy->ties, { first, second });
	VEC_PUSH(&copy->ties, { second, first });
}

static bool can_copy(const struct x86_instruction *instruction)
{
	if (instruction->flow != X86_FLOW_INDIRECT_CALL &&
	    instruction->flow != X86_FLOW_INDIRECT_JUMP)
		return x86_can_move(instruction);

	/*
	 * The operand becomes that of a push, which an operand-size prefix would make 16 bits wide.
	 */
	const uint8_t *modrm = instruction->bytes + instruction->modrm_offset;
	bool is_wide = instruction->modrm_offset >= 2 && (modrm[-2] & 0xf8) == 0x48;
	unsigned operation = MODRM_OPERATION(*modrm);

	return (operation == OPERATION_CALL || operation == OPERATION_JUMP) &&
	       (is_wide || !memchr(instruction->bytes, 0x66, instruction->modrm_offset)) &&
	       llabs(instruction->displacement) <= (long long)X86_OPERAND_REACH;
}

static void note_target(struct scanner *scanner, struct counted_function *function,
			const struct x86_instruction *instruction)
{
	struct block_copy *copy = scanner->copy;
	uint64_t target = x86_target(instruction);
	enum mention_kind kind = x86_is_direct_branch(instruction) ? MENTION_BRANCH :
				 instruction->is_lea		   ? MENTION_ADDRESS :
								     MENTION_DATA;

	if (!block_map_spans(&copy->map, target))
		return;
	if (kind == MENTION_BRANCH && function && target >= function->address &&
	    target < function->code_end)
		block_map_mark(&copy->map, target, MARK_BLOCK);
	else if (!(*marks_at(&copy->map, target) & MARK_ENTRANCE) || kind == MENTION_DATA ||
		 instruction->flow == X86_FLOW_CONDITIONAL)
		VEC_PUSH(&scanner->mentions, { target, function, kind });
}

/* A call of its own middle may be a retpoline's, which then jumps by returning. */
static bool is_other_exit(const struct counted_function *function,
			  const struct x86_instruction *instruction)
{
	uint64_t target = x86_target(instruction);

	if (instruction->flow == X86_FLOW_CALL)
		return target > function->address && target < function->code_end;
	if (x86_is_direct_branch(instruction))
		return target < function->address || target >= function->code_end;
	return instruction->flow == X86_FLOW_INDIRECT_JUMP;
}

/* call 1f; 2: pause; lfence; jmp 2b; 1: */
static bool starts_retpoline(const struct block_copy *copy, const struct x86_instruction *call)
{
	return call->flow == X86_FLOW_CALL &&
	       x86_code_is(copy->map.code.file, x86_end(call), "\xf3\x90", 2);
}

static void note_constant(struct scanner *scanner, const struct counted_function *function,
			  const struct x86_instruction *instruction)
{
	uint64_t constant = (uint32_t)x86_read_i32(instruction->bytes + instruction->size - 4);

	if (constant > function->address && constant < function->code_end)
		VEC_PUSH(&scanner->constants, constant);
}

static bool reads_flags(struct scanner *scanner, uint64_t address)
{
	return x86_inherited_state(&scanner->skimmer, address, address, X86_INHERITS_FLAGS);
}

static void note_call(struct scanner *scanner, struct counted_function *function,
		      const struct x86_instruction *call)
{
	if (call->flow == X86_FLOW_CALL &&
	    x86_calls_over_data(scanner->copy->map.code.file, call, function->code_end))
		leave_in_place(function, SKIP_READ_AS_DATA);
	if (is_other_exit(function, call))
		scanner->copy->has_retpolines |= starts_retpoline(scanner->copy, call);
	if ((x86_end(call) < function->code_end && reads_flags(scanner, x86_end(call))) ||
	    (call->flow == X86_FLOW_CALL && map_find(&scanner->flag_takers, x86_target(call))))
		map_at(&scanner->copy->calls_with_flags, call->address);
}

/* Code that stays in place is read too, for the places in other functions that it leads to. */
static void sweep_code(struct scanner *scanner, struct counted_function *function, uint64_t at,
		       uint64_t end)
{
	struct block_copy *copy = scanner->copy;
	const bool has_fixed_address = copy->map.code.file->type == ET_EXEC;
	struct x86_instruction instruction = { 0 };

	while (at < end) {
		if (!x86_sweep(copy->sweeper, at, &instruction) || x86_end(&instruction) > end) {
			leave_in_place(function, SKIP_UNDECODABLE);
			at++;
			continue;
		}
		*marks_at(&copy->map, at) |= MARK_INSTRUCTION;
		at = x86_end(&instruction);
		copy->makes_system_calls |= x86_is_system_call(&instruction);
		if (scanner->leaves_system_calls && x86_is_system_call(&instruction))
			leave_in_place(function, SKIP_UNCOPYABLE);
		if (has_fixed_address && function && instruction.flow == X86_FLOW_NEXT &&
		    instruction.size >= JUMP_SIZE)
			note_constant(scanner, function, &instruction);
		if (instruction.flow == X86_FLOW_NEXT && instruction.base != X86_BASE_RIP)
			continue;
		if (x86_is_direct_branch(&instruction) || instruction.base == X86_BASE_RIP)
			note_target(scanner, function, &instruction);
		if (!function)
			continue;
		if (!can_copy(&instruction))
			leave_in_place(function, SKIP_UNCOPYABLE);
		if (instruction.flow != X86_FLOW_NEXT)
			*marks_at(&copy->map, at) |=
				x86_is_call(&instruction) ? MARK_RETURN : MARK_BLOCK;
		if (x86_is_call(&instruction))
			note_call(scanner, function, &instruction);
		function->has_other_exits |= is_other_exit(function, &instruction);
		function->has_indirect_jump |= instruction.flow == X86_FLOW_INDIRECT_JUMP &&
					       instruction.base != X86_BASE_RIP;
	}
	if (function && !x86_ends_flow(&instruction))
		function->has_other_exits = true;
}

static void take_padding(struct block_copy *copy, struct counted_function *function, uint64_t limit)
{
	struct x86_instruction padding;

	while (function->end < limit && x86_sweep(copy->sweeper, function->end, &padding) &&
	       padding.is_padding && x86_end(&padding) <= limit) {
		block_map_mark(&copy->map, function->end, MARK_INSTRUCTION);
		function->end = x86_end(&padding);
	}
}

static void sweep_functions(struct scanner *scanner)
{
	struct block_copy *copy = scanner->copy;

	VEC_FOR_EACH (function, &copy->map.functions) {
		const struct elf_section *section =
			elf_file_section_at(copy->map.code.file, function->address);
		uint64_t limit = section ? section->address + section->size : function->end;

		if (function->end == function->address)
			continue;
		if (function != &VEC_LAST(&copy->map.functions))
			limit = MIN(limit, function[1].address);
		sweep_code(scanner, function, function->address, function->code_end);
		take_padding(copy, function, limit);
		sweep_code(scanner, NULL, function->end, MIN(limit, copy->map.size.end));
	}
}

static void resolve_branch(struct block_copy *copy, const struct mention *mention,
			   struct counted_function *target)
{
	bool is_named =
		*copy->map.code.symbols->functions.items[target - copy->map.functions.items].name;

	/*
	 * A conditional jump to the start of a function with no name most likely leads to a cold
	 * part.
	 */
	if (mention->target == target->address && is_named)
		return;
	/* Bytes in no function may be data that merely looks like a branch. */
	if (!mention->source) {
		if (mention->target != target->address &&
		    (*marks_at(&copy->map, mention->target) & MARK_INSTRUCTION))
			leave_in_place(target, SKIP_TIED);
		return;
	}
	block_map_mark(&copy->map, mention->target, MARK_BLOCK);
	if (mention->target < target->code_end)
		tie(copy, mention->source, target);
}

static void resolve_mentions(struct scanner *scanner)
{
	VEC_FOR_EACH (mention, &scanner->mentions) {
		struct counted_function *target =
			block_map_function_at(&scanner->copy->map, mention->target);

		if (!target)
			continue;

		/* An address inside a function is a label if something there can jump to it. */
		bool is_label =
			mention->kind == MENTION_ADDRESS && mention->target < target->code_end &&
			(*marks_at(&scanner->copy->map, mention->target) & MARK_INSTRUCTION) &&
			(target->has_indirect_jump || target->is_fragment);

		if (mention->kind == MENTION_BRANCH)
			resolve_branch(scanner->copy, mention, target);
		else if (!is_label && mention->source)
			leave_in_place(target, SKIP_READ_AS_DATA);
		/* Another function hands it on, as to an unwinder or to generated code. */
		else if (is_label && mention->source && mention->source != target &&
			 !mention->source->is_fragment && !target->is_fragment)
			block_map_mark(&scanner->copy->map, mention->target,
				       MARK_ENTRANCE | MARK_BLOCK);
		else if (is_label)
			block_map_mark(&scanner->copy->map, mention->target, MARK_LABEL);
	}
}

/* A jump table may be the only way from a function to its cold part, or to a symbol inside it. */
static void tie_parts(struct block_copy *copy)
{
	const struct elf_symbols *symbols = copy->map.code.symbols;
	AUTO(elf_name_index_free) struct elf_name_index *names = NULL;

	VEC_FOR_EACH (function, &copy->map.functions) {
		const struct elf_function *symbol =
			&symbols->functions.items[function - copy->map.functions.items];

		for (const struct counted_function *inner = function + 1;
		     inner <= &VEC_LAST(&copy->map.functions) &&
		     inner->address - symbol->address < symbol->size;
		     inner++)
			tie(copy, function, inner);
		if (!function->is_fragment)
			continue;
		if (!names)
			names = elf_name_index_new(symbols);

		const struct elf_function *owner = elf_fragment_owner(symbols, names, symbol);

		if (owner)
			tie(copy, function,
			    &copy->map.functions.items[owner - symbols->functions.items]);
	}
}

static bool has_block_inside_instruction(const struct block_copy *copy,
					 const struct counted_function *function)
{
	bool has_one = false;

	for (uint64_t at = function->address; at < function->end; at++)
		has_one |=
			(*marks_at(&copy->map, at) & (MARK_BLOCK | MARK_INSTRUCTION)) == MARK_BLOCK;
	return has_one;
}

static bool reaches_below_stack(const struct x86_instruction *instruction)
{
	const uint8_t *modrm = instruction->bytes + instruction->modrm_offset;
	int operand_size = instruction->size - instruction->modrm_offset;
	bool is_r12 = (instruction->bytes[0] & 0xf1) == 0x41;

	/* An immediate may pass for such an operand, which costs only time. */
	if (is_r12 || x86_is_direct_branch(instruction) || operand_size < 3 || (*modrm & 7) != 4 ||
	    (modrm[1] & 7) != 4)
		return false;
	return *modrm >> 6 == 1 ? (int8_t)modrm[2] < 0 :
				  *modrm >> 6 == 2 && operand_size >= 6 && (int8_t)modrm[5] < 0;
}

/* Compilers use it only where they make no call, by %rsp or by a frame pointer. */
static bool may_use_red_zone(struct block_copy *copy, const struct counted_function *function)
{
	struct x86_instruction instruction;
	bool has_frame = false, calls = false;

	for (uint64_t at = function->address;
	     at < function->code_end && x86_sweep(copy->sweeper, at, &instruction);
	     at = x86_end(&instruction)) {
		if (reaches_below_stack(&instruction))
			return true;
		has_frame |=
			instruction.size == 3 && (!memcmp(instruction.bytes, "\x48\x89\xe5", 3) ||
						  !memcmp(instruction.bytes, "\x48\x8b\xec", 3));
		calls |= x86_is_call(&instruction) && !(*marks_at(&copy->map, at) & MARK_DROPPED) &&
			 at - function->address > ENDBR_SIZE; /* not that of -mfentry */
	}
	return has_frame && !calls;
}

/* A function and its parts have one frame. */
static void find_need_of_landings(struct block_copy *copy)
{
	struct counted_function *functions = copy->map.functions.items;

	VEC_FOR_EACH (function, &copy->map.functions)
		function->needs_landings =
			function->has_indirect_jump && may_use_red_zone(copy, function);
	VEC_FOR_EACH (tie, &copy->ties) {
		struct counted_function *function = &functions[tie->function],
					*other = &functions[tie->other];

		if (function->has_indirect_jump && !function->needs_landings)
			function->needs_landings = may_use_red_zone(copy, other);
	}
	VEC_FOR_EACH (tie, &copy->ties)
		functions[tie->other].needs_landings |= functions[tie->function].needs_landings;
}

/* One with no name may be a cold part, which is not called. */
static void find_flag_takers(struct scanner *scanner)
{
	struct block_copy *copy = scanner->copy;

	VEC_FOR_EACH (function, &copy->map.functions) {
		if (!function->is_fragment && function->code_end > function->address &&
		    *copy->map.code.symbols->functions.items[function - copy->map.functions.items]
			     .name &&
		    reads_flags(scanner, function->address)) {
			map_at(&scanner->flag_takers, function->address);
			copy->has_flag_takers = true;
		}
	}
}

void copy_scan(struct block_copy *copy, const struct block_request *request)
{
	struct scanner scanner = { copy, .leaves_system_calls = request->leaves_system_calls,
				   .skimmer.file = copy->map.code.file };
	AUTO_VEC u64_vec pointers = { 0 };

	find_flag_takers(&scanner);
	sweep_functions(&scanner);
	resolve_mentions(&scanner);
	if (copy->has_retpolines)
		block_map_mark_all(&copy->map, &scanner.constants, MARK_LABEL);
	x86_skimmer_close(&scanner.skimmer);
	VEC_FREE(&scanner.mentions);
	VEC_FREE(&scanner.constants);
	map_free(&scanner.flag_takers);
	block_map_apply_request(&copy->map, request);
	elf_code_pointers(copy->map.code.file, &pointers);
	block_map_mark_all(&copy->map, &pointers, MARK_LABEL);
	VEC_FOR_EACH (function, &copy->map.functions) {
		if (has_block_inside_instruction(copy, function))
			leave_in_place(function, SKIP_UNCOPYABLE);
	}
	tie_parts(copy);
	SORT_BY_ADDRESS(&copy->ties);
	find_need_of_landings(copy);
}
