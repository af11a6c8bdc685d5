/* Instruction boundaries, frame layouts and reads of the return address. */
#include "arch/x86_64/reader.h"

#include "utils/elf/by_address.h"

#define WORD 8

enum { TARGET_UNSEEN, TARGET_IS_HARMLESS, TARGET_READS };

struct x86_reader x86_reader_open(const struct module_code *module)
{
	return (struct x86_reader){ .module = module, .decoder = x86_decoder_new(module->file) };
}

void x86_reader_close(struct x86_reader *reader)
{
	x86_decoder_free(reader->decoder);
	VEC_FREE(&reader->rows);
	map_free(&reader->jump_targets);
}

/* Reads straight through, taking the code after a return to have the deepest frame so far. */
static void infer_rows(struct x86_reader *reader, const struct elf_function *function)
{
	struct elf_frame_row row = { .address = function->address,
				     .cfa_rule = CFA_REGISTER,
				     .cfa_register = DWARF_RSP,
				     .cfa_offset = WORD,
				     .return_rule = RETURN_SAVED,
				     .return_offset = -WORD };
	int32_t deepest = WORD;
	struct x86_instruction instruction;

	reader->rows.count = 0;
	VEC_PUSH(&reader->rows, row);
	while (row.cfa_rule == CFA_REGISTER && row.cfa_register == DWARF_RSP &&
	       row.address - function->address < function->size &&
	       x86_decode(reader->decoder, row.address, &instruction)) {
		row.address = x86_end(&instruction);
		if (instruction.stack_effect == X86_STACK_GROWS)
			row.cfa_offset = (int32_t)((uint32_t)row.cfa_offset +
						   (uint32_t)instruction.stack_growth);
		else if (instruction.stack_effect == X86_STACK_ALIGNS)
			row.cfa_rule = CFA_UNKNOWN;
		else if (instruction.stack_effect == X86_STACK_SETS_FRAME)
			row.cfa_register = DWARF_RBP;
		else if (x86_ends_flow(&instruction))
			row.cfa_offset = deepest;
		else
			continue;
		deepest = MAX(deepest, row.cfa_offset);
		VEC_PUSH(&reader->rows, row);
	}
}

const elf_frame_row_vec *x86_rows(struct x86_reader *reader, const struct elf_function *function)
{
	if (reader->function == function)
		return &reader->rows;

	const struct elf_frame *frame = elf_frames_at(reader->module->frames, function->address);

	if (frame)
		elf_frame_rows(reader->module->frames, frame, &reader->rows);
	else
		infer_rows(reader, function);
	reader->function = function;
	reader->last_start = function->address;
	return &reader->rows;
}

static bool decode_up_to(struct x86_reader *reader, uint64_t address, struct x86_instruction *out)
{
	uint64_t at = elf_frame_row_at(&reader->rows, address)->address;

	at = MAX(at, reader->function->address);
	if (reader->last_start <= address)
		at = MAX(at, reader->last_start);
	for (; x86_decode(reader->decoder, at, out); at = x86_end(out)) {
		reader->last_start = at;
		if (x86_end(out) > address)
			return true;
	}
	return false;
}

bool x86_instruction_over(struct x86_reader *reader, uint64_t address, struct x86_instruction *out)
{
	const struct elf_function *function = elf_symbols_at(reader->module->symbols, address);

	if (!function)
		return false;
	x86_rows(reader, function);
	return decode_up_to(reader, address, out);
}

/* The bytes of an operand that names the return address: ModRM, any SIB byte, displacement. */
struct operand {
	enum x86_base base;
	int32_t displacement;
	uint8_t modrm; /* without its register field */
	uint8_t tail[5];
	size_t tail_size;
};

#define MODRM_REGISTER_FIELD 0x38

static bool return_operand(const struct elf_frame_row *row, struct operand *out)
{
	/* In a frame that gcc realigned, __builtin_return_address reads a copy above %rbp. */
	bool is_plain = row->cfa_rule == CFA_REGISTER;
	bool uses_rsp = is_plain && row->cfa_register == DWARF_RSP;

	if (is_plain && !uses_rsp && row->cfa_register != DWARF_RBP)
		return false;
	*out = (struct operand){
		.base = uses_rsp ? X86_BASE_RSP : X86_BASE_RBP,
		.displacement = is_plain ? (int32_t)((uint32_t)row->cfa_offset - WORD) : WORD,
		.modrm = uses_rsp ? 0x04 : 0x05,
	};
	if (uses_rsp)
		out->tail[out->tail_size++] = 0x24;
	if (uses_rsp && out->displacement == 0)
		return true;

	bool is_short = out->displacement == (int8_t)out->displacement;

	out->modrm |= is_short ? 0x40 : 0x80;
	memcpy(out->tail + out->tail_size, &out->displacement, sizeof(int32_t));
	out->tail_size += is_short ? 1 : sizeof(int32_t);
	return true;
}

