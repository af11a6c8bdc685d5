/*
 * A process whose threads are all stopped, and can be made to run system calls and functions.
 *
 * It goes on correctly whenever the caller dies. Nothing sets a breakpoint or single-steps, and a
 * thread is never left with registers from which it cannot get back: see arch/remote.h. The stub
 * for that lies at the end of the vDSO, where only section headers are. Only the thread that made a
 * tracee may use it.
 */
#pragma once

#include <errno.h>
#include <sys/syscall.h>
#include <sys/types.h>

#include "utils/record/target/restarts.h"

struct tracee_thread {
	pid_t tid;
	/* What it will go on with, rewound to any system call. The pc and sp may be changed. */
	struct remote_registers registers;
	uint64_t thread_pointer;
	/* Only tracee.c changes the rest. */
	struct remote_context as_stopped; /* whole only once it is borrowed or reclaimed */
	struct held_call call;
	unsigned rewound;
	uint64_t frame; /* the address of its resume frame, once it is borrowed */
	byte_vec covered; /* what that lies over, if it is below the stack pointer */
};

struct tracee {
	const struct remote_ops *ops;
	VEC(struct tracee_thread) threads; /* the first makes the calls */
	int memory; /* a descriptor */
	/* The rest is tracee.c's own. */
	const sleeper_vec *sleepers; /* only while the threads are being stopped */
	uint64_t stub;
	byte_vec covered; /* what the stub lies over */
	bool has_escaped; /* the first thread has, so the stub must stay */
};

/* The errors are those of stop_threads(), to be put after the process's name. */
struct error *tracee_stop(pid_t pid, const struct remote_ops *ops, const sleeper_vec *sleepers,
			  struct tracee **out);
/*
 * Likewise for a process of one thread, which the caller has seized with PTRACE_O_TRACESYSGOOD. It
 * is in a stop, such as that of an exec, which the caller has waited for with WNOWAIT.
 */
struct error *tracee_adopt(pid_t pid, const struct remote_ops *ops, struct tracee **out);
/* Lets every thread go on, and frees the tracee. */
void tracee_release(struct tracee *tracee);
DEFINE_AUTO(tracee_release, struct tracee *)

/* These ignore the memory's protection. */
bool tracee_read(const struct tracee *tracee, uint64_t address, void *to, size_t size);
bool tracee_write(const struct tracee *tracee, uint64_t address, const void *from, size_t size);

/* Gives the result or a negated errno, which is ESRCH if the process has ended. No signal comes. */
#define TRACEE_SYSCALL(tracee, name, ...) \
	tracee_syscall(tracee, (const uint64_t[7]){ SYS_##name, __VA_ARGS__ })
int64_t tracee_syscall(struct tracee *tracee, const uint64_t words[7]);
/* Likewise mmap(), whose number and unit of offsets vary. A negative descriptor means no file. */
int64_t tracee_map(struct tracee *tracee, uint64_t address, uint64_t size, unsigned protection,
		   unsigned flags, int64_t descriptor, uint64_t offset);

/* An address at which a short text can be read until the next call of this, or 0. */
uint64_t tracee_lend_text(struct tracee *tracee, const char *text);

/* Ends any loan of the thread, and makes its `as_stopped` whole. False if it has ended. */
bool tracee_reclaim(const struct tracee *tracee, struct tracee_thread *thread);
/* After that, has it go on with a system call from these registers, unless a handler runs first. */
void tracee_redirect(const struct tracee *tracee, struct tracee_thread *thread,
		     const struct remote_registers *registers);

/*
 * Puts every thread behind the gate (utils/protocol/gate.h) at `gate`, with its resume frame in the
 * `size` writable bytes at `frames`. Appends the addresses of the saved pcs, for the process to
 * change. Sets errno to ENOSPC if the frames do not fit.
 */
bool tracee_park(struct tracee *tracee, uint64_t frames, size_t size, uint64_t gate,
		 u64_vec *places);

/*
 * Runs a function with no arguments, on the stack that ends at `stack_end`. It has to leave the
 * vector registers alone, unless the port reads them. The stub then makes the system call ppoll.
 * False if the process has ended.
 */
bool tracee_call(struct tracee *tracee, uint64_t function, uint64_t stack_end, int64_t *result);
