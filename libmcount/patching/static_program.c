#include "libmcount/patching/static_program.h"

#include <sys/mman.h>

#include "libmcount/surroundings.h"

struct static_start static_program;
extern EXPORT struct static_start exported __asm__(STATIC_START_NAME)
	__attribute__((alias("static_program")));

static const struct static_function functions[STATIC_FUNCTION_LIMIT] = { STATIC_FUNCTION_ROWS };
static uintptr_t addresses[STATIC_FUNCTION_LIMIT];

/* The kernel then reads the pages from the file again, which takes no leave to write code. */
static void drop_copies(struct static_range range)
{
	uintptr_t start = ALIGN_DOWN((uintptr_t)range.start, page_size);

	SYSCALL(madvise, start, range.start + range.size - start, MADV_DONTNEED);
}

void static_program_restore(void)
{
	drop_copies(static_program.headers);
	drop_copies(static_program.constructors);
}

const char *static_function_place(size_t index, uintptr_t address)
{
	addresses[index] = address;
	return functions[index].wrapper;
}

void *static_function(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(functions) && functions[i].name; i++) {
		if (text_equals(functions[i].name, name))
			return (void *)addresses[i];
	}
	return NULL;
}

struct dl_phdr_info static_own_module(void)
{
	return (struct dl_phdr_info){
		.dlpi_addr = (uintptr_t)&own_header,
		.dlpi_name = static_program.library_path,
		.dlpi_phdr = (const void *)((const char *)&own_header + own_header.e_phoff),
		.dlpi_phnum = own_header.e_phnum,
	};
}
