/*
 * stepper OUT PROGRAM...: single-steps an x86-64 program from its entry point, and writes the
 * link-time address of each instruction as 8 bytes. One 0 stands for a stretch outside the
 * executable. It is slow and exact, and shares nothing with tracer.
 */
#include <elf.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define LARGEST_IMAGE (1 << 28)
#define INT3 0xcc
#define RIP offsetof(struct user, regs.rip)

static uint64_t loaded_entry(pid_t child)
{
	char path[64];
	Elf64_auxv_t item;

	snprintf(path, sizeof(path), "/proc/%d/auxv", child);
	FILE *file = fopen(path, "r");

	while (file && fread(&item, sizeof(item), 1, file) == 1)
		if (item.a_type == AT_ENTRY)
			return item.a_un.a_val;
	abort();
}

static uint64_t linked_entry(const char *path)
{
	FILE *file = fopen(path, "r");
	Elf64_Ehdr header;

	if (!file || fread(&header, sizeof(header), 1, file) != 1)
		abort();
	return header.e_entry;
}

static void run_to(pid_t child, uint64_t address)
{
	long word = ptrace(PTRACE_PEEKTEXT, child, address, 0);

	ptrace(PTRACE_POKETEXT, child, address, (word & ~0xffL) | INT3);
	ptrace(PTRACE_CONT, child, 0, 0);
	waitpid(child, NULL, 0);
	ptrace(PTRACE_POKETEXT, child, address, word);
	ptrace(PTRACE_POKEUSER, child, RIP, address);
}

int main(int argc, char **argv)
{
	pid_t child = argc > 2 ? fork() : -1;
	int status;

	if (child == 0) {
		setenv("LD_BIND_NOW", "1", 1);
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execv(argv[2], argv + 2);
		_exit(127);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status))
		return 1;

	uint64_t entry = loaded_entry(child), bias = entry - linked_entry(argv[2]), last = 0;
	FILE *out = fopen(argv[1], "w");

	run_to(child, entry);
	while (out && WIFSTOPPED(status)) {
		uint64_t here = (uint64_t)ptrace(PTRACE_PEEKUSER, child, RIP, 0) - bias;

		here = here < LARGEST_IMAGE ? here : 0;
		/* A string instruction stops once for each repetition. */
		if (here != last)
			fwrite(&here, sizeof(here), 1, out);
		last = here;
		ptrace(PTRACE_SINGLESTEP, child, 0, 0);
		waitpid(child, &status, 0);
	}
	return !out || fclose(out) || status;
}
