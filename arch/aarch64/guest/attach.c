/* What libmcount/attach/ needs from AArch64. */
#include "libmcount/attach/port.h"

#define RET 0xd65f03c0
#define BTI_C 0xd503245f
#define BRANCH 0x14000000
#define BRANCH_OFFSET_MASK 0x3ffffff
#define LOAD_X16_AHEAD 0x58000050 /* ldr x16, .+8 */
#define BR_X16 0xd61f0200

/* A patch replaces one instruction, so a thread is never inside one. */
void machine_leave_patches(const struct module *module, uintptr_t *pc)
{
	(void)module, (void)pc;
}

/* The function has room only for a branch, which does not reach libmcount. */
bool machine_hook_loader(uintptr_t function, uint8_t *code, uintptr_t island, uint8_t *island_code)
{
	const struct {
		uint32_t load, jump;
		uintptr_t target;
	} far_jump = { LOAD_X16_AHEAD, BR_X16, (uintptr_t)machine_on_loader_change };
	const uint32_t *words = (const uint32_t *)function;
	const uint32_t *last = words + (*words == BTI_C);
	uint32_t branch =
		BRANCH | ((island - (uintptr_t)last) / sizeof(*last) & BRANCH_OFFSET_MASK);

	if (!island || *last != RET)
		return false;
	memcpy(code + ((uintptr_t)last - function), &branch, sizeof(branch));
	memcpy(island_code, &far_jump, sizeof(far_jump));
	return true;
}

uintptr_t machine_leave_loader_hook(uintptr_t function, uintptr_t pc)
{
	(void)function;
	return pc;
}

/* The recorder puts them back, or else the resume frame does. */
long machine_call_keeping_vectors(long (*function)(void))
{
	return function();
}

const void *machine_own_unwind_table(void)
{
	extern HIDDEN const char table[] __asm__("__GNU_EH_FRAME_HDR");

	return table;
}
