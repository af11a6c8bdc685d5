/* Finds a module's blocks, and the functions that a thunk would break. */
#include "arch/aarch64/blocks/thunks.h"
#include "arch/aarch64/code.h"
#include "utils/base/by_address.h"

#define REACH (A64_BRANCH_REACH - MIB)
#define ROOM_FOR_EDGES (12 * MIB)

static bool is_exclusive_access(uint32_t word)
{
	bool is_casp = (word & 0x80200000) == 0x00200000;

	return (word & 0x3f800000) == 0x08000000 && !is_casp;
}

/* The patch is a `bl`, after which the target must still be known. */
static bool calls_through_link_register(uint32_t word)
{
	bool has_modifier = word >> 24 & 1;

	return a64_is_call(word) && !a64_branch_of(word)->offset_bits &&
	       (a64_rn(word) == A64_LR || (has_modifier && a64_rd(word) == A64_LR));
}

static void scan_branch(struct block_map *map, const struct counted_function *function,
			uint64_t address, uint32_t word)
{
	const struct a64_branch *branch = a64_branch_of(word);

	*marks_at(map, address + A64_SIZE) |=
		branch->control == CONTROL_CALL ? MARK_RETURN : MARK_BLOCK;
	if (!branch->offset_bits)
		return;

	uint64_t target = a64_branch_target(branch, word, address);
	bool is_inside = target >= function->address && target < function->code_end;

	/* This function may run in place, and then only a springboard there sees its branch. */
	block_map_mark(map, target, MARK_BLOCK | (is_inside ? 0 : MARK_ENTRANCE));
}

static void scan_function(struct block_map *map, struct counted_function *function,
			  const struct a64_study *study, const struct block_request *request)
{
	bool jumps_indirectly = false, has_unknown_word = false;

	if (!study->code.count)
		leave_in_place(function, SKIP_DATA);
	for (size_t i = 0; i < study->code.count; i++) {
		uint64_t address = a64_address(&study->code, i);
		uint32_t word = a64_word(&study->code, i);
		uint8_t marks = study->marks.items[i];

		if (address + A64_SIZE > function->code_end)
			break;
		has_unknown_word |=
			!(marks & (A64_IS_CODE | A64_IS_DATA)) && word && word != A64_NOP;
		if (!(marks & A64_IS_CODE))
			continue;
		*marks_at(map, address) |= MARK_INSTRUCTION;
		if (a64_signs_its_place(word) || calls_through_link_register(word) ||
		    (request->leaves_system_calls && a64_is_system_call(word)))
			leave_in_place(function, SKIP_UNCOPYABLE);
		if (a64_is_system_call(word) && a64_wants_system_call_hook(study, i))
			*marks_at(map, address) |= MARK_HOOKED_SYSTEM_CALL;
		jumps_indirectly |= a64_is_br(word);
		if (a64_branch_of(word))
			scan_branch(map, function, address, word);
	}
	if (jumps_indirectly && has_unknown_word)
		leave_in_place(function, SKIP_UNDECODABLE);
}

static void place_springboards(struct block_map *map, const struct counted_function *function)
{
	for (uint64_t at = function->address; at < function->code_end; at += A64_SIZE) {
		uint8_t *marks = marks_at(map, at);

		if (at > function->address && (*marks_at(map, at - A64_SIZE) & MARK_DROPPED))
			*marks &= (uint8_t)~MARK_RETURN;
		if ((*marks & MARK_INSTRUCTION) && (*marks & (MARK_ENTRANCE | MARK_RETURN)))
			*marks |= MARK_SPRINGBOARD;
	}
}

/* A counter between an exclusive load and its store would make the store fail for ever. */
static bool counts_inside_exclusive_access(const struct block_map *map,
					   const struct counted_function *function)
{
	bool is_inside = false;

	for (uint64_t at = function->address; at < function->code_end; at += A64_SIZE) {
		if (!(*marks_at(map, at) & MARK_INSTRUCTION))
			continue;

		uint32_t word = a64_counted_word(map, at);
		bool was_inside = is_inside;

		if (is_exclusive_access(word))
			is_inside = word >> 22 & 1;
		if ((is_inside || was_inside) && a64_needs_thunk(map, function, at))
			return true;
	}
	return false;
}

static void ignore_progress(const struct study_request *request, double share)
{
	(void)request, (void)share;
}

static void scan(struct block_map *map, const struct block_request *request)
{
	struct study_request known = { .report_progress = ignore_progress };

	VEC_FOR_EACH (frame, &map->code.frames->frames)
		elf_frame_landing_pads(map->code.frames, frame, &known.landing_pads);
	SORT_BY_ADDRESS(&known.landing_pads);

	struct a64_study *study = a64_study_of(a64_study(&map->code, &known));

	for (size_t i = 0; i < map->functions.count; i++) {
		a64_mark_code(study, &map->code.symbols->functions.items[i]);
		scan_function(map, &map->functions.items[i], study, request);
	}
	a64_study_free(study);
	VEC_FREE(&known.landing_pads);
	block_map_apply_request(map, request);
	VEC_FOR_EACH (function, &map->functions) {
		if (function->reason)
			continue;
		place_springboards(map, function);
		if (counts_inside_exclusive_access(map, function))
			leave_in_place(function, SKIP_UNCOPYABLE);
	}
}

static struct block_map *make_map(const struct block_request *request)
{
	struct block_map *map = NEW(struct block_map);

	if (block_map_start(map, request, REACH)) {
		scan(map, request);
		a64_measure_thunks(map);
	}

	struct block_map_size *size = &map->size;
	uint64_t lane = size->counters * sizeof(uint64_t) + ROOM_FOR_EDGES;

	/* The whole area must lie within a jump's reach of all of the code. */
	if (size->end - size->start + lane + size->code_size > REACH)
		size->counters = 0;
	return map;
}

static void free_map(struct block_map *map)
{
	block_map_release(map);
	free(map);
}

static bool describe_indirect_branch(struct block_map *map, struct counted_branch *branch)
{
	const struct a64_branch *encoding = a64_branch_of(a64_counted_word(map, branch->from));

	branch->kind = encoding && encoding->control == CONTROL_CALL ? BRANCH_CALL : BRANCH_JUMP;
	branch->size = A64_SIZE;
	return encoding && !encoding->offset_bits && encoding->control <= CONTROL_JUMP;
}

const struct block_counting aarch64_block_counting = {
	.largest_code = REACH,
	.make_map = make_map,
	.free_map = free_map,
	.emit = a64_emit_thunks,
	.list_counters = a64_list_counters,
	.describe_indirect_branch = describe_indirect_branch,
};
