/* Text that comes from users and their programs. */
#pragma once

#include "utils/base/vec.h"

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Cuts white space off both ends, in place. */
char *text_trim(char *text);
/* The last component of a path, within it. */
const char *text_base_name(const char *path);

/* The length of the printable UTF-8 character that `size` bytes start with, or 0. */
size_t text_printable_length(const char *text, size_t size);
/* A copy in which control characters, C1 included, and bytes that are not UTF-8 read \xNN. */
char *text_for_terminal(const char *text);
/* The same of `length` bytes, or of those before a NUL. */
char *text_prefix_for_terminal(const char *text, size_t length);
/* A copy that a POSIX shell takes as one word, quoted only if it must be. */
char *text_for_shell(const char *text);
/* The same for each word up to a NULL, with spaces between. There is at least one. */
char *words_for_shell(const char *const *words);

/* Collects the few candidates most like a mistyped name. Set `typed`, and zero the rest. */
struct near_names {
	const char *typed;
	size_t count;
	const char *names[3]; /* borrowed; the nearest first */
	size_t distances[3];
};

void near_names_offer(struct near_names *near, const char *candidate);
/* "a, b or c", each after `prefix`; NULL if none is near. */
char *near_names_list(const struct near_names *near, const char *prefix);
