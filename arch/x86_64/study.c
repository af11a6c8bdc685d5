/* Goes through all of a module's code once, on every core, and marks where control can arrive. */
#include "arch/x86_64/study.h"

#include <pthread.h>
#include <sys/mman.h>

#include "arch/x86_64/conventions.h"
#include "utils/base/by_address.h"
#include "utils/base/cpus.h"

#define BYTES_PER_THREAD (2 * MIB)
#define THREAD_LIMIT 8
#define PROGRESS_STEP 4096 /* functions */
#define RECENT_CALL_BITS 12
#define SMALLEST_ALIGNMENT 8
#define WIDEST_CONSTANT 16
#define HUGE_PAGE (2 * MIB)

/* What follows an instruction that does not run on: any padding, and then a block. */
struct flow_break {
	uint64_t start;
	uint32_t padding;
	uint32_t function;
};

struct table_use {
	uint64_t address;
	uint64_t function;
};

/* One thread's run of functions. It marks only their bytes, and lists what lies elsewhere. */
struct share {
	struct code_study *study;
	const struct study_request *progress; /* or NULL */
	size_t first, end;
	pthread_t thread;
	bool has_thread;
	struct x86_skimmer skimmer;
	way_out_vec ways;
	x86_branch_vec crossings;
	u64_vec calls;
	u64_vec system_calls;
	u64_vec pins;
	u64_vec constants; /* among the code */
	u64_vec flag_results; /* functions whose callers read the flags */
	VEC(struct table_use) tables;
	VEC(struct flow_break) breaks;
	uint64_t recent_calls[1 << RECENT_CALL_BITS];
};

uint64_t x86_function_end(const struct code_study *study, const struct elf_function *function)
{
	uint64_t end = function->address + function->size;

	if (!x86_is_studied(study, function->address))
		return function->address;
	if (function != &VEC_LAST(&study->module->symbols->functions))
		end = MIN(end, function[1].address);
	return MIN(end, study->start + study->size);
}

bool x86_instruction_before(struct code_study *study, uint64_t address, struct x86_instruction *out)
{
	for (uint64_t at = address - 1; address - at <= MAX_INSTRUCTION_SIZE; at--) {
		if (*x86_marks(study, at) & X86_STARTS)
			return x86_skim(&study->skimmer, at, out) && x86_end(out) == address;
	}
	return false;
}

/* Of bytes that cannot be decoded, whatever looks like a branch may be one. */
static void pin_seeming_targets(struct share *share, uint64_t start, uint64_t end)
{
	const uint8_t *bytes = elf_file_code(share->study->module->file, start, end - start);

	for (uint64_t at = start; bytes && at + SHORT_JUMP_SIZE <= end; at++, bytes++) {
		bool is_conditional = at > start && bytes[-1] == 0x0f && (*bytes & 0xf0) == 0x80;

		if ((*bytes & 0xf0) == 0x70 || (*bytes & 0xfc) == 0xe0 ||
		    *bytes == OPCODE_SHORT_JUMP)
			VEC_PUSH(&share->pins, at + SHORT_JUMP_SIZE + (uint64_t)(int8_t)bytes[1]);
		else if (((*bytes & 0xfe) == OPCODE_CALL || is_conditional) &&
			 at + JUMP_SIZE <= end)
			VEC_PUSH(&share->pins, x86_follow(at + 1, bytes + 1));
	}
}

static void note_branch(struct share *share, const struct x86_instruction *branch, uint64_t start,
			uint64_t end)
{
	uint64_t target = x86_target(branch);

	if (branch->flow == X86_FLOW_CALL) {
		uint64_t *recent =
			&share->recent_calls[target / 16 % COUNT_OF(share->recent_calls)];

		if (*recent != target)
			VEC_PUSH(&share->calls, *recent = target);
		return;
	}
	if (target - start < end - start) {
		*x86_marks(share->study, target) |= X86_IS_BRANCHED_TO;
		/* Such a jump comes to the entry's patch, which follows the endbr64. */
		if (target != start || !x86_is_endbr(share->study->module->file, start))
			return;
	} else {
		VEC_PUSH(&share->crossings, { target, branch->address });
	}
	VEC_PUSH(&share->ways, { branch->address, target, WAY_JUMP });
}

/* Gives the function's further flags. */
static unsigned note_reference(struct share *share, size_t function, uint64_t target,
			       uint64_t start, uint64_t end)
{
	if (x86_is_studied(share->study, target))
		VEC_PUSH(&share->pins, target);
	if (target % sizeof(int32_t) == 0)
		VEC_PUSH(&share->tables, { target, function });
	return target - start - 1 < end - start - 1 ? X86_FUNCTION_TAKES_LABEL : 0;
}

