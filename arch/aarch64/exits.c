/* Finds the ways out of a function. Each is one instruction, which a jump can replace. */
#include "arch/aarch64/sites.h"

#include "utils/base/by_address.h"

#define NOT_FOUND SIZE_MAX
#define LOOK_BACK_LIMIT 32

static bool copies_register(uint32_t word)
{
	return (word & 0xffe0ffe0) == 0xaa0003e0;
}

static bool loads_by_index(uint32_t word)
{
	return (word & 0x3f200c00) == 0x38200800;
}

/* `mov sp, xN` that does not merely drop a frame. */
static bool switches_stack(uint32_t word)
{
	return (word & 0xfffffc1f) == 0x9100001f && a64_rn(word) < A64_FP;
}

static bool falls_through(uint32_t word)
{
	const struct a64_branch *branch = a64_branch_of(word);

	return !branch || branch->is_conditional;
}

/* The start of the code that runs straight on to `index`, with no call. Branches may join it. */
static size_t start_of_run(const struct a64_study *study, size_t index)
{
	size_t start = index;

	while (start && index - start < LOOK_BACK_LIMIT &&
	       (study->marks.items[start - 1] & A64_IS_CODE) &&
	       falls_through(a64_word(&study->code, start - 1)))
		start--;
	return start;
}

/* The instruction of that run which gives the register its value at `index`, through any copies. */
static size_t find_source(const struct a64_study *study, size_t index, unsigned reg)
{
	for (size_t start = start_of_run(study, index); index-- > start;) {
		uint32_t word = a64_word(&study->code, index);

		if (!a64_writes(word, reg))
			continue;
		if (!copies_register(word))
			return index;
		reg = a64_rm(word);
	}
	return NOT_FOUND;
}

static uint32_t word_or_zero(const struct a64_study *study, size_t index)
{
	return index == NOT_FOUND ? 0 : a64_word(&study->code, index);
}

/* Compilers add an entry of the table to a label. Nothing else jumps to such a sum. */
static bool jumps_through_table(const struct a64_study *study, size_t index)
{
	size_t sum = find_source(study, index, a64_rn(a64_word(&study->code, index)));
	uint32_t word = word_or_zero(study, sum);

	if (!a64_adds_registers(word))
		return false;

	uint32_t left = word_or_zero(study, find_source(study, sum, a64_rn(word)));
	uint32_t right = word_or_zero(study, find_source(study, sum, a64_rm(word)));

	return a64_is_adr(left) || a64_is_adr(right) || loads_by_index(left) ||
	       loads_by_index(right);
}

/* The place that the jump at `index` surely takes its target from, or 0. */
static uint64_t find_slot(const struct a64_study *study, size_t index)
{
	size_t load = find_source(study, index, a64_rn(a64_word(&study->code, index)));
	uint32_t word = word_or_zero(study, load);
	size_t page = a64_loads_pointer(word) ? find_source(study, load, a64_rn(word)) : NOT_FOUND;

	if (!a64_is_adrp(word_or_zero(study, page)))
		return 0;
	for (size_t i = page + 1; i <= index; i++) {
		if (study->marks.items[i] & A64_IS_TARGET)
			return 0;
	}
	return a64_reference(a64_word(&study->code, page), a64_address(&study->code, page)) +
	       a64_page_offset(word);
}

static bool run_has(const struct a64_study *study, size_t index, bool (*matches)(uint32_t word))
{
	for (size_t i = start_of_run(study, index); i < index; i++) {
		if (matches(a64_word(&study->code, i)))
			return true;
	}
	return false;
}

static bool pops(uint32_t word)
{
	return a64_stack_change(word) > 0;
}

enum frame_state { FRAME_IS_GONE, FRAME_IS_THERE, FRAME_IS_UNKNOWN };

/* Older compilers give an epilogue no unwind rules, so the instructions count too. */
static enum frame_state frame_state_at(struct a64_study *study, size_t index)
{
	const struct elf_frame_row *row = a64_row_at(study, a64_address(&study->code, index));

	if (run_has(study, index, pops))
		return FRAME_IS_GONE;
	if (row && row->cfa_rule == CFA_REGISTER)
		return row->cfa_register == A64_SP && !row->cfa_offset ? FRAME_IS_GONE :
									 FRAME_IS_THERE;
	for (size_t i = 0; i < study->code.count; i++) {
		if (a64_stack_change(a64_word(&study->code, i)) < 0)
			return FRAME_IS_UNKNOWN;
	}
	return FRAME_IS_GONE;
}

/* False if it cannot tell whether the jump leaves. */
static bool add_indirect_jump(struct a64_study *study, size_t index, way_out_vec *ways)
{
	uint32_t word = a64_word(&study->code, index);
	uint64_t address = a64_address(&study->code, index);

	if (jumps_through_table(study, index))
		return true;
	/* As longjmp() and setcontext() end. */
	if (a64_rn(word) == A64_LR ||
	    (run_has(study, index, switches_stack) && !run_has(study, index, pops))) {
		VEC_PUSH(ways, { address, 0, WAY_RETURN });
		return true;
	}

	enum frame_state state = frame_state_at(study, index);

	/* With its frame in place, this is a computed goto. */
	if (state == FRAME_IS_GONE)
		VEC_PUSH(ways, { address, find_slot(study, index), WAY_INDIRECT_JUMP });
	return state != FRAME_IS_UNKNOWN;
}

