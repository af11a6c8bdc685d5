/*
 * Patterns that name functions, as uftrace's do. Text with none of .?*+-^$|()[]{} must equal the
 * whole name; any other is an unanchored POSIX extended regex, or a glob for the whole name.
 * `@mod` keeps to modules whose file name starts with `mod`, and `@plt` to library calls.
 * Threads may share a pattern.
 */
#pragma once

#include "utils/elf/demangle.h"
#include "utils/trace/catalog.h"

enum pattern_syntax { PATTERN_REGEX, PATTERN_GLOB };

struct pattern_style {
	enum pattern_syntax syntax; /* --match */
	enum demangle_mode demangle; /* how names are shown, and so how a mangled pattern is read */
};

/* A function, as patterns and filters see it. */
struct pattern_subject {
	const char *name; /* as shown under the style's demangle mode */
	const char *module_path;
	const char *source_file; /* NULL if unknown */
	uint32_t source_base_length; /* as in struct function */
	uint32_t size;
	bool is_library_call;
};

struct pattern_subject pattern_subject_of(const struct catalog *catalog, uint32_t function,
					  const char *shown_name);
/* The text, to be freed, of a pattern that matches this name alone under the regex syntax. */
char *pattern_text_for_name(const char *name);

struct pattern;

/* `module` may be NULL. An invalid regex gets a warning and is taken literally. */
struct pattern *pattern_new(const char *text, const char *module,
			    const struct pattern_style *style);
/* Matches only that name, or the one that this symbol is shown as. */
struct pattern *pattern_of_name(const char *text, enum demangle_mode mode);
void pattern_free(struct pattern *pattern);
bool pattern_matches(struct pattern *pattern, const struct pattern_subject *subject);
/* Matches the source file instead: by its path, its name or one of its directories. */
bool pattern_matches_source(struct pattern *pattern, const struct pattern_subject *subject);
/* The one name that the pattern can match, or NULL if it is a regex or a glob. */
const char *pattern_exact_name(const struct pattern *pattern);
/* Whether it spells out this name, even one such as "add(int, int)" that is also a regex. */
bool pattern_is_name(const struct pattern *pattern, const char *name);
/* Whether either test above has ever held. */
bool pattern_has_matched(const struct pattern *pattern);
/* Warns that `option` (such as "-F") matches nothing, and offers the nearest of `names`. */
void pattern_warn_unmatched(const struct pattern *pattern, const char *option,
			    const string_vec *names);
void pattern_warn_unmatched_source(const struct pattern *pattern, const string_vec *source_files);

/*
 * One `;`-separated part of an option's value, `NAME@WORD,WORD`, split at its last `@`. What the
 * words mean is up to the option.
 */
struct pattern_clause {
	char *name;
	text_vec words;
};

typedef VEC(struct pattern_clause) pattern_clause_vec;

/* Appends the clauses of `text`, without the spaces around each part. Fails on an empty name. */
struct error *pattern_split(const char *text, pattern_clause_vec *clauses);
void pattern_clauses_free(pattern_clause_vec *clauses);
#define AUTO_CLAUSES __attribute__((cleanup(pattern_clauses_free)))

/* For options that take only patterns, such as -P. A zeroed list is empty. */
typedef VEC(struct pattern *) pattern_list;

/* Appends the patterns of `a;b@module`. */
struct error *pattern_list_add(pattern_list *list, const char *text,
			       const struct pattern_style *style);
/* Tries them all, so that each knows whether it has matched. */
bool pattern_list_matches(const pattern_list *list, const struct pattern_subject *subject);
void pattern_list_free(pattern_list *list);
