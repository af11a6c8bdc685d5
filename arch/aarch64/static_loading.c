/* The numbers here are AArch64's own, since this file is built on every architecture. */
#include "arch/static_loading.h"

#include "arch/aarch64/code.h"
#include "utils/base/bytes.h"

#define CONTROL_BLOCK_SIZE 16
#define LOAD_X16_AHEAD 0x58000050U /* ldr x16, .+8 */

/* The storage follows the control block at the thread pointer, so it can grow at its end. */
static struct joint_tls join_tls(const GElf_Phdr *program, const GElf_Phdr *guest)
{
	uint64_t own_alignment = MAX(program->p_align, CONTROL_BLOCK_SIZE);
	uint64_t start = ALIGN_UP(CONTROL_BLOCK_SIZE, own_alignment);
	uint64_t guest_offset = ALIGN_UP(start + program->p_memsz, guest->p_align) - start;

	/* More alignment would move the program's part, so the guest's cannot rest on it. */
	return (struct joint_tls){ guest_offset + guest->p_memsz, own_alignment, 0, guest_offset,
				   (int64_t)start };
}

static void far_jump(uint64_t target, byte_vec *code)
{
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

/* struct user_pt_regs */
enum { X8 = 8, X19 = 19, SP = 31, PC, PSTATE, REGISTER_COUNT };

enum { AT_SYSCALL = 0, AT_RESUME = 4 };

/* x19 is the resume frame. It goes home through x16, which holds nothing after an exec. */
static const uint32_t stub[] = {
	/* AT_SYSCALL */
	0xd4000001, /* svc 0 */
	/* AT_RESUME */
	0xd2800040, /* mov x0, #SIG_SETMASK */
	0x91044261, /* add x1, x19, #mask */
	0xd2800002, /* mov x2, #0 */
	0xd2800103, /* mov x3, #8 */
	0xd28010e8, /* mov x8, #SYS_rt_sigprocmask */
	0xd4000001, /* svc 0 */
	0xa9400660, /* ldp x0, x1, [x19] */
	0xa9410e62, /* ldp x2, x3, [x19, #16] */
	0xa9421664, /* ldp x4, x5, [x19, #32] */
	0xf9402268, /* ldr x8, [x19, #X8] */
	0xf9408270, /* ldr x16, [x19, #PC] */
	0xf9404e73, /* ldr x19, [x19, #X19] */
	0xd61f0200, /* br x16 */
};

/* This kernel has done so before the thread stops. */
static unsigned rewind_syscall(struct remote_registers *registers)
{
	(void)registers;
	return 0;
}

static void aim_at_gate(struct remote_registers *registers, uint64_t start, uint64_t frame,
			uint64_t gate)
{
	(void)gate;
	registers->words[PC] = start + AT_RESUME;
	registers->words[X19] = frame;
}

static void aim_at_syscall(struct remote_registers *registers, uint64_t start, uint64_t frame,
			   const uint64_t *words)
{
	registers->words[PC] = start + AT_SYSCALL;
	registers->words[X19] = frame;
	registers->words[X8] = words[0];
	memcpy(registers->words, words + 1, 6 * sizeof(*words));
}

static const struct remote_ops after_exec = {
	.register_count = REGISTER_COUNT,
	.frame_registers = REGISTER_COUNT,
	.pc = PC,
	.sp = SP,
	.relative_type = R_AARCH64_RELATIVE,
	.stub = (const char *)stub,
	.stub_size = sizeof(stub),
	.rewind = rewind_syscall,
	.aim_at_gate = aim_at_gate,
	.aim_at_syscall = aim_at_syscall,
};

const struct static_loading aarch64_static_loading = { &after_exec, join_tls, far_jump,
						       find_callees };
