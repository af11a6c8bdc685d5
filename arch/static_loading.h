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
	/* Appends a jump that reaches anywhere, to stand at the start of the function with that
	 * symbol value. */
	void (*far_jump)(uint64_t function, uint64_t target, byte_vec *code);
	/* Appends the target or GOT slot of each call and jump of a function. Some may be false. */
	void (*find_callees)(const struct elf_file *file, const struct elf_function *function,
			     u64_vec *callees);
};

extern const struct static_loading x86_64_static_loading, aarch64_static_loading,
	arm_static_loading;

/* join_tls() where the storage follows a control block at the thread pointer: it grows at its end.
 */
static inline struct joint_tls join_tls_after(uint64_t control_block_size, const GElf_Phdr *program,
					      const GElf_Phdr *guest)
{
	uint64_t start = MAX(program->p_align, control_block_size); /* both are powers of two */
	uint64_t guest_offset = ALIGN_UP(start + program->p_memsz, guest->p_align) - start;

	/* More alignment would move the program's part, so the guest's cannot rest on it. */
	return (struct joint_tls){ guest_offset + guest->p_memsz, start, 0, guest_offset,
				   (int64_t)start };
}
