/*
 * Writes the copy:   | struct plan_blocks | shims | functions | runs | variant | unwind table |
 *
 * The code is written once to learn where everything lies, and again for each place that the area
 * gets; its size is the same each time.
 */
#include "arch/x86_64/blocks/calls.h"
#include "arch/x86_64/blocks/indirect.h"
#include "arch/x86_64/sites.h"
#include "arch/x86_64/system_calls.h"
#include "utils/protocol/plan_unwind.h"

#define PREFIX_WITHOUT_EFFECT 0x3e

static struct writer new_writer(struct block_copy *copy, struct emitter *emitter)
{
	return (struct writer){ copy, emitter, .frames = { emitter, .is_terse = true } };
}

static void writer_free(struct writer *writer)
{
	VEC_FREE(&writer->detours);
	VEC_FREE(&writer->lane_operands);
	VEC_FREE(&writer->locks);
	VEC_FREE(&writer->checks);
}

#define AUTO_WRITER __attribute__((cleanup(writer_free)))

/* While measuring: notes that `address` corresponds to what is written next, or to nothing. */
static void note_place(const struct writer *writer, uint64_t address, bool is_in_place,
		       bool has_landing)
{
	struct block_copy *copy = writer->copy;
	uint32_t place = (uint32_t)(address - copy->map.size.start);
	uint32_t offset = (uint32_t)emitter_here(writer->emitter);

	if (!writer->is_measuring ||
	    (blocks_translate(&VEC_LAST(&copy->runs), place) == (is_in_place ? 0 : offset) &&
	     !has_landing && !VEC_LAST(&copy->runs).has_landing))
		return;
	if ((uint32_t)VEC_LAST(&copy->runs).original == place)
		copy->runs.count--;
	VEC_PUSH(&copy->runs, { place, has_landing, offset, is_in_place });
}

static void emit_inflows(struct writer *writer, const struct counted_function *function)
{
	for (uint64_t at = function->address; at < function->end; at++) {
		uint8_t marks = *marks_at(&writer->copy->map, at);

		if ((marks & MARK_SPRINGBOARD) && !is_return_springboard(marks) &&
		    !is_calling_springboard(writer->copy, at)) {
			writer->original = at;
			patch_springboard(writer, at);
			emit_count_at(writer, BRANCH_INFLOW, NULL, at, true);
			emit_jump(writer, address_in_copy(writer, at));
			x86_frames_pause(&writer->frames, false);
		}
	}
}

static void start_detour(struct writer *writer, const struct x86_instruction *branch)
{
	begin(writer, 0);
	emit_bytes(writer->emitter, (uint8_t[]){ 0x0f, 0x80 | x86_condition(branch), 0, 0, 0, 0 },
		   6);
	VEC_PUSH(&writer->detours, { *branch, writer->emitter->code.count });
	*map_at(&writer->detour_to, x86_target(branch)) = writer->detours.count;
}

/* Writes its counter here. The caller leads on to the target. */
static void end_detour(struct writer *writer, struct detour *detour)
{
	uint32_t distance = (uint32_t)(writer->emitter->code.count - detour->end);

	memcpy(writer->emitter->code.items + detour->end - sizeof(distance), &distance,
	       sizeof(distance));
	detour->end = 0;
	writer->original = detour->branch.address;
	emit_count(writer, BRANCH_JUMP, &detour->branch, x86_target(&detour->branch));
}

/* Each side takes as few jumps as it can: a loop is likely to go on, and any other to fall through.
 */
static void emit_conditional(struct writer *writer, const struct x86_instruction *branch)
{
	uint8_t opcode = 0x70 | (x86_condition(branch) ^ 1);

	if (branch->flow == X86_FLOW_CONDITIONAL && branch->displacement >= 0) {
		start_detour(writer, branch);
		return;
	}
	if (branch->flow == X86_FLOW_COUNTED) {
		begin(writer, 0);
		emit_bytes(writer->emitter, branch->bytes, branch->size - 1U);
		EMIT(writer->emitter, "\x02"); /* taken: 1f; jmp 2f; 1: */
		opcode = OPCODE_SHORT_JUMP;
	}

	size_t skip_end = STEP_SKIP(writer, opcode);

	emit_counted_jump(writer, BRANCH_JUMP, branch, x86_target(branch));
	x86_end_skip(writer->emitter, skip_end);
}

