#include "utils/order/formats.h"

#include <ctype.h>
#include <inttypes.h>

#include "utils/base/text.h"

static const struct unit *unit_at(const struct order_output *output, uint32_t index)
{
	return &output->workload->units.items[index];
}

/* No format can escape a character, and each takes '#' at the start of a line for a comment. */
static bool can_spell(const char *name, const char *separators)
{
	for (const char *next = name; *next; next++)
		if (iscntrl((unsigned char)*next) || strchr(separators, *next))
			return false;
	return *name && *name != '#';
}

static bool is_shared(const struct order_output *output, const struct elf_symbol *symbol)
{
	return output->workload->build && build_name_is_shared(output->workload->build, symbol);
}

static bool is_new(struct string_map *written, const char *text)
{
	return !string_map_at(written, text)->value++;
}

/* The functions of a folded unit may part in the next link, so all its names are listed. */
static void write_lld(struct order_output *output)
{
	AUTO_STRING_MAP struct string_map written = { 0 };

	VEC_FOR_EACH (index, output->order) {
		const struct unit *unit = unit_at(output, *index);
		bool is_listed = false;

		for (size_t i = 0; i < unit->name_count; i++) {
			const char *name = unit->names[i].name;

			if (!can_spell(name, ""))
				continue;
			is_listed = true;
			if (is_new(&written, name))
				fprintf(output->file, "%s\n", name);
		}
		output->left_out += !is_listed;
	}
}

/* A name for each unit that a tool which knows only names cannot take for another's, or NULL. */
static const char **sole_names(struct order_output *output, const char *separators,
			       bool allow_shared)
{
	const char **names = NEW_ARRAY(const char *, output->workload->units.count);

	for (size_t i = 0; i < output->workload->units.count; i++) {
		const struct unit *unit = unit_at(output, i);

		for (size_t j = 0; j < unit->name_count && !names[i]; j++)
			if (can_spell(unit->names[j].name, separators) &&
			    (allow_shared || !is_shared(output, &unit->names[j])))
				names[i] = unit->names[j].name;
		output->left_out += !names[i];
	}
	return names;
}

/* lld would credit the calls of a static to any one function of its name. */
static void write_lld_call_graph(struct order_output *output)
{
	AUTO_FREE const char **names = sole_names(output, " ", false);

	VEC_FOR_EACH (call, &output->workload->calls)
		if (names[call->caller] && names[call->callee])
			fprintf(output->file, "%s %s %" PRIu64 "\n", names[call->caller],
				names[call->callee], call->count);
}

static void write_temporal(struct order_output *output)
{
	const struct workload *workload = output->workload;
	AUTO_FREE const char **names = sole_names(output, ",", true);
	AUTO_STRING_MAP struct string_map last_run = { 0 };
	AUTO_VEC VEC(const struct run *) runs = { 0 };

	VEC_FOR_EACH (run, &workload->runs) {
		bool has_name = false;

		VEC_FOR_EACH (unit, &run->units)
			has_name |= names[*unit] != NULL;
		if (has_name)
			VEC_PUSH(&runs, run);
	}
	fprintf(output->file, ":ir\n:temporal_prof_traces\n%zu\n%zu\n", runs.count, runs.count);
	for (size_t i = 0; i < runs.count; i++) {
		const char *separator = "";

		fprintf(output->file, "%.0f\n", MIN(runs.items[i]->weight, (double)UINT32_MAX));
		VEC_FOR_EACH (unit, &runs.items[i]->units) {
			uint64_t *last = names[*unit] ?
						 &string_map_at(&last_run, names[*unit])->value :
						 NULL;

			if (last && *last != i + 1) {
				*last = i + 1;
				fprintf(output->file, "%s%s", separator, names[*unit]);
				separator = ",";
			}
		}
		fputc('\n', output->file);
	}
	/* llvm-profdata learns a function's name only from a record of counters. */
	VEC_FOR_EACH (entry, &last_run.entries)
		fprintf(output->file, "\n%s\n0\n1\n1\n", entry->key);
}

