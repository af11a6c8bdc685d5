/*
 * Writes the copy:   | struct plan_blocks | a shim | the functions | the runs | unwind table |
 *
 * Every jump, call and fall-through adds to its own counter before it is taken, so a block that
 * starts to run has been counted, however the process ends. The code is written once to learn where
 * everything lies, and again for each place that the area gets; its size is the same each time.
 */
#include "arch/x86_64/blocks/copy.h"

#include "arch/x86_64/relocate.h"
#include "arch/x86_64/thunk_frames.h"
#include "utils/protocol/plan_unwind.h"

#define RUN_INDEX_STRETCH 256
#define WORD 8
#define RED_ZONE 128
#define MODRM_OPERATION_PUSH 0x30

struct writer {
	struct block_copy *copy;
	struct emitter *emitter;
	struct thunk_frames frames;
	uint64_t original; /* the instruction that what is written stands for */
	int32_t depth; /* how much lower the stack is than there */
	uint64_t header_address;
	uint64_t shim;
	uint32_t next_counter;
	bool is_measuring; /* the runs are being made, so branches lead nowhere yet */
	counted_branch_vec *listing; /* or NULL */
};

static struct writer new_writer(struct block_copy *copy, struct emitter *emitter)
{
	return (struct writer){ copy, emitter, .frames = { emitter, .is_terse = true } };
}

/* Starts an instruction after which the stack is `growth` deeper. */
static void begin(struct writer *writer, int32_t growth)
{
	x86_frames_follow(&writer->frames, writer->original, writer->depth);
	writer->depth += growth;
}

#define STEP(writer, text, growth) (begin(writer, growth), EMIT((writer)->emitter, text))

static void emit_jump(struct writer *writer, uint64_t target)
{
	begin(writer, 0);
	x86_emit_jump(writer->emitter, target);
}

static uint64_t address_in_copy(const struct writer *writer, uint64_t address)
{
	const struct block_copy *copy = writer->copy;

	if (writer->is_measuring || !copy_spans(copy, address))
		return address;

	uint32_t place = (uint32_t)(address - copy->size.start);
	const uint32_t *index = &copy->run_index.items[place / RUN_INDEX_STRETCH];
	uint32_t offset = blocks_translate(
		blocks_run_at(copy->runs.items + index[0], index[1] - index[0] + 1, place), place);

	return offset ? writer->header_address + offset : address;
}

/* While measuring: notes that `address` corresponds to what is written next, or to nothing. */
static void note_place(const struct writer *writer, uint64_t address, bool is_in_place,
		       bool has_landing)
{
	struct block_copy *copy = writer->copy;
	uint32_t place = (uint32_t)(address - copy->size.start);
	uint32_t offset = (uint32_t)emitter_here(writer->emitter);

	if (!writer->is_measuring ||
	    (blocks_translate(&VEC_LAST(&copy->runs), place) == (is_in_place ? 0 : offset) &&
	     !has_landing && !VEC_LAST(&copy->runs).has_landing))
		return;
	if ((uint32_t)VEC_LAST(&copy->runs).original == place)
		copy->runs.count--;
	VEC_PUSH(&copy->runs, { place, has_landing, offset, is_in_place });
}

static void emit_counter(struct emitter *emitter, uint32_t counter)
{
	x86_emit_displacement(emitter, emitter->data_address + PLAN_ALIGN +
					       sizeof(struct blocks_lane) +
					       counter * sizeof(uint64_t));
}

static void emit_increment(struct writer *writer, enum branch_kind kind,
			   const struct x86_instruction *from, uint64_t to)
{
	if (writer->listing)
		VEC_PUSH(writer->listing,
			 { to, from ? from->address : 0, 0, kind, from ? from->size : 0 });
	STEP(writer, "\xf0\x48\xff\x05", 0); /* lock incq counter(%rip) */
	emit_counter(writer->emitter, writer->next_counter++);
}

