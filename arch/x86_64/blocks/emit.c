/*
 * Writes the copy:   | struct plan_blocks | two shims | the functions | the runs |
 *
 * Every jump, call and fall-through adds to its own counter before it is taken, so a block that
 * starts to run has been counted, however the process ends. The code is written once to learn where
 * everything lies, and again for each place that the area gets; its size is the same each time.
 */
#include "arch/x86_64/blocks/copy.h"

#include "arch/x86_64/relocate.h"

#define RUN_INDEX_STRETCH 256
#define RED_ZONE 128
#define CONTEXT_PC_OFFSET 168 /* uc_mcontext.gregs[REG_RIP] */
#define MODRM_OPERATION_PUSH 0x30

/* The call that ends at the old return address of an indirect one: call *-24(%rsp). */
static const uint8_t call_in_place[] = { 0xff, 0x54, 0x24, 0xe8 };
/* The same, as x86_move() takes it, which pushes the return address first: call *-16(%rsp). */
static const uint8_t call_after_push[] = { 0xff, 0x54, 0x24, 0xf0 };

struct writer {
	struct block_copy *copy;
	struct emitter *emitter;
	uint64_t header_address;
	uint64_t call_shim;
	uint64_t jump_shim;
	uint32_t next_counter;
	bool is_measuring; /* the runs are being made, so branches lead nowhere yet */
	counted_branch_vec *listing; /* or NULL */
};

static uint64_t address_in_copy(const struct writer *writer, uint64_t address)
{
	const struct block_copy *copy = writer->copy;

	if (writer->is_measuring || !copy_spans(copy, address))
		return address;

	uint32_t place = (uint32_t)(address - copy->size.start);
	const uint32_t *index = &copy->run_index.items[place / RUN_INDEX_STRETCH];
	uint32_t offset =
		blocks_translate(copy->runs.items + index[0], index[1] - index[0] + 1, place);

	return offset ? writer->header_address + offset : address;
}

/* While measuring: notes that `address` corresponds to what is written next, or to nothing. */
static void note_place(const struct writer *writer, uint64_t address, bool is_in_place)
{
	struct block_copy *copy = writer->copy;
	uint32_t place = (uint32_t)(address - copy->size.start);
	uint32_t offset = (uint32_t)emitter_here(writer->emitter);

	if (!writer->is_measuring ||
	    blocks_translate(&VEC_LAST(&copy->runs), 1, place) == (is_in_place ? 0 : offset))
		return;
	if (VEC_LAST(&copy->runs).original == place)
		copy->runs.count--;
	VEC_PUSH(&copy->runs, { place, offset, is_in_place });
}

static void emit_count(struct writer *writer, enum branch_kind kind,
		       const struct x86_instruction *from, uint64_t to)
{
	struct emitter *emitter = writer->emitter;
	uint64_t counters = emitter->data_address + PLAN_ALIGN + sizeof(struct blocks_lane);
	bool saves_flags = kind != BRANCH_CALL && x86_flags_are_live(writer->copy->sweeper, to);

	if (writer->listing)
		VEC_PUSH(writer->listing,
			 { to, from ? from->address : 0, 0, kind, from ? from->size : 0 });
	if (saves_flags) /* lea -128(%rsp),%rsp; push %rax; lahf; seto %al */
		EMIT(emitter, "\x48\x8d\x64\x24\x80\x50\x9f\x0f\x90\xc0");
	EMIT(emitter, "\xf0\x48\xff\x05"); /* lock incq counter(%rip) */
	x86_emit_displacement(emitter, counters + writer->next_counter++ * sizeof(uint64_t));
	if (saves_flags) /* add $127,%al; sahf; pop %rax; lea 128(%rsp),%rsp */
		EMIT(emitter, "\x04\x7f\x9e\x58\x48\x8d\xa4\x24\x80\x00\x00\x00");
}

static void emit_counted_jump(struct writer *writer, enum branch_kind kind,
			      const struct x86_instruction *from, uint64_t to)
{
	emit_count(writer, kind, from, to);
	x86_emit_jump(writer->emitter, address_in_copy(writer, to));
}

static void patch_door(struct writer *writer, uint64_t address)
{
	const uint64_t *hop = map_find(&writer->copy->hops, address);

	x86_patch_jump(writer->emitter, address, hop ? *hop : 0, emitter_here(writer->emitter));
}

static void emit_arrivals(struct writer *writer, const struct copied_function *function)
{
	for (uint64_t at = function->address; at < function->end; at++) {
		uint8_t marks = *marks_at(writer->copy, at);

		if ((marks & MARK_DOOR) && !is_return_door(marks)) {
			patch_door(writer, at);
			emit_counted_jump(writer, BRANCH_ARRIVAL, NULL, at);
		}
	}
}

