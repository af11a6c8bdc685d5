#include "arch/static_loading.h"

#include "arch/arm/sites.h"
#include "utils/base/bytes.h"

#define CONTROL_BLOCK_SIZE 8
#define LOAD_PC_AHEAD 0xe51ff004 /* ldr pc, .+4 */
#define THUMB_LOAD_PC_AHEAD 0xf000f8df /* the same, at a multiple of 4 */

static struct joint_tls join_tls(const GElf_Phdr *program, const GElf_Phdr *guest)
{
	return join_tls_after(CONTROL_BLOCK_SIZE, program, guest);
}

static void far_jump(uint64_t function, uint64_t target, byte_vec *code)
{
	if (function & 2)
		bytes_put_fixed(code, THUMB_NOP, sizeof(uint16_t));
	bytes_put_fixed(code, function & 1 ? THUMB_LOAD_PC_AHEAD : LOAD_PC_AHEAD, CODE_WORD_SIZE);
	bytes_put_fixed(code, target, CODE_WORD_SIZE);
}

static void find_callees(const struct elf_file *file, const struct elf_function *function,
			 u64_vec *callees)
{
	struct arm_instruction branch;

	for (uint32_t offset = 0; arm_next_branch(file, function, &offset, &branch);)
		VEC_PUSH(callees, arm_target_address(&branch));
}

const struct static_loading arm_static_loading = { &arm_remote, join_tls, far_jump, find_callees };