/* REX.B, which makes the same bytes name %r12 or %r13. */
static bool extends_base(uint8_t prefix)
{
	return (prefix & 0xf1) == 0x41;
}

static bool uses_operand(struct x86_reader *reader, const struct operand *operand,
			 const uint8_t *code, size_t from, size_t to)
{
	for (size_t at = from + 1; at + operand->tail_size < to; at++) {
		struct x86_instruction instruction;

		if (code[at + 1] != operand->tail[0] ||
		    (code[at] & ~MODRM_REGISTER_FIELD) != operand->modrm ||
		    memcmp(code + at + 1, operand->tail, operand->tail_size) != 0)
			continue;
		/* Before a push, that byte may as well be the end of the last instruction. */
		if (at >= from + 2 && extends_base(code[at - 2]) && code[at - 1] != OPCODE_INDIRECT)
			continue;
		if (!decode_up_to(reader, reader->function->address + at, &instruction))
			return true;
		/* A lea of the slot is one past the end of a local; `lock or $0` is a fence. */
		if (instruction.base == operand->base &&
		    instruction.displacement == operand->displacement && !instruction.is_lea &&
		    instruction.bytes[0] != 0xf0)
			return true;
	}
	return false;
}

static size_t offset_in(const struct elf_function *function, uint64_t address)
{
	return address < function->address ? 0 : MIN(address - function->address, function->size);
}

static bool body_reads_return_address(struct x86_reader *reader,
				      const struct elf_function *function)
{
	const uint8_t *code =
		elf_file_code(reader->module->file, function->address, function->size);
	const elf_frame_row_vec *rows = x86_rows(reader, function);

	if (!code)
		return true;
	VEC_FOR_EACH (row, rows) {
		size_t from = offset_in(function, row->address);
		size_t to = row == &VEC_LAST(rows) ? function->size :
						     offset_in(function, row[1].address);
		struct operand operand;

		if (from >= to)
			continue;
		/* It has popped the address, as vfork does. */
		if (row->return_rule != RETURN_SAVED ||
		    (row->cfa_rule == CFA_REGISTER && row->cfa_register == DWARF_RSP &&
		     row->cfa_offset < WORD))
			return true;
		if (return_operand(row, &operand) && uses_operand(reader, &operand, code, from, to))
			return true;
	}
	return false;
}

/* The other functions to whose start the bytes seem to jump. */
static void find_jump_targets(const struct module_code *module, const struct elf_function *function,
			      u64_vec *targets)
{
	const uint8_t *code = elf_file_code(module->file, function->address, function->size);

	for (size_t at = 0; code && at + SHORT_JUMP_SIZE <= function->size; at++) {
		uint64_t operand = function->address + at + 1;
		uint64_t target;

		if (code[at] == OPCODE_SHORT_JUMP)
			target = operand + 1 + (uint64_t)(int8_t)code[at + 1];
		else if (((code[at] == OPCODE_JUMP) |
			  ((at > 0 && code[at - 1] == 0x0f) & ((code[at] & 0xf0) == 0x80))) &&
			 at + JUMP_SIZE <= function->size)
			target = x86_follow(operand, code + at + 1);
		else
			continue;
		if (target - function->address >= function->size && target < module->file->end)
			VEC_PUSH(targets, target);
	}
}

bool x86_reads_return_address(struct x86_reader *reader, const struct elf_function *function)
{
	AUTO_VEC u64_vec targets = { 0 };

	if (body_reads_return_address(reader, function))
		return true;
	find_jump_targets(reader->module, function, &targets);
	VEC_FOR_EACH (target, &targets) {
		uint64_t *verdict = map_at(&reader->jump_targets, *target);

		if (*verdict == TARGET_UNSEEN) {
			const struct elf_function *other =
				elf_symbols_at(reader->module->symbols, *target);
			bool reads = other && other->address == *target &&
				     body_reads_return_address(reader, other);

			*verdict = reads ? TARGET_READS : TARGET_IS_HARMLESS;
		}
		if (*verdict == TARGET_READS)
			return true;
	}
	return false;
}

bool x86_is_scanned(const struct elf_file *file, const struct elf_section *section)
{
	return elf_section_is_code(section) && !elf_section_is_plt(section) &&
	       elf_file_code(file, section->address, section->size) == section->bytes;
}

bool x86_byte_scan_next(struct x86_byte_scan *scan)
{
	for (; scan->section < scan->file->sections.count; scan->section++, scan->bytes = NULL) {
		const struct elf_section *section = &scan->file->sections.items[scan->section];

		if (!scan->bytes &&
		    (section->size < JUMP_SIZE || !x86_is_scanned(scan->file, section)))
			continue;

		const uint8_t *from = scan->bytes ? scan->bytes + 1 : section->bytes;
		const uint8_t *limit = section->bytes + section->size - sizeof(int32_t);

		scan->bytes = memchr(from, scan->value, (size_t)(limit - from));
		if (scan->bytes) {
			scan->address = section->address + (uint64_t)(scan->bytes - section->bytes);
			return true;
		}
	}
	return false;
}
