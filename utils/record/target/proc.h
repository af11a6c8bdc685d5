/* What /proc says of another process. */
#pragma once

#include <sys/types.h>

#include "utils/base/vec.h"

/* Appends /proc/PID/NAME, with a NUL after it. False, with errno set, if it cannot be read. */
bool proc_read(pid_t pid, const char *name, byte_vec *out);
/* Opens that file, for no exec to inherit. */
int proc_open(pid_t pid, const char *name, int flags);
/* The last number on the line of /proc/PID/status that starts with `label`, or -1. */
long proc_status(pid_t pid, const char *label);
/* The name of a thread, to free; NULL if it is gone. */
char *proc_name(pid_t tid);
/* The letter that ps shows, or 0 if it is gone. */
char proc_state(pid_t tid);
/* Appends the numbers that name a directory's entries. */
void proc_list(const char *directory, u32_vec *numbers);
void proc_threads(pid_t pid, u32_vec *tids);
/* The main thread may end before the others, and /proc then shows no memory under its id. */
pid_t proc_live_thread(pid_t pid);
/* 0 if it has none, or is gone. */
pid_t proc_parent(pid_t pid);
/* The one that it last ran on. */
unsigned proc_processor(pid_t tid);
/* The inode number of its pid namespace; 0 if that cannot be read. */
uint64_t proc_pid_namespace(pid_t tid);
/* When it started, in the kernel's ticks; 0 if it is gone. */
uint64_t proc_start_time(pid_t pid);
/* Gives how many bytes could be read, with errno set if none. It takes leave to use ptrace. */
size_t proc_read_memory(pid_t tid, uint64_t address, void *to, size_t size);
#define PROC_READ(tid, address, object) \
	(proc_read_memory(tid, address, object, sizeof(*(object))) == sizeof(*(object)))
/* A value of the auxiliary vector, or 0. */
uint64_t proc_auxiliary_value(pid_t tid, uint64_t type);

struct mapping {
	uint64_t start, end, offset;
	uint64_t inode;
	const char *path; /* "" if it has none */
	bool is_writable, is_executable;
};

struct mappings {
	byte_vec text;
	VEC(struct mapping) list; /* by address; empty if they cannot be read */
};

struct mappings mappings_read(pid_t tid);
void mappings_free(struct mappings *mappings);
#define AUTO_MAPPINGS __attribute__((cleanup(mappings_free)))
/* A path to the file behind a mapping, even if that is deleted or on other mounts; or NULL. */
char *mapping_file(pid_t tid, const struct mapping *mapping);
/* NULL if there is none. */
const struct mapping *mapping_at(const struct mappings *mappings, uint64_t address);