/* A short branch skips the taken side, so nothing here depends on what is written later. */
static void emit_conditional(struct writer *writer, const struct x86_instruction *branch)
{
	struct emitter *emitter = writer->emitter;

	if (branch->flow == X86_FLOW_COUNTED) {
		emit_bytes(emitter, branch->bytes, branch->size - 1U);
		EMIT(emitter, "\x02\xeb\x00"); /* taken: 1f; jmp 2f; 1: */
	} else {
		uint8_t condition = branch->bytes[branch->modrm_offset - 1] & 0xf;

		emit_bytes(emitter, (uint8_t[]){ 0x70 | (condition ^ 1), 0 }, SHORT_JUMP_SIZE);
	}

	size_t start = emitter->code.count;

	emit_counted_jump(writer, BRANCH_JUMP, branch, x86_target(branch));
	emitter->code.items[start - 1] = (uint8_t)(emitter->code.count - start);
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

static void emit_lookup(struct writer *writer, const struct x86_instruction *branch)
{
	struct emitter *emitter = writer->emitter;

	if (x86_is_call(branch)) {
		/* First, so that a bad operand faults with the stack as the call had it. */
		emit_push_of_target(emitter, branch, 0);
		/* push (%rsp), twice, to keep the target clear of the return address */
		EMIT(emitter, "\xff\x34\x24\xff\x34\x24");
	} else {
		EMIT(emitter, "\x48\x8d\x64\x24\x80"); /* lea -128(%rsp),%rsp */
		note_place(writer, branch->address + 1, true);
		emit_push_of_target(emitter, branch, RED_ZONE);
	}
	EMIT(emitter, "\x68"); /* push $from */
	emit_u32(emitter, (uint32_t)(branch->address - writer->copy->size.start));
	VEC_PUSH(&emitter->code, OPCODE_CALL);
	x86_emit_displacement(emitter, x86_is_call(branch) ? writer->call_shim : writer->jump_shim);
	writer->copy->size.indirect_branches += writer->is_measuring;
}

/* Hands the pushed branch and target to the guest, and replaces the target by what that gives. */
static void emit_shim(struct writer *writer)
{
	struct emitter *emitter = writer->emitter;

	EMIT(emitter,
	     "\x50\x9f\x0f\x90\xc0\x50" /* push %rax; lahf; seto %al; push %rax */
	     "\x51\x52\x56\x57\x41\x50\x41\x51\x41\x52\x41\x53" /* push rcx rdx rsi rdi r8-r11 */
	     "\x55\x48\x89\xe5\x48\x83\xe4\xf0" /* push %rbp; mov %rsp,%rbp; and $-16,%rsp */
	     "\x8b\x75\x60\x48\x8b\x55\x68" /* mov 96(%rbp),%esi; mov 104(%rbp),%rdx */
	     "\x48\x8d\x3d"); /* lea header(%rip),%rdi */
	x86_emit_displacement(emitter, writer->header_address);
	EMIT(emitter, "\xff\x15"); /* call *entry_point(%rip) */
	x86_emit_displacement(emitter, emitter_entry_point(emitter, PLAN_FOLLOW));
	EMIT(emitter,
	     "\x48\x89\x45\x68\xc9" /* mov %rax,104(%rbp); leave */
	     "\x41\x5b\x41\x5a\x41\x59\x41\x58\x5f\x5e\x5a\x59" /* pop r11-r8 rdi rsi rdx rcx */
	     "\x58\x04\x7f\x9e\x58"); /* pop %rax; add $127,%al; sahf; pop %rax */
}

static void emit_start(struct writer *writer, const struct plan_blocks *header)
{
	struct emitter *emitter = writer->emitter;

	writer->header_address = emitter_here(emitter);
	emit_bytes(emitter, header, sizeof(*header));
	writer->call_shim = emitter_here(emitter);
	emit_shim(writer);
	EMIT(emitter, "\xc2\x20\x00"); /* ret $32, which leaves the target at -24(%rsp) */
	/* Only a return can jump and step back over the red zone at once, safe from signals. */
	writer->jump_shim = emitter_here(emitter);
	emit_shim(writer);
	EMIT(emitter, "\x48\x8d\x64\x24\x10\xc2\x80\x00"); /* lea 16(%rsp),%rsp; ret $128 */
}

/* Where there is room, the call is made from its old place, so that its return is predicted. */
static void emit_call(struct writer *writer, const struct x86_instruction *call)
{
	struct x86_instruction made = *call;
	uint8_t direct[JUMP_SIZE] = { OPCODE_CALL };
	const uint8_t *bytes = direct;
	size_t size = sizeof(direct);

	if (call->flow == X86_FLOW_CALL) {
		emit_count(writer, BRANCH_CALL, call, x86_target(call));
		made.displacement =
			(int32_t)(address_in_copy(writer, x86_target(call)) - x86_end(call));
		memcpy(direct + 1, &made.displacement, sizeof(made.displacement));
	} else {
		emit_lookup(writer, call);
		bytes = call_in_place;
		size = sizeof(call_in_place);
		made = (struct x86_instruction){ x86_end(call) - size, call_after_push,
						 .size = size, .flow = X86_FLOW_INDIRECT_CALL,
						 .modrm_offset = 1 };
	}
	if (copy_is_free(writer->copy, x86_end(call) - size, size)) {
		emit_patch(writer->emitter, x86_end(call) - size, bytes, size);
		x86_emit_jump(writer->emitter, x86_end(call) - size);
	} else {
		x86_move(writer->emitter, &made);
	}
}

static void emit_call_and_return(struct writer *writer, const struct copied_function *function,
				 const struct x86_instruction *call)
{
	uint64_t next = x86_end(call);
	uint8_t marks = *marks_at(writer->copy, next);
	bool ends_block = marks & MARK_BLOCK;

	/* One last byte had no room for a door, so the call is trusted to return there. */
	if (ends_block && next < function->code_end && !(marks & (MARK_DOOR | MARK_ENTRANCE)))
		emit_count(writer, BRANCH_JUMP, call, next);
	if (!(*marks_at(writer->copy, call->address) & MARK_DROPPED))
		emit_call(writer, call);
	if (!is_return_door(marks))
		return;
	patch_door(writer, next);
	if (ends_block)
		emit_count(writer, BRANCH_JUMP, call, next);
	else if (counts_returns(function))
		emit_count(writer, BRANCH_RESUME, call, next);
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
		emit_lookup(writer, instruction);
		return;
	case X86_FLOW_CONDITIONAL:
	case X86_FLOW_COUNTED:
		emit_conditional(writer, instruction);
		break;
	default:
		x86_move(writer->emitter, instruction);
	}
	if (instruction->flow == X86_FLOW_STOP)
		return;
	/* Padding that no code runs into is many a function's end, and is not worth a counter. */
	if (next == function->end && instruction->is_padding &&
	    instruction->address >= function->code_end)
		x86_emit_jump(writer->emitter, next);
	else if (next == function->end)
		emit_counted_jump(writer, BRANCH_JUMP, instruction, next);
	else if (*marks_at(writer->copy, next) & MARK_BLOCK)
		emit_count(writer, BRANCH_JUMP, instruction, next);
}