static void emit_count(struct writer *writer, enum branch_kind kind,
		       const struct x86_instruction *from, uint64_t to)
{
	bool saves_flags = kind != BRANCH_CALL && x86_flags_are_live(writer->copy->sweeper, to);

	if (saves_flags) {
		STEP(writer, "\x48\x8d\x64\x24\x80", RED_ZONE); /* lea -128(%rsp),%rsp */
		STEP(writer, "\x50", WORD); /* push %rax */
		STEP(writer, "\x9f", 0); /* lahf */
		STEP(writer, "\x0f\x90\xc0", 0); /* seto %al */
	}
	emit_increment(writer, kind, from, to);
	if (saves_flags) {
		STEP(writer, "\x04\x7f", 0); /* add $127,%al */
		STEP(writer, "\x9e", 0); /* sahf */
		STEP(writer, "\x58", -WORD); /* pop %rax */
		STEP(writer, "\x48\x8d\xa4\x24\x80\x00\x00\x00",
		     -RED_ZONE); /* lea 128(%rsp),%rsp */
	}
}

static void emit_counted_jump(struct writer *writer, enum branch_kind kind,
			      const struct x86_instruction *from, uint64_t to)
{
	emit_count(writer, kind, from, to);
	emit_jump(writer, address_in_copy(writer, to));
}

static void patch_springboard(struct writer *writer, uint64_t address)
{
	const uint64_t *island = map_find(&writer->copy->islands, address);

	x86_patch_jump(writer->emitter, address, island ? *island : 0,
		       emitter_here(writer->emitter));
}

static void emit_inflows(struct writer *writer, const struct copied_function *function)
{
	for (uint64_t at = function->address; at < function->end; at++) {
		uint8_t marks = *marks_at(writer->copy, at);

		if ((marks & MARK_SPRINGBOARD) && !is_return_springboard(marks) &&
		    !is_calling_springboard(writer->copy, at)) {
			writer->original = at;
			patch_springboard(writer, at);
			emit_counted_jump(writer, BRANCH_INFLOW, NULL, at);
			x86_frames_pause(&writer->frames, false);
		}
	}
}

/* Gives the end of a short branch, which is to be led past what follows. */
static size_t emit_skip(struct writer *writer, uint8_t opcode)
{
	begin(writer, 0);
	emit_bytes(writer->emitter, (uint8_t[]){ opcode, 0 }, SHORT_JUMP_SIZE);
	return writer->emitter->code.count;
}

static void end_skip(struct emitter *emitter, size_t skip_end)
{
	emitter->code.items[skip_end - 1] = (uint8_t)(emitter->code.count - skip_end);
}

/* A short branch skips the taken side, so nothing here depends on what is written later. */
static void emit_conditional(struct writer *writer, const struct x86_instruction *branch)
{
	uint8_t opcode = 0x70 | (x86_condition(branch) ^ 1);

	if (branch->flow == X86_FLOW_COUNTED) {
		begin(writer, 0);
		emit_bytes(writer->emitter, branch->bytes, branch->size - 1U);
		EMIT(writer->emitter, "\x02"); /* taken: 1f; jmp 2f; 1: */
		opcode = OPCODE_SHORT_JUMP;
	}

	size_t skip_end = emit_skip(writer, opcode);

	emit_counted_jump(writer, BRANCH_JUMP, branch, x86_target(branch));
	end_skip(writer->emitter, skip_end);
}

/* Pushes the operand of an indirect branch, when %rsp is `gap` lower than the branch expects. */
static void emit_push_of_target(struct emitter *emitter, const struct x86_instruction *branch,
				uint32_t gap)
{
	const uint8_t *modrm = branch->bytes + branch->modrm_offset;
	uint8_t rex = branch->modrm_offset >= 2 && (modrm[-2] & 0xf0) == 0x40 ? modrm[-2] : 0;
	uint8_t mode = *modrm >> 6, push = (*modrm & 0xc7) | MODRM_OPERATION_PUSH;

	/* The prefixes notrack and bnd belong to the branch; the others to its operand. */
	for (const uint8_t *byte = branch->bytes; byte < modrm; byte++) {
		if (*byte != 0x3e && *byte != 0xf2)
			VEC_PUSH(&emitter->code, *byte);
	}
	if (mode != 3 && (*modrm & 7) == 4 && (modrm[1] & 7) == 4 && !(rex & 1)) {
		int32_t displacement = mode == 2 ? x86_read_i32(modrm + 2) :
				       mode	 ? (int8_t)modrm[2] :
						   0;

		emit_bytes(emitter, (uint8_t[]){ 0x80 | (push & 0x3f), modrm[1] }, 2);
		emit_u32(emitter, (uint32_t)displacement + gap);
		return;
	}
	VEC_PUSH(&emitter->code, push);
	if (branch->base == X86_BASE_RIP)
		x86_emit_displacement(emitter, x86_target(branch));
	else
		emit_bytes(emitter, modrm + 1, branch->size - branch->modrm_offset - 1U);
}

