/*
 * What it takes to borrow the threads of a running process through ptrace, for
 * utils/record/target/tracee.c.
 *
 * A borrowed thread is pointed into the port's stub, every way through which ends by loading a
 * resume frame: the thread's own registers, and then its signal mask. Normally the tracer takes the
 * thread back before that. If the tracer dies, the thread finds its way home alone.
 */
#pragma once

#include <sys/types.h>

#include "utils/base/vec.h"
#include "utils/elf/unwind.h"

#define REMOTE_REGISTER_LIMIT 34

/* As PTRACE_GETREGSET gives them for NT_PRSTATUS, and zero-extended. */
struct remote_registers {
	uint64_t words[REMOTE_REGISTER_LIMIT];
};

struct register_set {
	unsigned note; /* NT_*, or 0 if there is none */
	byte_vec bytes;
};

bool register_set_read(pid_t tid, unsigned note, size_t size, struct register_set *set);

/* All that a borrowed thread has to get back. */
struct remote_context {
	struct remote_registers registers;
	uint64_t signal_mask;
	struct register_set vectors[2];
};

void remote_context_free(struct remote_context *context);

/* Puts bytes before those that are to lie at `sp`, and gives the new stack pointer. */
uint64_t remote_push(byte_vec *stack, uint64_t sp, const void *bytes, size_t size);

/* At the stack pointer of a call that the stub makes. */
struct remote_call {
	long patience[2]; /* a timespec: how long the thread then waits to be taken back */
	long result;
	long is_done;
};

/* What the kernel leaves in the result of a system call that is to start again. */
enum {
	ERESTARTSYS = 512,
	ERESTARTNOINTR,
	ERESTARTNOHAND,
	ERESTART_RESTARTBLOCK = 516,
};

struct signal_context {
	uint64_t pc_address; /* where the signal's frame keeps the interrupted pc */
	uint64_t sp;
};

typedef VEC(struct signal_context) signal_context_vec;

/* The system call that a thread has just returned from. */
struct remote_syscall {
	int64_t number; /* negative if there is none */
	uint64_t arguments[4];
	int64_t result;
};

/*
 * For a kernel that prepares a system call's restart before the thread stops, so that the stop does
 * not show the call: see utils/record/target/restarts.h.
 */
struct rewinding {
	unsigned number; /* the register that has it; the arguments start at register 0 */
	/* The instruction that makes a call, in the thread's instruction set. Gives its size. */
	size_t (*instruction)(const struct remote_registers *registers, uint32_t *bits);
	/* That of the thread's last call, which the result has replaced. */
	bool (*first_argument)(pid_t tid, const struct remote_registers *registers, uint64_t *out);
};

struct remote_stub {
	const void *code;
	size_t size;
	unsigned at_call, at_syscall, at_gate, at_resume; /* offsets of the ways in */
	/* Indexes into the registers. */
	unsigned operand; /* the function or the gate */
	uint8_t syscall_words[7]; /* the number and the arguments */
	/* Sets what every way in needs. */
	void (*aim)(uint64_t *words, uint64_t pc, uint64_t frame);
};

struct surrounding_code {
	size_t before, size; /* of the bytes, so many lie before the pc */
	char bytes[17];
};

struct remote_ops {
	size_t register_count;
	size_t frame_registers; /* where they lie in a resume frame, in their order and own size */
	/* Of a resume frame that needs no writable memory. With 0, it goes below the stack pointer.
	 */
	size_t read_only_frame_size;
	/* Indexes into the registers. */
	unsigned pc, sp, status, result, fourth_argument;
	unsigned dwarf_sp;
	unsigned slot_depth; /* how far a call's slot lies below its caller's stack pointer */
	uint32_t relative_type; /* of the relocation that adds the load bias */
	struct remote_stub stub;
	/*
	 * The offset from the thread pointer of bytes that glibc never uses, and their number. With
	 * 0, the padding of its thread descriptor serves, which then ends at the thread pointer.
	 */
	int64_t spare_tls_offset;
	size_t spare_tls_size;

	uint64_t (*thread_pointer)(pid_t tid, const struct remote_registers *registers);
	/* NULL if /proc says so. */
	bool (*has_shadow_stack)(pid_t tid);
	/* Fills in a context's vectors. NULL if neither the stub nor the guest changes them. */
	bool (*read_vectors)(pid_t tid, struct register_set *sets);
	/* Appends the resume frame that is to lie at `address`, a multiple of 16. */
	void (*write_frame)(const struct remote_context *context, uint64_t address,
			    byte_vec *frame);

	/* A port has either this, or the next three. */
	const struct rewinding *rewinding;
	/*
	 * Some system calls fail with EINTR merely because their thread was stopped. This makes
	 * such a one start again unless a handler runs, and says whether it changed anything.
	 */
	bool (*hide_interruption)(struct remote_registers *registers);
	/* Does what the kernel would do to restart a system call. Gives how far back the pc went.
	 */
	unsigned (*rewind)(struct remote_registers *registers);
	struct remote_syscall (*last_syscall)(const struct remote_registers *registers);

	/* Where the data of finish_transfer() ends, for a thread with that sp. */
	uint64_t (*transfer_place)(uint64_t sp);
	/*
	 * After a system call that was cut short, has the thread make `rest` in the guest's
	 * machine_finish_transfer() at `code`, and return the sum of both results, or after a first
	 * of 0 even an error. `frame` holds the call's data, and becomes all that has to lie at the
	 * new stack pointer. With `in_libc`, the second call is made where the first was, and
	 * returns into that function.
	 */
	void (*finish_transfer)(struct remote_context *context, uint64_t code,
				const struct remote_syscall *rest, bool in_libc, byte_vec *frame);
	size_t transfer_code_size; /* within which that way back may have been read already */
	/* The end of __syscall_cancel_arch: from 2.41, glibc cancels a thread only in there. */
	struct surrounding_code cancellable_calls[2];
	/* Its return address: in a register, or at an offset from the stack pointer. */
	struct {
		unsigned base, offset;
	} cancellable_link;

	/* Appends those in this copy of the stack at `address`, and those of finish_transfer(). */
	void (*find_signal_frames)(const uint8_t *stack, size_t size, uint64_t address,
				   signal_context_vec *contexts);
	/* If a signal's handler returns to this frame, turns it into the interrupted one. */
	bool (*leave_signal)(struct live_frame *frame);
	/* Steps out of code with no unwind rules, as if it had just been called. */
	void (*leave_stub)(struct live_frame *frame);
	/* The PLT entry or GOT slot of the call that ends at `end` of the file, if it has one. */
	uint64_t (*call_target)(const struct elf_file *file, uint64_t end);
	/* Fills in the frame's registers and pc. */
	void (*load_frame)(const struct remote_registers *registers, struct live_frame *frame);
};

/* These point a thread into the stub at `stub`, with its resume frame at `frame`. */
/* It waits while the enum gate at `gate` says so, or not at all if that address is 0. */
void remote_aim_at_gate(const struct remote_ops *ops, struct remote_registers *registers,
			uint64_t stub, uint64_t frame, uint64_t gate);
/* `words` has the number and six arguments. */
void remote_aim_at_syscall(const struct remote_ops *ops, struct remote_registers *registers,
			   uint64_t stub, uint64_t frame, const uint64_t *words);
/* `stack` is the address of a struct remote_call. */
void remote_aim_at_call(const struct remote_ops *ops, struct remote_registers *registers,
			uint64_t stub, uint64_t frame, uint64_t function, uint64_t stack);

extern const struct remote_ops x86_64_remote, aarch64_remote, arm_remote;
