/* A function's instructions as text, for people to read. */
#pragma once

#include "utils/elf/symbols.h"

struct disassembled {
	uint64_t address;
	uint64_t target; /* of a direct branch or call, else 0 */
	char *text; /* to free */
};

typedef VEC(struct disassembled) disassembled_vec;

/* Appends them. Bytes that are no instruction get a line each. */
struct error *disassemble(const struct elf_file *file, const struct elf_function *function,
			  disassembled_vec *out);
