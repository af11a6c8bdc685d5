/*
 * A static program has no loader to preload libmcount, and no symbols that a library could take
 * over. So the recorder loads libmcount into it (utils/record/target/static_loader.c), and its plan
 * leads the entries of its own C library's functions to libmcount's wrappers.
 */
#pragma once

#include <stdint.h>

/*
 * Each function with its wrapper, or NULL if libmcount only calls it. The C library's own calls are
 * led there too, so the lowest function of each family is enough.
 */
#define STATIC_FUNCTIONS(SAME, OTHER) \
	SAME(execve) \
	SAME(execveat) \
	SAME(fexecve) \
	SAME(posix_spawn) \
	SAME(posix_spawnp) \
	SAME(pidfd_spawn) \
	SAME(pidfd_spawnp) \
	SAME(vfork) \
	SAME(clone) \
	SAME(sigaction) \
	SAME(sigaltstack) \
	SAME(longjmp) \
	SAME(__longjmp_chk) \
	SAME(makecontext) \
	SAME(swapcontext) \
	SAME(setcontext) \
	SAME(prctl) \
	SAME(syscall) \
	SAME(dl_iterate_phdr) \
	SAME(__monstartup) \
	SAME(_mcleanup) \
	OTHER(dlopen, "tracer_dlopen") \
	OTHER(fork, "tracer_fork") \
	OTHER(_Unwind_Find_FDE, "tracer_find_frame") \
	SAME(__gnu_Unwind_Find_exidx) \
	OTHER(search_EIT_table, "tracer_search_exidx") \
	OTHER(__unmapself, "tracer_unmap_thread") \
	OTHER(_setjmp, NULL) \
	OTHER(__cxa_atexit, NULL)

#define STATIC_FUNCTION_LIMIT 32

struct static_function {
	const char *name;
	const char *wrapper; /* one of libmcount's exports */
};

#define STATIC_ROW(name, wrapper) { #name, wrapper },
#define STATIC_SAME_ROW(name) { #name, #name },
/* Initialises an array of those. */
#define STATIC_FUNCTION_ROWS STATIC_FUNCTIONS(STATIC_SAME_ROW, STATIC_ROW)

/* libmcount exports these two: where it starts, and what it then needs to know. */
#define STATIC_ENTRY_NAME "tracer_start_static"
#define STATIC_START_NAME "tracer_static_program"

struct static_start {
	uint64_t stack; /* as the kernel left it, with argc on top; 0 in a dynamic program */
	uint64_t bias;
	int64_t errno_offset; /* from the thread pointer; 0 if it has __errno_location() */
	/* The recorder has overwritten these two, and libmcount drops those copies of the pages. */
	struct static_range {
		uint64_t start, size;
	} headers, constructors; /* the second is the function that is about to call them */
	char library_path[4096];
};
