#include "utils/profile/annotations.h"

#include "arch/control.h"
#include "utils/elf/comment.h"
#include "utils/profile/build.h"

void profile_add_agreed_annotation(struct profile *profile, struct profile_annotation annotation)
{
	profile_add_annotation(profile, &annotation);
	annotation.kind++;
	annotation.value = ~annotation.value;
	profile_add_annotation(profile, &annotation);
}

bool profile_agreed_annotation(const struct profile *profile, uint32_t module, uint32_t kind,
			       uint64_t address, uint64_t *value)
{
	uint64_t complement = profile_annotation(profile, module, kind + 1, address);

	*value = profile_annotation(profile, module, kind, address);
	return *value == ~complement || (!*value && !complement);
}

static void add_code_hashes(struct profile *profile, uint32_t module, const struct build *build)
{
	struct module_code code = { .file = build->file, .symbols = build->symbols };
	AUTO(control_decoder_free) struct control_decoder *decoder = control_decoder_new(&code);
	AUTO_VEC control_instruction_vec instructions = { 0 };

	for (uint32_t i = 0; decoder && i < profile->catalog->functions.count; i++) {
		const struct function *function = &profile->catalog->functions.items[i];

		if (function->module != module || !profile_function_ran(profile, i))
			continue;

		const struct elf_function *found =
			elf_symbols_at(build->symbols, function->address);
		const struct elf_function nameless = { function->address, .size = function->size };

		if (!found && *function->name)
			continue;
		found = found ?: &nameless;
		instructions.count = 0;
		control_decode(decoder, found, &instructions);
		profile_add_annotation(
			profile,
			&(struct profile_annotation){ module, ANNOTATION_CODE_HASH, found->address,
						      control_code_hash(&instructions) });
	}
}

void profile_add_fingerprints(struct profile *profile)
{
	const struct catalog *catalog = profile->catalog;
	AUTO_FREE bool *ran = NEW_ARRAY(bool, catalog->modules.count);

	for (uint32_t i = 0; i < catalog->functions.count; i++)
		ran[catalog->functions.items[i].module] |= profile_function_ran(profile, i);
	for (uint32_t module = 0; module < catalog->modules.count; module++) {
		AUTO(build_close)
		struct build *build =
			ran[module] ? build_open_traced(&catalog->modules.items[module]) : NULL;

		if (!build)
			continue;
		profile_add_annotation(
			profile, &(struct profile_annotation){ module, ANNOTATION_LLVM_MAJOR, 0,
							       elf_llvm_major(build->file) });
		add_code_hashes(profile, module, build);
	}
}
