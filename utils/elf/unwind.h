/*
 * One step from a frame to its caller's, by a file's .eh_frame or .debug_frame. libdw interprets
 * them, so the file may be of any machine.
 */
#pragma once

#include "utils/elf/file.h"

#define FRAME_REGISTER_COUNT 32

/* A frame of a thread that is standing still. Addresses are the thread's own. */
struct live_frame {
	uint64_t registers[FRAME_REGISTER_COUNT]; /* by DWARF number; 0 if not known */
	uint64_t pc;
	bool was_interrupted; /* so `pc` is no return address, and its instruction has yet to run */
	uint8_t word_size;
	int memory; /* a descriptor of the process's memory */
	uint64_t memory_offset; /* of address 0 in there, which an emulator may have moved */
};

/* 0 if it cannot be read. */
uint64_t live_frame_word(const struct live_frame *frame, uint64_t address);

struct elf_unwinder;

/* `debug_file` may be NULL. Both must outlive the result. */
struct elf_unwinder *elf_unwinder_new(const struct elf_file *file,
				      const struct elf_file *debug_file);
void elf_unwinder_free(struct elf_unwinder *unwinder);

/*
 * Turns the frame into its caller's, by the rules at `address` of the file. Gives false and changes
 * nothing if there are none. In a thread's first function, `pc` becomes 0.
 */
bool elf_unwinder_step(struct elf_unwinder *unwinder, uint64_t address, unsigned stack_register,
		       struct live_frame *frame);