/* Leaves a struct blocks_way on the stack, with the landing on top. */
static void emit_lookup(struct writer *writer, const struct x86_instruction *branch)
{
	struct emitter *emitter = writer->emitter;
	uint32_t gap = (uint32_t)writer->depth;

	begin(writer, WORD);
	emit_push_of_target(emitter, branch, gap);
	STEP(writer, "\x68", WORD); /* push $from */
	emit_u32(emitter, (uint32_t)(branch->address - writer->copy->size.start));
	x86_frames_call(&writer->frames, JUMP_SIZE, writer->original, writer->depth);
	VEC_PUSH(&emitter->code, OPCODE_CALL);
	x86_emit_displacement(emitter, writer->shim);
	writer->copy->size.indirect_branches += writer->is_measuring;
}

/*
 * Only the red zone keeps the target safe from signals until the jump, so its last word is taken
 * for that. Where the function may need the word, the jump comes first and a landing pops %rsp.
 */
static void emit_indirect_jump(struct writer *writer, const struct copied_function *function,
			       const struct x86_instruction *jump)
{
	STEP(writer, "\x48\x8d\x64\x24\x80", RED_ZONE); /* lea -128(%rsp),%rsp */
	emit_lookup(writer, jump);
	if (function->needs_landings) {
		STEP(writer, "\x51", WORD); /* push %rcx */
		STEP(writer, "\x48\x8b\x4c\x24\x08", 0); /* mov 8(%rsp),%rcx */

		size_t skip_end = emit_skip(writer, 0xe3); /* jrcxz */

		STEP(writer, "\x48\x8d\x8c\x24\x98\x00\x00\x00", 0); /* lea 152(%rsp),%rcx */
		STEP(writer, "\x48\x89\x4c\x24\x10", 0); /* mov %rcx,16(%rsp) */
		STEP(writer, "\x59", -WORD); /* pop %rcx */
		STEP(writer, "\x48\x8d\x64\x24\x08", -WORD); /* lea 8(%rsp),%rsp */
		STEP(writer, "\xff\x64\x24\xf8", 2 * WORD); /* jmp *-8(%rsp) */
		end_skip(writer->emitter, skip_end);
		STEP(writer, "\x59", -WORD); /* pop %rcx */
	}
	STEP(writer, "\x48\x8d\x64\x24\x08", -WORD); /* lea 8(%rsp),%rsp */
	STEP(writer, "\x8f\x04\x24", -WORD); /* pop (%rsp) */
	STEP(writer, "\x48\x8d\xa4\x24\x80\x00\x00\x00", -RED_ZONE); /* lea 128(%rsp),%rsp */
	STEP(writer, "\xff\x64\x24\x80", 0); /* jmp *-128(%rsp) */
}

/* Any instruction may turn out to be a target. The landing hides in a NOP from the one before. */
static void emit_landing(struct writer *writer)
{
	STEP(writer, "\x0f\x1f\x40", RED_ZONE + WORD); /* nopl 0x5c(%rax) */
	STEP(writer, "\x5c", -RED_ZONE - WORD); /* pop %rsp */
}

/* Hands the pushed branch and target to the guest, and replaces them by what that gives. */
static void emit_shim(struct writer *writer)
{
	struct emitter *emitter = writer->emitter;

	x86_frames_in_callee(&writer->frames, 0, false);
	EMIT(emitter, "\x55"); /* push %rbp */
	x86_frames_in_callee(&writer->frames, WORD, false);
	EMIT(emitter, "\x48\x89\xe5"); /* mov %rsp,%rbp */
	x86_frames_in_callee(&writer->frames, WORD, true);
	EMIT(emitter,
	     "\x50\x9f\x0f\x90\xc0\x50" /* push %rax; lahf; seto %al; push %rax */
	     "\x51\x52\x56\x57\x41\x50\x41\x51\x41\x52\x41\x53" /* push rcx rdx rsi rdi r8-r11 */
	     "\x48\x83\xe4\xf0" /* and $-16,%rsp */
	     "\x8b\x75\x10\x48\x8b\x55\x18" /* mov 16(%rbp),%esi; mov 24(%rbp),%rdx */
	     "\x48\x8d\x3d"); /* lea header(%rip),%rdi */
	x86_emit_displacement(emitter, writer->header_address);
	EMIT(emitter, "\xff\x15"); /* call *entry_point(%rip) */
	x86_emit_displacement(emitter, emitter_entry_point(emitter, PLAN_FOLLOW));
	EMIT(emitter,
	     "\x48\x89\x45\x18\x48\x89\x55\x10" /* mov %rax,24(%rbp); mov %rdx,16(%rbp) */
	     "\x48\x8d\x65\xb0" /* lea -80(%rbp),%rsp */
	     "\x41\x5b\x41\x5a\x41\x59\x41\x58\x5f\x5e\x5a\x59" /* pop r11-r8 rdi rsi rdx rcx */
	     "\x58\x04\x7f\x9e\x58\x5d"); /* pop %rax; add $127,%al; sahf; pop %rax; pop %rbp */
	x86_frames_in_callee(&writer->frames, 0, false);
	EMIT(emitter, "\xc3"); /* ret */
	x86_frames_pause(&writer->frames, true);
}

