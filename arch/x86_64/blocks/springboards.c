/*
 * Fits the springboards into the dead code. A springboard is a jump of five bytes, or else one of
 * two bytes to an island nearby. A function that lacks room stays in place, and then so do those
 * that are tied to it.
 */
#include "arch/x86_64/blocks/copy.h"

#include "utils/base/by_address.h"

bool copy_is_free(const struct block_copy *copy, uint64_t address, size_t size)
{
	for (uint64_t at = address; at < address + size; at++) {
		if (!block_map_spans(&copy->map, at) || !(*marks_at(&copy->map, at) & MARK_FREE))
			return false;
	}
	return true;
}

bool copy_can_describe_island(const struct block_copy *copy, uint64_t island)
{
	return !(*marks_at(&copy->map, island) & MARK_INSTRUCTION) ||
	       island >= block_map_function_at(&copy->map, island)->code_end;
}

static void occupy(struct block_copy *copy, uint64_t address, size_t size)
{
	for (uint64_t at = address; at < address + size; at++)
		*marks_at(&copy->map, at) &= (uint8_t)~MARK_FREE;
}

static void open_springboard(struct block_copy *copy, uint64_t address, size_t size)
{
	occupy(copy, address, size);
	*marks_at(&copy->map, address) |= MARK_SPRINGBOARD;
}

static void spread_over_ties(struct block_copy *copy)
{
	struct counted_function *functions = copy->map.functions.items;
	AUTO_VEC u64_vec left = { 0 };

	for (size_t i = 0; i < copy->map.functions.count; i++) {
		if (functions[i].reason)
			VEC_PUSH(&left, i);
	}
	while (left.count) {
		uint64_t index = VEC_POP(&left);

		for (size_t i = COUNT_UP_TO(&copy->ties, index);
		     i-- > 0 && copy->ties.items[i].function == index;) {
			struct counted_function *other = &functions[copy->ties.items[i].other];

			if (other->reason)
				continue;
			other->reason =
				functions[index].reason == SKIP_UNASKED ? SKIP_UNASKED : SKIP_TIED;
			VEC_PUSH(&left, copy->ties.items[i].other);
		}
	}
}

static void clear_springboards(struct block_copy *copy, const struct counted_function *function)
{
	uint8_t freedom = function->reason ? 0 : MARK_FREE;

	for (uint64_t at = function->address; at < function->end; at++)
		*marks_at(&copy->map, at) =
			(*marks_at(&copy->map, at) & (uint8_t) ~(MARK_SPRINGBOARD | MARK_FREE)) |
			freedom;
}

/* The springboards that need an island, by the room that they have. */
struct small_springboards {
	u64_vec of_two_bytes;
	u64_vec of_one_byte;
};

/* One that is to be made from its old place. */
static bool ends_call(const struct block_copy *copy, uint64_t address)
{
	return !copy->may_lose_patches && (*marks_at(&copy->map, address) & MARK_RETURN) &&
	       !(*marks_at(&copy->map, copy_instruction_before(copy, address)) & MARK_DROPPED);
}

/* For a springboard that has only the bytes up to the end of a call. */
static bool open_calling_springboard(struct block_copy *copy, uint64_t springboard, uint64_t end)
{
	uint64_t call = copy_instruction_before(copy, end);
	struct x86_instruction first;

	if (end - springboard >= JUMP_SIZE + SHORTEST_CALL || end - call < JUMP_SIZE ||
	    !copy_is_free(copy, springboard, end - springboard) ||
	    (call > springboard &&
	     ((*marks_at(&copy->map, call) & MARK_BLOCK) ||
	      !x86_sweep(copy->sweeper, springboard, &first) || first.flow != X86_FLOW_NEXT)))
		return false;
	open_springboard(copy, springboard, end - springboard);
	*map_at(&copy->calling_springboards, call) = springboard;
	return true;
}

