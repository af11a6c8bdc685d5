/* The AArch64 port's entry in the table of architectures. */
#include "arch/aarch64/sites.h"
#include "arch/blocks.h"
#include "arch/calling.h"
#include "arch/control_port.h"
#include "arch/probing.h"
#include "arch/remote.h"
#include "arch/static_loading.h"
#include "arch/system_calls.h"
#include "arch/unwinding.h"

static const char *const hook_names[] = { "_mcount", "mcount", NULL };

const struct arch aarch64_arch = {
	.name = "aarch64",
	.triplet = "aarch64-linux-gnu",
	.machine = EM_AARCH64,
	.states_cycle_rate = true,
	.call_size = 4,
	.reach = A64_BRANCH_REACH - MIB,
	.control = &aarch64_control,
	.calling = &aarch64_calling,
	.blocks = &aarch64_block_counting,
	.probing = &aarch64_probing,
	.system_calls = &aarch64_system_calls,
	.remote = &aarch64_remote,
	.static_loading = &aarch64_static_loading,
	.unwinding = &aarch64_unwinding,
	.hook_names = hook_names,
	.find_plt_entries = a64_find_plt_entries,
	.find_got_calls = a64_find_got_calls,
	.find_hook_calls = a64_find_hook_calls,
	.study = a64_study,
	.plan_prologues = a64_plan_prologues,
	.find_ways_out = a64_find_ways_out,
	.find_taken_addresses = a64_find_taken_addresses,
	.plan_exits = a64_plan_exits,
	.emit = a64_emit,
};
