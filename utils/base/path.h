/* Finding files and programs by their names. Each string that is given is to be freed. */
#pragma once

#include "utils/base/error.h"

/* The directory that the file really lies in, with no slash at its end; "" if it is missing. */
char *path_real_directory(const char *path);
/* Where a file lies or would be made, absolute and with no link. NULL if its directory is missing.
 */
char *path_absolute(const char *path);

/* Searches PATH and then the current directory, unless the name has a slash. */
struct error *path_find_program(const char *name, char **path);
bool path_is_runnable(const char *path);

/* TMPDIR unless that is unset or empty, and else /tmp. Not to be freed. */
const char *temporary_directory(void);
