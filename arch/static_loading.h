/* What it takes to load libmcount into a static program: see utils/protocol/static_program.h. */
#pragma once

#include <gelf.h>

#include "arch/arch.h"
#include "arch/remote.h"

/* The thread-local storage of a program, grown to hold libmcount's too. */
struct joint_tls {
	uint64_t size;
	uint64_t alignment;
	uint64_t program_offset; /* into the whole */
	uint64_t guest_offset;
	int64_t start; /* from the thread pointer */
};

struct static_loading {
	/* It need only make system calls, in a process that has just been through an exec. */
	const struct remote_ops *remote;
	/* The program's variables have to keep their distances from the thread pointer. */
	struct joint_tls (*join_tls)(const GElf_Phdr *program, const GElf_Phdr *guest);
	/* Appends a jump that reaches anywhere, and may stand at the start of a function. */
	void (*far_jump)(uint64_t target, byte_vec *code);
	/* Appends the target or GOT slot of each call and jump of a function. Some may be false. */
	void (*find_callees)(const struct elf_file *file, const struct elf_function *function,
			     u64_vec *callees);
};

extern const struct static_loading x86_64_static_loading, aarch64_static_loading;
