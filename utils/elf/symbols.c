/* Reads a symbol table, groups its symbols into functions and adds those of the unwind table. */
#include "utils/elf/symbols.h"

#include <fnmatch.h>

#include "utils/base/by_address.h"
#include "utils/base/map.h"
#include "utils/elf/table.h"

/* "$t" or "$t.anything" */
static bool is_mapping_name(const char *name)
{
	return name[0] == '$' && name[1] && strchr("atxd", name[1]) && (!name[2] || name[2] == '.');
}

/* A linker's PLT entry or range thunk only passes a call on, and has no place in an order. */
static bool is_linker_stub(const struct elf_file *file, const char *name)
{
	static const char *const of_mold[] = { "$plt", "$pltgot", "$thunk" };
	static const char *const veneers[] = {
		/* GNU ld */
		"__*_veneer",
		"__*_veneer_[0-9a-f]*",
		"__*_from_arm",
		"__*_from_thumb",
		"__bx_r[0-9]*",
		"e843419@*",
		/* lld */
		"__AArch64*Thunk_*",
		"__ARM[vV]*Thunk_*",
		"__Thumb[vV]*Thunk_*",
		"__CortexA[58]*",
	};
	const char *suffix = strrchr(name, '$');
	bool has_veneers = file->machine == EM_ARM || file->machine == EM_AARCH64;

	for (size_t i = 0; suffix && i < COUNT_OF(of_mold); i++) {
		size_t length = strlen(of_mold[i]);

		if (!strncmp(suffix, of_mold[i], length) &&
		    !suffix[length + strspn(suffix + length, "0123456789")])
			return true;
	}
	for (size_t i = 0; has_veneers && i < COUNT_OF(veneers); i++) {
		if (!strncmp(name, veneers[i], 2) && !fnmatch(veneers[i], name, 0))
			return true;
	}
	return false;
}

static bool read_table(struct elf_symbols *symbols, const struct elf_file *file, uint32_t type)
{
	struct symbol_table table = symbol_table_of_type(file, type);
	const char *source_file = "";
	GElf_Sym entry;

	for (size_t i = 1; symbol_at(&table, i, &entry); i++) {
		const char *name = string_at(&table.names, entry.st_name);
		unsigned kind = GELF_ST_TYPE(entry.st_info);
		uint8_t binding = GELF_ST_BIND(entry.st_info);
		bool is_thumb = file->machine == EM_ARM && (entry.st_value & 1);

		if (kind == STT_FILE)
			source_file = name;
		if (!symbol_is_in_code(file, &entry) || entry.st_name == 0)
			continue;
		/* mold gives those in its thunks the type of a function. */
		if (is_mapping_name(name) && (kind == STT_NOTYPE || file->machine == EM_ARM)) {
			VEC_PUSH(&symbols->mappings, { entry.st_value, name[1] });
			continue;
		}

		/* clang's -fbasic-block-sections gives a function's parts a size but no type. */
		bool is_part = kind == STT_NOTYPE && entry.st_size && elf_name_is_fragment(name);

		if (kind != STT_FUNC && kind != STT_GNU_IFUNC && !is_part)
			continue;
		if (binding == STB_LOCAL && is_linker_stub(file, name))
			continue;
		VEC_PUSH(&symbols->symbols, { .address = entry.st_value - is_thumb,
					      .name = name,
					      .file = binding == STB_LOCAL ? source_file : "",
					      .size = (uint32_t)MIN(entry.st_size, UINT32_MAX),
					      .binding = binding,
					      .visibility = GELF_ST_VISIBILITY(entry.st_other),
					      .is_thumb = is_thumb });
	}
	symbols->names_file = file;
	return table.count > 1;
}

/* A function that compiles to nothing has the next one's address, and must not name it. */
static unsigned alias_rank(const struct elf_symbol *symbol)
{
	unsigned by_binding = symbol->binding == STB_LOCAL ? 2 : symbol->binding == STB_WEAK;

	return symbol->size ? by_binding : 3 + by_binding;
}

static void order_aliases(struct elf_symbol *aliases, size_t count)
{
	AUTO_VEC VEC(struct elf_symbol) unordered = { 0 };
	size_t placed = 0;

	VEC_APPEND(&unordered, aliases, count);
	for (unsigned rank = 0; placed < count; rank++) {
		VEC_FOR_EACH (alias, &unordered) {
			if (alias_rank(alias) == rank)
				aliases[placed++] = *alias;
		}
	}
}

static void group_symbols(struct elf_symbols *symbols)
{
	VEC_RESERVE(&symbols->functions, symbols->symbols.count);
	for (size_t i = 0; i < symbols->symbols.count;) {
		struct elf_symbol *first = &symbols->symbols.items[i];
		uint32_t count = 0;
		uint32_t size = 0;

		for (; i < symbols->symbols.count && first[count].address == first->address; i++) {
			size = MAX(size, first[count].size);
			count++;
		}
		if (count > 1)
			order_aliases(first, count);
		VEC_PUSH(&symbols->functions, { .address = first->address,
						.name = first->name,
						.file = first->file,
						.aliases = first,
						.alias_count = count,
						.size = size,
						.is_thumb = first->is_thumb });
	}
}

