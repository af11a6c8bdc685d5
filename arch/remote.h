/*
 * What it takes to borrow the threads of a running process through ptrace, for
 * utils/record/target/tracee.c.
 *
 * A borrowed thread is pointed into the port's stub, every way through which ends by loading a
 * resume frame: the thread's own registers, and then its signal mask. Normally the tracer takes the
 * thread back before that. If the tracer dies, the thread finds its way home alone.
 */
#pragma once

#include "utils/base/vec.h"
#include "utils/elf/unwind.h"

#define REMOTE_REGISTER_LIMIT 34

/* As PTRACE_GETREGSET gives them for NT_PRSTATUS. */
struct remote_registers {
	uint64_t words[REMOTE_REGISTER_LIMIT];
};

/* At the stack pointer of a call that the stub makes. */
struct remote_call {
	uint64_t patience[2]; /* a timespec: how long the thread then waits to be taken back */
	uint64_t result;
	uint64_t is_done;
};

/* Where a signal's frame, or a resume frame, keeps the place at which its thread will go on. */
struct saved_place {
	uint64_t pc_address;
	uint64_t sp_address;
};

typedef VEC(struct saved_place) saved_place_vec;

struct remote_ops {
	size_t register_count;
	size_t frame_registers; /* a resume frame has so many of the first */
	/* Indexes into the registers. */
	unsigned pc, sp, result, thread_pointer;
	unsigned dwarf_sp;
	uint32_t relative_type; /* of the relocation that adds the load bias */
	const char *stub;
	size_t stub_size;
	/* The offset from the thread pointer of bytes that glibc never uses, and their number. */
	int64_t spare_tls_offset;
	size_t spare_tls_size;

	/*
	 * Some system calls fail with EINTR merely because their thread was stopped. This makes
	 * such a one start again unless a handler runs, and says whether it changed anything.
	 */
	bool (*hide_interruption)(struct remote_registers *registers);
	/* Does what the kernel would do to restart a system call. Gives how far back the pc went.
	 */
	unsigned (*rewind)(struct remote_registers *registers);

	/* These point a thread into the stub at `stub`, with its resume frame at `frame`. */
	/* It waits while the enum gate at `gate` says so, or not at all if that address is 0. */
	void (*aim_at_gate)(struct remote_registers *registers, uint64_t stub, uint64_t frame,
			    uint64_t gate);
	/* `words` has the number and six arguments. */
	void (*aim_at_syscall)(struct remote_registers *registers, uint64_t stub, uint64_t frame,
			       const uint64_t *words);
	/* `stack` is the address of a struct remote_call. */
	void (*aim_at_call)(struct remote_registers *registers, uint64_t stub, uint64_t frame,
			    uint64_t function, uint64_t stack);

	/* Appends those of the signal frames in this copy of the stack at `address`. */
	void (*find_signal_frames)(const uint8_t *stack, size_t size, uint64_t address,
				   saved_place_vec *places);
	/* Fills in the frame's registers and pc. */
	void (*load_frame)(const struct remote_registers *registers, struct live_frame *frame);
};

extern const struct remote_ops x86_64_remote;
