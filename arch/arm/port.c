/* The ARM port's entry in the table of architectures. */
#include "arch/arm/sites.h"
#include "arch/arm/study.h"
#include "arch/calling.h"
#include "arch/control_port.h"
#include "arch/probing.h"
#include "arch/remote.h"
#include "arch/static_loading.h"
#include "arch/system_calls.h"
#include "arch/unwinding.h"

static const char *const hook_names[] = { "__gnu_mcount_nc", "mcount", NULL };

const struct arch arm_arch = {
	.name = "arm",
	.triplet = "arm-linux-gnueabihf",
	.machine = EM_ARM,
	.call_size = 4,
	.reach = ARM_JUMP_REACH - 64 * KIB,
	.control = &arm_control,
	.calling = &arm_calling,
	.probing = &arm_probing,
	.system_calls = &arm_system_calls,
	.remote = &arm_remote,
	.static_loading = &arm_static_loading,
	.unwinding = &arm_unwinding,
	.hook_names = hook_names,
	.find_plt_entries = arm_find_plt_entries,
	.find_hook_calls = arm_find_hook_calls,
	.study = arm_study,
	.plan_prologues = arm_plan_prologues,
	.unlisted_functions = arm_unlisted_functions,
	.find_ways_out = arm_find_ways_out,
	.find_taken_addresses = arm_find_taken_addresses,
	.plan_exits = arm_plan_exits,
	.emit = arm_emit_thunks,
};
