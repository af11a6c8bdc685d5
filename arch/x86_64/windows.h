/*
 * A `ret` is one byte and a jump five, so a hook takes a window: a run of whole instructions that
 * moves to a thunk, with a jump (its springboard) written over the first. A window stops at a call,
 * whose return address must stay real, and at a place that control reaches unseen. Branches into it
 * are redirected to the copy. Windows that meet become one.
 *
 * Where there is no room for five bytes, the springboard is a two-byte jump to an island: five
 * spare bytes nearby, in padding or in a window, which may be made just for that.
 *
 * A function whose jump tables are not all found has windows only in its prologue and epilogues, or
 * over one instruction. Bytes that no branch reaches are taken for data. A thunk keeps every
 * register, since compilers keep values in caller-saved ones across calls that they can see into.
 */
#pragma once

#include "arch/x86_64/study.h"

/* Each takes more trouble than the last, or more time when it runs. */
enum x86_effort {
	X86_WITH_PLAIN_JUMP,
	X86_WITH_ISLANDS,
	X86_WITH_SLIDE, /* see X86_WINDOW_SLIDES; try it on later functions first */
};

/* Starts a window at a function's entry. Its own loops to there are redirected too. */
enum skip_reason x86_open_entry(struct code_study *study, const struct elf_function *function,
				uint64_t address, enum x86_effort effort, struct site_list *list);
/* Puts the instruction at `address` into a window, unless it is in one. */
bool x86_cover(struct code_study *study, const struct elf_function *function, uint64_t address,
	       enum x86_effort effort, struct site_list *list);
/* Completes a SITE_PROBE, and covers it. Its slot is the stack pointer, and it changes nothing. */
bool x86_plan_probe(struct code_study *study, const struct elf_function *function,
		    struct site *site, struct site_list *found);
/* A window for instructions that will not run at all, and so may hold a call. */
void x86_cover_dropped(struct code_study *study, uint64_t address, size_t size);
void x86_list_windows(struct code_study *study, struct site_list *list);

/* Whether a call enters the function, with its return address on top of the stack. */
enum skip_reason x86_check_entry(struct code_study *study, const struct elf_function *function);
