#include "utils/optimise/order/order_file.h"

#include <ctype.h>
#include <fnmatch.h>

#include "utils/base/text.h"
#include "utils/base/text_file.h"
#include "utils/optimise/order/formats.h"
#include "utils/optimise/order/sections.h"

#define FILE_SIZE_LIMIT (1 * GIB)
#define SPACES " \t\n\f\v"

/* The entries for one module. */
struct part {
	size_t start;
	bool has_builds_name;
};

struct reader {
	VEC(struct part) parts; /* none unless the file marks some */
	struct order_file *file;
	const struct build *build;
	long open_braces;
	struct string_map patterns; /* section_pattern() of a name that it changes -> the symbol */
};

void order_file_free(struct order_file *file)
{
	VEC_FOR_EACH (entry, &file->entries)
		VEC_FREE(&entry->functions);
	VEC_FREE(&file->entries);
	string_map_free(&file->keys);
	free(file);
}

/* NULL if the file has said so before. */
static struct order_entry *new_entry(struct reader *reader, const char *key)
{
	if (string_map_at(&reader->file->keys, key)->value++)
		return NULL;
	VEC_PUSH(&reader->file->entries, { 0 });
	return &VEC_LAST(&reader->file->entries);
}

typedef bool symbol_test(const struct build *build, const struct elf_symbol *symbol,
			 const char *argument);

static void add_functions(const struct build *build, struct order_entry *entry, const char *name,
			  symbol_test *test, const char *argument)
{
	for (const struct elf_symbol *symbol = NULL;
	     (symbol = elf_name_index_find(build->names, name, symbol));) {
		const struct elf_function *function =
			elf_symbols_at(build->symbols, symbol->address);

		if (function && (!test || test(build, symbol, argument)))
			VEC_PUSH(&entry->functions, function - build->symbols->functions.items);
	}
}

/* BOLT knows a static both as "name/file/N" and as "name/N", where N counts over all files. */
static bool has_bolt_name(const struct build *build, const struct elf_symbol *symbol,
			  const char *name)
{
	struct elf_symbol of_any_file = *symbol;

	of_any_file.file = "";

	AUTO_FREE char *with_file = build_bolt_name(build, symbol);
	AUTO_FREE char *without_file = build_bolt_name(build, &of_any_file);

	return strcmp(with_file, name) == 0 || strcmp(without_file, name) == 0;
}

static void add_symbol(struct reader *reader, const char *name)
{
	struct order_entry *entry = new_entry(reader, name);

	if (!entry)
		return;
	add_functions(reader->build, entry, name, NULL, NULL);
	if (!entry->functions.count && strchr(name, '/')) {
		AUTO_FREE char *bare = copy_prefix(name, strcspn(name, "/"));

		add_functions(reader->build, entry, bare, has_bolt_name, name);
	}
}

static bool is_from_object(const struct build *build, const struct elf_symbol *symbol,
			   const char *pattern)
{
	const char *source = text_base_name(symbol->file);
	const char *dot = strrchr(source, '.');
	AUTO_FREE char *replaced = format_string(
		"%.*s.o", (int)(dot ? (size_t)(dot - source) : strlen(source)), source);
	AUTO_FREE char *appended = format_string("%s.o", source);

	pattern = text_base_name(pattern);
	return !build_name_is_shared(build, symbol) || fnmatch(pattern, replaced, 0) == 0 ||
	       fnmatch(pattern, appended, 0) == 0;
}

/* The name of the function that has this section to itself, or NULL. */
static const char *function_of_section(struct reader *reader, const char *section)
{
	static const char *const prefixes[] = { ".text*.", SECTION_PREFIXES };
	const char *name = NULL;

	for (size_t i = 0; i < COUNT_OF(prefixes) && !name; i++)
		if (text_starts_with(section, prefixes[i]))
			name = section + strlen(prefixes[i]);
	if (!name || !*name || strchr(name, '*') || strcmp(section, ".text.startup") == 0)
		return NULL;
	if (!strchr(name, '?'))
		return name;
	if (!reader->patterns.entries.count) {
		const struct elf_symbols *symbols = reader->build->symbols;

		for (size_t i = 0; i < symbols->symbols.count; i++) {
			AUTO_FREE char *pattern = section_pattern(symbols->symbols.items[i].name);

			string_map_at(&reader->patterns, pattern)->value = i;
		}
	}

	const uint64_t *symbol = string_map_find(&reader->patterns, name);

	return symbol ? reader->build->symbols->symbols.items[*symbol].name : name;
}

static void add_section(struct reader *reader, const char *object, const char *section)
{
	const char *name = function_of_section(reader, section);

	if (!name)
		return;

	AUTO_FREE char *key = format_string("%s(%s)", object, name);
	struct order_entry *entry = new_entry(reader, strcmp(object, "*") == 0 ? name : key);

	if (entry)
		add_functions(reader->build, entry, name, is_from_object, object);
}

