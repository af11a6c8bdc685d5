#include "utils/record/native_stack.h"

#include <libunwind-ptrace.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "utils/base/text.h"
#include "utils/elf/demangle.h"

void native_frames_free(native_frame_vec *frames)
{
	VEC_FOR_EACH (frame, frames)
		free(frame->name);
	VEC_FREE(frames);
}

static struct native_frame frame_at(unw_cursor_t *cursor)
{
	char symbol[1024] = "";
	unw_word_t address = 0, offset = 0;

	unw_get_reg(cursor, UNW_REG_IP, &address);
	unw_get_proc_name(cursor, symbol, sizeof(symbol), &offset);
	return (struct native_frame){ address, offset, demangle(symbol, DEMANGLE_SIMPLE) };
}

static bool leave_libmcount(unw_cursor_t *cursor, enum native_stack_start start)
{
	const int own_frame_limit = 16;

	for (int i = 0; i < own_frame_limit; i++) {
		if (start == NATIVE_STACK_OF_SIGNAL && unw_is_signal_frame(cursor) > 0)
			return true;
		AUTO_FREE char *name = frame_at(cursor).name;

		if (unw_step(cursor) <= 0)
			return false;
		if (start == NATIVE_STACK_OF_CALL && text_starts_with(name, "thunk_capture"))
			return true;
	}
	return false;
}

static void take_frames(unw_cursor_t *cursor, size_t frame_limit, native_frame_vec *frames)
{
	/* Twice the limit, since every other frame may be a stub's. */
	for (size_t i = 0; i < 2 * frame_limit && frames->count < frame_limit; i++) {
		VEC_PUSH(frames, frame_at(cursor));
		if (!strcmp(VEC_LAST(frames).name, "stubs"))
			free(VEC_POP(frames).name);
		if (unw_step(cursor) <= 0)
			return;
	}
}

void native_stack_take(int32_t tid, enum native_stack_start start, size_t frame_limit,
		       native_frame_vec *frames)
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

		if (space && target && !unw_init_remote(&cursor, space, target) &&
		    leave_libmcount(&cursor, start))
			take_frames(&cursor, frame_limit, frames);
		_UPT_destroy(target);
		unw_destroy_addr_space(space);
	}
	ptrace(PTRACE_DETACH, tid, NULL, NULL);
}
