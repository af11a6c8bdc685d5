/* Walks a stack with libunwind, from the registers of a thread that ptrace has stopped. */
#include <dwarf.h>
#include <libunwind-ptrace.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "utils/protocol/plan_unwind.h"
#include "utils/record/stack/walkers.h"

/*
 * libunwind exports it for users with tables of their own, but has no header for it. Its declared
 * search goes by the mapped files, and so finds neither thunks nor code that a plan has replaced.
 */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t address, unw_dyn_info_t *table,
			unw_proc_info_t *info, int needs_unwind_info, void *target);

/* Not arguments, since libunwind-ptrace's accessors take the only one for themselves. */
static __thread const mapped_module_vec *target_modules;
static __thread const struct area_table *target_tables;
/* libunwind finds this at an address that no process uses. */
static __thread struct unwind_index_entry lent_entry;
#define LENT_ADDRESS 0x7f8

/* The area whose code holds the address, or that of `module`, which may be NULL. */
static const struct area_table *table_for(uint64_t address, const struct mapped_module *module)
{
	for (size_t i = 0; i < SESSION_TABLE_LIMIT && target_tables[i].index; i++) {
		const struct area_table *table = &target_tables[i];

		if (module ? mapped_module_at(target_modules, table->module) == module :
			     address >= table->code && address < table->index)
			return table;
	}
	return NULL;
}

static int search_entries(unw_addr_space_t space, unw_word_t base, unw_word_t entries, size_t count,
			  unw_word_t address, unw_proc_info_t *info, int needs_unwind_info,
			  void *target)
{
	unw_dyn_info_t table = {
		.start_ip = address,
		.end_ip = address + 1,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = { .segbase = base,
			   .table_data = entries,
			   .table_len = count * sizeof(struct unwind_index_entry) / sizeof(base) },
	};

	return search_unwind_table(space, address, &table, info, needs_unwind_info, target);
}

/* Fails unless the .eh_frame_hdr at `base` has the form that all linkers write. */
static int search_index(unw_addr_space_t space, unw_word_t base, unw_word_t address,
			unw_proc_info_t *info, int needs_unwind_info, void *target)
{
	unw_word_t words[ALIGN_UP(sizeof(struct unwind_index), sizeof(base)) / sizeof(base)] = {
		0
	};
	struct unwind_index index;

	for (size_t i = 0; i < COUNT_OF(words); i++)
		_UPT_access_mem(space, base + i * sizeof(base), &words[i], false, target);
	memcpy(&index, words, sizeof(index));
	if (index.count_encoding != DW_EH_PE_udata4 ||
	    index.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return -UNW_EBADVERSION;

	return search_entries(space, base, base + sizeof(index), index.count, address, info,
			      needs_unwind_info, target);
}

/* -static makes no .eh_frame_hdr. So libunwind gets a table of just the entry that it needs. */
static int search_frames(unw_addr_space_t space, struct mapped_module *module, unw_word_t address,
			 unw_proc_info_t *info, int needs_unwind_info, void *target)
{
	if (!module->frames)
		module->frames = elf_frames_load(module->file);
	const struct elf_frame *frame = elf_frames_at(module->frames, address - module->bias);

	if (!frame)
		return -UNW_ENOINFO;
	uint64_t base = elf_file_section(module->file, ".eh_frame")->address;

	lent_entry = (struct unwind_index_entry){ (int32_t)(frame->address - base),
						  (int32_t)frame->offset };
	return search_entries(space, (unw_word_t)(module->bias + base), LENT_ADDRESS, 1, address,
			      info, needs_unwind_info, target);
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int writes,
			 void *target)
{
	if (address - LENT_ADDRESS >= sizeof(lent_entry))
		return _UPT_access_mem(space, address, word, writes, target);
	memcpy(word, (char *)&lent_entry + (address - LENT_ADDRESS), sizeof(*word));
	return 0;
}

static int find_unwind_info(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *info,
			    int needs_unwind_info, void *target)
{
	struct mapped_module *module = mapped_module_at(target_modules, address);
	const struct area_table *table = table_for(address, module);
	const struct elf_segment *segment =
		module ? elf_file_segment_of_type(module->file, PT_GNU_EH_FRAME) : NULL;
	int result = -UNW_EBADVERSION;

	if (table && !search_index(space, (unw_word_t)table->index, address, info,
				   needs_unwind_info, target))
		return 0;
	if (segment)
		result = search_index(space, (unw_word_t)(module->bias + segment->address), address,
				      info, needs_unwind_info, target);
	else if (module)
		result = search_frames(space, module, address, info, needs_unwind_info, target);
	return result == -UNW_EBADVERSION ?
		       _UPT_find_proc_info(space, address, info, needs_unwind_info, target) :
		       result;
}

static uint64_t register_of(unw_cursor_t *cursor, unw_regnum_t number)
{
	unw_word_t value = 0;

	unw_get_reg(cursor, number, &value);
	return value;
}

/* Steps to the frame that a signal interrupted, or to the caller of the hooked function. */
static bool leave_libmcount(unw_cursor_t *cursor, const struct stack_origin *origin)
{
	const int own_frame_limit = 16;

	for (int i = 0; i < own_frame_limit; i++) {
		if (origin->context ? unw_is_signal_frame(cursor) > 0 :
				      register_of(cursor, UNW_REG_SP) > origin->slot)
			return true;
		if (unw_step(cursor) <= 0)
			return false;
	}
	return false;
}

/*
 * A thunk's frame is no call, so it is left out. It "returns" one byte past the instruction that it
 * stands for, with the same stack pointer or a higher one, and leaves no such address on the stack.
 */
static bool is_stood_for(unw_cursor_t *cursor, void *target)
{
	unw_word_t word = 0;

	_UPT_access_mem(NULL, (unw_word_t)register_of(cursor, UNW_REG_SP) - sizeof(word), &word,
			false, target);
	return word != register_of(cursor, UNW_REG_IP);
}

static void take_frames(unw_cursor_t *cursor, void *target, size_t frame_limit,
			native_frame_vec *frames)
{
	bool follows_thunk = false;

	for (size_t i = 0; i < 2 * frame_limit && frames->count < frame_limit; i++) {
		uint64_t address = register_of(cursor, UNW_REG_IP);
		bool is_original = follows_thunk && is_stood_for(cursor, target);

		follows_thunk = table_for(address, NULL);
		if (!follows_thunk)
			VEC_PUSH(frames,
				 native_frame_at(target_modules, address - is_original,
						 is_original || unw_is_signal_frame(cursor) > 0));
		if (unw_step(cursor) <= 0)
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
		target_tables = query->tables;
		accessors.find_proc_info = find_unwind_info;
		accessors.access_mem = access_memory;

		unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
		void *target = _UPT_create(tid);
		unw_cursor_t cursor;

		if (space && target && !unw_init_remote(&cursor, space, target) &&
		    leave_libmcount(&cursor, query->origin)) {
			if (!query->origin->context)
				VEC_PUSH(frames,
					 native_frame_at(modules, query->origin->site, true));
			take_frames(&cursor, target, query->frame_limit, frames);
		}
		_UPT_destroy(target);
		unw_destroy_addr_space(space);
	}
	ptrace(PTRACE_DETACH, tid, NULL, NULL);
}
