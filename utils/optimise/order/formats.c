#include "utils/optimise/order/formats.h"

#include <ctype.h>
#include <inttypes.h>

#include "utils/base/text.h"
#include "utils/optimise/order/sections.h"

/* No format can escape a character, and each takes '#' at the start of a line for a comment. */
static bool can_spell(const char *name, const char *separators)
{
	for (const char *next = name; *next; next++)
		if (iscntrl((unsigned char)*next) || strchr(separators, *next))
			return false;
	return *name && *name != '#';
}

static bool is_new(struct string_map *written, const char *text)
{
	return !string_map_at(written, text)->value++;
}

/* The functions of a folded unit may part in the next link, so all its names are listed. */
static void write_lld(struct order_output *output)
{
	VEC_FOR_EACH (index, output->order) {
		const struct unit *unit = &output->workload->units.items[*index];
		bool is_listed = false;

		for (size_t i = 0; i < unit->name_count; i++) {
			const char *name = unit->names[i].name;

			if (!can_spell(name, ""))
				continue;
			is_listed = true;
			if (is_new(&output->written, name))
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
		const struct unit *unit = &output->workload->units.items[i];

		for (size_t j = 0; j < unit->name_count && !names[i]; j++)
			if (can_spell(unit->names[j].name, separators) &&
			    (allow_shared ||
			     !workload_shares_name(output->workload, &unit->names[j])))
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

	VEC_FOR_EACH (index, output->order) {
		const struct unit *unit = &output->workload->units.items[*index];

		if (!unit->name_count) {
			output->left_out++;
			continue;
		}

		/* A bare name serves a static with no namesake, and outlives relinking. */
		AUTO_FREE char *name = workload_shares_name(output->workload, unit->names) ?
					       build_bolt_name(build, unit->names) :
					       copy_string(unit->names->name);

		if (!can_spell(name, ""))
			output->left_out++;
		else if (is_new(&output->written, name))
			fprintf(output->file, "%s\n", name);
	}
}

/* Each link is given the names of the other modules too. */
#define QUIET_LLD " -Wl,--no-warn-symbol-ordering"

/* Under gcc's LTO it is the link that compiles, so that needs -ffunction-sections too. */
const struct order_format order_formats[] = {
	{ .name = "lld",
	  .moves_namesakes = true,
	  .needs_lld = true,
	  .usage =
		  "compile with -ffunction-sections and link with -fuse-ld=lld -Wl,--symbol-ordering-file=FILE",
	  .usage_for_several = QUIET_LLD,
	  .write = write_lld },
	{ .name = "lld-callgraph",
	  .algorithm = "cdsort",
	  .needs_lld = true,
	  .usage =
		  "compile with -ffunction-sections and link with -fuse-ld=lld -Wl,--call-graph-ordering-file=FILE",
	  .usage_for_several = QUIET_LLD,
	  .write = write_lld_call_graph },
	{ .name = "gold",
	  .moves_namesakes = true,
	  .usage =
		  "compile with -ffunction-sections and link with -ffunction-sections -fuse-ld=gold -Wl,--section-ordering-file=FILE",
	  .usage_for_several = "",
	  /* Without this, gold puts everything that is not listed first. */
	  .tail = ".text*\n",
	  .write = sections_write_list },
	{ .name = "ld",
	  .usage =
		  "compile with -ffunction-sections and link with -ffunction-sections -fuse-ld=bfd -Wl,-T,FILE",
	  .other_usage =
		  "lld takes the script too; for mold, pre-link: ld.bfd -r -T FILE *.o -o all.o",
	  .usage_for_several = "",
	  .head = "SECTIONS\n{\n  " ORDERED_SECTION " :\n  {\n",
	  .tail = "  }\n}\nINSERT BEFORE .text;\n",
	  .is_script = true,
	  .write = sections_write_script },
	{ .name = "bolt",
	  .usage =
		  "link with -Wl,-q and run: llvm-bolt PROGRAM -o PROGRAM.bolt -reorder-functions=user -function-order=FILE",
	  .write = write_bolt },
	{ .name = "temporal",
	  .algorithm = "bp",
	  .moves_namesakes = true,
	  .needs_lld = true,
	  .usage =
		  "run: llvm-profdata order FILE -o order.txt, and link with -fuse-ld=lld -Wl,--symbol-ordering-file=order.txt",
	  .write = write_temporal },
};

const struct order_format *order_default_format(bool allows_lld)
{
	const struct order_format *format = order_formats;

	while (!allows_lld && !format->is_script)
		format++;
	return format;
}

void order_write_part_mark(const struct order_format *format, const char *module, FILE *file)
{
	AUTO_FREE char *name = text_for_terminal(text_base_name(module));

	if (format->is_script)
		fprintf(file, "    /* " ORDER_PART_MARK "%s */\n", name);
	else
		fprintf(file, "# " ORDER_PART_MARK "%s\n", name);
}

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
