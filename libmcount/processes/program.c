#include "libmcount/processes/program.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "libmcount/access.h"
#include "libmcount/lookup.h"
#include "libmcount/processes/confinement.h"
#include "libmcount/recorder.h"
#include "libmcount/surroundings.h"

/* These three are the kernel's and libc's. */
#define SCRIPT_HEAD_SIZE 256
#define SCRIPT_DEPTH_LIMIT 4
#define DEFAULT_PATH "/bin:/usr/bin"

#ifdef SYS_getresuid32
#define GET_IDS(kind, ids) SYSCALL(getres##kind##32, &(ids)[0], &(ids)[1], &(ids)[2])
#else
#define GET_IDS(kind, ids) SYSCALL(getres##kind, &(ids)[0], &(ids)[1], &(ids)[2])
#endif

const char *program_own_library(void)
{
	return lookup_own_module()->l_name;
}

/* Keeps the end, which says most. */
static void set_name(struct forecast *forecast, const char *path)
{
	size_t length = strlen(path);

	put_text(forecast->name, path + length - MIN(length, sizeof(forecast->name) - 1));
}

static bool read_at(long descriptor, uint64_t offset, void *to, size_t size)
{
	return SYSCALL(lseek, descriptor, offset, SEEK_SET) >= 0 &&
	       SYSCALL(read, descriptor, to, size) == (long)size;
}

static bool is_static(long descriptor, const ElfW(Ehdr) *header, const char *name)
{
	if (!read_at(descriptor, header->e_phoff, NULL, 0))
		return false;
	for (size_t i = 0; i < header->e_phnum; i++) {
		ElfW(Phdr) segment = { 0 };

		if (SYSCALL(read, descriptor, &segment, sizeof(segment)) != sizeof(segment) ||
		    segment.p_type == PT_INTERP)
			return false;
	}
	/* The loader names no loader either, and can be run as a program. */
	return !text_contains(name, "ld-linux") && !text_contains(name, "ld-musl") &&
	       !text_contains(name, "/ld.so");
}

/* Then the loader ignores LD_PRELOAD, and removes it. */
static bool gains_privileges(long descriptor, const struct stat64 *status)
{
	enum { REAL, EFFECTIVE };
	uint32_t users[3] = { 0 }, groups[3] = { 0 };

	if (GET_IDS(uid, users) || GET_IDS(gid, groups))
		return false;
	bool is_setuid = status->st_mode & S_ISUID;
	bool is_setgid = (status->st_mode & S_ISGID) && (status->st_mode & S_IXGRP);
	bool has_capabilities =
		users[REAL] && SYSCALL(fgetxattr, descriptor, "security.capability", NULL, 0) > 0;

	if ((is_setuid || is_setgid || has_capabilities) &&
	    SYSCALL(prctl, PR_GET_NO_NEW_PRIVS) == 1)
		is_setuid = is_setgid = has_capabilities = false;
	return has_capabilities || (is_setuid ? status->st_uid : users[EFFECTIVE]) != users[REAL] ||
	       (is_setgid ? status->st_gid : groups[EFFECTIVE]) != groups[REAL];
}

static void take_interpreter(const char *line, struct forecast *forecast)
{
	size_t length = 0;

	while (*line == ' ' || *line == '\t')
		line++;
	while ((unsigned char)line[length] > ' ')
		length++;
	memcpy(forecast->name, line, length);
	forecast->name[length] = '\0';
}

/* True for a script, whose interpreter is then the forecast's name. */
static bool examine_file(long descriptor, struct forecast *forecast)
{
	union {
		char text[SCRIPT_HEAD_SIZE + 1];
		ElfW(Ehdr) elf;
	} head = { 0 };
	struct stat64 status;

	forecast->is_found = file_status(descriptor, &status) && S_ISREG(status.st_mode) &&
			     (status.st_mode & 0111);
	if (!forecast->is_found)
		return false;
	SYSCALL(read, descriptor, head.text, SCRIPT_HEAD_SIZE);
	bool is_elf = text_after(head.text, ELFMAG);

	if (text_after(head.text, "#!")) {
		take_interpreter(head.text + strlen("#!"), forecast);
		return true;
	}
	if (is_elf && (head.elf.e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS] ||
		       head.elf.e_machine != own_header.e_machine))
		forecast->obstacle = OBSTACLE_MACHINE;
	else if (gains_privileges(descriptor, &status))
		forecast->obstacle = OBSTACLE_PRIVILEGES;
	else
		forecast->is_static = is_elf && is_static(descriptor, &head.elf, forecast->name);
	return false;
}

