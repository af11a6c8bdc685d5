/* --opt-file: words separated by white space, with quotes as in a shell and # comments. */
#pragma once

#include "utils/base/vec.h"

typedef VEC(char *) word_vec;

/* Appends the file's words, which the caller owns. */
struct error *option_file_read(const char *path, word_vec *words);
/* The same for the options that a script asks for, in comments of "# uftrace-option: -A f@arg1". */
struct error *option_comments_read(const char *path, word_vec *words);
