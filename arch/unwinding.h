/*
 * What it takes to walk a port's native stack from outside the process, beside DWARF's rules. The
 * port must hook every function at its first instruction, where the return address is in a
 * register.
 */
#pragma once

#include "utils/elf/unwind.h"

struct unwinding {
	unsigned stack_register; /* DWARF numbers */
	unsigned link_register;
	uint64_t mode_bits; /* of a code pointer, which are no part of the address */
	/* Loads the registers that a thunk and the guest's capture.S have saved around `slot`. */
	void (*load_call)(struct live_frame *frame, uint64_t slot);
	/* Loads the registers and the pc of a ucontext_t. */
	void (*load_context)(struct live_frame *frame, uint64_t context);
	/* If a signal's handler returns here, turns the frame into the interrupted one. */
	bool (*leave_signal)(struct live_frame *frame);
	/* As elf_unwinder_step(), by tables of the port's own. May be NULL. */
	bool (*step)(const struct elf_file *file, uint64_t address, struct live_frame *frame);
};

extern const struct unwinding aarch64_unwinding, arm_unwinding;
