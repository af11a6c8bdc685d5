#include "utils/record/native_stack.h"

#include <inttypes.h>
#include <libunwind-ptrace.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "utils/elf/demangle.h"

void line_vec_free(line_vec *lines)
{
	VEC_FOR_EACH (line, lines)
		free(*line);
	VEC_FREE(lines);
}

static char *describe_frame(unw_cursor_t *cursor)
{
	char symbol[1024] = "";
	unw_word_t address = 0, offset = 0;

	unw_get_reg(cursor, UNW_REG_IP, &address);
	unw_get_proc_name(cursor, symbol, sizeof(symbol), &offset);
	if (!strcmp(symbol, "stubs"))
		return NULL; /* libmcount's, between the real frames */
	if (!*symbol)
		return format_string("%#" PRIxPTR, (uintptr_t)address);
	AUTO_FREE char *name = demangle(symbol, DEMANGLE_SIMPLE);

	return format_string("%s+%#" PRIxPTR, name, (uintptr_t)offset);
}

static void describe_frames(unw_cursor_t *cursor, size_t frame_limit, line_vec *lines)
{
	const int handler_frame_limit = 16;

	for (int i = 0; unw_is_signal_frame(cursor) <= 0; i++) {
		if (i == handler_frame_limit || unw_step(cursor) <= 0)
			return;
	}
	/* Twice the limit, since every other frame may be a stub's. */
	for (size_t i = 0; i < 2 * frame_limit && lines->count < frame_limit; i++) {
		char *line = describe_frame(cursor);

		if (line)
			VEC_PUSH(lines, line);
		if (unw_step(cursor) <= 0)
			return;
	}
}

void native_stack_describe(int32_t tid, size_t frame_limit, line_vec *lines)
{
	siginfo_t stop = { 0 };

	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL))
		return;
	ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	/* WNOWAIT leaves a death to be reaped by the thread that waits for the program. */
	if (!waitid(P_PID, (id_t)tid, &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL) &&
	    stop.si_code == CLD_TRAPPED) {
		unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
		void *target = _UPT_create(tid);
		unw_cursor_t cursor;

		if (space && target && !unw_init_remote(&cursor, space, target))
			describe_frames(&cursor, frame_limit, lines);
		_UPT_destroy(target);
		unw_destroy_addr_space(space);
	}
	ptrace(PTRACE_DETACH, tid, NULL, NULL);
}
