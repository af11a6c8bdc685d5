/* AAPCS64, "Parameter passing". */
#include "arch/calling.h"

enum { REGISTERS = 8, STRIDE = 16 };

/* The address of a large result goes in x8, which is no argument register. */
static struct value_place place_result(struct argument_cursor *cursor,
				       const struct type_summary *type)
{
	(void)cursor;
	return (struct value_place){ type->class == TYPE_FLOAT, 0 };
}

static struct value_place place_argument(struct argument_cursor *cursor,
					 const struct type_summary *type)
{
	if (is_homogeneous(type)) {
		uint32_t first = cursor->floats;

		cursor->floats = MIN(first + type->float_count, REGISTERS);
		if (first + type->float_count <= REGISTERS)
			return (struct value_place){ true, first * STRIDE };
		return take_stack(&aarch64_calling, cursor, type->size, type->alignment);
	}
	bool is_pointer = type->goes_by_reference || type->size > 16;
	uint32_t size = is_pointer ? 8 : type->size,
		 alignment = is_pointer ? 8 : MIN(type->alignment, 16);

	if (alignment == 16)
		cursor->words = ALIGN_UP(cursor->words, 2);
	if (cursor->words + (size + 7) / 8 <= REGISTERS)
		return take_word_registers(&aarch64_calling, cursor, (size + 7) / 8);
	cursor->words = REGISTERS;
	return take_stack(&aarch64_calling, cursor, size, alignment);
}

static struct aggregate_place place_aggregate(const struct argument_cursor *before,
					      const struct type_summary *type)
{
	struct argument_cursor cursor = before ? *before : (struct argument_cursor){ 0 };
	struct value_place place = place_argument(&cursor, type);
	struct aggregate_place split = { .piece_size = type->float_size };

	if (!is_homogeneous(type) && (type->goes_by_reference || type->size > 16))
		return behind_pointer(before ? place : kept_result_address(&aarch64_calling), 8);
	if (!place.is_in_floats)
		return in_one_piece(place, type->size);
	for (; split.piece_count < type->float_count; place.offset += STRIDE)
		split.pieces[split.piece_count++] = place;
	return split;
}

const struct calling_convention aarch64_calling = {
	.word_size = 8,
	.word_register_count = REGISTERS,
	.word_registers = (const char *const[]){ "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7" },
	.float_names = { "d", "s" },
	.float_strides = { STRIDE, STRIDE },
	.open_flags = { { "O_DIRECT", 0200000 },
			{ "O_LARGEFILE", 0400000 },
			{ "O_DIRECTORY", 040000 },
			{ "O_NOFOLLOW", 0100000 } },
	.place_result = place_result,
	.place_argument = place_argument,
	.place_aggregate = place_aggregate,
};