static bool examine_path(int directory, const char *path, struct forecast *forecast)
{
	/* A FIFO or a terminal must have no effect. */
	const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
	long descriptor = SYSCALL(openat, directory, path, flags);

	/* One that may only be run still shows its mode. */
	if (descriptor == -EACCES)
		descriptor = SYSCALL(openat, directory, path, O_PATH | O_CLOEXEC);
	forecast->is_found = false;
	if (syscall_failed(descriptor))
		return false;
	bool is_script = examine_file(descriptor, forecast);

	SYSCALL(close, descriptor);
	return is_script;
}

static void examine(int directory, const char *path, struct forecast *forecast)
{
	for (int depth = 0; depth <= SCRIPT_DEPTH_LIMIT && examine_path(directory, path, forecast);
	     depth++) {
		directory = AT_FDCWD;
		path = forecast->name;
	}
}

static void examine_descriptor(int descriptor, struct forecast *forecast)
{
	char link[sizeof("/proc/self/fd/4294967295")];

	put_decimal(put_text(link, "/proc/self/fd/"), (uint32_t)descriptor);
	SYSCALL(readlinkat, AT_FDCWD, link, forecast->name, sizeof(forecast->name) - 1);
	examine(AT_FDCWD, link, forecast);
}

static bool examine_in(const char *directory, size_t length, const char *name,
		       struct forecast *forecast)
{
	char path[length + sizeof("/") + strlen(name)];

	memcpy(path, directory, length);
	put_text(put_text(path + length, length ? "/" : ""), name);
	set_name(forecast, path);
	examine(AT_FDCWD, path, forecast);
	return forecast->is_found;
}

static void search(const char *name, struct forecast *forecast)
{
	const char *places = NULL;

	for (char **variable = environ; variable && *variable && !places; variable++)
		places = text_after(*variable, "PATH=");
	for (const char *at = places ?: DEFAULT_PATH;;) {
		size_t length = 0;

		while (at[length] && at[length] != ':')
			length++;
		if ((length < PATH_MAX && examine_in(at, length, name, forecast)) || !at[length])
			return;
		at += length + 1;
	}
}

static bool filter_leaves_room(void)
{
	static const uint16_t needed[] = { SYS_faccessat, SYS_openat,	      MACHINE_SYS_MMAP,
					   SYS_getpid,	  SYS_rt_sigprocmask, SYS_gettid };

	for (size_t i = 0; i < COUNT_OF(needed); i++) {
		if (syscall_is_forbidden(needed[i]))
			return false;
	}
	return true;
}

/* faccessat() judges by the real ids and drops capabilities, as exec will. */
static enum obstacle obstacle_in_process(bool is_static)
{
	if (!filter_leaves_room() ||
	    (is_static && (syscall_is_forbidden(SYS_memfd_create) ||
			   syscall_is_forbidden(SYS_madvise) || syscall_is_forbidden(SYS_close))))
		return OBSTACLE_SECCOMP_AT_START;
	if (SYSCALL(faccessat, AT_FDCWD, program_own_library(), R_OK))
		return OBSTACLE_UNREADABLE_LIBRARY;
	return recorder_is_listening() && access_outlasts_exec() ? OBSTACLE_NONE :
								   OBSTACLE_OUT_OF_REACH;
}

void program_foresee(struct program program, struct forecast *forecast)
{
	*forecast = (struct forecast){ 0 };
	set_name(forecast, program.path);
	if (!*program.path)
		examine_descriptor(program.directory, forecast);
	else if (!program.is_searched || text_contains(program.path, "/"))
		examine(program.directory, program.path, forecast);
	else if (strlen(program.path) <= NAME_MAX)
		search(program.path, forecast);

	enum obstacle own = obstacle_in_process(forecast->is_static);

	/* With no way to look, it is taken to be there. */
	forecast->is_found |= syscall_is_forbidden(SYS_openat);
	forecast->rejects_library = forecast->obstacle == OBSTACLE_MACHINE ||
				    own == OBSTACLE_UNREADABLE_LIBRARY ||
				    (own != OBSTACLE_NONE && confinement_forbids_any());
	forecast->obstacle = forecast->obstacle ?: own;
}