static bool add_branch(struct a64_study *study, size_t index, const struct a64_branch *branch,
		       way_out_vec *ways)
{
	const struct a64_code *code = &study->code;
	uint64_t address = a64_address(code, index);
	uint64_t target =
		branch->offset_bits ? a64_branch_target(branch, a64_word(code, index), address) : 0;
	bool leaves = target - code->address - 1 >= code->count * A64_SIZE - 1;

	if (branch->control == CONTROL_JUMP && branch->offset_bits && !leaves)
		return true;
	/* As in glibc's syscall(), which ends with a dead twin of its last jump. */
	if (!(study->marks.items[index] & A64_IS_CODE))
		return ways->count && VEC_LAST(ways).address + A64_SIZE == address &&
		       VEC_LAST(ways).kind == WAY_JUMP && VEC_LAST(ways).target == target;
	if (branch->control == CONTROL_RETURN)
		VEC_PUSH(ways, { address, 0, WAY_RETURN });
	else if (branch->offset_bits)
		VEC_PUSH(ways, { address, target, WAY_JUMP });
	else
		return add_indirect_jump(study, index, ways);
	return true;
}

/* A call at the very end does not return, and padding may lie between two functions. */
static void add_onward(const struct a64_study *study, way_out_vec *ways)
{
	const struct a64_code *code = &study->code;
	size_t last = code->count - 1;
	uint64_t target = a64_address(code, code->count);

	if (!(study->marks.items[last] & A64_IS_REACHED))
		return;
	while (last && a64_word(code, last) == A64_NOP &&
	       !(study->marks.items[last] & A64_IS_TARGET))
		last--;
	if (!falls_through(a64_word(code, last)) || !a64_may_be_instruction(a64_word(code, last)))
		return;
	while (!elf_symbols_at(study->module->symbols, target) &&
	       code_word_at(study->module->file, target) == A64_NOP)
		target += A64_SIZE;
	VEC_PUSH(ways, { a64_address(code, code->count - 1), target, WAY_ONWARD });
}

bool a64_find_ways_out(struct code_study *opaque, const struct elf_function *function,
		       way_out_vec *ways)
{
	struct a64_study *study = a64_study_of(opaque);
	bool is_complete = true;

	a64_mark_code(study, function);
	if (!study->code.count)
		return false;
	for (size_t i = 0; i < study->code.count; i++) {
		const struct a64_branch *branch = a64_branch_of(a64_word(&study->code, i));

		if (branch && !(study->marks.items[i] & A64_IS_DATA) &&
		    (branch->control == CONTROL_JUMP || branch->control == CONTROL_RETURN))
			is_complete &= add_branch(study, i, branch, ways);
	}
	add_onward(study, ways);
	return is_complete;
}

struct taken_scan {
	const struct elf_file *file;
	u64_vec *addresses;
};

/* A pointer that is loaded counts too, as from the GOT. */
static void note_taken(void *context, const struct a64_code *code, size_t index, uint64_t address)
{
	struct taken_scan *scan = context;
	uint32_t word = a64_word(code, index);

	if (!a64_is_adr(word) && !a64_adds_immediate(word)) {
		const uint8_t *bytes = elf_file_bytes(scan->file, address, sizeof(address));

		if (!bytes || !a64_loads_pointer(word))
			return;
		memcpy(&address, bytes, sizeof(address));
	}
	if (elf_file_code(scan->file, address, A64_SIZE))
		VEC_PUSH(scan->addresses, address);
}

void a64_find_taken_addresses(struct code_study *study, const struct elf_function *function,
			      u64_vec *addresses)
{
	struct taken_scan scan = { a64_study_of(study)->module->file, addresses };
	struct a64_code code = a64_code_of(scan.file, function);

	a64_scan_addresses(&code, note_taken, &scan);
}

/* A return that checks a signature made with an address of code has to stay in its place. */
static bool can_move(const struct elf_file *file, uint64_t address)
{
	uint32_t word = code_word_at(file, address);

	if (a64_branch_of(word)->control != CONTROL_RETURN || a64_is_ret(word))
		return true;
	return a64_is_checked_return(word) && code_word_at(file, address - A64_SIZE) != A64_PACM;
}

/* A departure's thunk reckons with no frame, as a tail call has. */
static bool jumps_with_frame(struct a64_study *study, const struct elf_function *function,
			     uint64_t address)
{
	if (!a64_branch_of(code_word_at(study->module->file, address))->offset_bits)
		return false;
	if (study->code.address != function->address)
		a64_mark_code(study, function);
	return frame_state_at(study, (address - function->address) / A64_SIZE) == FRAME_IS_THERE;
}

void a64_plan_exits(struct code_study *opaque, struct site_list *list)
{
	struct a64_study *study = a64_study_of(opaque);
	AUTO_MAP struct map losing_scratch = { 0 };

	VEC_FOR_EACH (site, &list->sites) {
		if (site->detail[A64_DETAIL_LOSES_SCRATCH])
			map_at(&losing_scratch, site->function);
	}
	VEC_FOR_EACH (exit, &list->exits) {
		const struct elf_function *function =
			elf_symbols_at(study->module->symbols, exit->address);

		exit->is_planned = function && can_move(study->module->file, exit->address) &&
				   !a64_is_in_sequence(study, exit->address) &&
				   !jumps_with_frame(study, function, exit->address);
		if (exit->is_planned && map_find(&losing_scratch, function->address))
			exit->detail = A64_EXIT_LOSES_SCRATCH;
	}
	a64_study_free(study);
}
