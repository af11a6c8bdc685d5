#include "utils/optimise/counts/binary.h"

#include "utils/base/by_address.h"
#include "utils/elf/comment.h"
#include "utils/elf/debug/debug_file.h"

struct error *binary_new(struct build *build, struct binary **out)
{
	AUTO(binary_free) struct binary *binary = NEW(struct binary);
	const struct arch *arch = arch_for_machine(build->file->machine);

	binary->build = build;
	binary->path = build->file->path;
	TRY(build_require_symbols(build));
	binary->dynamic = elf_dynamic_load(build->file);
	binary->frames = elf_frames_load(build->file);
	binary->code = (struct module_code){ build->file, binary->dynamic, binary->frames,
					     build->symbols };
	binary->graphs = cfg_builder_new(&binary->code);
	if (!arch || !binary->graphs)
		return error_new("%s is for ELF machine %u; name an x86-64, AArch64 or ARM binary",
				 binary->path, build->file->machine);
	arch->find_plt_entries(&binary->code, &binary->plt);
	SORT_BY_ADDRESS(&binary->plt);
	TRY(bat_load(build->file, &binary->bat));
	*out = TAKE(binary);
	return NULL;
}

void binary_free(struct binary *binary)
{
	VEC_FREE(&binary->mapped_blocks);
	VEC_FREE(&binary->plt);
	if (binary->bat)
		bat_free(binary->bat);
	if (binary->graphs)
		cfg_builder_free(binary->graphs);
	elf_frames_free(binary->frames);
	elf_dynamic_free(binary->dynamic);
	build_close(binary->build);
	free(binary);
}

struct error *binary_load_address_map(struct binary *binary)
{
	return address_map_load(binary->build->file, &binary->mapped_blocks);
}

bool binary_is_bolted(const struct binary *binary)
{
	return elf_is_bolted(binary->build->file);
}

const struct elf_file *binary_debug_file(struct binary *binary)
{
	struct build *build = binary->build;

	if (elf_file_section(build->file, ".debug_info"))
		return build->file;
	if (!build->debug)
		build->debug = elf_debug_file_open(build->file, NULL);
	return build->debug ? build->debug : build->file;
}

const char *binary_plt_name(const struct binary *binary, uint64_t address)
{
	const struct plt_entry *entry = LAST_UP_TO(&binary->plt, address);

	if (!entry || address - entry->address >= entry->size)
		return NULL;
	return binary->dynamic->imports.items[entry->site.import].name;
}

const char *binary_import_name(const struct binary *binary,
			       const struct control_instruction *instruction)
{
	if (!instruction->is_indirect)
		return binary_plt_name(binary, instruction->target);

	const struct elf_import *import =
		elf_dynamic_import(binary->dynamic, instruction->reference);

	return import ? import->name : NULL;
}

void binary_build_graph(const struct binary *binary, const struct elf_function *function,
			u64_vec *starts, struct cfg *cfg)
{
	const mapped_block_vec *mapped = &binary->mapped_blocks;
	const struct bat_fragment *fragment =
		binary->bat ? bat_fragment_at(binary->bat, function->address) : NULL;

	for (size_t i = COUNT_UP_TO(mapped, function->address);
	     i < mapped->count && mapped->items[i].address - function->address < function->size;
	     i++)
		VEC_PUSH(starts, mapped->items[i].address);
	for (size_t i = 0; fragment && i < fragment->entries.count; i++)
		if (!fragment->entries.items[i].is_branch)
			VEC_PUSH(starts, fragment->entries.items[i].address);
	cfg_build(binary->graphs, function, starts, cfg);
}
