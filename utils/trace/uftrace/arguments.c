/*
 * A payload of uftrace's has no length and no types. Its layout is worked out again as uftrace did
 * when recording: from the user's specs, else from DWARF (the .dbg files) or its table for libc.
 */
#include <elf.h>
#include <inttypes.h>
#include <stdio.h>

#include "utils/base/bytes.h"
#include "utils/base/text.h"
#include "utils/trace/uftrace/data.h"

#define NULL_STRING "\xff\xff\xff\xff"

struct spec {
	char source[24]; /* "arg1", "fparg2", "retval", or a place such as "%rdi" */
	enum value_type type;
	uint8_t argument;
	uint32_t size;
	const char *type_name; /* not terminated */
	size_t type_name_length;
	bool is_exact; /* given for this very name, so a regex does not replace it */
};

typedef VEC(struct spec) spec_vec;

struct rule {
	struct pattern *pattern;
	const struct pattern_clause *clause;
};

/* What decides the arguments of functions, or their results. */
struct rule_set {
	pattern_clause_vec clauses;
	VEC(struct rule) rules;
	struct string_map built_in; /* simple name -> where its specs start in built_in_text */
	char *built_in_text;
	VEC(spec_vec) layouts; /* by function; worked out when first needed */
};

struct enumerator {
	int64_t value;
	char *name;
};

typedef VEC(struct enumerator) enumerator_vec;

struct uf_arguments {
	struct rule_set sets[2];
	struct string_map enum_index;
	VEC(enumerator_vec) enums; /* each by falling value */
};

static int by_falling_value(const void *a, const void *b)
{
	return COMPARE(((const struct enumerator *)b)->value,
		       ((const struct enumerator *)a)->value);
}

void uf_define_enum(struct uf_arguments *arguments, const char *definition)
{
	AUTO_FREE char *copy = copy_string(definition);
	char *rest = copy;
	char *head = text_trim(strsep(&rest, "{"));
	enumerator_vec enumerators = { 0 };
	uint64_t value = 0;

	if (!rest || !text_starts_with(head, "enum "))
		return;
	rest[strcspn(rest, "}")] = '\0';
	for (char *item; (item = strsep(&rest, ","));) {
		const char *name = text_trim(strsep(&item, "="));

		value = item ? strtoull(item, NULL, 0) : value;
		if (*name)
			VEC_PUSH(&enumerators, { (int64_t)value++, copy_string(name) });
	}
	VEC_SORT(&enumerators, by_falling_value);
	string_map_at(&arguments->enum_index, text_trim(head + strlen("enum ")))->value =
		arguments->enums.count;
	VEC_PUSH(&arguments->enums, enumerators);
}

static bool is_spec(const char *word)
{
	return text_starts_with(word, "arg") || text_starts_with(word, "fparg") ||
	       text_starts_with(word, "retval");
}

static void load_rules(struct rule_set *set, const char *text, const struct pattern_style *style)
{
	if (text)
		error_free(pattern_split(text, &set->clauses));
	VEC_FOR_EACH (clause, &set->clauses) {
		const char *module = NULL;

		VEC_FOR_EACH (word, &clause->words)
			module = is_spec(*word) ? module : *word;
		VEC_PUSH(&set->rules, { pattern_new(clause->name, module, style), clause });
	}
}

static void load_built_in(struct rule_set *set, const char *text)
{
	char *rest = set->built_in_text = copy_string(text ? text : "");

	for (char *specs; (specs = strsep(&rest, ";"));) {
		AUTO_FREE char *name = demangle(strsep(&specs, "@"), DEMANGLE_SIMPLE);

		if (specs)
			string_map_at(&set->built_in, name)->value =
				(uint64_t)(specs - set->built_in_text);
	}
}

struct uf_arguments *uf_arguments_new(const struct uf_data *data)
{
	struct uf_arguments *arguments = NEW(struct uf_arguments);
	const char *syntax = uf_info(data, "pattern_type");
	const char *enums = uf_info(data, "enumauto");
	struct pattern_style style = { syntax && !strcmp(syntax, "glob") ? PATTERN_GLOB :
									   PATTERN_REGEX,
				       DEMANGLE_SIMPLE };
	AUTO_FREE char *definitions = copy_string(enums ? enums : "");

	load_rules(&arguments->sets[0], uf_info(data, "argspec"), &style);
	load_rules(&arguments->sets[1], uf_info(data, "retspec"), &style);
	load_built_in(&arguments->sets[0], uf_info(data, "argauto"));
	load_built_in(&arguments->sets[1], uf_info(data, "retauto"));
	for (char *rest = definitions, *definition; (definition = strsep(&rest, ";"));)
		uf_define_enum(arguments, definition);
	return arguments;
}

