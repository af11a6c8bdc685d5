#include "utils/record/transport/eviction.h"

#ifdef __x86_64__
#include <stdint.h>

#include "utils/base/macros.h"

#define LINE_SIZE 64

void evict_cells(const void *cells, size_t size)
{
	uintptr_t start = (uintptr_t)cells, end = ALIGN_DOWN(start + size, LINE_SIZE);

	if (!__builtin_cpu_is("znver1"))
		return;
	for (uintptr_t line = ALIGN_DOWN(start, LINE_SIZE); line < end; line += LINE_SIZE)
		__asm__ volatile("clflushopt (%0)" : : "r"(line) : "memory");
}
#else
void evict_cells(const void *cells, size_t size)
{
	(void)cells;
	(void)size;
}
#endif
