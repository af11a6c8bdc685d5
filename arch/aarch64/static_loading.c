#include "arch/static_loading.h"

#include "arch/aarch64/code.h"
#include "utils/base/bytes.h"

#define CONTROL_BLOCK_SIZE 16
#define LOAD_X16_AHEAD 0x58000050U /* ldr x16, .+8 */

static struct joint_tls join_tls(const GElf_Phdr *program, const GElf_Phdr *guest)
{
	return join_tls_after(CONTROL_BLOCK_SIZE, program, guest);
}

static void far_jump(uint64_t function, uint64_t target, byte_vec *code)
{
	(void)function;
	bytes_put_fixed(code, LOAD_X16_AHEAD, A64_SIZE);
	bytes_put_fixed(code, A64_BR | A64_X16 << 5, A64_SIZE);
	bytes_put_fixed(code, target, sizeof(target));
}

/* With -fno-plt, a call goes through a slot that adrp and ldr name. */
static void find_callees(const struct elf_file *file, const struct elf_function *function,
			 u64_vec *callees)
{
	struct a64_code code = a64_code_of(file, function);
	uint64_t pages[A64_REGISTERS] = { 0 }, slots[A64_REGISTERS] = { 0 };

	for (size_t i = 0; i < code.count; i++) {
		uint32_t word = a64_word(&code, i);
		const struct a64_branch *branch = a64_branch_of(word);

		if (branch && branch->offset_bits)
			VEC_PUSH(callees, a64_branch_target(branch, word, a64_address(&code, i)));
		else if (a64_is_adrp(word))
			pages[a64_rd(word)] = a64_reference(word, a64_address(&code, i));
		else if (a64_loads_pointer(word))
			slots[a64_rd(word)] = pages[a64_rn(word)] + a64_page_offset(word);
		else if (a64_is_blr(word) || a64_is_br(word))
			VEC_PUSH(callees, slots[a64_rn(word)]);
	}
}

const struct static_loading aarch64_static_loading = { &aarch64_remote, join_tls, far_jump,
						       find_callees };
