#include "arch/x86_64/blocks/calls.h"

#include "arch/x86_64/blocks/indirect.h"

static void patch_call(struct emitter *emitter, uint64_t end, size_t size, uint64_t target)
{
	uint8_t call[GOT_BRANCH_SIZE] = { 0x67, OPCODE_CALL }; /* addr32 call */
	uint32_t displacement = (uint32_t)(target - end);

	memcpy(call + 2, &displacement, sizeof(displacement));
	emit_patch(emitter, end - size, call + sizeof(call) - size, size);
}

/*
 * For a copy that may outlive the patches, and so cannot call from the old place. A real call keeps
 * the processor's predictions of returns in step, which a call of the very next instruction would
 * not. What it pushes is then corrected, so no process with a shadow stack may have this.
 */
static void feign_call(struct writer *writer, const struct x86_instruction *call)
{
	STEP(writer, "\xe8\x01\x00\x00\x00", WORD); /* call 1f */

	uint64_t pushed = emitter_here(writer->emitter);

	EMIT(writer->emitter, "\xcc"); /* int3 */
	STEP(writer, "\x48\x81\x04\x24", 0); /* 1: addq $difference,(%rsp) */
	emit_u32(writer->emitter, (uint32_t)(x86_end(call) - pushed));
}

static enum crowded_call crowding_of(const struct block_copy *copy,
				     const struct x86_instruction *call)
{
	const uint64_t *way = map_find(&copy->crowded_calls, x86_end(call));

	return way ? (enum crowded_call)(*way) : CALL_HAS_ROOM;
}

/* Makes the call with the two bytes that it is sure of, and goes on here as its callee. */
static void emit_short_call(struct writer *writer, const struct x86_instruction *call)
{
	uint64_t end = x86_end(call);
	bool overlaps = crowding_of(writer->copy, call) == CALL_OVERLAPS;
	uint64_t place = end - (overlaps ? OVERLAPPING_CALL : SHORTEST_CALL);

	if (writer->copy->may_lose_patches) {
		feign_call(writer, call);
		return;
	}
	STEP(writer, "\x48\x89\x44\x24\xe8", 0); /* mov %rax,-24(%rsp) */
	if (overlaps) {
		emit_patch(writer->emitter, place, "\xff\x90", SHORTEST_CALL); /* call *any(%rax) */
		STEP(writer, "\x48\x8d\x05\x19\x00\x00\x00", 0); /* lea 1f(%rip),%rax */
		STEP(writer, "\x48\x89\x44\x24\xe0", 0); /* mov %rax,-32(%rsp) */
		STEP_AT(writer, "\x48\x63\x05", place + SHORTEST_CALL); /* movslq any(%rip),%rax */
		STEP(writer, "\x48\xf7\xd0", 0); /* not %rax */
		STEP(writer, "\x48\x8d\x44\x04\xe1", 0); /* lea -31(%rsp,%rax),%rax */
	} else {
		emit_patch(writer->emitter, place, "\xff\xd0", SHORTEST_CALL); /* call *%rax */
		STEP(writer, "\x48\x8d\x05\x05\x00\x00\x00", 0); /* lea 1f(%rip),%rax */
	}
	emit_jump(writer, place);
	writer->depth = WORD;
	STEP(writer, "\x48\x8b\x44\x24\xf0", 0); /* 1: mov -16(%rsp),%rax */
}

/*
 * The call leads to the springboard's counter, and goes on here as its callee. The copy can make it
 * in no other way, though it has not come by the springboard. So it takes one off that counter
 * first.
 */
