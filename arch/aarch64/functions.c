/* Finds the sites of functions: those that call _mcount, and those that have no hook. */
#include "arch/aarch64/sites.h"

uint64_t a64_entry_of(const struct elf_file *file, uint64_t function)
{
	return function + (a64_is_bti(code_word_at(file, function)) ? A64_SIZE : 0);
}

/* An authenticated call has no form as a jump here, and some signatures depend on their place. */
static bool can_move(uint32_t word)
{
	const struct a64_branch *branch = a64_branch_of(word);

	if (a64_signs_its_place(word))
		return false;
	return !branch || branch->control != CONTROL_CALL || branch->offset_bits ||
	       (a64_is_blr(word) && a64_rn(word) != A64_LR);
}

/* `str` or `stp` of general registers, at an offset from sp. */
static bool saves_registers(uint32_t word)
{
	return a64_rn(word) == A64_SP &&
	       ((word & 0xfe400000) == 0xa8000000 || (word & 0xfec00000) == 0xf8000000);
}

/* As a function with the attribute preserve_most does before it calls the hook. */
static bool saves_scratch(const struct a64_code *code, size_t hook)
{
	for (size_t i = 0; i < hook; i++) {
		uint32_t word = a64_word(code, i);

		if (saves_registers(word) && a64_rd(word) >= 9 && a64_rd(word) < A64_X16)
			return true;
	}
	return false;
}

/* The index of the first call of a target, or 0: the prologue comes first. */
static size_t find_hook(const struct a64_code *code, const hook_target_vec *targets)
{
	for (size_t i = 1; i < code->count; i++) {
		uint32_t word = a64_word(code, i);

		if ((word & 0xfc000000) == A64_BL &&
		    hook_target_at(targets, a64_branch_target(a64_branch_of(word), word,
							      a64_address(code, i))))
			return i;
	}
	return 0;
}

void a64_find_hook_calls(const struct module_code *module, const hook_target_vec *targets,
			 struct site_list *found)
{
	VEC_FOR_EACH (function, &module->symbols->functions) {
		struct a64_code code = a64_code_of(module->file, function);
		size_t hook = find_hook(&code, targets);
		uint64_t entry = a64_entry_of(module->file, function->address);
		struct site site =
			site_in_function(function, SITE_HOOK_CALL, a64_address(&code, hook));

		if (!hook || entry == site.address || !can_move(code_word_at(module->file, entry)))
			continue;
		site.detail[A64_DETAIL_LOSES_SCRATCH] = !saves_scratch(&code, hook);
		VEC_PUSH(&found->sites, site);
	}
}

/* A part of a function that has only an unwind entry of its own starts with a frame in place. */
static bool starts_as_called(struct a64_study *study, const struct elf_function *function)
{
	const struct elf_frame_row *row = a64_row_at(study, function->address);

	return !row || (!study->rows_frame->is_signal_frame && row->cfa_rule == CFA_REGISTER &&
			row->cfa_register == A64_SP && row->cfa_offset == 0 &&
			row->return_rule == RETURN_IN_REGISTER && !row->return_is_signed);
}

/* A loop may start at the first instruction, and its turns are not calls. */
static void redirect_loops(struct a64_study *study, const struct elf_function *function,
			   uint64_t entry, struct site_list *found)
{
	struct a64_code code = a64_code_of(study->module->file, function);

	for (size_t i = 0; i < code.count; i++) {
		uint32_t word = a64_word(&code, i);
		uint64_t address = a64_address(&code, i);
		const struct a64_branch *branch = a64_branch_of(word);

		if (!branch || branch->control != CONTROL_JUMP || !branch->offset_bits ||
		    a64_branch_target(branch, word, address) != entry || address <= entry ||
		    elf_symbols_at(study->module->symbols, address) != function)
			continue;
		if (study->code.address != code.address)
			a64_mark_code(study, function);
		if (study->marks.items[i] & A64_IS_CODE)
			VEC_PUSH(&found->redirects, { .site = entry, .address = address });
	}
}

static enum skip_reason plan_prologue(struct a64_study *study, const struct elf_function *function,
				      struct site_list *found)
{
	const struct module_code *module = study->module;
	uint64_t entry = a64_entry_of(module->file, function->address);
	uint32_t word = code_word_at(module->file, entry);
	size_t redirect_count = found->redirects.count;

	if (!a64_code_of(module->file, function).count ||
	    elf_symbols_at(module->symbols, entry) != function)
		return SKIP_TOO_SMALL;
	if (function_is_outlined(function) || !starts_as_called(study, function))
		return SKIP_NOT_CALLED;
	if (!word)
		return SKIP_UNDECODABLE;
	if (!can_move(word) || a64_is_in_sequence(study, entry))
		return SKIP_UNMOVABLE;
	redirect_loops(study, function, entry, found);
	for (size_t i = redirect_count; i < found->redirects.count; i++) {
		/* A call stays in its place, so a loop cannot get past the hook to it. */
		if (a64_is_call(word) ||
		    a64_is_in_sequence(study, found->redirects.items[i].address)) {
			found->redirects.count = redirect_count;
			return SKIP_BRANCH_TARGET;
		}
	}
	VEC_PUSH(&found->sites, site_in_function(function, SITE_PROLOGUE, entry));
	return SKIP_NONE;
}

void a64_plan_prologues(struct code_study *study, const function_vec *functions,
			struct site_list *found)
{
	VEC_FOR_EACH (function, functions) {
		enum skip_reason reason = plan_prologue(a64_study_of(study), *function, found);

		if (reason)
			site_list_skip(found, *function, reason);
	}
}