void uf_arguments_free(struct uf_arguments *arguments)
{
	if (!arguments)
		return;
	for (struct rule_set *set = arguments->sets; set < arguments->sets + 2; set++) {
		VEC_FOR_EACH (rule, &set->rules)
			pattern_free(rule->pattern);
		VEC_FREE(&set->rules);
		pattern_clauses_free(&set->clauses);
		string_map_free(&set->built_in);
		free(set->built_in_text);
		VEC_FOR_EACH (layout, &set->layouts)
			VEC_FREE(layout);
		VEC_FREE(&set->layouts);
	}
	VEC_FOR_EACH (enumerators, &arguments->enums) {
		VEC_FOR_EACH (enumerator, enumerators)
			free(enumerator->name);
		VEC_FREE(enumerators);
	}
	VEC_FREE(&arguments->enums);
	string_map_free(&arguments->enum_index);
	free(arguments);
}

static void take_format(struct spec *spec, const char *format)
{
	static const char letters[] = "diuxocfsSpet";
	static const enum value_type types[] = {
		VALUE_AUTO,	  VALUE_SIGNED,	 VALUE_UNSIGNED, VALUE_HEX,
		VALUE_OCTAL,	  VALUE_CHAR,	 VALUE_FLOAT,	 VALUE_STRING,
		VALUE_STD_STRING, VALUE_POINTER, VALUE_ENUM,	 VALUE_STRUCT,
	};
	const char *letter = *format ? strchr(letters, *format) : NULL;
	char *rest;

	if (letter) {
		spec->type = types[letter - letters];
		format++;
	}
	if (spec->type == VALUE_CHAR || spec->type == VALUE_FLOAT)
		spec->size = spec->type == VALUE_CHAR ? 1 : sizeof(double);
	uint32_t number = (uint16_t)strtoul(format, &rest, 10);

	if (rest != format)
		spec->size = spec->type == VALUE_STRUCT ? number : number / 8;
	if (*rest == ':') {
		spec->type_name = rest + 1;
		spec->type_name_length = strcspn(rest + 1, "%,");
	}
}

/* `word` is "argN[/FORMAT][%PLACE]" or the like, up to a comma or its end. */
static void add_spec(const struct uf_data *data, spec_vec *specs, const char *word, bool is_exact)
{
	struct spec spec = { .type = VALUE_AUTO,
			     .size = data->source.word_size,
			     .is_exact = is_exact };
	const char *format = word + strcspn(word, "/%,");
	const char *place = word + strcspn(word, "%,");
	const char *source = *place == '%' ? place : word;

	if (!is_spec(word))
		return;
	if (*word == 'f')
		take_format(&spec, "f");
	if (*format == '/')
		take_format(&spec, format + 1);
	if (spec.type == VALUE_FLOAT && spec.size == X87_SIZE && uf_machine(data) != EM_NONE)
		spec.size = sizeof(double);
	if (*word == 'a' && spec.type != VALUE_FLOAT)
		spec.argument = (uint8_t)strtoul(word + strlen("arg"), NULL, 10);
	/* "arg1/f" is another way to write "fparg1". */
	snprintf(spec.source, sizeof(spec.source), "%s%.*s",
		 *source == 'a' && spec.type == VALUE_FLOAT ? "fp" : "", (int)strcspn(source, "/,"),
		 source);
	VEC_FOR_EACH (earlier, specs) {
		if (!strcasecmp(earlier->source, spec.source)) {
			if (is_exact || !earlier->is_exact)
				*earlier = spec;
			return;
		}
	}
	VEC_PUSH(specs, spec);
}

static void add_automatic_specs(const struct uf_data *data, const struct uf_place *place,
				const char *name, bool is_exact, spec_vec *specs)
{
	const struct rule_set *set = &data->arguments->sets[place->is_result];
	const char *list = data->functions.items[place->function].specs[place->is_result];
	const uint64_t *built_in = string_map_find(&set->built_in, name);

	if (!list && built_in)
		list = set->built_in_text + *built_in;
	for (; list && *list; list += strcspn(list, ","), list += *list == ',')
		add_spec(data, specs, list, is_exact);
}

