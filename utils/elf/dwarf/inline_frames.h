/* The source position of an instruction, with the calls that it was inlined through, from DWARF. */
#pragma once

#include "utils/elf/file.h"

struct inline_frame {
	const char *function; /* the linkage name, else the name */
	uint32_t declaration_line; /* 0 if unknown */
	uint32_t line; /* of the instruction, or of the call of the next frame; 0 if unknown */
	uint32_t discriminator;
};

typedef VEC(struct inline_frame) inline_frame_vec;

/* One thread at a time may use it. Its strings last as long as it does. */
struct inline_index;

/* NULL if the file has no DWARF for its code. The file must outlive the result. */
struct inline_index *inline_index_new(const struct elf_file *file);
void inline_index_free(struct inline_index *index);
DEFINE_AUTO(inline_index_free, struct inline_index *)

/* Replaces `frames`, outermost first. An address that DWARF does not cover has none. */
void inline_frames_at(struct inline_index *index, uint64_t address, inline_frame_vec *frames);

/* The source file of the unit that covers `address`, as the compiler was given it, or NULL. */
const char *inline_unit_name(struct inline_index *index, uint64_t address);