static unsigned note_end_of_flow(struct share *share, const struct x86_instruction *instruction)
{
	uint8_t last = instruction->bytes[instruction->size - 1];

	if (instruction->flow == X86_FLOW_INDIRECT_JUMP) {
		VEC_PUSH(&share->ways,
			 { instruction->address,
			   instruction->base == X86_BASE_RIP ? x86_target(instruction) : 0,
			   WAY_INDIRECT_JUMP });
		return X86_FUNCTION_JUMPS_INDIRECTLY;
	}
	if (x86_is_return(instruction))
		VEC_PUSH(&share->ways, { instruction->address, 0, WAY_RETURN });
	else if (instruction->flow == X86_FLOW_STOP && last != 0x0b && last != 0xf4)
		return X86_FUNCTION_IS_UNCERTAIN; /* neither ud2 nor hlt, so some other return */
	return 0;
}

/* Zeroes fill the space between sections, and are not code. */
static uint64_t skip_padding(struct share *share, uint64_t at, uint64_t end)
{
	const struct elf_file *file = share->study->module->file;
	struct x86_instruction instruction;

	while (at < end) {
		if (x86_skim(&share->skimmer, at, &instruction) && instruction.is_padding &&
		    x86_end(&instruction) <= end)
			at = x86_end(&instruction);
		else if (!elf_file_section_at(file, at) && elf_file_code(file, at, 1))
			at++;
		else
			break;
	}
	return at;
}

/* What lies between a function and the next. `last` is its last instruction but for padding. */
static void study_gap(struct share *share, size_t index, uint64_t start,
		      const struct x86_instruction *last)
{
	struct code_study *study = share->study;
	const struct elf_symbols *symbols = study->module->symbols;
	const struct elf_section *section = elf_file_section_at(study->module->file, start - 1);
	uint64_t limit = study->start + study->size;
	uint64_t end = index + 1 < symbols->functions.count ?
			       MIN(symbols->functions.items[index + 1].address, limit) :
			       limit;
	uint64_t padding_end = skip_padding(share, start, MIN(end, start + PLAN_ALIGN));

	if (section && !elf_section_is_plt(section))
		pin_seeming_targets(share, padding_end,
				    MAX(padding_end, MIN(end, section->address + section->size)));
	if (!last->size)
		return;
	if (!x86_ends_flow(last) && !x86_is_call(last) && last->bytes[0] != OPCODE_TRAP)
		VEC_PUSH(&share->ways, { last->address, padding_end, WAY_ONWARD });
	else if (padding_end == end && end > start)
		memset(x86_marks(study, start), X86_IS_SPARE, end - start);
}

/* Gives where the next instruction starts. */
static uint64_t note_after_call(struct share *share, const struct x86_instruction *call,
				uint64_t start, uint64_t end)
{
	const struct elf_file *file = share->study->module->file;
	uint64_t next = x86_end(call);

	if (call->flow == X86_FLOW_CALL && x86_calls_over_data(file, call, end))
		return x86_target(call);
	if (call->flow == X86_FLOW_CALL && next < end &&
	    x86_inherited_state(&share->skimmer, next, end, X86_INHERITS_FLAGS))
		VEC_PUSH(&share->flag_results, x86_target(call));
	/* __morestack calls the byte after the `ret` that it returns to. */
	if (next + 1 < end && call->bytes[call->size] == OPCODE_RETURN &&
	    x86_splits_stack(file, start, end))
		*x86_marks(share->study, next + 1) |= X86_IS_PINNED | X86_IS_BRANCHED_TO;
	return next;
}

