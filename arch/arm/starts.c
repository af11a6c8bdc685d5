/* Chooses the places from which a module's code is walked, the surest first. */
#include "arch/arm/unwind_table.h"
#include "arch/arm/walk.h"
#include "arch/fixed_width.h"
#include "utils/base/by_address.h"
#include "utils/elf/relocations.h"

static void mark_what_is_stated(struct code_study *study)
{
	const struct elf_symbols *symbols = study->module->symbols;

	VEC_FOR_EACH (section, &study->module->file->sections) {
		if (elf_section_is_code(section) && !elf_section_is_plt(section))
			arm_mark(study, section->address, section->address + section->size,
				 MARK_CODE_SECTION);
	}
	VEC_FOR_EACH (mapping, &symbols->mappings) {
		if (mapping->kind == 'd')
			arm_mark(study, mapping->address,
				 mapping == &VEC_LAST(&symbols->mappings) ? study->end :
									    mapping[1].address,
				 MARK_DATA);
	}
	VEC_FOR_EACH (function, &symbols->functions) {
		*arm_marks(study, function->address) |= MARK_ENTRY;
		*arm_marks(study, function->address + function->size) |= MARK_END;
	}
}

static bool is_unread(struct code_study *study, uint64_t address)
{
	return (*arm_marks(study, address) & (MARKS_KNOWN | MARK_CODE_SECTION)) ==
	       MARK_CODE_SECTION;
}

static void walk_callees(struct arm_walker *walker)
{
	while (walker->callees.count) {
		uint32_t callee = VEC_POP(&walker->callees);

		*arm_marks(walker->study, callee & ~1U) |= MARK_ENTRY;
		arm_walk(walker, callee, false);
	}
}

/* A function with no symbol. Nearly every ARM instruction is unconditional, unlike data. */
static void walk_pointed_function(struct arm_walker *walker, uint32_t pointer)
{
	struct code_study *study = walker->study;
	uint32_t address = pointer & ~1U;

	if (elf_symbols_at(study->module->symbols, address) ||
	    !(*arm_marks(study, address) & MARK_CODE_SECTION))
		return;
	if (*arm_marks(study, address) & MARK_START) {
		*arm_marks(study, address) |= MARK_ENTRY;
	} else if (is_unread(study, address) &&
		   ((pointer & 1) ||
		    (address % 4 == 0 &&
		     code_word_at(study->module->file, address) >> 28 >= ARM_ALWAYS))) {
		VEC_PUSH(&walker->callees, pointer);
		walk_callees(walker);
	}
}

/* Unlike the request's, these are surely pointers. */
static void walk_relocated_pointers(struct arm_walker *walker)
{
	struct relocation_walk walk = { .file = walker->study->module->file };

	while (relocation_walk_next(&walk)) {
		uint32_t type = relocation_type(&walk);

		if (type == R_ARM_RELATIVE || type == R_ARM_IRELATIVE)
			walk_pointed_function(walker, (uint32_t)relocation_addend(&walk));
	}
}

/* Of the functions that were reached, which gives their instruction set. Keeps the other entries.
 */
static void walk_landing_pads(struct arm_walker *walker, arm_table_entry_vec *entries)
{
	struct code_study *study = walker->study;
	AUTO_VEC u64_vec pads = { 0 };
	size_t kept = 0;

	VEC_FOR_EACH (entry, entries) {
		unsigned marks = *arm_marks(study, entry->address);

		if (!(marks & MARK_START)) {
			entries->items[kept++] = *entry;
			continue;
		}
		pads.count = 0;
		elf_frame_landing_pads(
			study->module->frames,
			&(struct elf_frame){ .address = entry->address,
					     .exception_table = entry->exception_table,
					     .size = UINT32_MAX },
			&pads);
		VEC_FOR_EACH (pad, &pads) {
			*arm_marks(study, *pad) |= MARK_POINTED_AT;
			arm_walk(walker, *pad | !!(marks & MARK_THUMB), true);
		}
	}
	entries->count = kept;
	walk_callees(walker);
}

