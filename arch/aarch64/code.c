/*
 * Mapping symbols tell code from data. In a stripped file, a word is code if control flows there.
 * What only an indirect jump can reach is code too, unless something suggests otherwise.
 */
#include "arch/aarch64/code.h"

#include "utils/base/by_address.h"

#define PROGRESS_STEP 4096
#define TABLE_JUMP_LENGTH 16 /* with what a compiler schedules among its instructions */

struct a64_code a64_code_of(const struct elf_file *file, const struct elf_function *function)
{
	const uint8_t *bytes = elf_file_code(file, function->address, function->size);
	bool is_code = bytes && function->address % A64_SIZE == 0;

	return (struct a64_code){ bytes, function->address,
				  is_code ? function->size / A64_SIZE : 0 };
}

static bool holds(const struct a64_code *code, uint64_t address)
{
	return address - code->address < code->count * A64_SIZE;
}

void a64_scan_addresses(const struct a64_code *code, a64_address_visitor *visit, void *context)
{
	uint64_t pages[A64_REGISTERS] = { 0 };
	uint32_t has_page = 0;

	for (size_t i = 0; i < code->count; i++) {
		uint32_t word = a64_word(code, i);

		if (a64_is_adrp(word)) {
			pages[a64_rd(word)] = a64_reference(word, a64_address(code, i));
			has_page |= 1U << a64_rd(word);
		} else if (a64_is_adr(word) || a64_loads_literal(word)) {
			visit(context, code, i, a64_reference(word, a64_address(code, i)));
		} else if ((has_page >> a64_rn(word) & 1) &&
			   (a64_adds_immediate(word) || a64_accesses_at_offset(word))) {
			visit(context, code, i, pages[a64_rn(word)] + a64_page_offset(word));
		}
	}
}

/* Whether a `br` soon takes the address that the word at `index` forms, or a sum with it. */
static bool feeds_jump(const struct a64_code *code, size_t index)
{
	unsigned reg = a64_rd(a64_word(code, index));

	for (size_t i = index + 1; i < MIN(code->count, index + TABLE_JUMP_LENGTH); i++) {
		uint32_t word = a64_word(code, i);

		if (a64_is_br(word) && a64_rn(word) == reg)
			return true;
		if (a64_adds_registers(word) && a64_rn(word) == reg)
			reg = a64_rd(word);
		else if (a64_writes(word, reg))
			break;
	}
	return false;
}

static void note_reference(void *context, const struct a64_code *code, size_t index,
			   uint64_t address)
{
	struct a64_study *study = context;
	const struct elf_function *function = elf_symbols_at(study->module->symbols, address);
	uint32_t word = a64_word(code, index);
	uint32_t next = index + 1 < code->count ? a64_word(code, index + 1) : 0;

	if (!function || function->address == address)
		return;
	if (a64_loads_literal(word))
		VEC_PUSH(&study->literals, address);
	/* As swapcontext() stores where it is to go on. */
	else if (a64_is_adr(word) && holds(code, address) && a64_stores_pointer(next) &&
		 a64_rd(next) == a64_rd(word))
		VEC_PUSH(&study->labels, address);
	else if (!a64_is_adr(word) || !feeds_jump(code, index))
		VEC_PUSH(&study->references, address);
}

static void note_branches(struct a64_study *study, const struct a64_code *code)
{
	for (size_t i = 0; i < code->count; i++) {
		uint32_t word = a64_word(code, i);
		const struct a64_branch *branch = a64_branch_of(word);

		if (!branch || !branch->offset_bits)
			continue;

		uint64_t target = a64_branch_target(branch, word, a64_address(code, i));

		if (branch->control == CONTROL_JUMP && !holds(code, target))
			VEC_PUSH(&study->labels, target);
	}
}

struct code_study *a64_study(const struct module_code *module, const struct study_request *request)
{
	struct a64_study *study = NEW(struct a64_study);
	size_t count = module->symbols->functions.count;

	study->module = module;
	study->request = request;
	for (size_t i = 0; i < count; i++) {
		struct a64_code code =
			a64_code_of(module->file, &module->symbols->functions.items[i]);

		note_branches(study, &code);
		if (!elf_symbols_mapping_at(module->symbols, code.address))
			a64_scan_addresses(&code, note_reference, study);
		if (i % PROGRESS_STEP == PROGRESS_STEP - 1)
			request->report_progress(request, (double)i / (double)count);
	}
	SORT_BY_ADDRESS(&study->labels);
	SORT_BY_ADDRESS(&study->literals);
	SORT_BY_ADDRESS(&study->references);
	return (struct code_study *)study;
}

