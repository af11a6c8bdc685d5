/* The wrappers that follow a process into the programs that it starts. */
#pragma once

/* execve(), with the environment put right. */
int traced_execve(const char *path, char *const argv[], char *const envp[]);
