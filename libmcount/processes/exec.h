/* The wrappers that follow a process into the programs that it starts. */
#pragma once

/* execve(), with the environment put right. */
int traced_execve(const char *path, char *const argv[], char *const envp[]);
/* The same, ahead of a raw execve. If this fails, so will that. */
void exec_first(const char *path, char *const argv[], char *const envp[]);
