#include "cmds/cli/option_file.h"

#include "utils/base/text.h"
#include "utils/base/text_file.h"

#define SIZE_LIMIT (16 * MIB)

/* Tabs, and the no-break space that comes with text copied from a web page. */
static size_t space_length(const char *text)
{
	if (!strncmp(text, "\u00a0", 2))
		return 2;
	return *text && strchr(" \t\v\f", *text);
}

/* Takes the word at `*rest`, without its quotes. NULL if one is not closed. */
static char *take_word(char **rest)
{
	char *word = *rest, *to = word, *from = word, quote = 0;
	for (; *from && (quote || !(*from == '#' || space_length(from))); from++)
		if (*from == quote)
			quote = 0;
		else if (!quote && (*from == '"' || *from == '\''))
			quote = *from;
		else
			*to++ = *from;
	*rest = from;
	return quote ? NULL : copy_prefix(word, to - word);
}

static struct error *take_words(const char *path, const struct text_file *file, char *rest,
				word_vec *words)
{
	while (*rest && *rest != '#') {
		if (space_length(rest)) {
			rest += space_length(rest);
			continue;
		}
		char *word = take_word(&rest);
		if (!word)
			return error_new("%s:%zu: a quote is not closed; close it on the same line",
					 path, file->line_number);
		VEC_PUSH(words, word);
	}
	return NULL;
}

struct error *option_file_read(const char *path, word_vec *words)
{
	AUTO_TEXT_FILE struct text_file file = { 0 };
	TRY(error_wrap(text_file_open(path, SIZE_LIMIT, &file), "--opt-file"));
	for (char *line; (line = text_file_line(&file));)
		TRY(take_words(path, &file, line, words));
	return NULL;
}

struct error *option_comments_read(const char *path, word_vec *words)
{
	static const char mark[] = "uftrace-option:";
	AUTO_TEXT_FILE struct text_file file = { 0 };
	/* Whoever runs the script says what is wrong with it. */
	AUTO(error_free) struct error *error = text_file_open(path, SIZE_LIMIT, &file);
	for (char *line; !error && (line = text_file_line(&file));) {
		char *comment = line + strspn(line, " \t#");
		if (memchr(line, '#', comment - line) && text_starts_with(comment, mark))
			TRY(take_words(path, &file, comment + strlen(mark), words));
	}
	return NULL;
}
