/*
 * Gives tracer's stdin to a command again and again. A file is rewound. A pipe is copied to a file
 * while the first run reads it, and not before, since it may never end and the command may not want
 * it.
 */
#pragma once

/* A descriptor for one run, which the caller closes; -1 and errno on failure. */
int input_begin(void);
void input_end(void);