static void emit_calling_springboard(struct writer *writer, const struct x86_instruction *call,
				     uint64_t springboard)
{
	uint8_t marks = *marks_at(&writer->copy->map, springboard);
	struct x86_instruction earlier;
	uint64_t at = springboard - 1;

	emit_addition(writer, MODRM_DECREMENT);
	emit_jump(writer, call->address);
	patch_call(writer->emitter, x86_end(call), call->size, emitter_here(writer->emitter));
	writer->depth = WORD;
	emit_check(writer);
	if (is_return_springboard(marks)) {
		while (!(*marks_at(&writer->copy->map, at) & MARK_INSTRUCTION))
			at--;
		x86_sweep(writer->copy->sweeper, at, &earlier);
		emit_increment(writer, kind_of_return(&writer->copy->map, springboard), &earlier,
			       springboard);
	} else {
		emit_increment(writer, BRANCH_INFLOW, NULL, springboard);
	}
}

static void emit_indirect_call(struct writer *writer, const struct x86_instruction *call,
			       bool is_made)
{
	/* This keeps the place of the return address clear. */
	if (!is_made)
		STEP(writer, WIDE "\x50", WORD); /* push %rax */
	push_target(writer, call);

	struct probe probe = emit_probe(writer, call);

	if (is_made) {
		STEP(writer, "\x48\x8d\x64\x24\x08", -WORD); /* lea 8(%rsp),%rsp */
	} else {
		STEP(writer, "\x48\x8d\x64\x24\x10", -2 * WORD); /* lea 16(%rsp),%rsp */
		emit_short_call(writer, call);
	}
	STEP(writer, "\xff\x64\x24\xf8", 0); /* jmp *-8(%rsp) */
	emit_probe_miss(writer, call, &probe);
}

static void emit_call(struct writer *writer, const struct x86_instruction *call)
{
	const uint64_t *springboard = map_find(&writer->copy->calling_springboards, call->address);
	uint64_t end = x86_end(call);

	if (springboard)
		emit_calling_springboard(writer, call, *springboard);
	if (crowding_of(writer->copy, call) == CALL_STAYS) {
		emit_jump(writer, call->address);
	} else if (call->flow == X86_FLOW_INDIRECT_CALL) {
		emit_indirect_call(writer, call, springboard);
	} else if (!writer->copy->may_lose_patches &&
		   copy_is_free(writer->copy, end - JUMP_SIZE, JUMP_SIZE - SHORTEST_CALL)) {
		emit_count(writer, BRANCH_CALL, call, x86_target(call));
		patch_call(writer->emitter, end, JUMP_SIZE,
			   address_in_copy(writer, x86_target(call)));
		emit_jump(writer, end - JUMP_SIZE);
	} else {
		if (!springboard)
			emit_short_call(writer, call);
		emit_counted_jump(writer, BRANCH_CALL, call, x86_target(call));
	}
	writer->depth = 0;
}

/* A counted function that leaves only by returning has passed the check itself, in this thread. */
static bool may_return_in_other_thread(const struct block_copy *copy,
				       const struct x86_instruction *call)
{
	const struct counted_function *callee =
		call->flow == X86_FLOW_CALL ? block_map_function_at(&copy->map, x86_target(call)) :
					      NULL;

	return !callee || callee->reason || callee->has_other_exits;
}

void emit_call_and_return(struct writer *writer, const struct counted_function *function,
			  const struct x86_instruction *call)
{
	uint64_t next = x86_end(call);
	uint8_t marks = *marks_at(&writer->copy->map, next);
	bool is_dropped = *marks_at(&writer->copy->map, call->address) & MARK_DROPPED;
	bool has_plain_springboard =
		is_return_springboard(marks) && !is_calling_springboard(writer->copy, next);

	/* One last byte had no room for a springboard, so the call is trusted to return there. */
	if ((marks & MARK_BLOCK) && next < function->code_end &&
	    !(marks & (MARK_SPRINGBOARD | MARK_ENTRANCE)))
		emit_count(writer, BRANCH_JUMP, call, next);
	if (!is_dropped)
		emit_call(writer, call);
	if (!has_plain_springboard && !(is_dropped && is_return_springboard(marks)))
		return;
	writer->original = next;
	if (has_plain_springboard)
		patch_springboard(writer, next);
	emit_count_at(writer, kind_of_return(&writer->copy->map, next), call, next,
		      !is_dropped && may_return_in_other_thread(writer->copy, call));
}