static void emit_start(struct writer *writer, const struct plan_blocks *header)
{
	writer->header_address = emitter_here(writer->emitter);
	emit_bytes(writer->emitter, header, sizeof(*header));
	writer->shim = emitter_here(writer->emitter);
	emit_shim(writer);
}

static void patch_call(struct emitter *emitter, uint64_t end, uint64_t target)
{
	uint8_t call[JUMP_SIZE] = { OPCODE_CALL };
	uint32_t displacement = (uint32_t)(target - end);

	memcpy(call + 1, &displacement, sizeof(displacement));
	emit_patch(emitter, end - sizeof(call), call, sizeof(call));
}

/*
 * A real call keeps the processor's predictions of returns in step, which a call of the very next
 * instruction would not. What it pushes is then corrected, which a shadow stack would not allow.
 */
static void feign_call(struct writer *writer, const struct x86_instruction *call)
{
	STEP(writer, "\xe8\x01\x00\x00\x00", WORD); /* call 1f */

	uint64_t pushed = emitter_here(writer->emitter);

	EMIT(writer->emitter, "\xcc"); /* int3 */
	STEP(writer, "\x48\x81\x04\x24", 0); /* 1: addq $difference,(%rsp) */
	emit_u32(writer->emitter, (uint32_t)(x86_end(call) - pushed));
}

/* Makes the call with the two bytes that it is sure of, and goes on here as its callee. */
static void emit_short_call(struct writer *writer, const struct x86_instruction *call)
{
	uint64_t place = x86_end(call) - SHORTEST_CALL;

	if (map_find(&writer->copy->feigned_calls, x86_end(call))) {
		feign_call(writer, call);
		return;
	}
	emit_patch(writer->emitter, place, "\xff\xd0", SHORTEST_CALL); /* call *%rax */
	STEP(writer, "\x48\x89\x44\x24\xe8", 0); /* mov %rax,-24(%rsp) */
	STEP(writer, "\x48\x8d\x05\x05\x00\x00\x00", 0); /* lea 1f(%rip),%rax */
	emit_jump(writer, place);
	writer->depth = WORD;
	STEP(writer, "\x48\x8b\x44\x24\xf0", 0); /* 1: mov -16(%rsp),%rax */
}

/* Counts a return from the call, if anything needs that. */
static void emit_return_count(struct writer *writer, const struct copied_function *function,
			      const struct x86_instruction *call, bool keeps_flags)
{
	uint64_t next = x86_end(call);
	bool ends_block = *marks_at(writer->copy, next) & MARK_BLOCK;

	if (ends_block || counts_returns(function))
		(keeps_flags ? emit_count : emit_increment)(
			writer, ends_block ? BRANCH_JUMP : BRANCH_RESUME, call, next);
}

/*
 * The call leads to the springboard's counter, and then to its own. The copy can make it in no
 * other way, though it has not come by the springboard. So it takes one off that counter first.
 */
