#include "utils/optimise/bolt/labels.h"

#include "arch/control.h"
#include "utils/elf/dynamic.h"

void labels_find_in_data(const struct build *build, struct string_map *names)
{
	AUTO_VEC u64_vec targets = { 0 };

	elf_relative_targets(build->file, &targets);
	VEC_FOR_EACH (target, &targets) {
		const struct elf_function *function = elf_symbols_at(build->symbols, *target);

		if (function && function->address != *target && *function->name)
			string_map_at(names, function->name);
	}
}

static bool jumps_by_own_label(const struct elf_function *function,
			       const control_instruction_vec *instructions)
{
	bool takes_label = false, jumps = false;

	VEC_FOR_EACH (instruction, instructions) {
		takes_label |= !instruction->target && instruction->reference > function->address &&
			       instruction->reference < function->address + function->size;
		jumps |= instruction->control == CONTROL_JUMP && instruction->is_indirect;
	}
	return takes_label && jumps;
}

void labels_find_in_code(const struct build *build, struct string_map *names)
{
	struct module_code code = { .file = build->file, .symbols = build->symbols };
	AUTO(control_decoder_free) struct control_decoder *decoder = control_decoder_new(&code);
	AUTO_VEC control_instruction_vec instructions = { 0 };

	VEC_FOR_EACH (function, &build->symbols->functions) {
		if (!decoder || !*function->name)
			continue;
		instructions.count = 0;
		control_decode(decoder, function, &instructions);
		if (jumps_by_own_label(function, &instructions))
			string_map_at(names, function->name);
	}
}
