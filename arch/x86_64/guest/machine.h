/* What libmcount's common code needs from x86-64. Every architecture has these names. */
#pragma once

#define MACHINE_ARGUMENT_REGISTERS 6
#define MACHINE_FIRST_SITE_GAP 5 /* the thunk's call */
#define MACHINE_SYSCALL_REGISTERS 0, 5, 4, 1 /* DWARF's, for its number and three arguments */
#define MACHINE_SYS_MMAP SYS_mmap
#define MACHINE_MMAP_OFFSET_UNIT 1
#define MACHINE_STORES_EXCLUSIVELY 0 /* whether its hooks can do without restartable sequences */
#define MACHINE_FETCHES_STALE_CODE 0 /* whether other threads may, after machine_flush_code() */
#define MACHINE_CYCLE_CLOCKSOURCE "tsc" /* the kernel's name for what machine_cycles() reads */
#define MACHINE_COMPLETES_RESULTS /* it has machine_complete_result() */
#define MACHINE_RESTORER(flags) machine_restorer /* the kernel has no way back from a handler */
#define MACHINE_FINDS_ORIGINS /* see libmcount/patching/moved_fault.h */
#define MACHINE_LEAVES_ISLANDS /* it has machine_leave_island() */
#define MACHINE_ALWAYS_PASSES_CONTEXT 1 /* whether the kernel does so without SA_SIGINFO */
#define MACHINE_STOPS_AT_TRAPS 0 /* whether SIGTRAP shows the instruction, and not the next */
#define MACHINE_CONTEXT_PC gregs[REG_RIP] /* see libmcount/signals/context.h */
#define MACHINE_CONTEXT_SP gregs[REG_RSP]
#define MACHINE_CONTEXT_RESULT gregs[REG_RAX]
#define MACHINE_HANDLER_STUBS 256 /* in forward.S, for libmcount/signals/handlers.c */
#define MACHINE_HANDLER_STUB_SIZE 10
#define MACHINE_BINDS_SLOT(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#define MACHINE_VDSO_CLOCK_GETTIME "__vdso_clock_gettime"

#ifndef __ASSEMBLER__
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Writes whole cells as a trampoline would, with no system call. May decline. */
bool machine_try_send(const void *cells, size_t size);
/* Adds to the floats of a result what is too slow to save at every exit. */
void machine_complete_result(uint8_t *floats);
/* These give how many bytes they copied. The second counts up to a NUL, and may write past it. */
size_t machine_copy(void *to, uintptr_t from, size_t size);
size_t machine_copy_text(void *to, uintptr_t from, size_t size);
/* Takes an interrupted thread on to where every unwinder has rules for it. */
void machine_leave_island(void *context);
void machine_restorer(void);

struct module;
/* Where a thread at `pc` may go on once the module's patches are out. */
uintptr_t place_outside_patches(const struct module *module, uintptr_t pc);

static inline long machine_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	register long r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

static inline uint64_t machine_cycles(void)
{
	return __builtin_ia32_rdtsc();
}

/* 0, since the processor does not say. */
static inline uint32_t machine_cycles_per_second(void)
{
	return 0;
}

/* A code pointer without its mode bit or signature. */
static inline uintptr_t machine_code_address(uintptr_t pointer)
{
	return pointer;
}

/* Instruction fetch sees stores here. */
static inline void machine_flush_code(const void *code, size_t size)
{
	(void)code, (void)size;
}
#endif