static void emit_owner_check(struct writer *writer, uint64_t owner)
{
	struct emitter *emitter = writer->emitter;

	x86_frames_in_callee(&writer->frames, 0, false);
	EMIT(emitter, WIDE "\x50"); /* push %rax */
	x86_frames_in_callee(&writer->frames, WORD, false);
	EMIT(emitter, "\x64\x48\x8b\x04\x25\x00\x00\x00\x00" /* mov %fs:0,%rax */
		      "\x48\x3b\x05"); /* cmp owner(%rip),%rax */
	x86_emit_displacement(emitter, owner);
	EMIT(emitter, WIDE "\x58"); /* pop %rax */
	x86_frames_in_callee(&writer->frames, 0, false);
	EMIT(emitter, "\x75\x01\xc3" WIDE "\x50"); /* jne 1f; ret; 1: push %rax */
	x86_frames_in_callee(&writer->frames, WORD, false);
	EMIT(emitter, "\x68"); /* push $BLOCKS_STRANGER */
	emit_u32(emitter, BLOCKS_STRANGER);
	x86_frames_in_callee(&writer->frames, 2 * WORD, false);
	VEC_PUSH(&emitter->code, OPCODE_CALL);
	x86_emit_displacement(emitter, writer->shim);
	EMIT(emitter, "\x48\x8d\x64\x24\x10"); /* lea 16(%rsp),%rsp */
	x86_frames_in_callee(&writer->frames, 0, false);
	EMIT(emitter, "\xc3\xcc"); /* ret */
}

static void emit_start(struct writer *writer, const struct plan_blocks *header)
{
	writer->header_address = emitter_here(writer->emitter);
	writer->lane_address = writer->header_address - header->lane_distance;
	emit_bytes(writer->emitter, header, sizeof(*header));
	writer->shim = emitter_here(writer->emitter);
	emit_shim(writer);
	writer->owner_check = emitter_here(writer->emitter);
	emit_owner_check(writer, writer->header_address - blocks_owner_distance(header));
	x86_frames_pause(&writer->frames, true);
}

static bool is_target(const struct block_copy *copy, uint64_t address)
{
	return *marks_at(&copy->map, address) & (MARK_BLOCK | MARK_LABEL);
}

static bool step_back(void *context, uint64_t address, struct earlier_instruction *out)
{
	struct block_copy *copy = context;
	struct x86_instruction before;

	return !(*marks_at(&copy->map, address) & MARK_ENTRANCE) &&
	       x86_sweep(copy->sweeper, copy_instruction_before(copy, address), &before) &&
	       x86_describe_earlier(x86_sweeper_decoder(copy->sweeper), &before,
				    !is_target(copy, address), out);
}

static bool needs_system_call_hook(struct block_copy *copy,
				   const struct x86_instruction *instruction)
{
	struct number_search search = x86_number_search;

	search.step_back = step_back;
	return x86_is_system_call(instruction) &&
	       wants_hook(forecast_system_call(&search, copy, instruction->address),
			  is_target(copy, instruction->address));
}

/* The copy has no shims, and this hook does not ask for the stack pointer. */
static void emit_system_call_hook(struct writer *writer)
{
	STEP(writer, "\x48\x8d\x64\x24\x80", RED_ZONE); /* lea -128(%rsp),%rsp */
	STEP(writer, WIDE "\x9c", WORD); /* pushf */
	STEP(writer, WIDE "\x50", WORD); /* push %rax */
	STEP_AT(writer, "\xff\x15", emitter_entry_point(writer->emitter, PLAN_SYSTEM_CALL));
	STEP(writer, WIDE "\x58", -WORD); /* pop %rax */
	STEP(writer, WIDE "\x9d", -WORD); /* popf */
	STEP(writer, "\x48\x8d\xa4\x24\x80\x00\x00\x00", -RED_ZONE); /* lea 128(%rsp),%rsp */
}

static void emit_instruction(struct writer *writer, const struct counted_function *function,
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
		(function->needs_landings ? emit_jump_to_landing : emit_indirect_jump)(writer,
										       instruction);
		return;
	case X86_FLOW_CONDITIONAL:
	case X86_FLOW_COUNTED:
		emit_conditional(writer, instruction);
		break;
	default:
		if (needs_system_call_hook(writer->copy, instruction))
			emit_system_call_hook(writer);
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
	else if (*marks_at(&writer->copy->map, next) & MARK_BLOCK)
		emit_count(writer, BRANCH_JUMP, instruction, next);
}

static void emit_function(struct writer *writer, const struct counted_function *function)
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

		const uint64_t *detour =
			x86_ends_flow(&instruction) && x86_end(&instruction) < function->end ?
				map_find(&writer->detour_to, x86_end(&instruction)) :
				NULL;

		/* Nothing else runs into the next instruction, so a detour to it can. */
		if (detour && (instruction.flow != X86_FLOW_STOP || x86_is_return(&instruction)))
			end_detour(writer, &writer->detours.items[*detour - 1]);
		x86_frames_pause(&writer->frames, false);
	}
	VEC_FOR_EACH (detour, &writer->detours) {
		if (!detour->end)
			continue;
		end_detour(writer, detour);
		emit_jump(writer, address_in_copy(writer, x86_target(&detour->branch)));
		x86_frames_pause(&writer->frames, false);
	}
	writer->detours.count = 0;
	map_free(&writer->detour_to);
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
	uint64_t stretches = (copy->map.size.end - copy->map.size.start) / RUN_INDEX_STRETCH + 2;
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

