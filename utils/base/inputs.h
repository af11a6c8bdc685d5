/* What the command has read, so that no output replaces it or gives it away. For any thread. */
#pragma once

#include <sys/types.h>

#include "utils/base/error.h"

/* A directory stands for all that is in it. */
void inputs_note(const char *path);

/* Fails if writing to `path` would harm an input, or any ELF file. */
struct error *inputs_spare(const char *path);

/* The permissions that a file of this group may have without reaching further than any input. */
mode_t inputs_audience(gid_t group);