static void work_out_layout(const struct uf_data *data, const struct uf_place *place,
			    spec_vec *specs)
{
	const struct catalog *catalog = data->trace->catalog;
	const struct function *function = &catalog->functions.items[place->function];
	AUTO_FREE char *name = demangle(function->name, DEMANGLE_SIMPLE);
	struct pattern_subject subject = { .name = name,
					   .module_path =
						   catalog->modules.items[function->module].path,
					   .is_library_call = function->library };

	VEC_FOR_EACH (rule, &data->arguments->sets[place->is_result].rules) {
		bool is_exact = pattern_exact_name(rule->pattern);
		bool has_specs = false;

		if (!pattern_matches(rule->pattern, &subject))
			continue;
		VEC_FOR_EACH (word, &rule->clause->words) {
			has_specs |= is_spec(*word);
			if (text_starts_with(*word, "retval") == place->is_result)
				add_spec(data, specs, *word, is_exact);
		}
		if (!has_specs)
			add_automatic_specs(data, place, name, is_exact, specs);
	}
	if (!specs->count)
		add_automatic_specs(data, place, name, false, specs);
}

/* By name if it has one, else as the enumerators that add up to it. NULL if none is any use. */
static char *enum_text(const struct uf_arguments *arguments, const char *type, int64_t value)
{
	const uint64_t *index = string_map_find(&arguments->enum_index, type);
	char *text = NULL;

	if (!index)
		return NULL;
	VEC_FOR_EACH (enumerator, &arguments->enums.items[*index]) {
		if ((int32_t)enumerator->value == (int32_t)value)
			return copy_string(enumerator->name);
	}
	VEC_FOR_EACH (enumerator, &arguments->enums.items[*index]) {
		if (enumerator->value < 0 || enumerator->value > value || !value)
			continue;
		AUTO_FREE char *before = text;

		text = format_string("%s%s%s", before ? before : "", before ? "|" : "",
				     enumerator->name);
		value -= enumerator->value;
	}
	if (!text || !value)
		return text;
	AUTO_FREE char *names = text;

	return format_string("%s+%#" PRIx64, names, value);
}

static void put_value(struct uf_data *data, const struct uf_place *place, const struct spec *spec,
		      struct payload raw, byte_vec *out)
{
	struct value value = { .type = spec->type,
			       .size = (uint8_t)MIN(spec->size, 8),
			       .argument = spec->argument };
	struct cursor in = cursor_of(raw.bytes, raw.size);

	if (spec->type == VALUE_STRING || spec->type == VALUE_STD_STRING) {
		value.text = (const char *)raw.bytes;
		value.text_length = strnlen(value.text, raw.size);
		if (raw.size == strlen(NULL_STRING) && !memcmp(raw.bytes, NULL_STRING, raw.size))
			value.type = VALUE_BAD_STRING;
	} else if (spec->type == VALUE_STRUCT) {
		value.text = spec->type_name;
		value.text_length = spec->type_name_length;
		value.number = spec->size;
		payload_put_struct(out, value, raw);
		return;
	} else if (spec->type == VALUE_FLOAT && raw.size == X87_SIZE) {
		value.number = long_double_as_number(raw.bytes, raw.size);
	} else if (value.size) {
		value.number = cursor_fixed(&in, value.size);
	}
	if (spec->type == VALUE_ENUM) {
		AUTO_FREE char *type = copy_prefix(spec->type_name ?: "", spec->type_name_length);
		AUTO_FREE char *name = enum_text(data->arguments, type, (int32_t)value.number);

		payload_put_enum(out, value, name, type);
		return;
	}
	if (spec->type == VALUE_POINTER) {
		value.text = uf_symbol_name(data, place->session, value.number, place->time);
		value.text_length = value.text ? strlen(value.text) : 0;
	}
	payload_put_value(out, &value);
}

bool uf_take_values(struct uf_data *data, const struct uf_place *place, struct cursor *in,
		    byte_vec *out)
{
	struct rule_set *set = &data->arguments->sets[place->is_result];
	size_t start = cursor_left(in);

	VEC_RESIZE(&set->layouts, MAX(set->layouts.count, place->function + (size_t)1));
	spec_vec *specs = &set->layouts.items[place->function];

	if (!specs->count)
		work_out_layout(data, place, specs);
	VEC_FOR_EACH (spec, specs) {
		bool is_string = spec->type == VALUE_STRING || spec->type == VALUE_STD_STRING;
		size_t size = is_string ? (size_t)cursor_fixed(in, 2) : spec->size;
		struct payload raw = { cursor_bytes(in, size), size };

		cursor_bytes(in, (cursor_left(in) - start) % 4);
		if (out && !in->failed)
			put_value(data, place, spec, raw, out);
	}
	cursor_bytes(in, (cursor_left(in) - start) % 8);
	return specs->count && !in->failed;
}
