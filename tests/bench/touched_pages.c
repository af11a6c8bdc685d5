/*
 * Preloaded, counts the pages of the program's code that it really executes: each is unmapped until
 * it faults. The count goes to the file that TOUCHED_PAGES names, as 8 bytes.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096UL

static uintptr_t start, end;
static uint64_t *count;

static int real_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	return ((__typeof__(&sigaction))dlsym(RTLD_NEXT, "sigaction"))(number, action, old);
}

/* clang would put its crash handler in place of ours. */
int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
	return real_sigaction(sig, sig == SIGSEGV ? NULL : act, oact);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
	uintptr_t address = (uintptr_t)info->si_addr;

	(void)number, (void)context;
	if (address < start || address >= end ||
	    mprotect((void *)(address & -PAGE), PAGE, PROT_READ | PROT_EXEC))
		abort();
	++*count;
}

static int find_code(struct dl_phdr_info *program, size_t size, void *unused)
{
	(void)size, (void)unused;
	for (const ElfW(Phdr) *segment = program->dlpi_phdr;
	     segment < program->dlpi_phdr + program->dlpi_phnum; segment++) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
			start = (program->dlpi_addr + segment->p_vaddr) & -PAGE;
			end = program->dlpi_addr + segment->p_vaddr + segment->p_memsz;
		}
	}
	return 1;
}

__attribute__((constructor)) static void hide_code(void)
{
	const char *path = getenv("TOUCHED_PAGES");
	int file = path ? open(path, O_RDWR | O_CREAT | O_TRUNC, 0644) : -1;
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };

	if (ftruncate(file, sizeof(*count)))
		abort();
	count = mmap(NULL, sizeof(*count), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	close(file);
	dl_iterate_phdr(find_code, NULL);
	if (real_sigaction(SIGSEGV, &action, NULL) ||
	    mprotect((void *)start, end - start, PROT_NONE))
		abort();
}
