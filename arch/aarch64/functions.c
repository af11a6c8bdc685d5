/* Finds the sites of functions: those that call _mcount, and those that have no hook. */
#include "arch/aarch64/sites.h"

#define XPACLRI 0xd50320ffU
#define MOV_X0_LR 0xaa1e03e0U

struct a64_code a64_code_of(const struct elf_file *file, const struct elf_function *function)
{
	const uint8_t *bytes = elf_file_code(file, function->address, function->size);
	bool is_code = bytes && function->address % A64_SIZE == 0;

	return (struct a64_code){ bytes, function->address,
				  is_code ? function->size / A64_SIZE : 0 };
}

uint64_t a64_entry_of(const struct elf_file *file, uint64_t function)
{
	return function + (a64_is_bti(code_word_at(file, function)) ? A64_SIZE : 0);
}

/* An authenticated call would leave the thunk's address in x30. */
static bool can_move(uint32_t word)
{
	const struct a64_branch *branch = a64_branch_of(word);

	return !branch || branch->control != CONTROL_CALL || branch->offset_bits ||
	       (a64_is_blr(word) && a64_rn(word) != A64_LR);
}

static bool is_call(uint32_t word)
{
	const struct a64_branch *branch = a64_branch_of(word);

	return branch && branch->control == CONTROL_CALL;
}

static bool strips_signature(uint32_t word)
{
	return word == XPACLRI || (word & 0xffffffe0) == 0xdac143e0; /* xpaci */
}

/* `mov xN, x30` */
static bool copies_lr(uint32_t word)
{
	return (word & ~31U) == MOV_X0_LR;
}

/* `str` or `stp` of general registers, at an offset from sp. */
static bool saves_registers(uint32_t word)
{
	return a64_rn(word) == A64_SP &&
	       ((word & 0xfe400000) == 0xa8000000 || (word & 0xfec00000) == 0xf8000000);
}

/* Older compilers, and assembly, take the address from x30 with no stripping. */
static bool copies_incoming_lr(const struct a64_code *code)
{
	for (size_t i = 0; i < code->count; i++) {
		uint32_t word = a64_word(code, i);

		if (copies_lr(word))
			return true;
		if (is_call(word) || (a64_rd(word) == A64_LR && !saves_registers(word)))
			break;
	}
	return false;
}

/*
 * Each __builtin_return_address() strips the signature, and so does gcc to pass the address to the
 * hook at index `hook` (0 for none).
 */
static bool reads_return_address(const struct a64_code *code, size_t hook)
{
	bool serves_hook = false;

	for (size_t i = 0; i < code->count; i++) {
		if (!strips_signature(a64_word(code, i)))
			continue;
		if (serves_hook || i >= hook || a64_word(code, i) != XPACLRI)
			return true;
		/* clang passes nothing, so what it strips is for the function itself. */
		for (size_t later = i + 1; later < hook; later++)
			serves_hook |= a64_word(code, later) == MOV_X0_LR;
		if (!serves_hook)
			return true;
	}
	return !hook && copies_incoming_lr(code);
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
		site.reads_return_address = reads_return_address(&code, hook);
		site.detail[A64_DETAIL_LOSES_SCRATCH] = !saves_scratch(&code, hook);
		VEC_PUSH(&found->sites, site);
	}
}

/* A part of a function that has only an unwind entry of its own starts with a frame in place. */
static bool starts_as_called(const struct module_code *module, const struct elf_function *function,
			     elf_frame_row_vec *rows)
{
	const struct elf_frame *frame = elf_frames_at(module->frames, function->address);

	if (!frame)
		return true;
	elf_frame_rows(module->frames, frame, rows);

	const struct elf_frame_row *row = elf_frame_row_at(rows, function->address);

	return !frame->is_signal_frame && row->cfa_rule == CFA_REGISTER &&
	       row->cfa_register == A64_SP && row->cfa_offset == 0 &&
	       row->return_rule == RETURN_IN_REGISTER && !row->return_is_signed;
}

/* A loop may start at the first instruction, and its turns are not calls. */
static void redirect_loops(const struct module_code *module, const struct elf_function *function,
			   const struct a64_code *code, uint64_t entry, struct site_list *found)
{
	for (size_t i = 0; i < code->count; i++) {
		uint32_t word = a64_word(code, i);
		uint64_t address = a64_address(code, i);
		const struct a64_branch *branch = a64_branch_of(word);

		if (branch && branch->control == CONTROL_JUMP && branch->offset_bits &&
		    a64_branch_target(branch, word, address) == entry && address > entry &&
		    elf_symbols_at(module->symbols, address) == function &&
		    elf_symbols_mapping_at(module->symbols, address) != 'd')
			VEC_PUSH(&found->redirects, { .site = entry, .address = address });
	}
}

static enum skip_reason plan_prologue(const struct module_code *module,
				      const struct elf_function *function, elf_frame_row_vec *rows,
				      struct site_list *found)
{
	struct a64_code code = a64_code_of(module->file, function);
	uint64_t entry = a64_entry_of(module->file, function->address);
	uint32_t word = code_word_at(module->file, entry);
	struct site site = site_in_function(function, SITE_PROLOGUE, entry);

	if (!code.count || elf_symbols_at(module->symbols, entry) != function)
		return SKIP_TOO_SMALL;
	if (function_is_outlined(function) || !starts_as_called(module, function, rows))
		return SKIP_NOT_CALLED;
	if (!word)
		return SKIP_UNDECODABLE;
	if (!can_move(word))
		return SKIP_UNMOVABLE;
	site.reads_return_address = reads_return_address(&code, 0);
	VEC_PUSH(&found->sites, site);
	redirect_loops(module, function, &code, entry, found);
	return SKIP_NONE;
}

void a64_plan_prologues(const struct module_code *module, const struct prologue_request *request,
			struct site_list *found)
{
	AUTO_VEC elf_frame_row_vec rows = { 0 };

	for (size_t i = 0; i < request->functions.count; i++) {
		const struct elf_function *function = request->functions.items[i];
		enum skip_reason reason = plan_prologue(module, function, &rows, found);

		if (reason)
			site_list_skip(found, function, reason);
		prologue_request_advance(request, i);
	}
}

bool a64_function_reads_return_address(const struct module_code *module,
				       const struct elf_function *function)
{
	struct a64_code code = a64_code_of(module->file, function);

	return reads_return_address(&code, 0);
}