static void study_function(struct share *share, size_t index)
{
	struct code_study *study = share->study;
	const struct elf_function *function = &study->module->symbols->functions.items[index];
	const uint64_t start = function->address, end = x86_function_end(study, function);
	const bool has_fixed_address = study->module->file->type == ET_EXEC;
	size_t first_way = share->ways.count, kept_breaks = share->breaks.count;
	struct x86_instruction instruction, last = { 0 };
	unsigned flags = 0;
	uint64_t at = start, after_flow = 0, next = 0;

	for (; at < end && x86_skim(&share->skimmer, at, &instruction) &&
	       x86_end(&instruction) <= end;
	     at = next) {
		next = x86_is_call(&instruction) ?
			       note_after_call(share, &instruction, start, end) :
			       x86_end(&instruction);
		*x86_marks(study, at) |= X86_STARTS;
		if (after_flow && instruction.is_padding)
			continue;
		if (after_flow)
			VEC_PUSH(&share->breaks,
				 { after_flow, (uint32_t)(at - after_flow), index });
		after_flow = 0;
		if (UNLIKELY(x86_end(&instruction) == end))
			last = instruction;
		if (x86_is_direct_branch(&instruction))
			note_branch(share, &instruction, start, end);
		else if (instruction.is_lea && instruction.base == X86_BASE_RIP)
			flags |= note_reference(share, index, x86_target(&instruction), start, end);
		else if (instruction.base == X86_BASE_RIP &&
			 x86_is_studied(study, x86_target(&instruction)))
			VEC_PUSH(&share->constants, x86_target(&instruction));
		else if (UNLIKELY(x86_is_system_call(&instruction)))
			VEC_PUSH(&share->system_calls, at);
		else if (has_fixed_address && instruction.size >= JUMP_SIZE) {
			/* There a label's address is a constant. */
			uint64_t constant =
				(uint32_t)x86_read_i32(instruction.bytes + instruction.size - 4);

			if (constant - start - 1 < end - start - 1)
				flags |= note_reference(share, index, constant, start, end);
		}
		if (x86_ends_flow(&instruction)) {
			flags |= note_end_of_flow(share, &instruction);
			after_flow = x86_end(&instruction);
			last = instruction;
		}
	}
	if (at < end) {
		pin_seeming_targets(share, at, end);
		flags |= X86_FUNCTION_IS_UNCERTAIN | X86_FUNCTION_HAS_ORPHAN;
		last.size = 0;
	} else if (after_flow && after_flow < end) {
		VEC_PUSH(&share->breaks, { after_flow, (uint32_t)(end - after_flow), index });
	}
	for (size_t i = kept_breaks; i < share->breaks.count; i++) {
		struct flow_break flow_break = share->breaks.items[i];

		if (!(*x86_marks(study, flow_break.start) & X86_IS_BRANCHED_TO))
			share->breaks.items[kept_breaks++] = flow_break;
	}
	share->breaks.count = kept_breaks;
	if (end > start)
		study_gap(share, index, end, &last);
	study->functions[index] =
		(struct x86_function){ (uint32_t)first_way,
				       (uint32_t)(share->ways.count - first_way), (uint16_t)flags };
}

static void *study_share(void *argument)
{
	struct share *share = argument;

	for (size_t i = share->first; i < share->end; i++) {
		if (x86_is_studied(share->study,
				   share->study->module->symbols->functions.items[i].address))
			*x86_marks(share->study,
				   share->study->module->symbols->functions.items[i].address) |=
				X86_IS_ENTRY;
		study_function(share, i);
		if (share->progress && i % PROGRESS_STEP == PROGRESS_STEP - 1)
			share->progress->report_progress(share->progress,
							 (double)i / (double)share->end);
	}
	return NULL;
}

static void mark_incoming_branch(struct code_study *study, uint64_t address, uint8_t marks)
{
	if (x86_is_studied(study, address) && !(*x86_marks(study, address) & X86_IS_ENTRY))
		*x86_marks(study, address) = (*x86_marks(study, address) | marks) & ~X86_IS_SPARE;
}

static void gather(struct code_study *study, struct share *share)
{
	for (size_t i = share->first; i < share->end; i++)
		study->functions[i].first_way += (uint32_t)study->ways.count;
	VEC_APPEND(&study->ways, share->ways.items, share->ways.count);
	VEC_APPEND(&study->crossings, share->crossings.items, share->crossings.count);
	VEC_APPEND(&study->system_calls, share->system_calls.items, share->system_calls.count);
	VEC_FOR_EACH (crossing, &share->crossings)
		mark_incoming_branch(study, crossing->target, X86_IS_BRANCHED_TO);
	VEC_FOR_EACH (pin, &share->pins)
		mark_incoming_branch(study, *pin, X86_IS_PINNED);
	/* A constant may look like padding. */
	VEC_FOR_EACH (constant, &share->constants) {
		for (uint64_t at = *constant;
		     at < *constant + WIDEST_CONSTANT && !(*x86_marks(study, at) & X86_IS_ENTRY);
		     at++)
			mark_incoming_branch(study, at, X86_IS_PINNED);
	}
	VEC_FOR_EACH (callee, &share->flag_results) {
		const struct elf_function *function =
			elf_symbols_at(study->module->symbols, *callee);

		if (function)
			x86_function_of(study, function)->flags |= X86_FUNCTION_RETURNS_FLAGS;
	}
	/* For now that mark stands for a call, until note_called_functions() takes it off. */
	VEC_FOR_EACH (call, &share->calls) {
		mark_incoming_branch(study, *call, X86_IS_PINNED);
		if (x86_is_studied(study, *call) && (*x86_marks(study, *call) & X86_IS_ENTRY))
			*x86_marks(study, *call) |= X86_HOLDS_ISLAND;
	}
}