void a64_study_free(struct a64_study *study)
{
	VEC_FREE(&study->labels);
	VEC_FREE(&study->literals);
	VEC_FREE(&study->references);
	VEC_FREE(&study->marks);
	VEC_FREE(&study->pending);
	VEC_FREE(&study->rows);
	free(study);
}

const struct elf_frame_row *a64_row_at(struct a64_study *study, uint64_t address)
{
	const struct elf_frame *frame = elf_frames_at(study->module->frames, address);

	if (!frame)
		return NULL;
	if (frame != study->rows_frame)
		elf_frame_rows(study->module->frames, frame, &study->rows);
	study->rows_frame = frame;
	return elf_frame_row_at(&study->rows, address);
}

static void mark_word(struct a64_study *study, uint64_t address, uint8_t mark)
{
	if (!holds(&study->code, address))
		return;

	uint32_t index = (uint32_t)((address - study->code.address) / A64_SIZE);

	study->marks.items[index] |= mark;
	if (mark == A64_IS_TARGET)
		VEC_PUSH(&study->pending, index);
}

static void mark_words(struct a64_study *study, const u64_vec *addresses, uint8_t mark)
{
	for (size_t i = COUNT_BELOW(addresses, study->code.address);
	     i < addresses->count && holds(&study->code, addresses->items[i]); i++)
		mark_word(study, addresses->items[i], mark);
}

/* False if the function has no mapping symbols. */
static bool mark_by_mappings(struct a64_study *study)
{
	const struct elf_symbols *symbols = study->module->symbols;
	size_t next = COUNT_UP_TO(&symbols->mappings, study->code.address);
	char kind = elf_symbols_mapping_at(symbols, study->code.address);

	for (size_t i = 0; kind && i < study->code.count; i++) {
		while (next < symbols->mappings.count &&
		       symbols->mappings.items[next].address <= a64_address(&study->code, i))
			kind = symbols->mappings.items[next++].kind;
		study->marks.items[i] = kind == 'd' ? A64_IS_DATA : A64_IS_CODE;
	}
	return kind;
}

/* Marks what the pending words lead to. True if an indirect jump is among that. */
static bool follow_paths(struct a64_study *study)
{
	const struct a64_code *code = &study->code;
	uint8_t *marks = study->marks.items;
	bool jumps_indirectly = false;

	while (study->pending.count) {
		bool follows_call = false;

		for (size_t i = VEC_POP(&study->pending);
		     i < code->count && !(marks[i] & (A64_IS_REACHED | A64_IS_DATA)); i++) {
			uint32_t word = a64_word(code, i);
			const struct a64_branch *branch = a64_branch_of(word);

			/* The call may not return, and then anything may follow it. */
			if (!(marks[i] & A64_IS_CODE) &&
			    (!a64_may_be_instruction(word) ||
			     (follows_call && (marks[i] & A64_IS_REFERENCED))))
				break;
			marks[i] |= A64_IS_CODE | A64_IS_REACHED;
			follows_call = a64_is_call(word) || a64_is_system_call(word) ||
				       (follows_call && word == A64_NOP);
			if (!branch)
				continue;
			if (branch->offset_bits)
				mark_word(study,
					  a64_branch_target(branch, word, a64_address(code, i)),
					  A64_IS_TARGET);
			jumps_indirectly |= branch->control == CONTROL_JUMP && !branch->offset_bits;
			if (branch->control != CONTROL_CALL && !branch->is_conditional)
				break;
		}
	}
	return jumps_indirectly;
}

/* Takes each run of unreached words for the cases of a jump table, if nothing speaks against it. */
static void mark_cases(struct a64_study *study)
{
	uint8_t *marks = study->marks.items;

	for (size_t start = 0, end; start < study->code.count; start = end + 1) {
		bool is_code = true;

		for (end = start; end < study->code.count && !(marks[end] & A64_IS_CODE); end++)
			is_code &= !(marks[end] & (A64_IS_DATA | A64_IS_REFERENCED)) &&
				   a64_may_be_instruction(a64_word(&study->code, end));
		for (size_t i = start; is_code && i < end; i++)
			marks[i] |= A64_IS_CODE;
	}
}

void a64_mark_code(struct a64_study *study, const struct elf_function *function)
{
	study->code = a64_code_of(study->module->file, function);
	study->marks.count = 0;
	VEC_RESIZE(&study->marks, study->code.count);

	bool has_mappings = mark_by_mappings(study);

	if (!has_mappings) {
		mark_words(study, &study->literals, A64_IS_DATA);
		mark_words(study, &study->references, A64_IS_REFERENCED);
	}
	mark_word(study, function->address, A64_IS_TARGET);
	mark_words(study, &study->labels, A64_IS_TARGET);
	mark_words(study, &study->request->landing_pads, A64_IS_TARGET);
	if (follow_paths(study) && !has_mappings)
		mark_cases(study);
}
