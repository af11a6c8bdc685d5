/*
 * An island lies where the original has other instructions, perhaps another function's, so the
 * module's unwind rules do not fit it. A thread that stands at one takes its jump now.
 */
#include "libmcount/attach/port.h"
#include "libmcount/signals/context.h"

#define THUMB_STATE 0x20

/* 0 unless it is a wide branch with no condition. */
static uintptr_t target_of_thumb_branch(uintptr_t address)
{
	const uint16_t *halves = (const uint16_t *)address;
	uint32_t high = halves[0], low = halves[1], sign = high >> 10 & 1;

	if ((high & 0xf800) != 0xf000 || (low & 0xd000) != 0x9000)
		return 0;
	return address + 4 +
	       (-sign << 24 | ((low >> 13 ^ sign ^ 1) & 1) << 23 |
		((low >> 11 ^ sign ^ 1) & 1) << 22 | (high & 0x3ff) << 12 | (low & 0x7ff) << 1);
}

/* The pc is followed by the CPSR. A recorder that detaches may move it meanwhile. */
void machine_leave_patches(const struct module *module, uintptr_t *pc)
{
	uintptr_t address = *(volatile uintptr_t *)pc;

	if (!module->is_patched ||
	    (pc[1] & (THUMB_STATE | MACHINE_PENDING_CONDITIONS)) != THUMB_STATE ||
	    !module_has_code_at(module, address) || !module_has_code_at(module, address + 3))
		return;
	uintptr_t target = target_of_thumb_branch(address);

	if (target - module->area < module->area_size)
		*pc = target;
}

void machine_leave_island(void *context)
{
	FOR_EACH_LOADED (module)
		machine_leave_patches(module,
				      (uintptr_t *)&CONTEXT_WORD(context, MACHINE_CONTEXT_PC));
}