/* The labels of a computed goto. gcc's have no Thumb bit. */
static void walk_labels(struct arm_walker *walker, const struct elf_function *function)
{
	struct code_study *study = walker->study;
	const u64_vec *pointers = &study->request->code_pointers;
	uint64_t end = function->address + function->size;
	size_t first = COUNT_UP_TO(pointers, function->address + 1),
	       last = COUNT_BELOW(pointers, end);

	if (first >= last || !arm_jumps_indirectly(study, function))
		return;

	bool has_saved_lr = arm_marks_within(study, function->address, end) & MARK_GOES_ANYWHERE;

	for (size_t i = first; i < last; i++) {
		uint64_t label = pointers->items[i] & ~1ULL;

		if (!function->is_thumb && pointers->items[i] % 4)
			continue;
		*arm_marks(study, label) |= MARK_LABEL | MARK_POINTED_AT;
		if (is_unread(study, label))
			arm_walk(walker, label | function->is_thumb, has_saved_lr);
	}
}

static void pin_all(struct code_study *study, const struct elf_function *function)
{
	arm_mark(study, function->address + CODE_WORD_SIZE, function->address + function->size,
		 MARK_POINTED_AT);
}

/* Mapping symbols say that it is code, though nothing was seen to lead there. */
static void walk_the_rest(struct arm_walker *walker, const struct elf_function *function)
{
	struct code_study *study = walker->study;
	uint64_t end = MIN(function->address + function->size, study->end);
	bool hides_code = arm_hides_code(study, function);
	bool has_saved_lr = arm_marks_within(study, function->address, end) & MARK_GOES_ANYWHERE;

	for (uint64_t at = function->address; at < end; at += 2) {
		char kind = is_unread(study, at) && !arm_is_padding(study, at) ?
				    elf_symbols_mapping_at(study->module->symbols, at) :
				    0;

		if (kind == 't' || (kind == 'a' && at % 4 == 0)) {
			*arm_marks(study, at) |= MARK_POINTED_AT;
			arm_walk(walker, at | (kind == 't'), has_saved_lr);
		}
	}
	if (hides_code)
		pin_all(study, function);
}

static void walk_module(struct arm_walker *walker)
{
	struct code_study *study = walker->study;
	const struct elf_symbols *symbols = study->module->symbols;
	AUTO_VEC arm_table_entry_vec entries = { 0 };

	arm_find_exception_tables(study->module->file, &entries);
	VEC_FOR_EACH (function, &symbols->functions) {
		size_t index = (size_t)(function - symbols->functions.items);

		arm_walk(walker, function->address | function->is_thumb, false);
		if (index % 4096 == 4095)
			study->request->report_progress(
				study->request, (double)index / (double)symbols->functions.count);
	}
	walk_callees(walker);
	walk_relocated_pointers(walker);
	/* Each may lead to more of the other. */
	for (size_t next_taken = 0, waiting = SIZE_MAX; entries.count < waiting;) {
		for (; next_taken < study->taken.count; next_taken++) {
			if (study->taken.items[next_taken].is_relative)
				walk_pointed_function(walker, study->taken.items[next_taken].value);
		}
		waiting = entries.count;
		walk_landing_pads(walker, &entries);
	}
	VEC_FOR_EACH (function, &symbols->functions) {
		walk_labels(walker, function);
		walk_the_rest(walker, function);
	}
	walk_callees(walker);
}

/* Whatever looks like a branch in the bytes that were not reached may be one. */
static void scan_the_rest(struct code_study *study)
{
	bool is_thumb = true;

	for (uint64_t at = study->start; at < study->end; at += 2) {
		unsigned marks = *arm_marks(study, at);
		size_t left = MIN(study->end - at, CODE_WORD_SIZE);
		struct arm_instruction branch;

		is_thumb = marks & MARK_START ? marks & MARK_THUMB : is_thumb;
		if (!is_unread(study, at) || (!is_thumb && at % 4) || arm_is_padding(study, at))
			continue;

		const uint8_t *bytes = elf_file_code(study->module->file, at, left);

		if (bytes && arm_decode_branch(bytes, left, at, is_thumb, &branch))
			VEC_PUSH(&study->incoming_branches,
				 { arm_target_address(&branch), at, branch.kind == ARM_CALL });
	}
}

static void mark_pointers(struct code_study *study)
{
	VEC_FOR_EACH (pointer, &study->request->code_pointers) {
		/* Many are only numbers, which are not to cost a function its hook. */
		if ((*pointer & 1) || !(*arm_marks(study, *pointer - 2) & MARK_ENTRY))
			*arm_marks(study, *pointer & ~1ULL) |= MARK_POINTED_AT;
	}
	VEC_FOR_EACH (taken, &study->taken) {
		if (taken->is_relative || (taken->value & 1))
			*arm_marks(study, taken->value & ~1U) |= MARK_POINTED_AT;
	}
}

