/* AAPCS with the VFP variant. `floats` has a bit for each single-precision register in use. */
#include "arch/calling.h"

enum { WORD_REGISTERS = 4, SINGLE_REGISTERS = 16 };

static struct value_place place_result(struct argument_cursor *cursor,
				       const struct type_summary *type)
{
	cursor->words += type->goes_by_reference ||
			 (type->class == TYPE_AGGREGATE && type->size > 4 && !is_homogeneous(type));
	return (struct value_place){ type->class == TYPE_FLOAT, 0 };
}

/* The lowest free run, so a float may fill the gap that a double left. */
static struct value_place place_floats(struct argument_cursor *cursor,
				       const struct type_summary *type)
{
	uint32_t count = (type->size + 3) / 4, step = MAX(type->float_size / 4, 1);

	for (uint32_t first = 0; first + count <= SINGLE_REGISTERS; first += step) {
		uint32_t run = ((1U << count) - 1) << first;

		if (!(cursor->floats & run)) {
			cursor->floats |= run;
			return (struct value_place){ true, first * 4 };
		}
	}
	cursor->floats = UINT32_MAX;
	return take_stack(&arm_calling, cursor, type->size, type->alignment);
}

static struct value_place place_argument(struct argument_cursor *cursor,
					 const struct type_summary *type)
{
	uint32_t count = type->goes_by_reference ? 1 : (type->size + 3) / 4;
	uint32_t alignment = type->goes_by_reference ? 4 : type->alignment;

	if (is_homogeneous(type))
		return place_floats(cursor, type);
	if (alignment > 4)
		cursor->words = ALIGN_UP(cursor->words, 2);
	uint32_t spare = WORD_REGISTERS - cursor->words;

	if (count <= spare)
		return take_word_registers(&arm_calling, cursor, count);
	if (spare && !cursor->stack_bytes) {
		cursor->stack_bytes = (count - spare) * 4; /* it is split */
		return take_word_registers(&arm_calling, cursor, spare);
	}
	cursor->words = WORD_REGISTERS;
	return take_stack(&arm_calling, cursor, count * 4, alignment);
}

static struct aggregate_place place_aggregate(const struct argument_cursor *before,
					      const struct type_summary *type)
{
	struct argument_cursor cursor = before ? *before : (struct argument_cursor){ 0 };

	if (!before)
		place_result(&cursor, type);
	if (!before && cursor.words)
		return behind_pointer(kept_result_address(&arm_calling), 4);
	struct value_place place = place_argument(&cursor, type);

	return type->goes_by_reference ? behind_pointer(place, 4) : in_one_piece(place, type->size);
}

const struct calling_convention arm_calling = {
	.word_size = 4,
	.word_register_count = WORD_REGISTERS,
	.word_registers = (const char *const[]){ "r0", "r1", "r2", "r3" },
	.float_names = { "d", "s" },
	.float_strides = { 8, 4 },
	.open_flags = { { "O_DIRECT", 0200000 },
			{ "O_LARGEFILE", 0400000 },
			{ "O_DIRECTORY", 040000 },
			{ "O_NOFOLLOW", 0100000 } },
	.place_result = place_result,
	.place_argument = place_argument,
	.place_aggregate = place_aggregate,
};
