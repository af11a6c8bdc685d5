#include "utils/base/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "utils/base/pages.h"

#define LARGE_TABLE_PAGES 16
#define WARM_HEAP_LIMIT (24 * MIB)

void (*on_out_of_memory)(void) = abort;

static void *or_give_up(void *block)
{
	if (block)
		return block;
	on_out_of_memory();
	__builtin_unreachable();
}

void *allocate_zeroed(size_t count, size_t size)
{
	return or_give_up(calloc(MAX(count, 1), MAX(size, 1)));
}

void *reallocate(void *block, size_t count, size_t size)
{
	return or_give_up(reallocarray(block, MAX(count, 1), MAX(size, 1)));
}

void *reallocate_pages(void *block, size_t old_size, size_t count, size_t size)
{
	if (__builtin_mul_overflow(count, size, &size))
		return or_give_up(NULL);
	block = block ? mremap(block, old_size, size, MREMAP_MAYMOVE) :
			mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			     0);
	or_give_up(block == MAP_FAILED ? NULL : block);
	madvise(block, size, MADV_HUGEPAGE);
	return block;
}

void free_pages(void *block, size_t size)
{
	munmap(block, size);
}

void *allocate_table(size_t count, size_t size)
{
	char *table = allocate_zeroed(count, size);
	size_t page = (size_t)getpagesize(), lead = -(uintptr_t)table % page;

	if (count * size >= LARGE_TABLE_PAGES * page) {
		madvise(table + lead, count * size - lead - page, MADV_HUGEPAGE);
		madvise(table + lead, count * size - lead - page, MADV_POPULATE_WRITE);
	}
	return table;
}

void warm_heap(size_t size)
{
	mallopt(M_MMAP_THRESHOLD, WARM_HEAP_LIMIT + MIB);
	mallopt(M_TRIM_THRESHOLD, 2 * WARM_HEAP_LIMIT);
	free(allocate_table(MIN(size, WARM_HEAP_LIMIT), 1));
}

char *copy_string(const char *text)
{
	return or_give_up(strdup(text));
}

char *copy_prefix(const char *text, size_t length)
{
	return or_give_up(strndup(text, length));
}

char *format_string_v(const char *format, va_list arguments)
{
	char *text;

	return or_give_up(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *format_string(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = format_string_v(format, arguments);

	va_end(arguments);
	return text;
}
