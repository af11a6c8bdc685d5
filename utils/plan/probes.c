#include "utils/plan/probes.h"

#include "arch/probing.h"
#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/elf/addresses.h"
#include "utils/plan/capture/spec.h"

struct probe_selection {
	const struct calling_convention *convention;
	pattern_clause_vec clauses;
	pattern_list patterns; /* one for each */
	struct string_map names; /* of all the probes that were seen */
};

void probe_selection_free(struct probe_selection *selection)
{
	if (!selection)
		return;
	pattern_clauses_free(&selection->clauses);
	pattern_list_free(&selection->patterns);
	string_map_free(&selection->names);
	free(selection);
}

DEFINE_AUTO(probe_selection_free, struct probe_selection *)

static struct error *parse_spec(const char *spec, const struct calling_convention *convention,
				struct capture_item *item)
{
	enum spec_role role;

	*item = (struct capture_item){ 0 };
	if (text_starts_with(spec, "arg"))
		TRY(spec_parse(spec, convention, &role, item));
	if (!item->argument || item->argument > PROBE_ARGUMENT_LIMIT || item->names_place ||
	    item->type == VALUE_STRUCT)
		return error_new("a probe has only arg1 to arg%d; write a spec like arg1/s",
				 PROBE_ARGUMENT_LIMIT);
	return NULL;
}

struct error *probe_selection_new(const string_vec *events, const struct pattern_style *style,
				  const struct calling_convention *convention,
				  struct probe_selection **out)
{
	AUTO(probe_selection_free) struct probe_selection *selection = NEW(struct probe_selection);

	selection->convention = convention;
	VEC_FOR_EACH (event, events)
		TRY(pattern_split(*event, &selection->clauses));
	VEC_FOR_EACH (clause, &selection->clauses) {
		VEC_PUSH(&selection->patterns, pattern_new(clause->name, NULL, style));
		VEC_FOR_EACH (spec, &clause->words) {
			__attribute__((
				cleanup(capture_item_free))) struct capture_item item = { 0 };

			TRY(error_wrap(parse_spec(*spec, convention, &item), "%s", *spec));
		}
	}
	*out = TAKE(selection);
	return NULL;
}

static char *name_of(const struct usdt_probe *probe)
{
	return format_string("%s:%s", probe->provider, probe->name);
}

void probe_selection_choose(struct probe_selection *selection, const struct elf_file *file,
			    usdt_probe_vec *out)
{
	AUTO_VEC usdt_probe_vec probes = { 0 };

	elf_usdt_probes(file, &probes);
	VEC_FOR_EACH (probe, &probes) {
		AUTO_FREE char *name = name_of(probe);

		string_map_at(&selection->names, name);
		if (pattern_list_matches(
			    &selection->patterns,
			    &(struct pattern_subject){ name, .module_path = file->path }) &&
		    !(out->count && VEC_LAST(out).address == probe->address))
			VEC_PUSH(out, *probe);
	}
}

void probe_selection_warn_unmatched(const struct probe_selection *selection)
{
	for (size_t i = 0; i < selection->patterns.count; i++) {
		struct near_names near = { .typed = selection->clauses.items[i].name };

		if (pattern_has_matched(selection->patterns.items[i]) ||
		    text_starts_with(near.typed, SCHEDULER_PROVIDER))
			continue;
		VEC_FOR_EACH (entry, &selection->names.entries)
			near_names_offer(&near, entry->key);
		AUTO_FREE char *list = near_names_list(&near, "");

		log_warning("-E %s matches no probe; %s%s%s", near.typed,
			    list ? "did you mean " : "--list-event lists them", list ?: "",
			    list ? "?" : "");
	}
}

/* 0 if there is none, or several. */
static uint64_t address_of(const struct elf_file *file, const char *name)
{
	AUTO_VEC elf_sized_symbol_vec symbols = { 0 };
	uint64_t address = 0;

	elf_list_sized_symbols(file, &symbols);
	VEC_FOR_EACH (symbol, &symbols) {
		if (strcmp(symbol->name, name) != 0)
			continue;
		if (address && address != symbol->address)
			return 0;
		address = symbol->address;
	}
	return address;
}

