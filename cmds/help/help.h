/* What is made from the option tables, besides --help. */
#pragma once

#include <stdio.h>

#include "cmds/cli/command.h"

/* A page in man(7) macros. With NULL, that of the tool itself. */
void print_manual(const struct command *command);

/*
 * `words` follow "tracer" on a command line, and the last is being typed. The first line printed
 * says what goes there: "words", "files", "directories" or "programs". The second is the start of
 * the word that is not part of it, such as "--data=". For "words", a line follows for each that
 * fits, with a tab and an explanation if there is one. utils/package/ has the shells' ends.
 */
void print_completions(const char *const *words, size_t count);
