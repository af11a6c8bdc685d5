/*
 * Finds the branches through the GOT: in PLT entries, and in code built with -fno-plt. The GOT
 * itself is never changed, so lazy binding and the comparison of function pointers work as they
 * did.
 */
#include "arch/x86_64/sites.h"

#define PLT_ENTRY_SIZE 16
#define SHORT_PLT_ENTRY_SIZE 8
#define MOV_TO_R11D_SIZE 6

static struct site library_site(const struct module_code *module, const struct elf_import *import,
				enum site_kind kind)
{
	return (struct site){ .kind = kind,
			      .import = (uint32_t)(import - module->dynamic->imports.items),
			      .slot_rule = SLOT_AT_OFFSET,
			      .slot_register = DWARF_RSP };
}

/*
 * An entry is `[endbr64] [mov $index,%r11d] [bnd] jmp *slot(%rip)`, or for lld's retpolines
 * `mov slot(%rip),%r11`. Gives the address and size of the instruction that names the slot.
 */
static bool find_slot_use(const struct elf_file *file, uint64_t entry, uint64_t *address,
			  uint16_t *size)
{
	*address = entry + (x86_is_endbr(file, entry) ? ENDBR_SIZE : 0);
	if (x86_code_is(file, *address, "\x41\xbb", 2))
		*address += MOV_TO_R11D_SIZE;
	*size = GOT_BRANCH_SIZE;
	if (x86_code_is(file, *address, "\xff\x25", 2))
		return true;
	*size = GOT_BRANCH_SIZE + 1;
	return x86_code_is(file, *address, "\xf2\xff\x25", 3) ||
	       x86_code_is(file, *address, "\x4c\x8b\x1d", 3);
}

static void find_entries_in(const struct module_code *module, const struct elf_section *section,
			    plt_entry_vec *entries)
{
	bool has_short_entries = strcmp(section->name, ".plt.got") == 0;

	for (uint64_t offset = 0; offset < section->size; offset += SHORT_PLT_ENTRY_SIZE) {
		uint64_t entry = section->address + offset;
		uint64_t address;
		uint16_t size;

		if (!find_slot_use(module->file, entry, &address, &size))
			continue;

		uint64_t operand = address + size - sizeof(int32_t);
		const uint8_t *bytes = elf_file_code(module->file, operand, sizeof(int32_t));
		const struct elf_import *import =
			bytes ? elf_dynamic_import(module->dynamic, x86_follow(operand, bytes)) :
				NULL;

		if (!import)
			continue;

		struct site site = library_site(module, import, SITE_PLT);

		site.address = address;
		site.size = size;
		site.function = entry;
		site.function_size = has_short_entries && address == entry ? SHORT_PLT_ENTRY_SIZE :
									     PLT_ENTRY_SIZE;
		VEC_PUSH(entries, { entry, site.function_size, site });
		if (address + size > entry + SHORT_PLT_ENTRY_SIZE)
			offset += SHORT_PLT_ENTRY_SIZE;
	}
}

void x86_find_plt_entries(const struct module_code *module, plt_entry_vec *entries)
{
	VEC_FOR_EACH (section, &module->file->sections) {
		if (elf_section_is_code(section) && elf_section_is_plt(section))
			find_entries_in(module, section, entries);
	}
}

static void find_got_branches(struct x86_reader *reader, uint8_t modrm, const bool *wanted,
			      bool *has_site, struct site_list *found)
{
	const struct module_code *module = reader->module;
	struct x86_byte_scan scan = { .file = module->file, .value = modrm };

	while (x86_byte_scan_next(&scan)) {
		const struct elf_import *import = elf_dynamic_import(
			module->dynamic, x86_follow(scan.address + 1, scan.bytes + 1));
		struct x86_instruction branch;

		if (!import)
			continue;

		struct site site = library_site(module, import, SITE_GOT);

		/* A prefixed call is part of a TLS sequence, which is left alone. */
		if (!wanted[site.import] || !x86_instruction_over(reader, scan.address, &branch) ||
		    branch.address != scan.address - 1 || branch.bytes[0] != OPCODE_INDIRECT)
			continue;
		VEC_PUSH(&found->redirects, { .site = import->slot, .address = branch.address });
		if (has_site[site.import])
			continue;
		has_site[site.import] = true;
		site.address = site.function = import->slot;
		site.function_size = sizeof(uint64_t);
		VEC_PUSH(&found->sites, site);
	}
}

void x86_find_got_calls(const struct module_code *module, const bool *wanted,
			struct site_list *found)
{
	AUTO_READER struct x86_reader reader = x86_reader_open(module);
	AUTO_FREE bool *has_site = NEW_ARRAY(bool, module->dynamic->imports.count);

	find_got_branches(&reader, MODRM_CALL_RIP, wanted, has_site, found);
	find_got_branches(&reader, MODRM_JUMP_RIP, wanted, has_site, found);
}