static void note_called_functions(struct code_study *study)
{
	VEC_FOR_EACH (function, &study->module->symbols->functions) {
		if (!x86_is_studied(study, function->address) ||
		    !(*x86_marks(study, function->address) & X86_HOLDS_ISLAND))
			continue;
		*x86_marks(study, function->address) &= (uint8_t)~X86_HOLDS_ISLAND;
		x86_function_of(study, function)->flags |= X86_FUNCTION_IS_CALLED;
	}
}

/*
 * Any address that code takes may be a table of offsets from itself. It runs up to the next such
 * address, or to an entry that leads to no instruction.
 */
static void follow_table(struct code_study *study, const struct table_use *use, uint64_t end)
{
	const struct elf_function *user = &study->module->symbols->functions.items[use->function];
	bool jumps = study->functions[use->function].flags & X86_FUNCTION_JUMPS_INDIRECTLY;
	const struct elf_segment *segment = elf_file_segment_at(study->module->file, use->address);
	const uint8_t *entry = elf_file_bytes(study->module->file, use->address, sizeof(int32_t));

	if (!entry)
		return;
	end = MIN(end, segment->address + segment->file_size);
	for (uint64_t at = use->address; at + sizeof(int32_t) <= end; at += sizeof(int32_t)) {
		uint64_t target =
			use->address + (uint64_t)(int64_t)x86_read_i32(entry + (at - use->address));
		/* clang leads a case that cannot happen to the function's end. */
		uint64_t offset = target - user->address;

		if (!x86_is_studied(study, target) || target == use->address ||
		    (offset > user->size && (!jumps || !(*x86_marks(study, target) & X86_STARTS))))
			return;
		if (offset == 0 && jumps)
			*x86_marks(study, target) |= X86_IS_PINNED;
		else if (offset != user->size)
			mark_incoming_branch(study, target,
					     X86_IS_PINNED | (jumps ? X86_IS_BRANCHED_TO : 0));
	}
}

static void follow_tables(struct code_study *study, struct share *shares, size_t count)
{
	__auto_type tables = &shares[0].tables;
	size_t next = 0;

	for (size_t i = 1; i < count; i++)
		VEC_APPEND(tables, shares[i].tables.items, shares[i].tables.count);
	SORT_BY_ADDRESS(tables);
	VEC_FOR_EACH (use, tables) {
		while (next < tables->count && tables->items[next].address <= use->address)
			next++;
		if (use == tables->items || memcmp(use, use - 1, sizeof(*use)) != 0)
			follow_table(study, use,
				     next < tables->count ? tables->items[next].address :
							    UINT64_MAX);
	}
}

static void settle_break(struct code_study *study, const struct flow_break *flow_break)
{
	struct x86_function *function = &study->functions[flow_break->function];
	uint8_t *marks = x86_marks(study, flow_break->start);
	uint64_t end = flow_break->start + flow_break->padding;
	uint32_t dead = 0;

	while (dead < flow_break->padding && !(marks[dead] & (X86_IS_BRANCHED_TO | X86_IS_PINNED)))
		dead++;
	/* A table that was not found may lead to the lone NOP of unoptimised code. */
	if ((function->flags & X86_FUNCTION_JUMPS_INDIRECTLY) && dead == flow_break->padding &&
	    (dead == 1 || end % SMALLEST_ALIGNMENT) && !(marks[dead] & X86_IS_ENTRY))
		end = flow_break->start + (dead = 0);
	memset(marks, X86_IS_SPARE, dead);
	if (!(marks[dead] & X86_STARTS) || (marks[dead] & (X86_IS_ENTRY | X86_IS_BRANCHED_TO)) ||
	    (end == flow_break->start && flow_break->padding &&
	     (marks[flow_break->padding] & X86_IS_BRANCHED_TO)))
		return;
	function->flags |=
		marks[dead] & X86_IS_PINNED ? X86_FUNCTION_HAS_LABEL : X86_FUNCTION_HAS_ORPHAN;
}

