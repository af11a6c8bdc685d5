/* An open call, as the recorder keeps it. Addresses are the low 32 bits of the real ones. */
#pragma once

#include "utils/base/vec.h"

enum frame_kind {
	FRAME_NONE,
	FRAME_CALL,
	FRAME_TAIL_CALL, /* ends together with the frame below, whose slot it has */
	FRAME_PAIRED, /* -finstrument-functions; its slot is just a stack pointer */
};

enum frame_flag {
	FRAME_IS_LIBRARY_CALL = 1 << 0,
	FRAME_IS_INLINED = 1 << 1, /* a paired call whose body lies in the frame below */
	FRAME_MAKES_TAIL_CALLS = 1 << 2,
	FRAME_MAY_END_UNSEEN = 1 << 3,
	FRAME_ENDS_PROMPTLY = 1 << 4, /* if unseen, then soon after its last event */
	FRAME_WATCHES_TARGETS = 1 << 5, /* those of its indirect jumps, within its module */
	FRAME_UNWINDS = 1 << 6, /* the function starts to unwind the stack */
	FRAME_IS_SILENT = 1 << 7, /* the entry is not shown, and only tells where the stack is */
};

/* The last fields of a frame, which follow from where it was entered. */
struct frame_start {
	uint32_t arc;
	uint8_t kind;
	uint8_t flags;
	/* 0, as a frame's tail_calls. For a silent entry that catches: see module_plan.h. */
	uint16_t open_bodies;
};

struct frame {
	uint32_t return_address;
	uint32_t slot;
	uint32_t arc;
	uint8_t kind;
	uint8_t flags;
	uint16_t tail_calls; /* in the chain that leads to it */
};

typedef VEC(struct frame) frame_vec;

/* Whether an exit at its slot would end it. */
static inline bool frame_has_slot(const struct frame *frame)
{
	return frame->kind == FRAME_CALL || frame->kind == FRAME_TAIL_CALL;
}

/* Whether it is open for as long as no such exit comes, unless the stack is unwound or left. */
static inline bool frame_has_sure_exit(const struct frame *frame)
{
	return frame_has_slot(frame) && !(frame->flags & FRAME_MAY_END_UNSEEN);
}

/* Stacks grow down. */
static inline bool is_above(uint32_t address, uint32_t other)
{
	return (int32_t)(address - other) > 0;
}
