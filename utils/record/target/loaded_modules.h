/* The modules of a running process, read from its loader's list. */
#pragma once

#include "utils/record/target/proc.h"

struct loaded_module {
	uint64_t bias;
	uint64_t dynamic; /* the address of that segment */
	uint64_t inode; /* of the mapping there */
	char *name; /* as the kernel has it */
	char *path; /* by which it can be read, or NULL */
};

struct loaded_modules {
	uint64_t loader; /* its struct r_debug */
	VEC(struct loaded_module) list; /* the program first, and without the vDSO */
};

/* Fails for a process that has no glibc to load it. The code is EAGAIN while the list changes. */
struct error *loaded_modules_read(pid_t tid, const struct mappings *mappings,
				  struct loaded_modules *out);
/* Bytes that the process's glibc has in each thread and never uses, from the thread pointer. */
struct spare_tls {
	int64_t offset;
	size_t size;
};

struct error *loaded_spare_tls(pid_t tid, const struct mappings *mappings, struct spare_tls *out);
void loaded_modules_free(struct loaded_modules *modules);
#define AUTO_LOADED_MODULES __attribute__((cleanup(loaded_modules_free)))

/* Whether its code in memory differs from its file's, so that a plan would not fit. */
bool loaded_module_is_changed(pid_t tid, const struct mappings *mappings,
			      const struct loaded_module *module);
