/* Where a calling convention puts values, in the terms of utils/protocol/capture.h. */
#pragma once

#include "utils/elf/dwarf/signature.h"
#include "utils/protocol/capture.h"

struct value_place {
	bool is_in_floats; /* else in the words */
	uint32_t offset; /* in bytes, with the words at their own size */
};

#define PIECE_LIMIT 4

/* Where the bytes of an aggregate lie: in pieces of one size, the last perhaps not full. */
struct aggregate_place {
	bool is_indirect; /* the first piece holds only their address */
	uint32_t piece_size;
	uint32_t piece_count; /* 0 if they cannot be found */
	struct value_place pieces[PIECE_LIMIT];
};

/* What a call's earlier arguments have used up. Zeroed to begin with. */
struct argument_cursor {
	uint32_t words; /* registers */
	uint32_t floats; /* registers, or whatever the convention keeps */
	uint32_t stack_bytes;
};

struct calling_convention {
	uint32_t word_size;
	uint32_t word_register_count;
	const char *const *word_registers;
	/* A floating-point register is this and a number: "xmm", "d". The second may be NULL. */
	const char *float_names[2];
	uint32_t float_strides[2]; /* for a double and a float */
	bool has_x87;
	struct enumerator open_flags[5]; /* those whose values differ between ports, and a NULL */
	/* Comes first, since a large result may take a register for its address. */
	struct value_place (*place_result)(struct argument_cursor *cursor,
					   const struct type_summary *type);
	struct value_place (*place_argument)(struct argument_cursor *cursor,
					     const struct type_summary *type);
	/* `before` is the cursor that place_argument() was given, or NULL for a result. */
	struct aggregate_place (*place_aggregate)(const struct argument_cursor *before,
						  const struct type_summary *type);
};

static inline struct aggregate_place in_one_piece(struct value_place place, uint32_t size)
{
	return (struct aggregate_place){ false, size, 1, { place } };
}

static inline struct aggregate_place behind_pointer(struct value_place place, uint32_t word_size)
{
	return (struct aggregate_place){ true, word_size, 1, { place } };
}

/* For a result in memory whose address the function does not return. The guest keeps that. */
static inline struct value_place kept_result_address(const struct calling_convention *convention)
{
	return (struct value_place){ false, RESULT_ADDRESS_WORD * convention->word_size };
}

static inline struct value_place take_word_registers(const struct calling_convention *convention,
						     struct argument_cursor *cursor, uint32_t count)
{
	cursor->words += count;
	return (struct value_place){ false, (cursor->words - count) * convention->word_size };
}

static inline struct value_place take_stack(const struct calling_convention *convention,
					    struct argument_cursor *cursor, uint32_t size,
					    uint32_t alignment)
{
	uint32_t word_size = convention->word_size;
	uint32_t start =
		ALIGN_UP(cursor->stack_bytes, alignment > word_size ? 2 * word_size : word_size);

	cursor->stack_bytes = start + ALIGN_UP(size, word_size);
	return (struct value_place){ false, convention->word_register_count * word_size + start };
}

/* A float, or an aggregate of up to four alike, which the ARM conventions pass in registers. */
static inline bool is_homogeneous(const struct type_summary *type)
{
	return !type->goes_by_reference && type->float_count >= 1 && type->float_count <= 4 &&
	       type->float_size <= 16;
}

extern const struct calling_convention x86_64_calling, aarch64_calling, arm_calling;
