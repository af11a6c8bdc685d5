#include "arch/disassembly.h"

#include <capstone/capstone.h>

static cs_err open_for(uint16_t machine, bool is_thumb, csh *capstone)
{
	switch (machine) {
	case EM_X86_64:
		return cs_open(CS_ARCH_X86, CS_MODE_64, capstone) ?:
			       cs_option(*capstone, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	case EM_AARCH64:
		return cs_open(CS_ARCH_ARM64, CS_MODE_ARM, capstone);
	case EM_ARM:
		return cs_open(CS_ARCH_ARM, is_thumb ? CS_MODE_THUMB : CS_MODE_ARM, capstone);
	default:
		return CS_ERR_ARCH;
	}
}

/* On every machine it is the last operand, and is written as a bare address. */
static uint64_t target_of(csh capstone, const cs_insn *instruction)
{
	const char *last = strrchr(instruction->op_str, ' ');
	char *end;

	if (instruction->id == 0 || (!cs_insn_group(capstone, instruction, CS_GRP_JUMP) &&
				     !cs_insn_group(capstone, instruction, CS_GRP_CALL)))
		return 0;
	last = last ? last + 1 : instruction->op_str;
	uint64_t target = strtoull(last + (*last == '#'), &end, 0);

	return *end ? 0 : target;
}

struct error *disassemble(const struct elf_file *file, const struct elf_function *function,
			  disassembled_vec *out)
{
	const uint8_t *code = elf_file_code(file, function->address, function->size);
	uint64_t address = function->address;
	size_t left = code ? function->size : 0;
	csh capstone;

	if (open_for(file->machine, function->is_thumb, &capstone) != CS_ERR_OK)
		return error_new("cannot decode the instructions of %s", file->path);
	cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
	cs_option(capstone, CS_OPT_SKIPDATA, CS_OPT_ON);
	cs_insn *instruction = cs_malloc(capstone);

	while (cs_disasm_iter(capstone, &code, &left, &address, instruction))
		VEC_PUSH(out,
			 { instruction->address, target_of(capstone, instruction),
			   *instruction->op_str ? format_string("%-7s %s", instruction->mnemonic,
								instruction->op_str) :
						  copy_string(instruction->mnemonic) });
	cs_free(instruction, 1);
	cs_close(&capstone);
	return NULL;
}
