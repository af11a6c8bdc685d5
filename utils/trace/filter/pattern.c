#include "utils/trace/filter/pattern.h"

#include <fnmatch.h>
#include <regex.h>
#include <stdatomic.h>

#include "utils/base/log.h"
#include "utils/base/text.h"

#define SPECIAL_CHARACTERS ".?*+-^$|()[]{}"

enum pattern_kind { KIND_EXACT, KIND_REGEX, KIND_GLOB };

struct pattern {
	enum pattern_kind kind;
	char *text;
	char *module;
	regex_t regex;
	atomic_bool has_matched;
};

struct pattern_subject pattern_subject_of(const struct catalog *catalog, uint32_t function,
					  const char *shown_name)
{
	const struct function *item = &catalog->functions.items[function];
	return (struct pattern_subject){
		.name = shown_name,
		.module_path = catalog->modules.items[item->module].path,
		.source_file = item->source_file,
		.source_base_length = item->source_base_length,
		.size = item->size,
		.is_library_call = item->library && strcmp(item->library, KERNEL_MODULE) != 0
	};
}

char *pattern_text_for_name(const char *name)
{
	if (!strpbrk(name, SPECIAL_CHARACTERS ";@"))
		return copy_string(name);
	VEC(char) regex = { 0 };
	VEC_PUSH(&regex, '^');
	for (; *name; name++) {
		if (strchr(SPECIAL_CHARACTERS "\\", *name) && *name != '-')
			VEC_PUSH(&regex, '\\');
		/* These two would end the pattern. */
		VEC_PUSH(&regex, strchr(";@", *name) ? '.' : *name);
	}
	VEC_APPEND(&regex, "$", 2);
	return regex.items;
}

static enum pattern_kind compile(struct pattern *pattern, enum pattern_syntax syntax)
{
	/* No regex was meant by "operator new[]". */
	if (!strpbrk(pattern->text, SPECIAL_CHARACTERS) ||
	    text_starts_with(pattern->text, "operator "))
		return KIND_EXACT;
	if (syntax == PATTERN_GLOB)
		return KIND_GLOB;
	int problem = regcomp(&pattern->regex, pattern->text, REG_EXTENDED | REG_NOSUB);
	if (!problem)
		return KIND_REGEX;
	char reason[100];
	regerror(problem, &pattern->regex, reason, sizeof(reason));
	log_message(MESSAGE_WARNING, strchr(pattern->text, '*') ? ERROR_GLOB_AS_REGEX : ERROR_OTHER,
		    "'%s' is taken literally, since it is no valid regex (%s)", pattern->text,
		    reason);
	return KIND_EXACT;
}

struct pattern *pattern_of_name(const char *text, enum demangle_mode mode)
{
	struct pattern *pattern = NEW(struct pattern);
	pattern->text = demangle(text, mode);
	pattern->kind = KIND_EXACT;
	return pattern;
}

struct pattern *pattern_new(const char *text, const char *module, const struct pattern_style *style)
{
	struct pattern *pattern = pattern_of_name(text, style->demangle);
	pattern->module = module ? copy_string(module) : NULL;
	if (!strcmp(text, pattern->text))
		pattern->kind = compile(pattern, style->syntax);
	return pattern;
}

void pattern_free(struct pattern *pattern)
{
	if (pattern->kind == KIND_REGEX)
		regfree(&pattern->regex);
	free(pattern->text);
	free(pattern->module);
	free(pattern);
}

static bool text_matches(const struct pattern *pattern, const char *text)
{
	/* A name copied from the output, such as "add(int, int)", always selects its function. */
	if (pattern_is_name(pattern, text))
		return true;
	if (pattern->kind == KIND_REGEX)
		return !regexec(&pattern->regex, text, 0, NULL, 0);
	return pattern->kind == KIND_GLOB && !fnmatch(pattern->text, text, 0);
}

static bool module_matches(const struct pattern *pattern, const struct pattern_subject *subject)
{
	if (!pattern->module)
		return true;
	if (!strcasecmp(pattern->module, "plt"))
		return subject->is_library_call;
	return text_starts_with(text_base_name(subject->module_path), pattern->module);
}

static bool note_match(struct pattern *pattern, bool matches)
{
	if (matches)
		atomic_store_explicit(&pattern->has_matched, true, memory_order_relaxed);
	return matches;
}

bool pattern_matches(struct pattern *pattern, const struct pattern_subject *subject)
{
	return note_match(pattern,
			  module_matches(pattern, subject) && text_matches(pattern, subject->name));
}

/* Whether the pattern matches a run of whole components that starts at `path`. */
static bool starts_path(const struct pattern *pattern, const char *path)
{
	if (pattern->kind == KIND_GLOB)
		return !fnmatch(pattern->text, path, FNM_LEADING_DIR);
	size_t length = strlen(pattern->text);
	return !strncmp(pattern->text, path, length) &&
	       (!path[length] || path[length] == '/' || pattern->text[length - 1] == '/');
}

