/* What libmcount's common code needs from AArch64. Every architecture has these names. */
#pragma once

#define MACHINE_ARGUMENT_REGISTERS 8
#define MACHINE_FIRST_SITE_GAP 40 /* the thunk up to its continuation */
#define MACHINE_SYSCALL_REGISTERS 8, 0, 1, 2
#define MACHINE_SYS_MMAP SYS_mmap
#define MACHINE_STORES_EXCLUSIVELY 1
#define MACHINE_FETCHES_STALE_CODE 1
#define MACHINE_MMAP_OFFSET_UNIT 1
#define MACHINE_INSTRUCTION_SIZE 4
#define MACHINE_HANDLER_STUBS 256
#define MACHINE_HANDLER_STUB_SIZE 8
#define MACHINE_ALWAYS_PASSES_CONTEXT 0
#define MACHINE_STOPS_AT_TRAPS 1
#define MACHINE_CONTEXT_PC pc
#define MACHINE_CONTEXT_SP sp
#define MACHINE_CONTEXT_RESULT regs[0]
#define MACHINE_BINDS_SLOT(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#define MACHINE_VDSO_CLOCK_GETTIME "__kernel_clock_gettime"
#define MACHINE_CYCLE_CLOCKSOURCE "arch_sys_counter"

#ifndef __ASSEMBLER__
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Writes whole cells as a trampoline would, with no system call. May decline. */
bool machine_try_send(const void *cells, size_t size);
/* These give how many bytes they copied. The second counts up to a NUL, and may write past it. */
size_t machine_copy(void *to, uintptr_t from, size_t size);
size_t machine_copy_text(void *to, uintptr_t from, size_t size);

static inline long machine_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = a;
	register long x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d;
	register long x4 __asm__("x4") = e;
	register long x5 __asm__("x5") = f;

	__asm__ volatile("svc 0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	return x0;
}

static inline uint64_t machine_cycles(void)
{
	uint64_t ticks;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
}

static inline uint32_t machine_cycles_per_second(void)
{
	uint64_t rate;

	__asm__("mrs %0, cntfrq_el0" : "=r"(rate));
	return (uint32_t)rate;
}

/* Hooks run where the return address is not signed. */
static inline uintptr_t machine_code_address(uintptr_t pointer)
{
	return pointer;
}

/* Instruction fetch sees no store until the data cache is cleaned and its own invalidated. */
static inline void machine_flush_code(const void *code, size_t size)
{
	__builtin___clear_cache((char *)code, (char *)code + size);
}
#endif