static void emit_function(struct writer *writer, const struct copied_function *function)
{
	struct x86_instruction instruction;

	emit_arrivals(writer, function);
	for (uint64_t at = function->address;
	     at < function->end && x86_sweep(writer->copy->sweeper, at, &instruction);
	     at = x86_end(&instruction)) {
		note_place(writer, at, false);
		emit_instruction(writer, function, &instruction);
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

void copy_measure(struct block_copy *copy)
{
	struct emitter scratch = { 0 };
	struct writer writer = { copy, &scratch, .is_measuring = true };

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
		note_place(&writer, function->end, true);
	}
	index_runs(copy);
	copy->size.counters = writer.next_counter;
	copy->size.code_size =
		ALIGN_UP(emitter_here(&scratch), sizeof(struct blocks_run)) + size_of_runs(copy);
	emitter_free(&scratch);
}

void copy_list_counters(struct block_copy *copy, const struct copied_function *function,
			counted_branch_vec *branches)
{
	struct emitter scratch = { 0 };
	struct writer writer = { copy, &scratch, .listing = branches };

	emit_function(&writer, function);
	emitter_free(&scratch);
}

void block_copy_emit(struct block_copy *copy, struct plan_blocks header, struct emitter *emitter)
{
	struct writer writer = { .copy = copy, .emitter = emitter };

	header.code_offset = (int64_t)(copy->size.start - emitter->code_address);
	header.code_size = copy->size.end - copy->size.start;
	header.runs_offset = (uint32_t)(copy->size.code_size - size_of_runs(copy));
	header.context_pc_offset = CONTEXT_PC_OFFSET;
	header.run_count = (uint32_t)copy->runs.count;
	VEC_RESERVE(&emitter->code, copy->size.code_size);
	emit_start(&writer, &header);
	VEC_FOR_EACH (function, &copy->functions) {
		if (!function->reason)
			emit_function(&writer, function);
	}
	VEC_RESIZE(&emitter->code, header.runs_offset);
	emit_bytes(emitter, copy->runs.items, size_of_runs(copy));
}
