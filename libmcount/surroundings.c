#include "libmcount/surroundings.h"

#include <fcntl.h>

const ElfW(Ehdr) *vdso;
const ElfW(Phdr) *program_headers;
size_t program_header_count;
uintptr_t page_size = 4096;
uintptr_t first_stack, first_break, stack_end;
const char *executable_path = "/proc/self/exe";
char own_path[SESSION_PATH_SIZE];
char name_as_run[SESSION_NAME_SIZE];

static void read_name(const char *path)
{
	const char *name = path;

	for (; *path; path++) {
		if (*path == '/')
			name = path + 1;
	}
	if (strlen(name) < sizeof(name_as_run))
		put_text(name_as_run, name);
}

/* The auxiliary vector follows the environment. */
void surroundings_read_vector(char **environment)
{
	while (*environment++)
		;
	for (const uintptr_t *pair = (const uintptr_t *)environment; pair[0] != AT_NULL;
	     pair += 2) {
		if (pair[0] == AT_PAGESZ)
			page_size = pair[1];
		if (pair[0] == AT_SYSINFO_EHDR)
			vdso = (const void *)pair[1];
		if (pair[0] == AT_PHDR)
			program_headers = (const void *)pair[1];
		if (pair[0] == AT_PHNUM)
			program_header_count = pair[1];
		if (pair[0] == AT_EXECFN)
			stack_end = pair[1];
	}
}

void surroundings_read(int argc, char **argv, char **environment)
{
	surroundings_read_vector(environment);
	/* A chroot may have no /proc. */
	if (stack_end && SYSCALL(faccessat, AT_FDCWD, executable_path, F_OK))
		executable_path = (const char *)stack_end;
	first_stack = (uintptr_t)argv;
	first_break = (uintptr_t)SYSCALL(brk, 0);
	read_name(argc ? argv[0] : "");
}