static bool have_same_frame(const struct elf_frames *frames, uint64_t first, uint64_t second)
{
	const struct elf_frame *frame_a = elf_frames_at(frames, first),
			       *frame_b = elf_frames_at(frames, second);

	if (!frame_a || !frame_b)
		return !frame_b;

	struct elf_frame_row a = elf_frame_row_of(frames, frame_a, first),
			     b = elf_frame_row_of(frames, frame_b, second);

	return a.cfa_rule == CFA_REGISTER && b.cfa_rule == CFA_REGISTER &&
	       a.cfa_register == b.cfa_register && a.cfa_offset == b.cfa_offset;
}

/* Takes the bytes that the call before `end` is sure of. The springboard needs two of its own. */
static bool place_call(struct block_copy *copy, const struct counted_function *function,
		       uint64_t springboard, uint64_t end)
{
	uint64_t place = end - SHORTEST_CALL;

	if (place < springboard + SHORT_JUMP_SIZE || !copy_is_free(copy, place, SHORTEST_CALL)) {
		place = end - OVERLAPPING_CALL;
		if (end - function->address < OVERLAPPING_CALL ||
		    !copy_is_free(copy, place, SHORTEST_CALL) ||
		    !have_same_frame(copy->map.code.frames, place, end - 1))
			return false;
		*map_at(&copy->crowded_calls, end) = CALL_OVERLAPS;
	}
	occupy(copy, place, SHORTEST_CALL);
	return true;
}

/* A function that calls in its first three bytes does without a springboard at its start. */
static bool leave_first_call(struct block_copy *copy, const struct counted_function *function,
			     uint64_t end)
{
	uint64_t size = end - function->address;

	if (size >= SHORT_JUMP_SIZE + SHORTEST_CALL || !copy_is_free(copy, function->address, size))
		return false;
	occupy(copy, function->address, size);
	*map_at(&copy->crowded_calls, end) = CALL_STAYS;
	return true;
}

/* From the end, so that the room up to the next springboard is known. False if a call has none
 * left. */
static bool open_needed_springboards(struct block_copy *copy, struct counted_function *function,
				     struct small_springboards *small)
{
	/*
	 * With no indirect jump here, a label is reached some other way, as by a retpoline. Only
	 * relocations say for certain what is a label, so a guess counts only where there is one.
	 */
	bool needs_labels = (copy->map.code.file->type == ET_DYN && !function->has_indirect_jump &&
			     !function->is_fragment) ||
			    copy->has_retpolines;
	uint8_t needed = MARK_ENTRANCE | MARK_RETURN | (needs_labels ? MARK_LABEL : 0);
	uint64_t next = function->end;

	for (uint64_t at = function->end; at-- > function->address;) {
		if (!(*marks_at(&copy->map, at) & needed))
			continue;

		uint64_t end = next, room = 0;

		next = at;
		if (ends_call(copy, end) && (open_calling_springboard(copy, at, end) ||
					     leave_first_call(copy, function, end)))
			continue;
		if (ends_call(copy, end) && !place_call(copy, function, at, end))
			return false;
		while (at + room < end && (room < JUMP_SIZE || at >= function->code_end) &&
		       copy_is_free(copy, at + room, 1))
			room++;
		if (!room)
			return false;
		if (at >= function->code_end) {
			/* After a last call, the padding leads on as it did. */
			occupy(copy, at, room);
		} else if (room >= JUMP_SIZE) {
			open_springboard(copy, at, JUMP_SIZE);
		} else if (room >= SHORT_JUMP_SIZE) {
			open_springboard(copy, at, SHORT_JUMP_SIZE);
			*map_at(&copy->islands, at) = 0;
			VEC_PUSH(&small->of_two_bytes, at);
		} else {
			occupy(copy, at, 1);
			VEC_PUSH(&small->of_one_byte, at);
			function->has_other_exits = true;
		}
	}
	return true;
}

