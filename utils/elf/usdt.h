/* USDT probes, as the notes of <sys/sdt.h> describe them. */
#pragma once

#include "utils/elf/file.h"

/* Its strings last as long as the file. */
struct usdt_probe {
	uint64_t address; /* of a NOP */
	uint64_t semaphore; /* of 16 bits that the program tests before it works out arguments; or 0
			     */
	const char *provider, *name;
	const char *arguments; /* such as "-4@%eax 8@16(%rbx)", in the assembler's syntax */
};

typedef VEC(struct usdt_probe) usdt_probe_vec;

/* Appends them, by address. One name may have several. */
void elf_usdt_probes(const struct elf_file *file, usdt_probe_vec *out);

struct usdt_argument {
	uint8_t size; /* 1, 2, 4 or 8 */
	bool is_signed, is_float;
	char operand[128]; /* "" if it is longer */
};

/* Takes the first of `arguments`. False if there is none. */
bool usdt_take_argument(const char **arguments, uint8_t word_size, struct usdt_argument *out);
