/* The native stack of a thread that waits in a signal handler, from libunwind through ptrace. */
#pragma once

#include "utils/base/vec.h"

typedef VEC(char *) line_vec;

void line_vec_free(line_vec *lines);

/* Appends a line per frame below the handler, innermost first; none if ptrace is not allowed. */
void native_stack_describe(int32_t tid, size_t frame_limit, line_vec *lines);
