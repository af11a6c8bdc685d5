/* Finds the calls of mcount and __fentry__, or the NOPs in their place, and their slot rules. */
#include "arch/x86_64/sites.h"

#define GENERAL_REGISTERS 16
/* A prologue with every saved register, a realigned frame and stack probes is shorter. */
#define MAX_PROLOGUE_INSTRUCTIONS 32

/* gcc saves a nested function's static chain around the hook, and does not tell the unwinder. */
static bool saves_static_chain(const struct elf_file *file, const struct site *site)
{
	return x86_code_is(file, site->address - 2, "\x41\x52", 2) &&
	       x86_code_is(file, site->address + site->size, "\x41\x5a", 2);
}

static void set_slot_rule(struct site *site, const struct elf_frame_row *row)
{
	bool is_known = row->cfa_rule != CFA_UNKNOWN && row->cfa_register < GENERAL_REGISTERS &&
			row->return_rule == RETURN_SAVED && row->return_offset == -WORD &&
			row->cfa_offset > INT32_MIN / 2 && row->cfa_offset < INT32_MAX / 2;

	if (!is_known) {
		/* Only read, to name the caller. -pg code keeps at least a copy there. */
		site->slot_rule = SLOT_UNKNOWN;
		site->slot_register = DWARF_RBP;
		site->slot_offset = WORD;
		return;
	}
	site->slot_rule = row->cfa_rule == CFA_INDIRECT ? SLOT_BELOW_POINTER : SLOT_AT_OFFSET;
	site->slot_register = row->cfa_register;
	site->slot_offset = row->cfa_offset - (row->cfa_rule == CFA_INDIRECT ? 0 : WORD);
}

static void add_site(struct x86_reader *reader, const struct elf_function *function,
		     uint64_t address, uint16_t size, struct site_list *found)
{
	const struct elf_file *file = reader->module->file;
	struct site site = { .kind = SITE_HOOK_CALL,
			     .address = address,
			     .size = size,
			     .function = function->address,
			     .function_size = function->size };
	bool saves_chain = saves_static_chain(file, &site);

	set_slot_rule(&site, elf_frame_row_at(x86_rows(reader, function),
					      address - (saves_chain ? 2 : 0)));
	if (saves_chain && site.slot_register == DWARF_RSP)
		site.slot_offset += WORD;
	VEC_PUSH(&found->sites, site);
}

static bool is_hook(const hook_target_vec *targets, uint64_t address, bool through_got)
{
	VEC_FOR_EACH (target, targets) {
		if (address && address == (through_got ? target->slot : target->plt_entry))
			return true;
	}
	return false;
}

static void find_calls(struct x86_reader *reader, const hook_target_vec *targets, bool through_got,
		       struct site_list *found)
{
	const struct module_code *module = reader->module;
	struct x86_byte_scan scan = { .file = module->file,
				      .value = through_got ? MODRM_CALL_RIP : OPCODE_CALL };

	while (x86_byte_scan_next(&scan)) {
		if (!is_hook(targets, x86_follow(scan.address + 1, scan.bytes + 1), through_got))
			continue;

		const struct elf_function *function = elf_symbols_at(module->symbols, scan.address);
		struct x86_instruction call;

		if (x86_instruction_over(reader, scan.address, &call) && x86_is_call(&call) &&
		    x86_end(&call) == scan.address + JUMP_SIZE && call.size <= GOT_BRANCH_SIZE)
			add_site(reader, function, call.address, call.size, found);
	}
}

void x86_find_hook_calls(const struct module_code *module, const hook_target_vec *targets,
			 struct site_list *found)
{
	AUTO_READER struct x86_reader reader = x86_reader_open(module);

	find_calls(&reader, targets, false, found);
	find_calls(&reader, targets, true, found);
}

/* The NOP comes first, or after a prologue that sets %rbp and has no branch or call before it. */
static void find_nop_in(struct x86_reader *reader, const struct elf_function *function,
			struct site_list *found)
{
	const struct elf_file *file = reader->module->file;
	uint64_t at = function->address + (x86_is_endbr(file, function->address) ? ENDBR_SIZE : 0);
	bool may_be_hook = true;
	bool has_frame = false;
	struct x86_instruction instruction;

	if (x86_code_is(file, at, "\x41\x52", 2))
		at += 2;
	for (unsigned count = 0; count < MAX_PROLOGUE_INSTRUCTIONS; count++) {
		if (at + JUMP_SIZE > function->address + function->size)
			return;
		if (may_be_hook &&
		    x86_code_is(file, at, (const char *)x86_nop(JUMP_SIZE), JUMP_SIZE)) {
			add_site(reader, function, at, JUMP_SIZE, found);
			return;
		}
		if (!x86_decode(reader->decoder, at, &instruction) ||
		    instruction.flow != X86_FLOW_NEXT)
			return;
		has_frame |= instruction.stack_effect == X86_STACK_SETS_FRAME;
		may_be_hook = has_frame;
		at = x86_end(&instruction);
	}
}

void x86_find_hook_nops(const struct module_code *module, struct site_list *found)
{
	AUTO_READER struct x86_reader reader = x86_reader_open(module);

	VEC_FOR_EACH (function, &module->symbols->functions)
		find_nop_in(&reader, function, found);
}
