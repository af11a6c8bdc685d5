/* The sweep over a function's bytes that all ports share. */
#include "arch/control.h"

#include "arch/control_port.h"

#define THUMB_ALIGNMENT 2

struct control_decoder {
	const struct module_code *module;
	const struct control_ops *ops;
	csh capstone;
	cs_insn *decoded;
	u64_vec known; /* for ops->find_tables() */
	struct map memo;
};

struct control_decoder *control_decoder_new(const struct module_code *module)
{
	const struct arch *arch = arch_for_machine(module->file->machine);
	const struct control_ops *ops = arch ? arch->control : NULL;
	csh capstone;

	if (!ops || cs_open(ops->capstone_arch, ops->capstone_mode, &capstone) != CS_ERR_OK)
		return NULL;
	cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);

	struct control_decoder *decoder = NEW(struct control_decoder);
	*decoder =
		(struct control_decoder){ module, ops, capstone, .decoded = cs_malloc(capstone) };
	return decoder;
}

void control_decoder_free(struct control_decoder *decoder)
{
	cs_free(decoder->decoded, 1);
	cs_close(&decoder->capstone);
	VEC_FREE(&decoder->known);
	map_free(&decoder->memo);
	free(decoder);
}

void control_decode(struct control_decoder *decoder, const struct elf_function *function,
		    control_instruction_vec *instructions)
{
	const struct control_ops *ops = decoder->ops;
	const uint8_t *code =
		elf_file_code(decoder->module->file, function->address, function->size);
	struct control_state state = { decoder->module, decoder->capstone,
				       .decoded = decoder->decoded, .memo = &decoder->memo };
	uint32_t alignment = function->is_thumb ? THUMB_ALIGNMENT : ops->alignment;

	if (ops->capstone_arch == CS_ARCH_ARM)
		cs_option(decoder->capstone, CS_OPT_MODE,
			  function->is_thumb ? CS_MODE_THUMB : CS_MODE_ARM);
	for (uint32_t offset = 0; code && offset < function->size;) {
		struct control_instruction instruction = { .address = function->address + offset };
		uint32_t left = function->size - offset;

		if (elf_symbols_mapping_at(decoder->module->symbols, instruction.address) == 'd' ||
		    !ops->describe(&state, code + offset, left, &instruction)) {
			instruction.control = CONTROL_DATA;
			instruction.size = (uint8_t)MIN(alignment, left);
		}
		VEC_PUSH(instructions, instruction);
		offset += instruction.size;
	}
}

void control_find_tables(struct control_decoder *decoder,
			 const control_instruction_vec *instructions, jump_table_vec *tables,
			 u64_vec *targets)
{
	if (decoder->ops->find_tables && instructions->count)
		decoder->ops->find_tables(decoder->module, &decoder->known, instructions, tables,
					  targets);
}

uint64_t control_code_hash(const control_instruction_vec *instructions)
{
	uint64_t hash = 0;

	VEC_FOR_EACH (instruction, instructions) {
		uint64_t start = instructions->items[0].address;
		uint64_t local_target = instruction->target - start;
		bool is_local = local_target <= VEC_LAST(instructions).address - start;
		uint32_t parts[] = { instruction->shape, instruction->size,
				     is_local ? (uint32_t)local_target : UINT32_MAX };

		hash = XXH3_64bits_withSeed(parts, sizeof(parts), hash);
	}
	return hash ? hash : 1;
}