bool pattern_matches_source(struct pattern *pattern, const struct pattern_subject *subject)
{
	const char *path = subject->source_file;
	if (!path || !module_matches(pattern, subject))
		return false;
	bool matches = text_matches(pattern, path) ||
		       text_matches(pattern, path + subject->source_base_length) ||
		       starts_path(pattern, path);
	while (!matches && (path = strchr(path, '/')))
		matches = starts_path(pattern, ++path);
	return note_match(pattern, matches);
}

const char *pattern_exact_name(const struct pattern *pattern)
{
	return pattern->kind == KIND_EXACT ? pattern->text : NULL;
}

bool pattern_is_name(const struct pattern *pattern, const char *name)
{
	return !strcmp(pattern->text, name);
}

bool pattern_has_matched(const struct pattern *pattern)
{
	return atomic_load_explicit(&pattern->has_matched, memory_order_relaxed);
}

static void warn_unmatched(const struct pattern *pattern, const char *option, const char *what,
			   const string_vec *names)
{
	struct near_names near = { .typed = pattern->text };
	VEC_FOR_EACH (name, names)
		near_names_offer(&near, *name);
	AUTO_FREE char *list = near_names_list(&near, "");
	AUTO_FREE char *remedy = list ? format_string("; did you mean %s?", list) : NULL;
	/* The name is there, so the module is what is wrong. */
	if (pattern->module && near.count && !strcmp(near.names[0], pattern->text))
		log_warning(
			"%s %s@%s matches no %s; there is one in another module, and a library call counts as @plt",
			option, pattern->text, pattern->module, what);
	else
		log_warning("%s %s%s%s matches no %s%s", option, pattern->text,
			    pattern->module ? "@" : "", pattern->module ?: "", what, remedy ?: "");
}

void pattern_warn_unmatched(const struct pattern *pattern, const char *option,
			    const string_vec *names)
{
	warn_unmatched(pattern, option, "function", names);
}

void pattern_warn_unmatched_source(const struct pattern *pattern, const string_vec *source_files)
{
	AUTO_VEC string_vec names = { 0 };
	VEC_FOR_EACH (path, source_files)
		VEC_PUSH(&names, text_base_name(*path));
	warn_unmatched(pattern, "-L",
		       names.count ? "source file" :
				     "source file; build with -g and record with --srcline",
		       &names);
}

static char *copy_trimmed(const char *start, const char *end)
{
	while (start < end && (*start == ' ' || *start == '\t'))
		start++;
	while (start < end && (end[-1] == ' ' || end[-1] == '\t'))
		end--;
	return copy_prefix(start, end - start);
}

static void split_words(const char *start, const char *end, struct pattern_clause *clause)
{
	while (start < end) {
		const char *comma = memchr(start, ',', end - start);
		char *word = copy_trimmed(start, comma ? comma : end);
		if (*word)
			VEC_PUSH(&clause->words, word);
		else
			free(word);
		start = comma ? comma + 1 : end;
	}
}

struct error *pattern_split(const char *text, pattern_clause_vec *clauses)
{
	size_t earlier = clauses->count;
	for (const char *start = text; *start;) {
		const char *end = strchrnul(start, ';');
		const char *at = memrchr(start, '@', end - start);
		struct pattern_clause clause = { .name = copy_trimmed(start, at ? at : end) };
		if (!*clause.name) {
			free(clause.name);
			if (at)
				return error_new(
					"'%s' has no pattern before its '@'; '.' matches every function",
					text);
		} else {
			if (at)
				split_words(at + 1, end, &clause);
			VEC_PUSH(clauses, clause);
		}
		start = *end ? end + 1 : end;
	}
	if (clauses->count == earlier)
		return error_new("the pattern is empty; give a function's name or a regex");
	return NULL;
}

void pattern_clauses_free(pattern_clause_vec *clauses)
{
	VEC_FOR_EACH (clause, clauses) {
		free(clause->name);
		text_vec_free(&clause->words);
	}
	VEC_FREE(clauses);
}

struct error *pattern_list_add(pattern_list *list, const char *text,
			       const struct pattern_style *style)
{
	AUTO_CLAUSES pattern_clause_vec clauses = { 0 };
	TRY(pattern_split(text, &clauses));
	VEC_FOR_EACH (clause, &clauses) {
		if (clause->words.count > 1)
			return error_new(
				"'%s' names more than one module after '@'; separate patterns with ';'",
				text);
		const char *module = clause->words.count ? clause->words.items[0] : NULL;
		VEC_PUSH(list, pattern_new(clause->name, module, style));
	}
	return NULL;
}

bool pattern_list_matches(const pattern_list *list, const struct pattern_subject *subject)
{
	bool matches = false;
	VEC_FOR_EACH (pattern, list)
		if (!matches || !pattern_has_matched(*pattern))
			matches |= pattern_matches(*pattern, subject);
	return matches;
}

void pattern_list_free(pattern_list *list)
{
	VEC_FOR_EACH (pattern, list)
		pattern_free(*pattern);
	VEC_FREE(list);
}
