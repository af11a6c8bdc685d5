/* Lists the subprograms of all units, since clang writes no .debug_aranges to search by. */
#include "utils/elf/dwarf/sources.h"

#include "utils/base/by_address.h"
#include "utils/base/map.h"
#include "utils/elf/dwarf/dwarf_entries.h"

/* Bounds the recursion on a damaged file. */
#define DEEPEST_NESTING 256

struct subprogram {
	uint64_t address;
	Dwarf_Die entry;
	struct debug_unit *unit;
};

struct elf_sources {
	struct debug_info *info;
	uint64_t address_mask; /* takes off the Thumb bit */
	VEC(struct subprogram) subprograms;
	struct class_index classes;
	char *base; /* the directory that paths are shown relative to; NULL if there is none */
};

static void add_subprogram(struct elf_sources *sources, struct debug_unit *unit, Dwarf_Die *entry)
{
	for (struct range_walk range = { 0 }; debug_unit_next_range(unit, entry, &range);)
		VEC_PUSH(&sources->subprograms,
			 { range.start & sources->address_mask, *entry, unit });
}

/* Not dwarf_getfuncs(), which misses gcc's lambdas and the methods of local unions. */
static void add_subprograms_in(struct elf_sources *sources, struct debug_unit *unit,
			       Dwarf_Die *scope, unsigned depth)
{
	if (depth > DEEPEST_NESTING)
		return;
	FOR_EACH_CHILD (child, scope) {
		switch (dwarf_tag(child)) {
		case DW_TAG_subprogram:
			if (dwarf_hasattr(child, DW_AT_declaration))
				break;
			add_subprogram(sources, unit, child);
			/* fall through */
		case DW_TAG_module:
		case DW_TAG_namespace:
		case DW_TAG_class_type:
		case DW_TAG_structure_type:
		case DW_TAG_union_type:
		case DW_TAG_enumeration_type:
		case DW_TAG_lexical_block:
			add_subprograms_in(sources, unit, child, depth + 1);
		}
	}
}

/*
 * As uftrace does, takes the directory in or below which most units were compiled, or at a tie most
 * functions. `weights` has those two counts for each directory.
 */
static char *choose_base(struct string_map *weights)
{
	const struct string_map_entry *best = NULL;

	VEC_FOR_EACH (entry, &weights->entries) {
		AUTO_FREE char *outer = copy_string(entry->key);

		for (char *slash = outer; *slash && (slash = strchr(slash + 1, '/'));
		     *slash = '/') {
			*slash = '\0';
			if (string_map_find(weights, outer)) {
				string_map_at(weights, outer)->value += entry->value;
				entry->value = 0;
				break;
			}
		}
	}
	VEC_FOR_EACH (entry, &weights->entries) {
		if (!best ||
		    (COMPARE(entry->value, best->value) ?: strcmp(best->key, entry->key)) > 0)
			best = entry;
	}
	return best ? copy_string(best->key) : NULL;
}

struct elf_sources *elf_sources_load(const struct elf_file *file, const char *directory)
{
	struct elf_sources *sources = NEW(struct elf_sources);
	struct string_map weights = { 0 };

	sources->info = debug_info_open(file, directory);
	sources->classes.info = sources->info;
	sources->address_mask = file->machine == EM_ARM ? ~1ULL : ~0ULL;
	VEC_FOR_EACH (unit, &sources->info->units) {
		size_t known = sources->subprograms.count;
		Dwarf_Attribute attribute;
		const char *compiled_in =
			dwarf_formstring(dwarf_attr(&unit->root, DW_AT_comp_dir, &attribute));

		add_subprograms_in(sources, unit, &unit->tree, 0);
		if (compiled_in && dwarf_tag(&unit->root) != DW_TAG_partial_unit)
			string_map_at(&weights, compiled_in)->value +=
				(1ULL << 32) + sources->subprograms.count - known;
	}
	sources->base = choose_base(&weights);
	string_map_free(&weights);
	SORT_BY_ADDRESS(&sources->subprograms);
	return sources;
}

void elf_sources_free(struct elf_sources *sources)
{
	if (!sources)
		return;
	debug_info_close(sources->info);
	VEC_FREE(&sources->subprograms);
	class_index_free(&sources->classes);
	free(sources->base);
	free(sources);
}

static struct subprogram *subprogram_at(const struct elf_sources *sources, uint64_t address)
{
	struct subprogram *found = LAST_UP_TO(&sources->subprograms, address);

	return found && found->address == address ? found : NULL;
}

Dwarf_Die *elf_sources_entry(const struct elf_sources *sources, uint64_t address)
{
	struct subprogram *found = subprogram_at(sources, address);

	return found ? &found->entry : NULL;
}

struct class_index *elf_sources_classes(struct elf_sources *sources)
{
	return &sources->classes;
}

const struct debug_info *elf_sources_info(const struct elf_sources *sources)
{
	return sources->info;
}

static struct source_place place_at(const struct elf_sources *sources, const char *path, int line)
{
	size_t length = path && sources->base ? strlen(sources->base) : 0;
	bool is_inside = length && !strncmp(path, sources->base, length) && path[length] == '/';

	return (struct source_place){ path, (uint32_t)line, is_inside ? (uint32_t)length + 1 : 0 };
}

struct source_place elf_sources_place(const struct elf_sources *sources, uint64_t address)
{
	struct subprogram *found = subprogram_at(sources, address);
	Dwarf_Die *entry = found ? &found->entry : NULL;
	Dwarf_Attribute attribute;
	Dwarf_Word index;
	Dwarf_Die unit;
	Dwarf_Files *files;
	int line = 0;

	/* Not dwarf_decl_file(), which takes file 0 of DWARF 5, clang's main file, for none. */
	if (!entry ||
	    dwarf_formudata(dwarf_attr_integrate(entry, DW_AT_decl_file, &attribute), &index) !=
		    0 ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(attribute.cu == entry->cu ? &found->unit->root : &unit, &files,
			      NULL) != 0)
		return elf_sources_code_place(sources, address, address); /* as for gcc's lambdas */
	dwarf_decl_line(entry, &line);
	return place_at(sources, dwarf_filesrc(files, index, NULL, NULL), line);
}

struct source_place elf_sources_code_place(const struct elf_sources *sources, uint64_t function,
					   uint64_t address)
{
	struct subprogram *found = subprogram_at(sources, function);
	Dwarf_Line *row = found ? dwarf_getsrc_die(&found->unit->root, address) : NULL;
	int line;

	if (!row || dwarf_lineno(row, &line) != 0)
		return (struct source_place){ 0 };
	return place_at(sources, dwarf_linesrc(row, NULL, NULL), line);
}
