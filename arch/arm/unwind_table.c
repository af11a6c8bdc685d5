#include "arch/arm/unwind_table.h"

#include "arch/arm/decode.h"
#include "utils/base/bytes.h"

enum { DOUBLE = 8, ENTRY_SIZE = 8 };

#define COMPACT 0x80000000 /* the word holds instructions, and not an offset */

static uint32_t word_at(const struct elf_file *file, uint64_t address)
{
	const uint8_t *bytes = elf_file_bytes(file, address, WORD);
	uint32_t word = EXIDX_CANNOT_UNWIND;

	if (bytes)
		memcpy(&word, bytes, WORD);
	return word;
}

/* Where the 31-bit offset at `address` leads. */
static uint32_t follow(const struct elf_file *file, uint64_t address)
{
	return (uint32_t)address + (uint32_t)((int32_t)(word_at(file, address) << 1) / 2);
}

/* The second word of the last entry that starts at or before `address`, or 0. */
static uint64_t find_entry(const struct elf_file *file, uint64_t address)
{
	const struct elf_segment *table = elf_file_segment_of_type(file, PT_ARM_EXIDX);
	uint64_t low = 0, high = table ? table->file_size / ENTRY_SIZE : 0;

	while (low < high) {
		uint64_t middle = (low + high) / 2;

		if (follow(file, table->address + middle * ENTRY_SIZE) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? table->address + low * ENTRY_SIZE - WORD : 0;
}

/* Appends the last `count` instructions of a word, which run from its top byte down. */
static void take_bytes(byte_vec *program, uint32_t word, unsigned count)
{
	while (count--)
		VEC_PUSH(program, (uint8_t)(word >> 8 * count));
}

static void read_program(const struct elf_file *file, uint64_t entry, byte_vec *program)
{
	uint64_t at = word_at(file, entry) & COMPACT ? entry : follow(file, entry);
	uint32_t word = word_at(file, at), more_words = 0;

	if (!(word & COMPACT)) {
		/* A personality routine comes first. gcc's and clang's all go on like this. */
		at += WORD;
		word = word_at(file, at);
		more_words = word >> 24;
		take_bytes(program, word, 3);
	} else if (word >> 24 & 0xf) {
		more_words = word >> 16 & 0xff;
		take_bytes(program, word, 2);
	} else {
		take_bytes(program, word, 3);
	}
	while (more_words--)
		take_bytes(program, word_at(file, at += WORD), WORD);
}

bool arm_read_unwind_program(const struct elf_file *file, uint64_t address, byte_vec *program)
{
	uint64_t entry = find_entry(file, address);

	if (!entry || word_at(file, entry) == EXIDX_CANNOT_UNWIND)
		return false;
	read_program(file, entry, program);
	return true;
}

void arm_find_exception_tables(const struct elf_file *file, arm_table_entry_vec *entries)
{
	const struct elf_segment *table = elf_file_segment_of_type(file, PT_ARM_EXIDX);

	for (uint64_t offset = 0; table && offset + ENTRY_SIZE <= table->file_size;
	     offset += ENTRY_SIZE) {
		uint64_t entry = table->address + offset, at = follow(file, entry + WORD);
		uint32_t word = word_at(file, entry + WORD);

		if (word != EXIDX_CANNOT_UNWIND && !((word | word_at(file, at)) & COMPACT))
			VEC_PUSH(entries,
				 { follow(file, entry) & ~1U,
				   at + (2ULL + (word_at(file, at + WORD) >> 24)) * WORD });
	}
}

/* `mask` has a bit for each register. */
static void pop(struct live_frame *frame, uint32_t mask)
{
	uint64_t at = frame->registers[ARM_SP];

	for (unsigned number = 0; number <= ARM_PC; number++) {
		if (mask >> number & 1) {
			frame->registers[number] = live_frame_word(frame, at);
			at += WORD;
		}
	}
	if (!(mask >> ARM_SP & 1))
		frame->registers[ARM_SP] = at;
}

/* Gives false for an instruction that refuses to unwind, is reserved or is for a coprocessor. */
static bool run_instruction(struct cursor *in, struct live_frame *frame)
{
	uint64_t *sp = &frame->registers[ARM_SP];
	uint64_t code = cursor_fixed(in, 1);

	switch (code) {
	case 0x00 ... 0x3f:
		*sp += (code + 1) * WORD;
		return true;
	case 0x40 ... 0x7f:
		*sp -= (code % 0x40 + 1) * WORD;
		return true;
	case 0x80 ... 0x8f:
		code = code % 0x10 << 8 | cursor_fixed(in, 1);
		pop(frame, (uint32_t)code << 4);
		return code;
	case 0x90 ... 0x9e:
		*sp = frame->registers[code % 0x10];
		return true;
	case 0xa0 ... 0xaf: /* from r4 on, and perhaps lr */
		pop(frame, ((2U << code % 8) - 1) << 4 | (code & 8 ? 1U << ARM_LR : 0));
		return true;
	case 0xb1:
		pop(frame, (uint32_t)cursor_fixed(in, 1) % 0x10);
		return true;
	case 0xb2:
		*sp += 0x204 + cursor_uleb(in) * WORD;
		return true;
	case 0xb3: /* floating-point registers; those that FSTMX saved take a word more */
	case 0xc8 ... 0xc9:
		*sp += (cursor_fixed(in, 1) % 0x10 + 1) * DOUBLE + (code == 0xb3 ? WORD : 0);
		return true;
	case 0xb8 ... 0xbf:
	case 0xd0 ... 0xd7:
		*sp += (code % 8 + 1) * DOUBLE + (code < 0xc0 ? WORD : 0);
		return true;
	default:
		return false;
	}
}

bool arm_unwind_by_table(const struct elf_file *file, uint64_t address, struct live_frame *frame)
{
	struct live_frame caller = *frame;
	AUTO_VEC byte_vec program = { 0 };

	if (!arm_read_unwind_program(file, address, &program))
		return false;
	caller.registers[ARM_PC] = 0;
	for (struct cursor in = cursor_of(program.items, program.count);
	     cursor_left(&in) && *in.at != EXIDX_FINISH;) {
		if (!run_instruction(&in, &caller) || in.failed)
			return false;
	}
	caller.pc = caller.registers[ARM_PC] ?: caller.registers[ARM_LR];
	caller.was_interrupted = false;
	*frame = caller;
	return true;
}
