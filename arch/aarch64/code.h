/* Which words of a function are instructions, and how control gets to them. */
#pragma once

#include "arch/aarch64/encoding.h"
#include "arch/fixed_width.h"

/* A function's words. */
struct a64_code {
	const uint8_t *bytes;
	uint64_t address;
	size_t count;
};

/* Empty if the file lacks them. */
struct a64_code a64_code_of(const struct elf_file *file, const struct elf_function *function);

static inline uint32_t a64_word(const struct a64_code *code, size_t index)
{
	uint32_t word;

	memcpy(&word, code->bytes + index * A64_SIZE, sizeof(word));
	return word;
}

static inline uint64_t a64_address(const struct a64_code *code, size_t index)
{
	return code->address + index * A64_SIZE;
}

enum a64_mark {
	A64_IS_CODE = 1 << 0,
	A64_IS_REACHED = 1 << 1, /* by a path that was followed */
	A64_IS_TARGET = 1 << 2, /* control comes not only from the word before */
	A64_IS_DATA = 1 << 3,
	A64_IS_REFERENCED = 1 << 4, /* an instruction forms its address */
};

struct a64_study {
	const struct module_code *module;
	const struct study_request *request;
	/* Places inside functions that instructions refer to. Each is sorted. */
	u64_vec labels; /* by a branch from another function, or as a place to go on at */
	u64_vec literals; /* by a load */
	u64_vec references; /* in any other way */
	/* Of the function that was marked last. */
	struct a64_code code;
	byte_vec marks;
	u32_vec pending;
	const struct elf_frame *rows_frame;
	elf_frame_row_vec rows;
};

static inline struct a64_study *a64_study_of(struct code_study *study)
{
	return (struct a64_study *)study;
}

/* Whether the instruction has to stay in place for one of the module's restartable sequences. */
static inline bool a64_is_in_sequence(const struct a64_study *study, uint64_t address)
{
	return elf_sequences_overlap(&study->request->sequences, address, A64_SIZE);
}

struct code_study *a64_study(const struct module_code *module, const struct study_request *request);
void a64_study_free(struct a64_study *study);

/* Sets study->code and its marks. A word that is marked as neither code nor data may be either. */
void a64_mark_code(struct a64_study *study, const struct elf_function *function);

/* system_calls.c: whether x8, at that marked word, may hold the number of one that needs a hook. */
bool a64_wants_system_call_hook(const struct a64_study *study, size_t index);

/* The unwind rules at an address, or NULL. Valid until the next call. */
const struct elf_frame_row *a64_row_at(struct a64_study *study, uint64_t address);

/* Calls `visit` for each address that the words form or load from, as far as a scan can tell. */
typedef void a64_address_visitor(void *context, const struct a64_code *code, size_t index,
				 uint64_t address);
void a64_scan_addresses(const struct a64_code *code, a64_address_visitor *visit, void *context);
