/* The libmcount that a running process has, as seen from outside. */
#pragma once

#include "utils/elf/file.h"
#include "utils/protocol/control.h"
#include "utils/record/target/proc.h"

/* The two that a process may have. The second wraps locks too, and is the one that gets loaded. */
struct guest_files {
	struct elf_file *plain;
	struct elf_file *full;
};

/* `library` is the path of either. */
struct error *guest_files_open(const char *library, struct guest_files *files);
void guest_files_close(struct guest_files *files);
#define AUTO_GUEST_FILES __attribute__((cleanup(guest_files_close)))

struct resident_guest {
	uint64_t bias; /* 0 if there is none */
	const struct elf_file *file;
	bool came_late;
	struct control_points points; /* addresses in the process */
};

/* Fails if it has one of another build. */
struct error *resident_guest_find(pid_t tid, const struct mappings *mappings,
				  const struct guest_files *files, struct resident_guest *out);

#define CONTROL_FIELD(guest, field) \
	((uintptr_t)(guest)->points.control + offsetof(struct control, field))