static void write_bolt(struct order_output *output)
{
	const struct build *build = output->workload->build;
	AUTO_STRING_MAP struct string_map written = { 0 };

	VEC_FOR_EACH (index, output->order) {
		const struct unit *unit = unit_at(output, *index);

		if (!unit->name_count) {
			output->left_out++;
			continue;
		}

		/*
		 * A bare name is enough for a static that has no namesake, and outlives relinking.
		 */
		AUTO_FREE char *name = is_shared(output, unit->names) ?
					       build_bolt_name(build, unit->names) :
					       copy_string(unit->names->name);

		if (!can_spell(name, ""))
			output->left_out++;
		else if (is_new(&written, name))
			fprintf(output->file, "%s\n", name);
	}
}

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

static void write_gold(struct order_output *output)
{
	AUTO_STRING_MAP struct string_map sections = { 0 };

	VEC_FOR_EACH (index, output->order) {
		const struct unit *unit = unit_at(output, *index);

		output->left_out += !unit->name_count;
		for (size_t i = 0; i < unit->name_count; i++)
			add_sections(&sections, output->workload->build, unit->names[i].name);
	}
	VEC_FOR_EACH (section, &sections.entries)
		fprintf(output->file, "%s\n", section->key);
	/* Without this, gold puts everything that is not listed first. */
	fputs(".text*\n", output->file);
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

static void write_ld(struct order_output *output)
{
	const struct build *build = output->workload->build;
	AUTO_STRING_MAP struct string_map namesakes = { 0 };

	fputs("SECTIONS\n{\n  " ORDERED_SECTION " :\n  {\n", output->file);
	VEC_FOR_EACH (index, output->order) {
		const struct unit *unit = unit_at(output, *index);
		AUTO_STRING_MAP struct string_map sections = { 0 };

		output->left_out += !unit->name_count;
		for (const struct elf_symbol *symbol = unit->names;
		     symbol < unit->names + unit->name_count; symbol++) {
			AUTO_STRING_MAP struct string_map own = { 0 };

			if (!*symbol->file || !is_shared(output, symbol) ||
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
	fputs("  }\n}\nINSERT BEFORE .text;\n", output->file);
}

const struct order_format order_formats[] = {
	{ .name = "lld",
	  .moves_namesakes = true,
	  .usage =
		  "compile with -ffunction-sections and link with -fuse-ld=lld -Wl,--symbol-ordering-file=FILE",
	  .write = write_lld },
	{ .name = "lld-callgraph",
	  .algorithm = "cdsort",
	  .usage =
		  "compile with -ffunction-sections and link with -fuse-ld=lld -Wl,--call-graph-ordering-file=FILE",
	  .write = write_lld_call_graph },
	{ .name = "gold",
	  .moves_namesakes = true,
	  .usage =
		  "compile with -ffunction-sections and link with -fuse-ld=gold -Wl,--section-ordering-file=FILE",
	  .write = write_gold },
	{ .name = "ld",
	  .usage =
		  "compile with -ffunction-sections and link with -Wl,-T,FILE (for mold, pre-link: ld.bfd -r -T FILE *.o -o all.o)",
	  .write = write_ld },
	{ .name = "bolt",
	  .usage =
		  "link with -Wl,-q and run: llvm-bolt PROGRAM -o PROGRAM.bolt -reorder-functions=user -function-order=FILE",
	  .write = write_bolt },
	{ .name = "temporal",
	  .algorithm = "bp",
	  .moves_namesakes = true,
	  .usage =
		  "run: llvm-profdata order FILE -o order.txt, and link with -fuse-ld=lld -Wl,--symbol-ordering-file=order.txt",
	  .write = write_temporal },
};

static void add_namesakes(placement *list, const struct build *build, const char *name)
{
	for (const struct elf_symbol *symbol = NULL;
	     (symbol = elf_name_index_find(build->names, name, symbol));) {
		const struct elf_function *function =
			elf_symbols_at(build->symbols, symbol->address);

		if (function)
			VEC_PUSH(list, unit_of_function(build, function));
	}
}

placement order_placement(const struct workload *workload, const u32_vec *order,
			  const struct order_format *format)
{
	AUTO_STRING_MAP struct string_map seen = { 0 };
	placement list = { 0 };

	VEC_FOR_EACH (index, order) {
		const struct unit *unit = &workload->units.items[*index];

		if (format->moves_namesakes && workload->build)
			for (size_t i = 0; i < unit->name_count; i++)
				if (is_new(&seen, unit->names[i].name))
					add_namesakes(&list, workload->build, unit->names[i].name);
		VEC_PUSH(&list, *unit);
	}
	return list;
}
