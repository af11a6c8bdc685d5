/* The x86-64 port's entry in the table of architectures. */
#include "arch/blocks.h"
#include "arch/calling.h"
#include "arch/control_port.h"
#include "arch/probing.h"
#include "arch/remote.h"
#include "arch/static_loading.h"
#include "arch/system_calls.h"
#include "arch/x86_64/sites.h"

static const char *const hook_names[] = { "mcount", "_mcount", "__fentry__", NULL };

const struct arch x86_64_arch = {
	.name = "x86_64",
	.triplet = "x86_64-linux-gnu",
	.machine = EM_X86_64,
	.call_size = 5,
	.reach = X86_THUNK_REACH,
	.control = &x86_64_control,
	.calling = &x86_64_calling,
	.blocks = &x86_64_block_counting,
	.probing = &x86_64_probing,
	.system_calls = &x86_64_system_calls,
	.remote = &x86_64_remote,
	.static_loading = &x86_64_static_loading,
	.hook_names = hook_names,
	.find_plt_entries = x86_find_plt_entries,
	.find_got_calls = x86_find_got_calls,
	.find_hook_calls = x86_find_hook_calls,
	.find_hook_nops = x86_find_hook_nops,
	.study = x86_study,
	.plan_prologues = x86_plan_prologues,
	.find_ways_out = x86_find_ways_out,
	.find_taken_addresses = x86_find_taken_addresses,
	.plan_exits = x86_plan_exits,
	.emit = x86_emit,
};
