/* Temporary files and directories, which are removed if a signal ends the process. */
#pragma once

/*
 * Catches each signal that would end the process as things stand. Adding a path again makes it
 * this process's to remove, and no longer that of the one that it was forked from.
 */
void leftover_add(const char *path);
void leftover_forget(const char *path);
/* For a process that is about to end. Safe in a signal handler. */
void leftovers_remove(void);
