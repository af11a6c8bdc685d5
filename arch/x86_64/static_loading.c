#include "arch/static_loading.h"

#include "arch/x86_64/decode.h"
#include "utils/base/bytes.h"

/* The storage ends at the thread pointer, so it can grow at its front. */
static struct joint_tls join_tls(const GElf_Phdr *program, const GElf_Phdr *guest)
{
	uint64_t own_alignment = MAX(program->p_align, 1);
	uint64_t own_size =
		ALIGN_UP(program->p_vaddr + program->p_memsz, own_alignment) - program->p_vaddr;
	uint64_t alignment = MAX(own_alignment, guest->p_align);
	uint64_t size = ALIGN_UP(guest->p_memsz + own_size, alignment);

	return (struct joint_tls){ size, alignment, size - own_size, 0, -(int64_t)size };
}

static void far_jump(uint64_t function, uint64_t target, byte_vec *code)
{
	(void)function;
	VEC_APPEND(code, (const uint8_t *)"\x49\xbb", 2); /* movabs $target,%r11 */
	bytes_put_fixed(code, target, sizeof(target));
	VEC_APPEND(code, (const uint8_t *)"\x41\xff\xe3", 3); /* jmp *%r11 */
}

static void find_callees(const struct elf_file *file, const struct elf_function *function,
			 u64_vec *callees)
{
	const uint8_t *code = elf_file_code(file, function->address, function->size);

	for (uint32_t at = 0; code && at + JUMP_SIZE <= function->size; at++) {
		if (code[at] == OPCODE_CALL || code[at] == OPCODE_JUMP ||
		    (at && code[at - 1] == OPCODE_INDIRECT &&
		     (code[at] == MODRM_CALL_RIP || code[at] == MODRM_JUMP_RIP)))
			VEC_PUSH(callees, x86_follow(function->address + at + 1, code + at + 1));
	}
}

const struct static_loading x86_64_static_loading = { &x86_64_remote, join_tls, far_jump,
						      find_callees };