/* Only the input section descriptions matter: OBJECT(SECTION...). */
static void read_script(struct reader *reader, char *text)
{
	AUTO_FREE char *object = NULL;
	AUTO_FREE char *word = NULL;

	while (*text) {
		size_t length = strcspn(text, SPACES "(){};,\"");

		if (text_starts_with(text, "/*")) {
			char *end = strstr(text + 2, "*/");

			text = end ? end + 2 : strchr(text, '\0');
		} else if (length) {
			free(word);
			word = copy_prefix(text, length);
			if (object)
				add_section(reader, object, word);
			text += length;
		} else {
			reader->open_braces += (*text == '{') - (*text == '}');
			if (*text == '(' || *text == ')') {
				free(object);
				object = *text == '(' ? TAKE(word) : NULL;
			}
			text++;
		}
	}
}

static char *without_comment(char *line)
{
	for (char *hash = line; (hash = strchr(hash, '#')); hash++) {
		if (hash == line || isspace((unsigned char)hash[-1])) {
			*hash = '\0';
			break;
		}
	}
	return text_trim(line);
}

static bool is_call_graph_line(const char *line)
{
	const char *first = strchr(line, ' '), *last = strrchr(line, ' ');

	return first != last && !last[1 + strspn(last + 1, "0123456789")];
}

static enum order_syntax syntax_of(const char *first_line)
{
	if (text_starts_with(first_line, "/*") || strchr(first_line, '{') ||
	    strcmp(first_line, "SECTIONS") == 0 ||
	    (text_starts_with(first_line, ".text") && strchr(first_line, ':')))
		return ORDER_SCRIPT;
	return text_starts_with(first_line, ".text") ? ORDER_SECTIONS : ORDER_SYMBOLS;
}

/* The module whose part the line begins, or NULL. */
static const char *part_name(char *line)
{
	static const char plain[] = "# " ORDER_PART_MARK, in_script[] = "/* " ORDER_PART_MARK;

	line = text_trim(line);
	if (text_starts_with(line, plain))
		return line + strlen(plain);
	if (!text_starts_with(line, in_script) || !text_ends_with(line + strlen(in_script), " */"))
		return NULL;
	line[strlen(line) - strlen(" */")] = '\0';
	return line + strlen(in_script);
}

static size_t part_end(const struct reader *reader, const struct part *part)
{
	return part == &VEC_LAST(&reader->parts) ? reader->file->entries.count : part[1].start;
}

/* Of a file for several modules: the part with the build's name, or else the one that fits best. */
static void keep_own_part(struct reader *reader)
{
	struct order_file *file = reader->file;
	size_t start = 0, end = file->entries.count;
	double best = -1;

	VEC_FOR_EACH (part, &reader->parts) {
		double known = 0;

		for (size_t i = part->start; i < part_end(reader, part); i++)
			known += file->entries.items[i].functions.count > 0;

		double fit = part->has_builds_name ?
				     2 :
				     known / (double)(part_end(reader, part) - part->start + 1);

		if (fit > best) {
			best = fit;
			start = part->start;
			end = part_end(reader, part);
		}
	}
	for (size_t i = 0; i < file->entries.count; i++) {
		if (i < start || i >= end)
			VEC_FREE(&file->entries.items[i].functions);
		else
			file->entries.items[i - start] = file->entries.items[i];
	}
	file->entries.count = end - start;
}

static void read_script_so_far(struct reader *reader, byte_vec *script)
{
	VEC_PUSH(script, '\0');
	read_script(reader, (char *)script->items);
	script->count = 0;
}

static struct error *read_lines(struct reader *reader, const char *path)
{
	AUTO_TEXT_FILE struct text_file text = { 0 };
	AUTO_VEC byte_vec script = { 0 };
	bool is_first = true;

	TRY(text_file_open(path, FILE_SIZE_LIMIT, &text));
	for (char *line; (line = text_file_line(&text));) {
		const char *module = part_name(line);

		if (module) {
			read_script_so_far(reader, &script);
			VEC_PUSH(&reader->parts,
				 { reader->file->entries.count,
				   !strcmp(module, text_base_name(reader->build->file->path)) });
			continue;
		}
		line = without_comment(line);
		if (!*line)
			continue;
		if (is_first && (strcmp(line, ":ir") == 0 || is_call_graph_line(line)))
			return error_new(
				"%s holds data for another tool's algorithm, not an order; pass the order that the tool makes of it",
				path);
		if (is_first)
			reader->file->syntax = syntax_of(line);
		is_first = false;

		if (reader->file->syntax == ORDER_SYMBOLS) {
			add_symbol(reader, line);
		} else if (reader->file->syntax == ORDER_SECTIONS) {
			add_section(reader, "*", line);
		} else {
			VEC_APPEND_TEXT(&script, line);
			VEC_PUSH(&script, '\n');
		}
	}
	read_script_so_far(reader, &script);
	if (reader->open_braces > 0)
		return error_new(
			"%s is cut short, since a { is not closed; write it again with `tracer order`",
			path);
	keep_own_part(reader);
	return NULL;
}

struct error *order_file_read(const char *path, const struct build *build, struct order_file **out)
{
	AUTO(order_file_free) struct order_file *file = NEW(struct order_file);
	struct reader reader = { .file = file, .build = build };
	struct error *error = read_lines(&reader, path);

	string_map_free(&reader.patterns);
	VEC_FREE(&reader.parts);
	if (error)
		return error;
	if (!file->entries.count)
		return error_new("%s names no function; write an order with `tracer order -o FILE`",
				 path);
	*out = TAKE(file);
	return NULL;
}
