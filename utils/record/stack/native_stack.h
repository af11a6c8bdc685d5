/* The native stack of a thread that waits inside libmcount, through traced and untraced frames. */
#pragma once

#include "utils/protocol/session.h"
#include "utils/record/stack/mapped_modules.h"

struct native_frame {
	uint64_t address;
	uint64_t offset; /* into the function */
	char *name; /* "" if it is not known */
};

typedef VEC(struct native_frame) native_frame_vec;

void native_frames_free(native_frame_vec *frames);

struct native_stack_query {
	const struct session *session;
	int32_t tid;
	const struct stack_origin *origin;
	const struct area_table *tables; /* SESSION_TABLE_LIMIT of them */
	size_t frame_limit;
};

/*
 * Appends the program's frames, innermost first; none without leave to use ptrace on the thread.
 * `modules` starts empty, and saves reading the same files for the next stack.
 */
void native_stack_take(const struct native_stack_query *query, mapped_module_vec *modules,
		       native_frame_vec *frames);
