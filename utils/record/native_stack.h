/* The native stack of a thread that waits inside libmcount, from libunwind through ptrace. */
#pragma once

#include "utils/record/mapped_modules.h"

struct native_frame {
	uint64_t address;
	uint64_t offset; /* into the function */
	char *name; /* "" if it is not known */
};

typedef VEC(struct native_frame) native_frame_vec;

void native_frames_free(native_frame_vec *frames);

/* What the thread was doing when libmcount took over. */
enum native_stack_start { NATIVE_STACK_OF_SIGNAL, NATIVE_STACK_OF_CALL };

/*
 * Appends the program's frames, innermost first; none if ptrace is not allowed. `modules` starts
 * empty, and saves reading the same files for the next stack.
 */
void native_stack_take(int32_t tid, enum native_stack_start start, size_t frame_limit,
		       mapped_module_vec *modules, native_frame_vec *frames);
