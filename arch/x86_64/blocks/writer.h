/*
 * What the files that write the copy share. Every jump, call, return and fall-through adds to its
 * own counter before it is taken, so a block that starts to run has been counted, however the
 * process ends.
 */
#pragma once

#include "arch/x86_64/blocks/copy.h"
#include "arch/x86_64/relocate.h"
#include "arch/x86_64/thunk_frames.h"

#define MODRM_INCREMENT 0x05
#define MODRM_DECREMENT 0x0d

/* A conditional branch whose counter is yet to be written, off the path that falls through. */
struct detour {
	struct x86_instruction branch;
	size_t end; /* of its copy in the code; 0 once it has been led to its counter */
};

struct writer {
	struct block_copy *copy;
	struct emitter *emitter;
	struct thunk_frames frames;
	uint64_t original; /* the instruction that what is written stands for */
	int32_t depth; /* how much lower the stack is than there */
	uint64_t header_address;
	uint64_t lane_address;
	uint64_t shim;
	uint64_t owner_check;
	uint32_t next_counter;
	bool is_measuring; /* the runs are being made, so branches lead nowhere yet */
	counted_branch_vec *listing; /* or NULL */
	VEC(struct detour) detours; /* of this function */
	struct map detour_to; /* a target -> 1 + the index of the last one that leads there */
	/* Where in the code the variant differs: the ends of operands, and the starts of the
	 * others. */
	u32_vec lane_operands, locks, checks;
};

/* Starts an instruction after which the stack is `growth` deeper. */
static inline void begin(struct writer *writer, int32_t growth)
{
	if (!writer->listing)
		x86_frames_follow(&writer->frames, writer->original, writer->depth);
	writer->depth += growth;
}

#define STEP(writer, text, growth) (begin(writer, growth), EMIT((writer)->emitter, text))

#define STEP_WITH(writer, text, operand) \
	(STEP(writer, text, 0), emit_u32((writer)->emitter, operand))
#define STEP_AT(writer, text, address) \
	(STEP(writer, text, 0), x86_emit_displacement((writer)->emitter, address))
#define STEP_SKIP(writer, opcode) (begin(writer, 0), x86_emit_skip((writer)->emitter, opcode))

uint64_t address_in_copy(const struct writer *writer, uint64_t address);
void emit_jump(struct writer *writer, uint64_t target);
/* Makes the original code at `address` lead to what is written next. */
void patch_springboard(struct writer *writer, uint64_t address);
void emit_flags_to_rax(struct writer *writer);
void emit_flags_from_rax(struct writer *writer);

/* These three change the flags. The first adds 1 to the next counter, or subtracts it. */
void emit_addition(struct writer *writer, uint8_t modrm);
void emit_increment(struct writer *writer, enum branch_kind kind,
		    const struct x86_instruction *from, uint64_t to);
/* Room for the variant's call of the owner's check. */
void emit_check(struct writer *writer);

/* These keep the flags if the code at `to` may need them. */
void emit_count(struct writer *writer, enum branch_kind kind, const struct x86_instruction *from,
		uint64_t to);
/* With `is_entrance`, control has come through a springboard, and so perhaps in another thread. */
void emit_count_at(struct writer *writer, enum branch_kind kind, const struct x86_instruction *from,
		   uint64_t to, bool is_entrance);
void emit_counted_jump(struct writer *writer, enum branch_kind kind,
		       const struct x86_instruction *from, uint64_t to);
