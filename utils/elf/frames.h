/*
 * The unwind table, .eh_frame: where functions lie, where their frames are at each instruction, and
 * where exceptions land. libdw splits the entries. Its interpreter answers for one address at a
 * time, which is too slow for every function of a large program, so the rows are computed here.
 * Nothing changes after loading, so threads may share the result.
 */
#pragma once

#include "utils/elf/file.h"

/* One FDE. */
struct elf_frame {
	uint64_t address;
	uint64_t exception_table; /* the address of its LSDA, or 0 */
	const uint8_t *instructions;
	uint32_t instructions_size;
	uint32_t size;
	uint32_t common; /* which CIE */
	uint32_t offset; /* into .eh_frame */
	bool is_signal_frame;
};

struct elf_frames {
	const struct elf_file *file;
	VEC(struct elf_frame) frames; /* by address */
	VEC(struct elf_common_frame) commons;
};

/* Damaged entries are skipped. A file with no table gives an empty result. */
struct elf_frames *elf_frames_load(const struct elf_file *file);
void elf_frames_free(struct elf_frames *frames);
DEFINE_AUTO(elf_frames_free, struct elf_frames *)

/* The frame that covers `address`, or NULL. */
const struct elf_frame *elf_frames_at(const struct elf_frames *frames, uint64_t address);

/* The CFA is the caller's stack pointer at the call. */
enum elf_cfa_rule {
	CFA_UNKNOWN,
	CFA_REGISTER, /* register + offset */
	CFA_INDIRECT, /* the word at register + offset */
};

enum elf_return_rule {
	RETURN_IN_REGISTER, /* still in the link register */
	RETURN_SAVED, /* at CFA + return_offset */
	RETURN_UNKNOWN, /* somewhere else, or nowhere, as in a thread's first function */
};

/* What holds from `address`, where an instruction starts, up to the next row. */
struct elf_frame_row {
	uint64_t address;
	int32_t cfa_offset;
	int32_t return_offset;
	uint8_t cfa_rule;
	uint8_t cfa_register; /* a DWARF number */
	uint8_t return_rule;
	bool return_is_signed; /* AArch64 pointer authentication */
};

typedef VEC(struct elf_frame_row) elf_frame_row_vec;

/* Replaces `rows`, which get at least one. Past a damaged instruction the rules are unknown. */
void elf_frame_rows(const struct elf_frames *frames, const struct elf_frame *frame,
		    elf_frame_row_vec *rows);
/* Just the one in force at an address inside the frame, which is quicker near its start. */
struct elf_frame_row elf_frame_row_of(const struct elf_frames *frames,
				      const struct elf_frame *frame, uint64_t address);
/* The row in force at an address inside the frame. */
const struct elf_frame_row *elf_frame_row_at(const elf_frame_row_vec *rows, uint64_t address);

/* Appends the addresses at which an exception can enter the frame's code. */
void elf_frame_landing_pads(const struct elf_frames *frames, const struct elf_frame *frame,
			    u64_vec *pads);

/* One CIE. */
struct elf_common_frame {
	const uint8_t *instructions;
	uint32_t instructions_size;
	uint32_t code_alignment;
	int32_t data_alignment;
	uint32_t return_register;
	uint8_t address_encoding;
	uint8_t table_encoding;
	bool has_augmentation_data;
	bool is_signal_frame;
};
