/*
 * Answers questions about a module's functions while decoding as little as it can. Callers scan the
 * bytes for something that looks like the instruction they want, and ask here whether it is one.
 */
#pragma once

#include "arch/arch.h"
#include "arch/x86_64/decode.h"

struct x86_reader {
	const struct module_code *module;
	struct x86_decoder *decoder;
	const struct elf_function *function; /* that the next two belong to */
	elf_frame_row_vec rows;
	uint64_t last_start; /* of the instruction found last */
};

struct x86_reader x86_reader_open(const struct module_code *module);
void x86_reader_close(struct x86_reader *reader);
#define AUTO_READER __attribute__((cleanup(x86_reader_close)))

/*
 * Where the function's frame is at each instruction: from the unwind table, or else inferred from
 * its pushes. Valid until the reader is asked about another function.
 */
const elf_frame_row_vec *x86_rows(struct x86_reader *reader, const struct elf_function *function);

/* The instruction that holds the byte at `address`. Fails if that cannot be told. */
bool x86_instruction_over(struct x86_reader *reader, uint64_t address, struct x86_instruction *out);

/* Finds each place in the loaded code, outside the PLT, that holds one byte value. */
struct x86_byte_scan {
	const struct elf_file *file;
	uint8_t value;
	size_t section;
	/* The place found, which has four more bytes after it. */
	const uint8_t *bytes;
	uint64_t address;
};

bool x86_byte_scan_next(struct x86_byte_scan *scan);
