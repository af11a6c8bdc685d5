/* What libmcount's common code needs from 32-bit ARM. Every architecture has these names. */
#pragma once

#define MACHINE_ARGUMENT_REGISTERS 4
#define MACHINE_FIRST_SITE_GAP 8 /* the thunk's push and call */
#define MACHINE_SYS_MMAP SYS_mmap2
#define MACHINE_STORES_EXCLUSIVELY 1
#define MACHINE_FETCHES_STALE_CODE 1
#define MACHINE_MMAP_OFFSET_UNIT 4096
#define MACHINE_VDSO_CLOCK_GETTIME "__vdso_clock_gettime"
/* Many processors and kernels let no program read a counter. */
#define MACHINE_CYCLE_CLOCKSOURCE ""

#ifndef __ASSEMBLER__
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Writes whole cells as a trampoline would, with no system call. May decline. */
bool machine_try_send(const void *cells, size_t size);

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
