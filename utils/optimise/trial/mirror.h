/*
 * Stands in for a binary with no privilege at all. The mirror has each directory on the binary's
 * path, filled with links to the real entries, so that $ORIGIN and /proc/self/exe lead to the real
 * neighbours. Commands reach it through PATH or LD_LIBRARY_PATH, and those of their words that name
 * the binary are replaced.
 */
#pragma once

#include "utils/optimise/trial/process.h"

struct mirror;

/* `path` is absolute, has no link, and outlives the mirror. */
struct error *mirror_open(const char *path, bool is_library, struct mirror **out);
void mirror_close(struct mirror *mirror);

/* Runs the process with `copy`, a file of the workspace, in the binary's place. */
struct error *mirror_run(struct mirror *mirror, const char *copy, struct process *process);
/* Any text, with its paths to the binary replaced. The caller frees it. */
char *mirror_command(const struct mirror *mirror, const char *command);

/* For a library that is found by its path or by DT_RPATH. False if it was preloaded already. */
bool mirror_preload(struct mirror *mirror);