static void add_unnamed_functions(struct elf_symbols *symbols, const struct elf_frames *frames)
{
	size_t named_count = symbols->functions.count;
	size_t next = 0;
	uint64_t covered_end = 0;

	VEC_FOR_EACH (frame, &frames->frames) {
		bool is_named = false;

		for (;
		     next < named_count && symbols->functions.items[next].address <= frame->address;
		     next++) {
			struct elf_function *function = &symbols->functions.items[next];

			is_named = function->address == frame->address;
			if (is_named && function->size == 0)
				function->size = frame->size;
			covered_end = MAX(covered_end, function->address + function->size);
		}
		if (is_named || frame->address < covered_end)
			continue;

		const struct elf_section *section =
			elf_file_section_at(frames->file, frame->address);

		if (!section || !elf_section_is_code(section) || elf_section_is_plt(section))
			continue;
		VEC_PUSH(
			&symbols->functions,
			{ .address = frame->address, .name = "", .file = "", .size = frame->size });
		covered_end = frame->address + frame->size;
	}
	SORT_BY_ADDRESS(&symbols->functions);
}

/* Assembly often has no .size directive. */
static void estimate_missing_sizes(struct elf_symbols *symbols, const struct elf_file *file)
{
	VEC_FOR_EACH (function, &symbols->functions) {
		if (function->size != 0)
			continue;

		const struct elf_section *section = elf_file_section_at(file, function->address);
		uint64_t end = section ? section->address + section->size : function->address;

		if (function != &VEC_LAST(&symbols->functions))
			end = MIN(end, function[1].address);
		function->size = (uint32_t)MIN(end - function->address, UINT32_MAX);
	}
}

struct elf_symbols *elf_symbols_load(const struct elf_file *file, const struct elf_file *debug,
				     const struct elf_frames *frames)
{
	struct elf_symbols *symbols = NEW(struct elf_symbols);

	symbols->has_symtab = (debug && read_table(symbols, debug, SHT_SYMTAB)) ||
			      read_table(symbols, file, SHT_SYMTAB);
	if (symbols->symbols.count == 0)
		read_table(symbols, file, SHT_DYNSYM);
	SORT_BY_ADDRESS(&symbols->symbols);
	SORT_BY_ADDRESS(&symbols->mappings);
	group_symbols(symbols);
	if (frames)
		add_unnamed_functions(symbols, frames);
	estimate_missing_sizes(symbols, file);
	return symbols;
}

void elf_symbols_free(struct elf_symbols *symbols)
{
	if (!symbols)
		return;
	VEC_FREE(&symbols->functions);
	VEC_FREE(&symbols->symbols);
	VEC_FREE(&symbols->mappings);
	free(symbols);
}

const struct elf_function *elf_symbols_at(const struct elf_symbols *symbols, uint64_t address)
{
	const struct elf_function *function = LAST_UP_TO(&symbols->functions, address);

	return function && address - function->address < function->size ? function : NULL;
}

char elf_symbols_mapping_at(const struct elf_symbols *symbols, uint64_t address)
{
	const struct elf_mapping *mapping = LAST_UP_TO(&symbols->mappings, address);

	if (!mapping)
		return 0;
	return mapping->kind;
}

bool elf_name_is_fragment(const char *name)
{
	/* gcc and BOLT; BOLT's three-way split; clang's -fbasic-block-sections. */
	static const char *const suffixes[] = { "cold", "warm", "__part", "eh" };

	for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		size_t length = strcspn(dot + 1, ".");

		for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
			if (length == strlen(suffixes[i]) &&
			    memcmp(dot + 1, suffixes[i], length) == 0)
				return true;
		}
	}
	return false;
}

/* Symbols of one name form a chain. A link is an index + 1, and 0 ends it. */
struct elf_name_index {
	const struct elf_symbol *symbols;
	struct string_map first;
	uint32_t *next;
};

struct elf_name_index *elf_name_index_new(const struct elf_symbols *symbols)
{
	struct elf_name_index *index = NEW(struct elf_name_index);

	index->symbols = symbols->symbols.items;
	index->next = NEW_ARRAY(uint32_t, symbols->symbols.count);
	for (size_t link = symbols->symbols.count; link > 0; link--) {
		struct string_map_entry *first =
			string_map_at(&index->first, index->symbols[link - 1].name);

		index->next[link - 1] = (uint32_t)first->value;
		first->value = link;
	}
	return index;
}

void elf_name_index_free(struct elf_name_index *index)
{
	if (!index)
		return;
	string_map_free(&index->first);
	free(index->next);
	free(index);
}

const struct elf_symbol *elf_name_index_find(const struct elf_name_index *index, const char *name,
					     const struct elf_symbol *previous)
{
	if (previous) {
		uint32_t link = index->next[previous - index->symbols];

		return link ? &index->symbols[link - 1] : NULL;
	}

	const uint64_t *first = string_map_find(&index->first, name);

	return first ? &index->symbols[*first - 1] : NULL;
}

/* The part of a static function has its owner's file, and that of a global one may have any. */
const struct elf_function *elf_fragment_owner(const struct elf_symbols *symbols,
					      const struct elf_name_index *names,
					      const struct elf_function *fragment)
{
	const char *suffix = strstr(fragment->name, ".cold");
	AUTO_FREE char *name =
		copy_prefix(fragment->name, suffix ? (size_t)(suffix - fragment->name) :
						     strcspn(fragment->name, "."));
	const struct elf_symbol *owner = NULL;

	for (const struct elf_symbol *symbol = NULL;
	     (symbol = elf_name_index_find(names, name, symbol));) {
		if (strcmp(symbol->file, fragment->file) == 0)
			return elf_symbols_at(symbols, symbol->address);
		if (!owner || symbol->binding != STB_LOCAL)
			owner = symbol;
	}
	return owner ? elf_symbols_at(symbols, owner->address) : NULL;
}