static void emit_calling_springboard(struct writer *writer, const struct copied_function *function,
				     const struct x86_instruction *call, uint64_t springboard)
{
	uint8_t marks = *marks_at(writer->copy, springboard);
	struct x86_instruction earlier;
	uint64_t at = springboard - 1;

	if (!is_return_springboard(marks) || (marks & MARK_BLOCK) || counts_returns(function)) {
		STEP(writer, "\xf0\x48\xff\x0d", 0); /* lock decq counter(%rip) */
		emit_counter(writer->emitter, writer->next_counter);
	}
	emit_jump(writer, call->address);
	patch_call(writer->emitter, x86_end(call), emitter_here(writer->emitter));
	writer->depth = WORD;
	if (is_return_springboard(marks)) {
		while (!(*marks_at(writer->copy, at) & MARK_INSTRUCTION))
			at--;
		x86_sweep(writer->copy->sweeper, at, &earlier);
		emit_return_count(writer, function, &earlier, false);
	} else {
		emit_increment(writer, BRANCH_INFLOW, NULL, springboard);
	}
	emit_counted_jump(writer, BRANCH_CALL, call, x86_target(call));
}

/* A call is made from its old place, so that it pushes the same return address. */
static void emit_call(struct writer *writer, const struct copied_function *function,
		      const struct x86_instruction *call)
{
	const uint64_t *springboard = map_find(&writer->copy->calling_springboards, call->address);
	uint64_t end = x86_end(call);

	if (springboard) {
		emit_calling_springboard(writer, function, call, *springboard);
	} else if (call->flow == X86_FLOW_INDIRECT_CALL) {
		STEP(writer, "\x50",
		     WORD); /* push %rax, to keep the place of the return address clear */
		emit_lookup(writer, call);
		STEP(writer, "\x48\x8d\x64\x24\x18", -3 * WORD); /* lea 24(%rsp),%rsp */
		emit_short_call(writer, call);
		STEP(writer, "\xff\x64\x24\xf8", 0); /* jmp *-8(%rsp) */
	} else if (copy_is_free(writer->copy, end - JUMP_SIZE, JUMP_SIZE - SHORTEST_CALL) &&
		   !map_find(&writer->copy->feigned_calls, end)) {
		emit_count(writer, BRANCH_CALL, call, x86_target(call));
		patch_call(writer->emitter, end, address_in_copy(writer, x86_target(call)));
		emit_jump(writer, end - JUMP_SIZE);
	} else {
		emit_short_call(writer, call);
		emit_counted_jump(writer, BRANCH_CALL, call, x86_target(call));
	}
	writer->depth = 0;
}

static void emit_call_and_return(struct writer *writer, const struct copied_function *function,
				 const struct x86_instruction *call)
{
	uint64_t next = x86_end(call);
	uint8_t marks = *marks_at(writer->copy, next);
	bool is_dropped = *marks_at(writer->copy, call->address) & MARK_DROPPED;
	bool has_plain_springboard =
		is_return_springboard(marks) && !is_calling_springboard(writer->copy, next);

	/* One last byte had no room for a springboard, so the call is trusted to return there. */
	if ((marks & MARK_BLOCK) && next < function->code_end &&
	    !(marks & (MARK_SPRINGBOARD | MARK_ENTRANCE)))
		emit_count(writer, BRANCH_JUMP, call, next);
	if (!is_dropped)
		emit_call(writer, function, call);
	if (!has_plain_springboard && !(is_dropped && is_return_springboard(marks)))
		return;
	writer->original = next;
	if (has_plain_springboard)
		patch_springboard(writer, next);
	emit_return_count(writer, function, call, true);
}

static void emit_instruction(struct writer *writer, const struct copied_function *function,
			     const struct x86_instruction *instruction)
{
	uint64_t next = x86_end(instruction);

	switch (instruction->flow) {
	case X86_FLOW_CALL:
	case X86_FLOW_INDIRECT_CALL:
		emit_call_and_return(writer, function, instruction);
		return;
	case X86_FLOW_JUMP:
		emit_counted_jump(writer, BRANCH_JUMP, instruction, x86_target(instruction));
		return;
	case X86_FLOW_INDIRECT_JUMP:
		emit_indirect_jump(writer, function, instruction);
		return;
	case X86_FLOW_CONDITIONAL:
	case X86_FLOW_COUNTED:
		emit_conditional(writer, instruction);
		break;
	default:
		begin(writer, 0);
		x86_move(writer->emitter, instruction);
	}
	if (instruction->flow == X86_FLOW_STOP)
		return;
	writer->original = next;
	/* Padding that no code runs into is many a function's end, and is not worth a counter. */
	if (next == function->end && instruction->is_padding &&
	    instruction->address >= function->code_end)
		emit_jump(writer, next);
	else if (next == function->end)
		emit_counted_jump(writer, BRANCH_JUMP, instruction, next);
	else if (*marks_at(writer->copy, next) & MARK_BLOCK)
		emit_count(writer, BRANCH_JUMP, instruction, next);
}