/* Whether a branch comes from a function with a symbol, or from further than the last entry. */
static bool is_entered_from_afar(const struct code_study *study, uint64_t address, uint64_t entry)
{
	for (size_t i = COUNT_BELOW(&study->incoming_branches, address);
	     i < study->incoming_branches.count &&
	     study->incoming_branches.items[i].target == address;
	     i++) {
		uint64_t source = study->incoming_branches.items[i].source;

		if (source < entry || elf_symbols_at(study->module->symbols, source))
			return true;
	}
	return false;
}

static void find_functions_between(struct code_study *study, uint64_t start, uint64_t end)
{
	struct elf_function *open = NULL;
	struct arm_instruction last = { 0 };
	const struct elf_function gap = { .address = start, .size = (uint32_t)(end - start) };

	for (bool follows_end = true; arm_next_instruction(study, &gap, &last);
	     follows_end = arm_ends_flow(&last)) {
		if (!open || (*arm_marks(study, last.address) & MARK_ENTRY) ||
		    (follows_end && is_entered_from_afar(study, last.address, open->address))) {
			VEC_PUSH(&study->unlisted, { .address = last.address,
						     .name = "",
						     .file = "",
						     .is_thumb = last.is_thumb });
			open = &VEC_LAST(&study->unlisted);
		}
		open->size = (uint32_t)(arm_end(&last) - open->address);
	}
}

static void find_unlisted_functions(struct code_study *study)
{
	uint64_t covered = study->start;

	VEC_FOR_EACH (function, &study->module->symbols->functions) {
		if (function->address > covered)
			find_functions_between(study, covered, function->address);
		covered = MAX(covered, function->address + function->size);
	}
	if (study->end > covered)
		find_functions_between(study, covered, study->end);
}

/* If no pointer says where a jump within the function leads, it may be anywhere. */
static void pin_unknown_targets(struct code_study *study, const struct elf_function *function)
{
	unsigned marks =
		arm_marks_within(study, function->address, function->address + function->size);

	if ((marks & (MARK_GOES_ANYWHERE | MARK_LABEL)) == MARK_GOES_ANYWHERE ||
	    arm_hides_code(study, function))
		pin_all(study, function);
}

static void mark_sequences(struct code_study *study)
{
	VEC_FOR_EACH (sequence, &study->request->sequences) {
		arm_mark(study, sequence->start, sequence->end, MARK_SEQUENCE);
		*arm_marks(study, sequence->abort) |= MARK_POINTED_AT;
	}
}

struct code_study *arm_study(const struct module_code *module, const struct study_request *request)
{
	struct code_study *study = NEW(struct code_study);
	struct arm_walker walker = { .study = study };

	*study = (struct code_study){ .module = module, .request = request, .start = UINT32_MAX };
	VEC_FOR_EACH (section, &module->file->sections) {
		if (elf_section_is_code(section) &&
		    elf_file_code(module->file, section->address, section->size)) {
			study->start = MIN(study->start, section->address);
			study->end = MAX(study->end, section->address + section->size);
		}
	}
	study->start = MIN(study->start, study->end) & ~1ULL;

	size_t count = (study->end - study->start) / 2 + 1;

	study->marks = NEW_ARRAY(uint16_t, count);
	mark_what_is_stated(study);
	walk_module(&walker);
	/* A call that never returns had constants behind it, which only a later path refers to. */
	if (walker.misread.count) {
		memset(study->marks, 0, count * sizeof(*study->marks));
		study->incoming_branches.count = study->taken.count = 0;
		mark_what_is_stated(study);
		while (walker.misread.count)
			*arm_marks(study, VEC_POP(&walker.misread)) |= MARK_MAY_BE_DATA;
		walk_module(&walker);
	}
	VEC_FOR_EACH (address, &walker.misread)
		*arm_marks(study, *address) |= MARK_DOUBTFUL;
	arm_walker_free(&walker);
	scan_the_rest(study);
	mark_pointers(study);
	mark_sequences(study);
	SORT_BY_ADDRESS(&study->incoming_branches);
	SORT_BY_ADDRESS(&study->taken);
	find_unlisted_functions(study);
	VEC_FOR_EACH (function, &module->symbols->functions)
		pin_unknown_targets(study, function);
	VEC_FOR_EACH (function, &study->unlisted)
		pin_unknown_targets(study, function);
	return study;
}

void arm_study_free(struct code_study *study)
{
	VEC_FREE(&study->incoming_branches);
	VEC_FREE(&study->taken);
	VEC_FREE(&study->unlisted);
	free(study->marks);
	free(study);
}