static uint32_t size_of_variant(const struct block_copy *copy)
{
	return ALIGN_UP(copy->runs_offset, BLOCKS_VARIANT_PAGE);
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
	AUTO_WRITER struct writer writer = new_writer(copy, &scratch);
	uint64_t table_size = sizeof(struct unwind_index) + 2 * sizeof(uint64_t);

	writer.is_measuring = true;
	VEC_PUSH(&copy->runs, { .is_in_place = true });
	emit_start(&writer, &(struct plan_blocks){ 0 });
	VEC_FOR_EACH (function, &copy->map.functions) {
		if (function->reason)
			continue;
		scratch.code_address = emitter_here(&scratch);
		scratch.code.count = scratch.patches.count = 0;
		writer.lane_operands.count = writer.locks.count = writer.checks.count = 0;
		function->first_counter = writer.next_counter;
		emit_function(&writer, function);
		function->counter_count = writer.next_counter - function->first_counter;
		note_place(&writer, function->end, true, false);
		if (!writer.frames.is_open)
			table_size += drain_table(&writer);
	}
	describe_islands(&writer);
	index_runs(copy);
	copy->map.size.counters = writer.next_counter;
	copy->runs_offset = (uint32_t)ALIGN_UP(emitter_here(&scratch), sizeof(struct blocks_run));
	table_size += drain_table(&writer);

	uint64_t end =
		ALIGN_UP(emitter_here(&scratch), sizeof(struct blocks_run)) + size_of_runs(copy);
	uint64_t variant_offset = ALIGN_UP(end, BLOCKS_VARIANT_PAGE);

	/* A running thread that is moved into the copy would come past the checks. */
	if (!copy->makes_system_calls && !copy->may_lose_patches &&
	    variant_offset + size_of_variant(copy) + table_size <= X86_THUNK_REACH) {
		copy->variant_offset = (uint32_t)variant_offset;
		copy->map.size.has_variant = true;
		end = variant_offset + size_of_variant(copy);
	}
	copy->map.size.code_size = end + table_size;
	emitter_free(&scratch);
}

static void add_to_displacement(uint8_t *end, int64_t change)
{
	int32_t displacement = (int32_t)(x86_read_i32(end - sizeof(displacement)) + change);

	memcpy(end - sizeof(displacement), &displacement, sizeof(displacement));
}

/* It will be mapped in the place of the code that it is a copy of. */
static void emit_variant(const struct writer *writer, struct plan_blocks header)
{
	byte_vec *code = &writer->emitter->code;

	VEC_RESIZE(code, (size_t)header.variant_offset + header.variant_size);

	uint8_t *variant =
		memcpy(code->items + header.variant_offset, code->items, header.variant_size);

	header.is_alone = true;
	header.lane_distance += header.lane_size;
	memcpy(variant, &header, sizeof(header));
	VEC_FOR_EACH (at, &writer->locks)
		variant[*at] = PREFIX_WITHOUT_EFFECT;
	VEC_FOR_EACH (end, &writer->lane_operands)
		add_to_displacement(variant + *end, -(int64_t)header.lane_size);
	VEC_FOR_EACH (at, &writer->checks) {
		int32_t distance =
			(int32_t)(writer->owner_check - writer->header_address - *at - JUMP_SIZE);

		variant[*at] = OPCODE_CALL;
		memcpy(variant + *at + 1, &distance, sizeof(distance));
	}
}

void copy_list_counters(struct block_copy *copy, const struct counted_function *function,
			counted_branch_vec *branches)
{
	struct emitter scratch = { 0 };
	AUTO_WRITER struct writer writer = new_writer(copy, &scratch);

	writer.listing = branches;
	emit_function(&writer, function);
	emitter_free(&scratch);
}

void copy_emit(struct block_copy *copy, struct plan_blocks header, struct emitter *emitter)
{
	AUTO_WRITER struct writer writer = new_writer(copy, emitter);

	header.code_offset = (int64_t)(copy->map.size.start - emitter->code_address);
	header.code_size = copy->map.size.end - copy->map.size.start;
	header.runs_offset = copy->runs_offset;
	header.run_count = (uint32_t)copy->runs.count;
	header.makes_system_calls = copy->makes_system_calls;
	header.variant_offset = copy->variant_offset;
	header.variant_size = copy->variant_offset ? size_of_variant(copy) : 0;
	VEC_RESERVE(&emitter->code, copy->map.size.code_size);
	emit_start(&writer, &header);
	VEC_FOR_EACH (function, &copy->map.functions) {
		if (!function->reason)
			emit_function(&writer, function);
	}
	describe_islands(&writer);
	VEC_RESIZE(&emitter->code, header.runs_offset);
	emit_bytes(emitter, copy->runs.items, size_of_runs(copy));
	if (header.variant_size)
		emit_variant(&writer, header);
}
