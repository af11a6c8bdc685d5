/* The ARM port's entry in the table of architectures. */
#include "arch/arm/sites.h"
#include "arch/calling.h"
#include "arch/unwinding.h"

static const char *const hook_names[] = { "__gnu_mcount_nc", "mcount", NULL };

const struct arch arm_arch = {
	.name = "arm",
	.triplet = "arm-linux-gnueabihf",
	.machine = EM_ARM,
	.call_size = 4,
	.reach = ARM_JUMP_REACH - 64 * KIB,
	.calling = &arm_calling,
	.unwinding = &arm_unwinding,
	.hook_names = hook_names,
	.find_plt_entries = arm_find_plt_entries,
	.find_hook_calls = arm_find_hook_calls,
	.reads_return_address = arm_function_reads_return_address,
	.plan_prologues = arm_plan_prologues,
	.emit_shims = arm_emit_begin,
	.emit_site = arm_emit_site,
	.emit_unhooked = arm_emit_unhooked,
	.emit_end = arm_emit_end,
};
