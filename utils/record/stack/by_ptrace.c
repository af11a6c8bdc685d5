/* Walks a stack with libunwind, from the registers of a thread that ptrace has stopped. */
#include <dwarf.h>
#include <libunwind-ptrace.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "utils/base/text.h"
#include "utils/record/stack/walkers.h"

/* libunwind exports it for users with tables of their own, but has no header for it. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t address, unw_dyn_info_t *table,
			unw_proc_info_t *info, int needs_unwind_info, void *target);

/* The start of .eh_frame_hdr, as all linkers write it. */
struct frame_index {
	uint8_t version, frames_encoding, count_encoding, entry_encoding;
	int32_t frames;
	uint32_t count;
};

/* Not an argument, since libunwind-ptrace's accessors take the only one for themselves. */
static __thread const mapped_module_vec *target_modules;

static int find_unwind_info(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *info,
			    int needs_unwind_info, void *target)
{
	const struct mapped_module *module = mapped_module_at(target_modules, address);
	const struct elf_segment *segment =
		module ? elf_file_segment_of_type(module->file, PT_GNU_EH_FRAME) : NULL;
	struct frame_index index = { 0 };
	const uint8_t *bytes =
		segment ? elf_file_bytes(module->file, segment->address, sizeof(index)) : NULL;

	if (bytes)
		memcpy(&index, bytes, sizeof(index));
	if (!bytes || index.count_encoding != DW_EH_PE_udata4 ||
	    index.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return _UPT_find_proc_info(space, address, info, needs_unwind_info, target);

	unw_word_t base = (unw_word_t)(module->bias + segment->address);
	unw_dyn_info_t table = {
		.start_ip = (unw_word_t)(module->bias + module->file->start),
		.end_ip = (unw_word_t)(module->bias + module->file->end),
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = { .segbase = base,
			   .table_data = base + sizeof(index),
			   .table_len = index.count * sizeof(int32_t[2]) / sizeof(unw_word_t) },
	};

	return search_unwind_table(space, address, &table, info, needs_unwind_info, target);
}

static struct native_frame frame_at(unw_cursor_t *cursor, bool was_interrupted)
{
	unw_word_t address = 0;

	unw_get_reg(cursor, UNW_REG_IP, &address);
	return native_frame_at(target_modules, address, was_interrupted);
}

static bool leave_libmcount(unw_cursor_t *cursor, bool is_in_handler)
{
	const int own_frame_limit = 16;

	for (int i = 0; i < own_frame_limit; i++) {
		if (is_in_handler && unw_is_signal_frame(cursor) > 0)
			return true;
		AUTO_FREE char *name = frame_at(cursor, !i).name;

		if (unw_step(cursor) <= 0)
			return false;
		if (!is_in_handler && text_starts_with(name, "thunk_capture"))
			return true;
	}
	return false;
}

/* So that unw_set_reg() changes only the cursor. */
static int read_only_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value,
			    int is_write, void *target)
{
	return is_write ? 0 : _UPT_access_mem(space, address, value, false, target);
}

/*
 * libunwind takes a frame's CFA for its caller's stack pointer, whatever the rules say, and a
 * stub's is a word higher. So only the address is taken from the step.
 */
static int step_past_stub(unw_cursor_t *cursor)
{
	unw_cursor_t caller = *cursor;
	unw_word_t address = 0, set_address = 0;
	int result = unw_step(&caller);

	unw_get_reg(&caller, UNW_REG_IP, &address);
	unw_set_reg(cursor, UNW_REG_IP, address);
	unw_get_reg(cursor, UNW_REG_IP, &set_address);
	if (set_address != address)
		*cursor = caller;
	return result;
}

static void take_frames(unw_cursor_t *cursor, size_t frame_limit, native_frame_vec *frames)
{
	/* Twice the limit, since every other frame may be a stub's. */
	for (size_t i = 0; i < 2 * frame_limit && frames->count < frame_limit; i++) {
		VEC_PUSH(frames, frame_at(cursor, unw_is_signal_frame(cursor) > 0));
		bool is_stub = !strcmp(VEC_LAST(frames).name, "stubs");

		if (is_stub)
			free(VEC_POP(frames).name);
		if ((is_stub ? step_past_stub(cursor) : unw_step(cursor)) <= 0)
			return;
	}
}

void walk_by_ptrace(const struct native_stack_query *query, mapped_module_vec *modules,
		    native_frame_vec *frames)
{
	int32_t tid = query->tid;
	unw_accessors_t accessors = _UPT_accessors;
	siginfo_t stop = { 0 };

	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL))
		return;
	ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	/* WNOWAIT leaves a death to be reaped by the thread that waits for the program. */
	if (!waitid(P_PID, (id_t)tid, &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL) &&
	    stop.si_code == CLD_TRAPPED) {
		target_modules = modules;
		accessors.find_proc_info = find_unwind_info;
		accessors.access_mem = read_only_memory;

		unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
		void *target = _UPT_create(tid);
		unw_cursor_t cursor;

		if (space && target && !unw_init_remote(&cursor, space, target) &&
		    leave_libmcount(&cursor, query->origin->context))
			take_frames(&cursor, query->frame_limit, frames);
		_UPT_destroy(target);
		unw_destroy_addr_space(space);
	}
	ptrace(PTRACE_DETACH, tid, NULL, NULL);
}
