#include "utils/optimise/trial/work.h"

#include "utils/base/text.h"
#include "utils/optimise/trial/process.h"

#define LABEL_HALF ((size_t)48)

static char *label_of(const char *text)
{
	size_t length = strlen(text);

	if (length <= 2 * LABEL_HALF + strlen(" ... "))
		return copy_string(text);
	return format_string("%.*s ... %s", (int)LABEL_HALF, text, text + length - LABEL_HALF);
}

static struct work *add(struct work_list *list, const char *const *words, char *text)
{
	struct work work = { .text = text, .label = label_of(text) };
	AUTO_FREE char *copy = copy_string(text);

	for (char *rest = copy, *word; (word = strsep(&rest, SHELL_WORD_ENDS));) {
		if (*word)
			string_map_at(&work.paths, word);
	}
	do
		VEC_PUSH(&work.words, *words);
	while (*words++);
	work.words.count--;
	VEC_PUSH(&list->works, work);
	return &VEC_LAST(&list->works);
}

struct work *work_add_words(struct work_list *list, const char *const *words)
{
	struct work *work = add(list, words, words_for_shell(words));

	work->is_direct = true;
	for (; *words; words++)
		string_map_at(&work->paths, *words);
	return work;
}

struct work *work_add_command(struct work_list *list, const char *command)
{
	VEC_FOR_EACH (work, &list->works) {
		if (!work->is_direct && !strcmp(work->text, command))
			return work;
	}
	return add(list, (const char *[]){ SHELL_PATH, "-c", command, NULL }, copy_string(command));
}

void work_list_free(struct work_list *list)
{
	VEC_FOR_EACH (work, &list->works) {
		VEC_FREE(&work->words);
		free(work->text);
		free(work->label);
		string_map_free(&work->paths);
		expectation_free(&work->expectation);
	}
	VEC_FREE(&list->works);
}

struct error *work_prepare(const struct work_list *list)
{
	struct process process = { .words = (const char *[]){ SHELL_PATH, "-c", list->preparation,
							      NULL } };

	if (!list->preparation)
		return NULL;
	TRY(process_run(&process));
	if (!process.status)
		return NULL;
	AUTO_FREE char *status = process_status_text(process.status), *said = process_last_words();

	return error_new("`%s` failed with %s: %s; give --prepare a command that always succeeds",
			 list->preparation, status, said);
}
