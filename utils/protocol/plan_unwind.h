/* The unwind table of an area: an .eh_frame_hdr and its .eh_frame, in the one form that is written.
 */
#pragma once

#include <stdint.h>

/*
 * On x86-64 a row starts a byte before its instruction, unless it has this rule, which changes
 * nothing: DW_CFA_restore of %rax.
 */
#define UNWIND_ROW_IS_NOT_EARLY 0xc0

/* Offsets count from the start of the index. */
struct unwind_index {
	uint8_t version, frames_encoding, count_encoding, entry_encoding;
	int32_t frames; /* from this field */
	uint32_t count; /* at least 1 */
	struct unwind_index_entry {
		int32_t code;
		int32_t frame;
	} entries[]; /* by code */
};

/* An FDE. A byte for its empty augmentation follows, and then its rules. */
struct unwind_frame {
	uint32_t size; /* after this field */
	uint32_t common; /* how far before this field the CIE starts */
	int32_t code; /* from this field */
	uint32_t code_size;
};
