/* The System V AMD64 ABI, section 3.2.3. */
#include "arch/calling.h"

enum { WORD_REGISTERS = 6, FLOAT_REGISTERS = 8, STRIDE = 16 };

static bool goes_in_memory(const struct type_summary *type)
{
	return type->has_long_double || (type->size > 16 && !type->is_vector);
}

static struct value_place place_result(struct argument_cursor *cursor,
				       const struct type_summary *type)
{
	if (type->has_long_double && (type->size == 16 || type->class != TYPE_AGGREGATE))
		return (struct value_place){ true, STRIDE }; /* st0 */
	cursor->words += type->goes_by_reference || goes_in_memory(type);
	return (struct value_place){ type->class == TYPE_FLOAT, 0 };
}

static struct value_place place_argument(struct argument_cursor *cursor,
					 const struct type_summary *type)
{
	bool is_empty = !type->integer_eighths && !type->float_size;
	uint32_t eighths = type->is_vector ? 1 : is_empty ? 0 : (type->size + 7) / 8;
	uint32_t words = (uint32_t)__builtin_popcount(type->integer_eighths);
	uint32_t floats = eighths - MIN(words, eighths);

	if (type->goes_by_reference)
		return cursor->words < WORD_REGISTERS ?
			       take_word_registers(&x86_64_calling, cursor, 1) :
			       take_stack(&x86_64_calling, cursor, 8, 8);
	if (goes_in_memory(type) || cursor->words + words > WORD_REGISTERS ||
	    cursor->floats + floats > FLOAT_REGISTERS)
		return take_stack(&x86_64_calling, cursor, type->size, type->alignment);
	cursor->floats += floats;
	if (type->class == TYPE_FLOAT)
		return (struct value_place){ true, (cursor->floats - 1) * STRIDE };
	return take_word_registers(&x86_64_calling, cursor, words);
}

static struct aggregate_place place_aggregate(const struct argument_cursor *before,
					      const struct type_summary *type)
{
	struct argument_cursor cursor = before ? *before : (struct argument_cursor){ 0 };
	struct argument_cursor next = cursor;
	struct value_place place =
		before ? place_argument(&cursor, type) : place_result(&cursor, type);
	struct aggregate_place split = { .piece_size = 8 };

	if (type->goes_by_reference || (!before && cursor.words))
		return behind_pointer(place, 8);
	if (cursor.stack_bytes != next.stack_bytes || place.is_in_floats)
		return in_one_piece(place, type->size);
	if (type->is_vector)
		return in_one_piece((struct value_place){ true, next.floats * STRIDE }, STRIDE);
	for (uint32_t eighth = 0; eighth < 2 && eighth * 8 < type->size; eighth++)
		split.pieces[split.piece_count++] =
			type->integer_eighths >> eighth & 1 ?
				take_word_registers(&x86_64_calling, &next, 1) :
				(struct value_place){ true, next.floats++ * STRIDE };
	return split;
}

const struct calling_convention x86_64_calling = {
	.word_size = 8,
	.word_register_count = WORD_REGISTERS,
	.word_registers = (const char *const[]){ "rdi", "rsi", "rdx", "rcx", "r8", "r9" },
	.float_names = { "xmm" },
	.float_strides = { STRIDE, STRIDE },
	.has_x87 = true,
	.open_flags = { { "O_DIRECT", 040000 },
			{ "O_LARGEFILE", 0100000 },
			{ "O_DIRECTORY", 0200000 },
			{ "O_NOFOLLOW", 0400000 } },
	.place_result = place_result,
	.place_argument = place_argument,
	.place_aggregate = place_aggregate,
};
