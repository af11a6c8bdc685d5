#include "utils/optimise/order/sections.h"

#include <ctype.h>

#include "utils/base/text.h"

char *section_pattern(const char *text)
{
	char *pattern = copy_string(text);

	for (char *next = pattern; *next; next++)
		if (!isalnum((unsigned char)*next) && !strchr("_.$", *next))
			*next = '?';
	return pattern;
}

/* gcc puts f.cold in .text.unlikely.f, which is f's own section only if f is cold as a whole. */
static bool has_cold_part(const struct build *build, const char *name)
{
	AUTO_FREE char *cold = format_string("%s.cold", name);

	return build && elf_name_index_find(build->names, cold, NULL);
}

/* clang gives these no section each, even with -ffunction-sections. They all run at start-up. */
static bool is_static_initializer(const char *name)
{
	return text_starts_with(name, "_GLOBAL__sub_I_") ||
	       text_starts_with(name, "__cxx_global_var_init");
}

/* Every section that the symbol may be in, since the linked binary no longer tells. */
static void add_sections(struct string_map *sections, const struct build *build, const char *name)
{
	static const char *const prefixes[] = { SECTION_PREFIXES };
	AUTO_FREE char *pattern = section_pattern(name);

	for (size_t i = COUNT_OF(prefixes); i-- > 0;) {
		AUTO_FREE char *section = format_string("%s%s", prefixes[i], pattern);

		if (!strstr(prefixes[i], "unlikely") || !has_cold_part(build, name))
			string_map_at(sections, section);
	}
	if (is_static_initializer(name))
		string_map_at(sections, ".text.startup");
}

void sections_write_list(struct order_output *output)
{
	AUTO_STRING_MAP struct string_map sections = { 0 };

	VEC_FOR_EACH (index, output->order) {
		const struct unit *unit = &output->workload->units.items[*index];

		output->left_out += !unit->name_count;
		for (size_t i = 0; i < unit->name_count; i++)
			add_sections(&sections, output->workload->build, unit->names[i].name);
	}
	VEC_FOR_EACH (section, &sections.entries)
		if (!string_map_at(&output->written, section->key)->value++)
			fprintf(output->file, "%s\n", section->key);
}

static void write_input_sections(FILE *file, const char *object, const struct string_map *sections)
{
	fprintf(file, "    %s(", object);
	VEC_FOR_EACH (section, &sections->entries)
		fprintf(file, "%s%s", section == sections->entries.items ? "" : " ", section->key);
	fputs(")\n", file);
}

/* Whether a namesake of the symbol comes from a file such as "ab.c", where its own is "b.c". */
static bool file_is_a_suffix(const struct build *build, const struct elf_symbol *symbol)
{
	const char *file = text_base_name(symbol->file);

	for (const struct elf_symbol *other = NULL;
	     (other = elf_name_index_find(build->names, symbol->name, other));) {
		const char *longer = text_base_name(other->file);

		if (strlen(longer) > strlen(file) && text_ends_with(longer, file))
			return true;
	}
	return false;
}

/* Build systems name the object of b.c either b.o or b.c.o. */
static void write_sections_of_file(struct order_output *output, const struct elf_symbol *symbol,
				   const struct string_map *sections)
{
	AUTO_FREE char *source = section_pattern(text_base_name(symbol->file));
	const char *dot = strrchr(source, '.');
	int lengths[] = { dot ? (int)(dot - source) : (int)strlen(source), (int)strlen(source) };
	bool is_suffix = file_is_a_suffix(output->workload->build, symbol);

	for (size_t i = 0; i < (dot ? 2U : 1U); i++) {
		AUTO_FREE char *anywhere =
			format_string("*%s%.*s.o", is_suffix ? "/" : "", lengths[i], source);
		/* A name with no wildcard would make the linker open that file. */
		AUTO_FREE char *here = format_string("%.*s.[o]", lengths[i], source);

		write_input_sections(output->file, anywhere, sections);
		if (is_suffix)
			write_input_sections(output->file, here, sections);
	}
}

void sections_write_script(struct order_output *output)
{
	const struct build *build = output->workload->build;
	AUTO_STRING_MAP struct string_map namesakes = { 0 };

	VEC_FOR_EACH (index, output->order) {
		const struct unit *unit = &output->workload->units.items[*index];
		AUTO_STRING_MAP struct string_map sections = { 0 };

		output->left_out += !unit->name_count;
		for (const struct elf_symbol *symbol = unit->names;
		     symbol < unit->names + unit->name_count; symbol++) {
			AUTO_STRING_MAP struct string_map own = { 0 };

			if (!*symbol->file || !workload_shares_name(output->workload, symbol) ||
			    is_static_initializer(symbol->name)) {
				add_sections(&sections, build, symbol->name);
				continue;
			}
			add_sections(&own, build, symbol->name);
			write_sections_of_file(output, symbol, &own);
			string_map_at(&namesakes, symbol->name);
		}
		if (sections.entries.count)
			write_input_sections(output->file, "*", &sections);
	}
	if (namesakes.entries.count)
		fputs("    /* Statics again, in case their objects have other names. */\n",
		      output->file);
	VEC_FOR_EACH (name, &namesakes.entries) {
		AUTO_STRING_MAP struct string_map sections = { 0 };

		add_sections(&sections, build, name->key);
		write_input_sections(output->file, "*", &sections);
	}
}