/* Only an island that has no choice makes do with the module's rules. */
static bool take_island(struct block_copy *copy, uint64_t springboard, int distance,
			bool has_choice)
{
	uint64_t island = springboard + SHORT_JUMP_SIZE + (uint64_t)(int64_t)distance;

	if (!copy_is_free(copy, island, JUMP_SIZE) ||
	    (!copy_can_describe_island(copy, island) &&
	     (has_choice || !have_same_frame(copy->map.code.frames, island, springboard))))
		return false;
	occupy(copy, island, JUMP_SIZE);
	*marks_at(&copy->map, springboard) |= MARK_SPRINGBOARD;
	*map_at(&copy->islands, springboard) = island;
	return true;
}

static bool fit_two_bytes(struct block_copy *copy, uint64_t springboard)
{
	for (int distance = INT8_MIN; distance <= INT8_MAX; distance++) {
		if (take_island(copy, springboard, distance, true))
			return true;
	}
	return false;
}

/* The opcode of the next springboard serves as this one's displacement, so only two islands are
 * possible. */
static bool fit_one_byte(struct block_copy *copy, uint64_t springboard)
{
	bool next_is_springboard = (*marks_at(&copy->map, springboard + 1) & MARK_SPRINGBOARD) &&
				   !is_calling_springboard(copy, springboard + 1);
	bool next_is_short = map_find(&copy->islands, springboard + 1);
	uint8_t opcode = *elf_file_code(copy->map.code.file, springboard, 1);

	if (next_is_springboard && !next_is_short &&
	    take_island(copy, springboard, (int8_t)OPCODE_JUMP, false))
		return true;
	if (next_is_springboard && take_island(copy, springboard, (int8_t)OPCODE_SHORT_JUMP, false))
		return next_is_short || fit_two_bytes(copy, springboard + 1);
	/* Or it runs where it is, and returns or reaches the next springboard. */
	return !(*marks_at(&copy->map, springboard) & MARK_ENTRANCE) || opcode == OPCODE_RETURN ||
	       opcode == OPCODE_NOP;
}

/* From the end, since a springboard of one byte depends on the next. */
static void fit_all(struct block_copy *copy, u64_vec *springboards,
		    bool (*fit)(struct block_copy *copy, uint64_t springboard), u64_vec *misfits)
{
	SORT_BY_ADDRESS(springboards);
	while (springboards->count) {
		uint64_t springboard = VEC_POP(springboards);

		if (!fit(copy, springboard))
			VEC_PUSH(misfits, springboard);
	}
	VEC_FREE(springboards);
}

/* Fails if a function had to be left out, since others may have put their islands in it. */
static bool place_needed_springboards(struct block_copy *copy)
{
	struct small_springboards small = { 0 };
	AUTO_VEC u64_vec misfits = { 0 };
	bool all_fit = true;

	map_free(&copy->islands);
	map_free(&copy->crowded_calls);
	map_free(&copy->calling_springboards);
	VEC_FOR_EACH (function, &copy->map.functions) {
		clear_springboards(copy, function);
		if (!function->reason && !open_needed_springboards(copy, function, &small)) {
			function->reason = SKIP_TOO_SMALL;
			all_fit = false;
		}
	}
	fit_all(copy, &small.of_one_byte, fit_one_byte, &misfits);
	fit_all(copy, &small.of_two_bytes, fit_two_bytes, &misfits);
	VEC_FOR_EACH (springboard, &misfits)
		block_map_function_at(&copy->map, *springboard)->reason = SKIP_TOO_SMALL;
	return all_fit && !misfits.count;
}

void copy_place_springboards(struct block_copy *copy)
{
	do
		spread_over_ties(copy);
	while (!place_needed_springboards(copy));
	/* The copy's own jumps to a label need no springboard. This one is for code that is not
	 * copied. */
	for (uint64_t at = copy->map.size.start; at < copy->map.size.end; at++) {
		if ((*marks_at(&copy->map, at) & MARK_LABEL) && copy_is_free(copy, at, JUMP_SIZE))
			open_springboard(copy, at, JUMP_SIZE);
	}
}
