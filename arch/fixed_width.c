#include "arch/fixed_width.h"

#include "utils/base/text.h"

uint32_t code_word_at(const struct elf_file *file, uint64_t address)
{
	const uint8_t *bytes = elf_file_code(file, address, CODE_WORD_SIZE);
	uint32_t word = 0;

	if (bytes)
		memcpy(&word, bytes, sizeof(word));
	return word;
}

bool section_has_instruction(const struct elf_file *file, const struct elf_section *section,
			     uint32_t bits, size_t size)
{
	const uint8_t *bytes = elf_file_code(file, section->address, section->size), *match = bytes;

	while (match &&
	       (match = memmem(match, (size_t)(bytes + section->size - match), &bits, size)) &&
	       (size_t)(match - bytes) % size)
		match++;
	return match;
}

void scan_plt_words(const struct module_code *module,
		    void (*visit)(const struct module_code *module, uint64_t address,
				  plt_entry_vec *entries),
		    plt_entry_vec *entries)
{
	VEC_FOR_EACH (section, &module->file->sections) {
		if (!elf_section_is_code(section) || !elf_section_is_plt(section))
			continue;
		for (uint64_t offset = 0; offset < section->size; offset += CODE_WORD_SIZE)
			visit(module, section->address + offset, entries);
	}
}

void add_plt_entry(const struct module_code *module, const struct elf_import *import,
		   uint64_t start, uint64_t jump, plt_entry_vec *entries)
{
	struct site site = { .kind = SITE_PLT,
			     .address = jump,
			     .size = CODE_WORD_SIZE,
			     .function = start,
			     .function_size = (uint32_t)(jump + CODE_WORD_SIZE - start),
			     .import = (uint32_t)(import - module->dynamic->imports.items),
			     .slot_rule = SLOT_IN_REGISTER };

	VEC_PUSH(entries, { start, site.function_size, site });
}

struct site site_in_function(const struct elf_function *function, enum site_kind kind,
			     uint64_t address)
{
	return (struct site){ .kind = kind,
			      .address = address,
			      .size = CODE_WORD_SIZE,
			      .function = function->address,
			      .function_size = function->size,
			      .is_thumb = function->is_thumb,
			      .slot_rule = SLOT_IN_REGISTER };
}

const struct hook_target *hook_target_at(const hook_target_vec *targets, uint64_t address)
{
	VEC_FOR_EACH (target, targets) {
		if (address && address == target->plt_entry)
			return target;
	}
	return NULL;
}

bool function_is_outlined(const struct elf_function *function)
{
	return text_starts_with(function->name, "OUTLINED_FUNCTION_");
}
