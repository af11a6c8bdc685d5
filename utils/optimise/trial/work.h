/* The user's commands. */
#pragma once

#include "utils/optimise/trial/outcome.h"

struct work {
	string_vec words; /* a NULL follows the last */
	char *text; /* as the user would type it */
	char *label; /* the same for messages, without its middle if it is long */
	struct string_map paths; /* the words that may be paths, as its keys */
	bool is_direct; /* the words came after --, and not as one shell command */
	bool is_trained_on;
	bool is_timed;
	bool is_idle; /* it turned out not to use the binary */
	uint64_t longest_ns; /* of its runs with the original */
	struct expectation expectation;
};

struct work_list {
	VEC(struct work) works;
	const char *preparation; /* a shell command to run before each, or NULL */
};

/* These borrow the text. A shell command that is there already is returned again. */
struct work *work_add_words(struct work_list *list, const char *const *words);
struct work *work_add_command(struct work_list *list, const char *command);
void work_list_free(struct work_list *list);

struct error *work_prepare(const struct work_list *list);
