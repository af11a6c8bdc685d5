/* What libmcount's common code needs from 32-bit ARM. Every architecture has these names. */
#pragma once

#define MACHINE_ARGUMENT_REGISTERS 4
#define MACHINE_FIRST_SITE_GAP 8 /* the thunk's push and call */
#define MACHINE_SYSCALL_REGISTERS 7, 0, 1, 2
#define MACHINE_SYS_MMAP SYS_mmap2
#define MACHINE_STORES_EXCLUSIVELY 1
#define MACHINE_FETCHES_STALE_CODE 1
#define MACHINE_MMAP_OFFSET_UNIT 4096
#define MACHINE_HANDLER_STUBS 256
#define MACHINE_HANDLER_STUB_SIZE 8
#define MACHINE_ALWAYS_PASSES_CONTEXT 0
#define MACHINE_STOPS_AT_TRAPS 1
#define MACHINE_LEAVES_ISLANDS /* it has machine_leave_island() */
#define MACHINE_CONTEXT_PC arm_pc
#define MACHINE_CONTEXT_SP arm_sp
#define MACHINE_CONTEXT_RESULT arm_r0
#define MACHINE_CONTEXT_STATUS arm_cpsr
#define MACHINE_PENDING_CONDITIONS 0x0600fc00U /* in that: the state of an IT block */
/* A signal's frame has another layout without SA_SIGINFO. The kernel's ways back have no rules. */
#define MACHINE_HAS_TWO_RESTORERS
#define MACHINE_RESTORER(flags) ((flags)&SA_SIGINFO ? machine_restorer : machine_plain_restorer)
#define MACHINE_BINDS_SLOT(type) ((type) == R_ARM_JUMP_SLOT || (type) == R_ARM_GLOB_DAT)
#define MACHINE_HAS_NO_ADDENDS /* its relocations are REL */
#define MACHINE_VDSO_CLOCK_GETTIME "__vdso_clock_gettime"
/* Many processors and kernels let no program read a counter. */
#define MACHINE_CYCLE_CLOCKSOURCE ""

#ifndef __ASSEMBLER__
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Writes whole cells as a trampoline would, with no system call. May decline. */
bool machine_try_send(const void *cells, size_t size);
/* These give how many bytes they copied. The second counts up to a NUL, and may write past it. */
size_t machine_copy(void *to, uintptr_t from, size_t size);
size_t machine_copy_text(void *to, uintptr_t from, size_t size);
void machine_leave_island(void *context);
void machine_restorer(void);
void machine_plain_restorer(void);

long machine_syscall(long number, long a, long b, long c, long d, long e, long f);

#define SYS_CACHEFLUSH 0xf0002

/* Instruction fetch sees no store until the caches are flushed, which only the kernel may do. */
static inline void machine_flush_code(const void *code, size_t size)
{
	machine_syscall(SYS_CACHEFLUSH, (long)code, (long)((const char *)code + size), 0, 0, 0, 0);
}

static inline uint64_t machine_cycles(void)
{
	return 0;
}

static inline uint32_t machine_cycles_per_second(void)
{
	return 0;
}

/* A code pointer without its Thumb bit. */
static inline uintptr_t machine_code_address(uintptr_t pointer)
{
	return pointer & ~(uintptr_t)1;
}
#endif
