/* Instruction boundaries and frame layouts. */
#include "arch/x86_64/reader.h"

struct x86_reader x86_reader_open(const struct module_code *module)
{
	return (struct x86_reader){ .module = module, .decoder = x86_decoder_new(module->file) };
}

void x86_reader_close(struct x86_reader *reader)
{
	x86_decoder_free(reader->decoder);
	VEC_FREE(&reader->rows);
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

static bool is_scanned(const struct elf_file *file, const struct elf_section *section)
{
	return elf_section_is_code(section) && !elf_section_is_plt(section) &&
	       elf_file_code(file, section->address, section->size) == section->bytes;
}

bool x86_byte_scan_next(struct x86_byte_scan *scan)
{
	for (; scan->section < scan->file->sections.count; scan->section++, scan->bytes = NULL) {
		const struct elf_section *section = &scan->file->sections.items[scan->section];

		if (!scan->bytes && (section->size < JUMP_SIZE || !is_scanned(scan->file, section)))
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
