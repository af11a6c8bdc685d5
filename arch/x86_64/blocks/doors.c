/*
 * Fits the doors into the dead code. A door is a jump of five bytes, or else one of two bytes to a
 * hop nearby. A function that lacks room stays in place, and then so do those that are tied to it.
 */
#include "arch/x86_64/blocks/copy.h"

#include "utils/elf/by_address.h"

#define OPCODE_RETURN 0xc3

bool copy_is_free(const struct block_copy *copy, uint64_t address, size_t size)
{
	for (uint64_t at = address; at < address + size; at++) {
		if (!copy_spans(copy, at) || !(*marks_at(copy, at) & MARK_FREE))
			return false;
	}
	return true;
}

static void occupy(struct block_copy *copy, uint64_t address, size_t size)
{
	for (uint64_t at = address; at < address + size; at++)
		*marks_at(copy, at) &= (uint8_t)~MARK_FREE;
}

static void open_door(struct block_copy *copy, uint64_t address, size_t size)
{
	occupy(copy, address, size);
	*marks_at(copy, address) |= MARK_DOOR;
}

static void spread_over_ties(struct block_copy *copy)
{
	struct copied_function *functions = copy->functions.items;
	AUTO_VEC u64_vec left = { 0 };

	for (size_t i = 0; i < copy->functions.count; i++) {
		if (functions[i].reason)
			VEC_PUSH(&left, i);
	}
	while (left.count) {
		uint64_t index = VEC_POP(&left);

		for (size_t i = COUNT_UP_TO(&copy->ties, index);
		     i-- > 0 && copy->ties.items[i].function == index;) {
			struct copied_function *other = &functions[copy->ties.items[i].other];

			if (other->reason)
				continue;
			other->reason =
				functions[index].reason == SKIP_UNASKED ? SKIP_UNASKED : SKIP_TIED;
			VEC_PUSH(&left, copy->ties.items[i].other);
		}
	}
}

static void clear_doors(struct block_copy *copy, const struct copied_function *function)
{
	uint8_t freedom = function->reason ? 0 : MARK_FREE;

	for (uint64_t at = function->address; at < function->end; at++)
		*marks_at(copy, at) =
			(*marks_at(copy, at) & (uint8_t) ~(MARK_DOOR | MARK_FREE)) | freedom;
}

/* The doors that need a hop, by the room that they have. */
struct small_doors {
	u64_vec of_two_bytes;
	u64_vec of_one_byte;
};

/* From the end, so that the room up to the next door is known. */
static void open_needed_doors(struct block_copy *copy, const struct copied_function *function,
			      struct small_doors *small)
{
	/*
	 * With no indirect jump here, a label is reached some other way, as by a retpoline. Only
	 * relocations say for certain what is a label.
	 */
	bool needs_labels = copy->code.file->type == ET_DYN && !counts_returns(function);
	uint8_t needed = MARK_ENTRANCE | MARK_RETURN | (needs_labels ? MARK_LABEL : 0);
	uint64_t next = function->end;

	for (uint64_t at = function->end; at-- > function->address;) {
		if (!(*marks_at(copy, at) & needed))
			continue;

		uint64_t room = next - at;

		next = at;
		if (at >= function->code_end) {
			/* After a last call, the padding leads on as it did. */
			occupy(copy, at, room);
		} else if (room >= JUMP_SIZE) {
			open_door(copy, at, JUMP_SIZE);
		} else if (room >= SHORT_JUMP_SIZE) {
			open_door(copy, at, SHORT_JUMP_SIZE);
			*map_at(&copy->hops, at) = 0;
			VEC_PUSH(&small->of_two_bytes, at);
		} else {
			occupy(copy, at, 1);
			VEC_PUSH(&small->of_one_byte, at);
		}
	}
}

static bool take_hop(struct block_copy *copy, uint64_t door, int distance)
{
	uint64_t hop = door + SHORT_JUMP_SIZE + (uint64_t)(int64_t)distance;

	if (!copy_is_free(copy, hop, JUMP_SIZE))
		return false;
	occupy(copy, hop, JUMP_SIZE);
	*marks_at(copy, door) |= MARK_DOOR;
	*map_at(&copy->hops, door) = hop;
	return true;
}

static bool fit_two_bytes(struct block_copy *copy, uint64_t door)
{
	for (int distance = INT8_MIN; distance <= INT8_MAX; distance++) {
		if (take_hop(copy, door, distance))
			return true;
	}
	return false;
}

/* The opcode of the next door serves as this one's displacement, so only two hops are possible. */
static bool fit_one_byte(struct block_copy *copy, uint64_t door)
{
	bool next_is_door = *marks_at(copy, door + 1) & MARK_DOOR;
	bool next_is_short = map_find(&copy->hops, door + 1);
	uint8_t opcode = *elf_file_code(copy->code.file, door, 1);

	if (next_is_door && !next_is_short && take_hop(copy, door, (int8_t)OPCODE_JUMP))
		return true;
	if (next_is_door && take_hop(copy, door, (int8_t)OPCODE_SHORT_JUMP))
		return next_is_short || fit_two_bytes(copy, door + 1);
	/* Or it runs where it is, and returns or reaches the next door. */
	return !(*marks_at(copy, door) & MARK_ENTRANCE) || opcode == OPCODE_RETURN ||
	       opcode == OPCODE_NOP;
}

/* From the end, since a door of one byte depends on the next. */
static bool fit_all(struct block_copy *copy, u64_vec *doors,
		    bool (*fit)(struct block_copy *copy, uint64_t door))
{
	bool all_fit = true;

	SORT_BY_ADDRESS(doors);
	while (doors->count) {
		uint64_t door = VEC_POP(doors);

		if (!fit(copy, door)) {
			copy_function_at(copy, door)->reason = SKIP_TOO_SMALL;
			all_fit = false;
		}
	}
	VEC_FREE(doors);
	return all_fit;
}

/* Fails if a function had to be left out, since others may have put their hops in it. */
static bool place_needed_doors(struct block_copy *copy)
{
	struct small_doors small = { 0 };

	map_free(&copy->hops);
	VEC_FOR_EACH (function, &copy->functions) {
		clear_doors(copy, function);
		if (!function->reason)
			open_needed_doors(copy, function, &small);
	}

	bool smallest_fit = fit_all(copy, &small.of_one_byte, fit_one_byte);

	return fit_all(copy, &small.of_two_bytes, fit_two_bytes) && smallest_fit;
}

void copy_place_doors(struct block_copy *copy)
{
	do
		spread_over_ties(copy);
	while (!place_needed_doors(copy));
	/* The copy's own jumps to a label need no door. This one is for code that is not copied. */
	for (uint64_t at = copy->size.start; at < copy->size.end; at++) {
		if ((*marks_at(copy, at) & MARK_LABEL) && copy_is_free(copy, at, JUMP_SIZE))
			open_door(copy, at, JUMP_SIZE);
	}
}