static void fix_restartable_sequences(struct code_study *study, const struct study_request *request)
{
	VEC_FOR_EACH (sequence, &request->sequences) {
		uint64_t at = sequence->start;

		while (sequence->start - at < MAX_INSTRUCTION_SIZE && x86_is_studied(study, at) &&
		       !(*x86_marks(study, at) & X86_STARTS))
			at--;
		if (!x86_is_studied(study, at) || !(*x86_marks(study, at) & X86_STARTS))
			at = sequence->start + 1;
		for (; at < sequence->end && x86_is_studied(study, at); at++)
			*x86_marks(study, at) &= (uint8_t)~X86_STARTS;
	}
}

static void allocate_marks(struct code_study *study)
{
	uint64_t end = 0;

	study->start = UINT64_MAX;
	VEC_FOR_EACH (segment, &study->module->file->segments) {
		if (segment->type == PT_LOAD && (segment->flags & PF_X)) {
			study->start = MIN(study->start, segment->address);
			end = MAX(end, segment->address + segment->file_size);
		}
	}
	study->size =
		end > study->start && end - study->start < X86_THUNK_REACH ? end - study->start : 0;

	uint8_t *block = NEW_ARRAY(uint8_t, (size_t)study->size + 2 * X86_MARK_MARGIN);
	uintptr_t first = ALIGN_UP((uintptr_t)block, HUGE_PAGE);

	/* Its page faults would take as long as the decoding. */
	if (study->size > 2 * HUGE_PAGE)
		madvise((void *)first, ALIGN_DOWN(study->size - HUGE_PAGE, HUGE_PAGE),
			MADV_HUGEPAGE);
	study->marks = block + X86_MARK_MARGIN;
}

static void study_in_parallel(struct code_study *study, const struct study_request *request,
			      struct share *shares, size_t count)
{
	const struct elf_symbols *symbols = study->module->symbols;

	for (size_t i = count; i-- > 0;) {
		struct share *share = &shares[i];

		share->study = study;
		share->progress = i ? NULL : request;
		share->skimmer.file = study->module->file;
		share->first = i ? COUNT_UP_TO(&symbols->functions,
					       study->start + study->size / count * i) :
				   0;
		share->end = i + 1 < count ? share[1].first : symbols->functions.count;
		share->has_thread = i && !pthread_create(&share->thread, NULL, study_share, share);
		if (!share->has_thread)
			study_share(share);
	}
	for (struct share *share = shares; share < shares + count; share++) {
		if (share->has_thread)
			pthread_join(share->thread, NULL);
	}
}

static void share_free(struct share *share)
{
	x86_skimmer_close(&share->skimmer);
	VEC_FREE(&share->ways);
	VEC_FREE(&share->crossings);
	VEC_FREE(&share->calls);
	VEC_FREE(&share->system_calls);
	VEC_FREE(&share->pins);
	VEC_FREE(&share->constants);
	VEC_FREE(&share->flag_results);
	VEC_FREE(&share->tables);
	VEC_FREE(&share->breaks);
}

struct code_study *x86_study(const struct module_code *module, const struct study_request *request)
{
	struct code_study *study = NEW(struct code_study);

	study->module = module;
	study->reader = x86_reader_open(module);
	study->skimmer.file = module->file;
	study->functions = NEW_ARRAY(struct x86_function, module->symbols->functions.count);
	allocate_marks(study);

	size_t count = MIN(MIN(usable_cpus(), THREAD_LIMIT), 1 + study->size / BYTES_PER_THREAD);
	AUTO_FREE struct share *shares = NEW_ARRAY(struct share, count);

	study_in_parallel(study, request, shares, count);
	for (size_t i = 0; i < count; i++)
		gather(study, &shares[i]);
	note_called_functions(study);
	SORT_BY_ADDRESS(&study->crossings);
	VEC_FOR_EACH (pointer, &request->code_pointers)
		mark_incoming_branch(study, *pointer, X86_IS_PINNED);
	VEC_FOR_EACH (pad, &request->landing_pads)
		mark_incoming_branch(study, *pad, X86_IS_PINNED | X86_IS_BRANCHED_TO);
	follow_tables(study, shares, count);
	for (size_t i = 0; i < count; i++) {
		VEC_FOR_EACH (flow_break, &shares[i].breaks)
			settle_break(study, flow_break);
		share_free(&shares[i]);
	}
	fix_restartable_sequences(study, request);
	return study;
}

void x86_study_free(struct code_study *study)
{
	x86_reader_close(&study->reader);
	x86_skimmer_close(&study->skimmer);
	free(study->marks - X86_MARK_MARGIN);
	free(study->functions);
	VEC_FREE(&study->ways);
	VEC_FREE(&study->crossings);
	VEC_FREE(&study->system_calls);
	VEC_FREE(&study->branches);
	VEC_FREE(&study->springboards);
	free(study);
}
