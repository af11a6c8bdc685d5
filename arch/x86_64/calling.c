/* The System V AMD64 ABI, section 3.2.3. */
#include "arch/calling.h"

enum { WORD_REGISTERS = 6, FLOAT_REGISTERS = 8, STRIDE = 16 };

enum class { CLASS_NONE, CLASS_INTEGER, CLASS_SSE, CLASS_SSEUP, CLASS_X87, CLASS_MEMORY };

/* Of the first two eightbytes. If the first is CLASS_X87 or CLASS_MEMORY, that is for all. */
struct classes {
	enum class of[2];
};

static struct classes classify(const struct type_summary *type)
{
	struct classes classes = { 0 };
	bool has_others = type->integer_eighths || type->float_eighths || type->wide_float_size;

	if (type->goes_by_reference)
		return (struct classes){ { CLASS_INTEGER } };
	if (type->has_long_double && (type->is_complex || (type->size <= 16 && !has_others)))
		return (struct classes){ { type->is_misaligned ? CLASS_MEMORY : CLASS_X87 } };
	/* A longer vector is taken to be compiled for registers that hold it. */
	if (type->is_misaligned || (type->has_long_double && type->integer_eighths != 3) ||
	    (type->size > 16 && (type->wide_float_size != type->size || type->float_count != 1)))
		return (struct classes){ { CLASS_MEMORY } };
	for (int eighth = 0; eighth < 2; eighth++) {
		if (type->integer_eighths >> eighth & 1)
			classes.of[eighth] = CLASS_INTEGER;
		else if (type->float_eighths >> eighth & 1)
			classes.of[eighth] = CLASS_SSE;
		else if (type->wide_float_size)
			classes.of[eighth] = classes.of[0] == CLASS_SSE ? CLASS_SSEUP : CLASS_SSE;
	}
	return classes;
}

static uint32_t count_of(struct classes classes, enum class class)
{
	return (classes.of[0] == class) + (classes.of[1] == class);
}

static struct value_place place_result(struct argument_cursor *cursor,
				       const struct type_summary *type)
{
	enum class class = classify(type).of[0];

	if (class == CLASS_X87)
		return (struct value_place){ true, STRIDE }; /* st0 */
	cursor->words += type->goes_by_reference || class == CLASS_MEMORY;
	return (struct value_place){ type->class == TYPE_FLOAT, 0 };
}

static struct value_place place_argument(struct argument_cursor *cursor,
					 const struct type_summary *type)
{
	struct classes classes = classify(type);
	uint32_t words = count_of(classes, CLASS_INTEGER), floats = count_of(classes, CLASS_SSE);

	if (type->goes_by_reference && cursor->words == WORD_REGISTERS)
		return take_stack(&x86_64_calling, cursor, 8, 8);
	if (classes.of[0] >= CLASS_X87 || cursor->words + words > WORD_REGISTERS ||
	    cursor->floats + floats > FLOAT_REGISTERS) {
		cursor->stack_bytes =
			ALIGN_UP(cursor->stack_bytes, MAX(type->declared_alignment, 1));
		return take_stack(&x86_64_calling, cursor, type->size, type->alignment);
	}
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
	struct classes classes = classify(type);
	struct aggregate_place split = { .piece_size = 8 };

	if (type->goes_by_reference || (!before && cursor.words))
		return behind_pointer(place, 8);
	if (cursor.stack_bytes != next.stack_bytes)
		return in_one_piece(place, type->size);
	/* Only st0, and the low half of a longer vector's register, are captured. */
	if (classes.of[0] == CLASS_X87)
		return in_one_piece(place, STRIDE);
	if (classes.of[1] == CLASS_SSEUP)
		return in_one_piece((struct value_place){ true, next.floats * STRIDE }, STRIDE);
	for (uint32_t eighth = 0; eighth < 2 && classes.of[eighth] != CLASS_NONE; eighth++)
		split.pieces[split.piece_count++] =
			classes.of[eighth] == CLASS_INTEGER ?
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