static void emit_function(struct writer *writer, const struct copied_function *function)
{
	struct x86_instruction instruction;

	emit_inflows(writer, function);
	for (uint64_t at = function->address;
	     at < function->end && x86_sweep(writer->copy->sweeper, at, &instruction);
	     at = x86_end(&instruction)) {
		writer->original = at;
		if (function->needs_landings)
			emit_landing(writer);
		note_place(writer, at, false, function->needs_landings);
		emit_instruction(writer, function, &instruction);
		x86_frames_pause(&writer->frames, false);
	}
}

/* The module's own unwind rules know nothing of these. */
static void describe_islands(struct writer *writer)
{
	x86_frames_pause(&writer->frames, true);
	MAP_FOR_EACH (entry, &writer->copy->islands) {
		if (copy_can_describe_island(writer->copy, entry->value))
			x86_frames_add_island(writer->emitter, entry->value, entry->key);
	}
}

static void index_runs(struct block_copy *copy)
{
	uint64_t stretches = (copy->size.end - copy->size.start) / RUN_INDEX_STRETCH + 2;
	uint32_t run = 0;

	for (uint64_t i = 0; i < stretches; i++) {
		while (run + 1 < copy->runs.count &&
		       copy->runs.items[run + 1].original <= i * RUN_INDEX_STRETCH)
			run++;
		VEC_PUSH(&copy->run_index, run);
	}
}

static uint64_t size_of_runs(const struct block_copy *copy)
{
	return copy->runs.count * sizeof(struct blocks_run);
}

/* Empties the emitter's unwind table, and gives what that would have added to the code, at most. */
static uint64_t drain_table(struct writer *writer)
{
	struct unwind_table *table = &writer->emitter->unwind_table;
	uint64_t size =
		table->frames.count + table->ranges.count * sizeof(struct unwind_index_entry);

	table->frames.count = table->ranges.count = 0;
	return size;
}

void copy_measure(struct block_copy *copy)
{
	struct emitter scratch = { 0 };
	struct writer writer = new_writer(copy, &scratch);
	uint64_t table_size = sizeof(struct unwind_index) + 2 * sizeof(uint64_t);

	writer.is_measuring = true;
	VEC_PUSH(&copy->runs, { .is_in_place = true });
	emit_start(&writer, &(struct plan_blocks){ 0 });
	VEC_FOR_EACH (function, &copy->functions) {
		if (function->reason)
			continue;
		scratch.code_address = emitter_here(&scratch);
		scratch.code.count = scratch.patches.count = 0;
		function->first_counter = writer.next_counter;
		emit_function(&writer, function);
		function->counter_count = writer.next_counter - function->first_counter;
		note_place(&writer, function->end, true, false);
		if (!writer.frames.is_open)
			table_size += drain_table(&writer);
	}
	describe_islands(&writer);
	index_runs(copy);
	copy->size.counters = writer.next_counter;
	copy->runs_offset = (uint32_t)ALIGN_UP(emitter_here(&scratch), sizeof(struct blocks_run));
	copy->size.code_size = ALIGN_UP(emitter_here(&scratch), sizeof(struct blocks_run)) +
			       size_of_runs(copy) + table_size + drain_table(&writer);
	emitter_free(&scratch);
}

void copy_list_counters(struct block_copy *copy, const struct copied_function *function,
			counted_branch_vec *branches)
{
	struct emitter scratch = { 0 };
	struct writer writer = new_writer(copy, &scratch);

	writer.listing = branches;
	emit_function(&writer, function);
	emitter_free(&scratch);
}

void copy_emit(struct block_copy *copy, struct plan_blocks header, struct emitter *emitter)
{
	struct writer writer = new_writer(copy, emitter);

	header.code_offset = (int64_t)(copy->size.start - emitter->code_address);
	header.code_size = copy->size.end - copy->size.start;
	header.runs_offset = copy->runs_offset;
	header.run_count = (uint32_t)copy->runs.count;
	VEC_RESERVE(&emitter->code, copy->size.code_size);
	emit_start(&writer, &header);
	VEC_FOR_EACH (function, &copy->functions) {
		if (!function->reason)
			emit_function(&writer, function);
	}
	describe_islands(&writer);
	VEC_RESIZE(&emitter->code, header.runs_offset);
	emit_bytes(emitter, copy->runs.items, size_of_runs(copy));
}
