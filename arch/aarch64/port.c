/* The AArch64 port's entry in the table of architectures. */
#include "arch/aarch64/sites.h"
#include "arch/calling.h"
#include "arch/unwinding.h"

static const char *const hook_names[] = { "_mcount", "mcount", NULL };

/* Each thunk loads its entry point by itself. */
static void emit_no_shims(struct emitter *emitter)
{
	(void)emitter;
}

const struct arch aarch64_arch = {
	.name = "aarch64",
	.triplet = "aarch64-linux-gnu",
	.machine = EM_AARCH64,
	.states_cycle_rate = true,
	.call_size = 4,
	.reach = A64_BRANCH_REACH - MIB,
	.calling = &aarch64_calling,
	.unwinding = &aarch64_unwinding,
	.hook_names = hook_names,
	.find_plt_entries = a64_find_plt_entries,
	.find_got_calls = a64_find_got_calls,
	.find_hook_calls = a64_find_hook_calls,
	.reads_return_address = a64_function_reads_return_address,
	.plan_prologues = a64_plan_prologues,
	.emit_shims = emit_no_shims,
	.emit_site = a64_emit_site,
	.emit_unhooked = a64_emit_unhooked,
};
