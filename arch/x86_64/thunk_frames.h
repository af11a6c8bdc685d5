/*
 * Unwind rules for the code that a plan adds. A thunk is described as a frame of its own, which
 * "returns" just past the start of the original instruction that it stands for. The module's own
 * rules, and its handlers, then take over. So no rule has to be copied, or even understood.
 * guest/moved_fault.c reads the rows too.
 *
 * LLVM's unwinder takes an interrupted instruction for a return address, and so uses the rules of
 * the byte before it. Rows therefore start in that byte, which also gives a call's return address
 * the rules of what follows. An instruction of one byte has none to lend, so it needs WIDE.
 */
#pragma once

#include "arch/arch.h"

/* Zeroed but for the first two to begin with. */
struct thunk_frames {
	struct emitter *emitter;
	bool is_terse; /* an instruction that changes no rule starts no row */
	uint64_t frame_start; /* of the open FDE, if there is one */
	uint64_t last_start; /* of an instruction */
	bool follows_one_byte; /* that one does */
	bool is_open;
	bool has_plain_rules; /* those that the next two give */
	int64_t distance; /* from the thunk to the original */
	int32_t depth;
};

/* A prefix with no effect. */
#define WIDE "\x3e"

/* For `original` below: no code of the module, but the start of some function. */
#define X86_ANY_ENTRY 0

/* From here on, code stands for that at `original`, byte for byte, `depth` lower in the stack. */
void x86_frames_follow(struct thunk_frames *frames, uint64_t original, int32_t depth);
/* From here on the stack is as at a function's entry, but for `depth` bytes and for any slides. */
void x86_frames_enter(struct thunk_frames *frames, int32_t depth);
/* The same for code that a thunk calls. With `has_frame`, it is %rbp that lies so deep. */
void x86_frames_in_callee(struct thunk_frames *frames, int32_t depth, bool has_frame);
/* After that, in an FDE of their own: a register lies `depth` bytes below the return address. */
void x86_frames_save(struct thunk_frames *frames, uint8_t dwarf_register, int32_t depth);
/* And the stack is now only `depth` deep, with that register restored unless it is 0. */
void x86_frames_release(struct thunk_frames *frames, int32_t depth, uint8_t dwarf_register);
/* Call it between thunks. An unwinder reads an FDE from its start, so they are kept short. */
void x86_frames_pause(struct thunk_frames *frames, bool is_last);

/* For bytes of the module itself, once the thunks are done: an island on the way to `original`. */
void x86_frames_add_island(struct emitter *emitter, uint64_t island, uint64_t original);
/* And those that run on the way into a function, perhaps by a slide. */
void x86_frames_add_slide(struct emitter *emitter, uint64_t start, uint64_t end);
