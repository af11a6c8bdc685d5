#include "utils/base/text.h"

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <wchar.h>

bool text_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

char *text_trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
		text[--length] = '\0';
	return text;
}

const char *text_base_name(const char *path)
{
	return basename(path);
}

static locale_t utf8_locale;

static void load_utf8_locale(void)
{
	utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

size_t text_printable_length(const char *text, size_t size)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const wchar_t first_after_c1 = 0xa0;
	wchar_t character;

	if (isascii((unsigned char)*text))
		return !iscntrl((unsigned char)*text);
	pthread_once(&once, load_utf8_locale);
	locale_t previous = uselocale(utf8_locale);
	ssize_t length = (ssize_t)mbrtowc(&character, text, size, &(mbstate_t){ 0 });

	uselocale(previous);
	return length > 0 && character >= first_after_c1 ? (size_t)length : 0;
}

char *text_for_terminal(const char *text)
{
	char_vec safe = { 0 };
	const char *run = text;

	while (*text) {
		size_t length = *text >= ' ' && *text <= '~' ?
					1 :
					text_printable_length(text, strnlen(text, 4));
		char escape[sizeof("\\xNN")];

		text += length;
		if (length)
			continue;
		VEC_APPEND(&safe, run, text - run);
		VEC_APPEND(&safe, escape, sprintf(escape, "\\x%02x", (unsigned char)*text));
		run = ++text;
	}
	VEC_APPEND(&safe, run, text - run + 1);
	return safe.items;
}

char *text_prefix_for_terminal(const char *text, size_t length)
{
	AUTO_FREE char *raw = copy_prefix(text, length);

	return text_for_terminal(raw);
}

char *text_for_shell(const char *text)
{
	const char *special = text;
	char_vec word = { 0 };

	while (*special && (isalnum((unsigned char)*special) || strchr("%+,-./:=@_", *special)))
		special++;
	if (*text && !*special)
		return copy_string(text);
	VEC_PUSH(&word, '\'');
	for (; *text; text++) {
		if (*text == '\'')
			VEC_APPEND(&word, "'\\'", 3);
		VEC_PUSH(&word, *text);
	}
	VEC_APPEND(&word, "'", 2);
	return word.items;
}

enum { LONGEST_COMPARED = 128 };

/* Edits, swaps of neighbours among them, that turn `a` into `b`, ignoring case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t rows[3][LONGEST_COMPARED + 1] = { 0 };

	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		size_t *row = rows[i % 3], *above = rows[(i + 2) % 3],
		       *two_above = rows[(i + 1) % 3];

		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			bool differs = strncasecmp(a + i - 1, b + j - 1, 1) != 0;

			row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + differs);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

/* Misspellings rank first, then names that contain what was typed, the shortest first. */
static size_t likeness(const char *typed, const char *candidate)
{
	size_t typed_length = strlen(typed), length = strlen(candidate);
	size_t allowed = MIN(1 + typed_length / 4, 4);
	size_t longer = MAX(typed_length, length), shorter = MIN(typed_length, length);

	if (longer <= LONGEST_COMPARED && longer - shorter <= allowed) {
		size_t distance = edit_distance(typed, typed_length, candidate, length);

		if (distance <= allowed && distance < shorter)
			return distance;
	}
	return typed_length >= 3 && strcasestr(candidate, typed) ? allowed + length : SIZE_MAX;
}

void near_names_offer(struct near_names *near, const char *candidate)
{
	size_t distance = likeness(near->typed, candidate), at = 0;

	if (distance == SIZE_MAX)
		return;
	for (; at < near->count && near->distances[at] <= distance; at++) {
		if (!strcmp(near->names[at], candidate))
			return;
	}
	if (at == COUNT_OF(near->names))
		return;
	near->count = MIN(near->count + 1, COUNT_OF(near->names));
	for (size_t i = near->count - 1; i > at; i--) {
		near->names[i] = near->names[i - 1];
		near->distances[i] = near->distances[i - 1];
	}
	near->names[at] = candidate;
	near->distances[at] = distance;
}

char *near_names_list(const struct near_names *near, const char *prefix)
{
	char *list = NULL;

	for (size_t i = 0; i < near->count; i++) {
		AUTO_FREE char *earlier = list;
		const char *separator = i + 1 == near->count ? " or " : ", ";

		list = format_string("%s%s%s%s", i ? earlier : "", i ? separator : "", prefix,
				     near->names[i]);
	}
	return list;
}

char *words_for_shell(const char *const *words)
{
	char *text = text_for_shell(*words);

	while (*++words) {
		AUTO_FREE char *earlier = text, *word = text_for_shell(*words);

		text = format_string("%s %s", earlier, word);
	}
	return text;
}
