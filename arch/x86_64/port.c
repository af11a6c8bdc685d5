/* The x86-64 port's entry in the table of architectures. */
#include "arch/calling.h"
#include "arch/x86_64/sites.h"

static const char *const hook_names[] = { "mcount", "_mcount", "__fentry__", NULL };

const struct arch x86_64_arch = {
	.name = "x86_64",
	.triplet = "x86_64-linux-gnu",
	.machine = EM_X86_64,
	.call_size = 5,
	.reach = X86_THUNK_REACH,
	.calling = &x86_64_calling,
	.hook_names = hook_names,
	.find_plt_entries = x86_find_plt_entries,
	.find_got_calls = x86_find_got_calls,
	.find_hook_calls = x86_find_hook_calls,
	.find_hook_nops = x86_find_hook_nops,
	.reads_return_address = x86_function_reads_return_address,
	.plan_prologues = x86_plan_prologues,
	.emit_shims = x86_emit_shims,
	.emit_site = x86_emit_site,
	.emit_unhooked = x86_emit_unhooked,
	.emit_end = x86_emit_end,
};