static bool find_operand(const struct elf_file *file, const struct elf_file *debug,
			 const struct usdt_probe *probe, const struct usdt_argument *argument,
			 struct probe_operand *out)
{
	char symbol[OPERAND_SYMBOL_SIZE] = "";
	int64_t displacement = 0;

	if (!*argument->operand ||
	    !arch_for_machine(file->machine)
		     ->probing->parse_operand(argument->operand, out, &displacement, symbol))
		return false;
	uint64_t sum = (uint64_t)displacement;

	if (*symbol) {
		uint64_t address = address_of(debug ?: file, symbol);

		/* Where there is a base as well, the program is not position-independent. */
		if (!address)
			return false;
		sum += address - (out->base == OPERAND_NONE ? probe->address : 0);
		out->base = out->base == OPERAND_NONE ? OPERAND_SITE : out->base;
	}
	out->size = argument->size;
	out->displacement[0] = (uint32_t)sum;
	out->displacement[1] = (uint32_t)(sum >> 32);
	return true;
}

/* Of a value that is wider than a word. It lies in the next register, or at the next address. */
static struct probe_operand upper_half(struct probe_operand lower)
{
	struct probe_operand upper = lower;

	upper.displacement[0] = lower.is_in_memory ?
					lower.displacement[0] + (uint32_t)sizeof(uint32_t) :
					lower.displacement[1];
	upper.base += !lower.is_in_memory && lower.base < OPERAND_SITE;
	return upper;
}

static struct capture_item item_of(const struct usdt_argument *argument, uint32_t word_size)
{
	if (argument->is_float)
		return (struct capture_item){ .type = VALUE_FLOAT, .size = argument->size };
	/* An unsigned word is as likely a pointer. */
	return (struct capture_item){ .type = argument->is_signed	  ? VALUE_SIGNED :
					      argument->size == word_size ? VALUE_AUTO :
									    VALUE_UNSIGNED,
				      .size = argument->size };
}

static void apply_specs(const struct probe_selection *selection, const char *name, uint8_t number,
			struct capture_item *item)
{
	for (size_t i = 0; i < selection->patterns.count; i++) {
		if (!pattern_matches(selection->patterns.items[i],
				     &(struct pattern_subject){ name, .module_path = "" }))
			continue;
		VEC_FOR_EACH (spec, &selection->clauses.items[i].words) {
			struct capture_item asked;

			error_free(parse_spec(*spec, selection->convention, &asked));
			if (asked.argument != number) {
				capture_item_free(&asked);
				continue;
			}
			asked.size =
				item_is_string(&asked) ? asked.size : MIN(asked.size, item->size);
			capture_item_free(item);
			*item = asked;
		}
	}
}

char *probe_selection_describe(const struct probe_selection *selection, const struct elf_file *file,
			       const struct elf_file *debug, const struct usdt_probe *probe,
			       capture_item_vec *items, operand_vec *operands)
{
	const char *arguments = probe->arguments;
	struct usdt_argument argument;
	char *name = name_of(probe);

	for (uint8_t number = 1; number <= PROBE_ARGUMENT_LIMIT &&
				 usdt_take_argument(&arguments, file->word_size, &argument);
	     number++) {
		const struct probe_operand none = { OPERAND_NONE, OPERAND_NONE, .scale = 1 };
		struct probe_operand operand = none;
		struct capture_item item = item_of(&argument, file->word_size);

		if (find_operand(file, debug, probe, &argument, &operand)) {
			apply_specs(selection, name, number, &item);
		} else {
			operand = none;
			item = (struct capture_item){ .type = VALUE_ENUM, .size = 1 };
			VEC_PUSH(&item.enumerators, { "?", 0 });
		}
		item.argument = number;
		item.place =
			(struct value_place){ false, (uint32_t)operands->count * file->word_size };
		VEC_PUSH(operands, operand);
		if (operand.size > file->word_size)
			VEC_PUSH(operands, upper_half(operand));
		VEC_PUSH(items, item);
	}
	return name;
}
