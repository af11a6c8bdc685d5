/* Tells which counted branches leave by the PLT or the GOT, and for which names. */
#include "utils/plan/blocks.h"

#include "arch/control.h"
#include "utils/base/by_address.h"
#include "utils/base/text.h"
#include "utils/plan/module.h"
#include "utils/plan/special.h"

struct import_finder {
	const struct module_plan *plan;
	plt_entry_vec plt; /* by address */
	struct control_decoder *decoder;
	control_instruction_vec decoded;
};

/* Also gives the place that stands for the call in a trace: the PLT entry, or else the slot. */
static const struct elf_import *find_import(struct import_finder *finder,
					    const struct counted_branch *branch,
					    struct function *stub)
{
	const struct elf_dynamic *dynamic = finder->plan->dynamic;
	const struct plt_entry *entry = LAST_UP_TO(&finder->plt, branch->to);

	if (entry && entry->address == branch->to) {
		*stub = (struct function){ .address = entry->address, .size = entry->size };
		return &dynamic->imports.items[entry->site.import];
	}
	if (branch->to)
		return NULL;
	finder->decoded.count = 0;
	control_decode(finder->decoder,
		       &(struct elf_function){ .address = branch->from, .size = branch->size },
		       &finder->decoded);
	if (!finder->decoded.count)
		return NULL;
	*stub = (struct function){ .address = finder->decoded.items->reference,
				   .size = finder->plan->file->word_size };
	return elf_dynamic_import(dynamic, stub->address);
}

static bool is_shown(const struct module_plan *plan, const struct elf_import *import)
{
	const struct plan_options *options = &plan->planner->options;

	return !options->no_libcall && library_call_is_traced(plan->arch, import->name) &&
	       (plan->role.is_executable || options->nest_libcall || import->is_defined);
}

void module_plan_import_calls(const struct module_plan *plan, const struct block_counts *counts,
			      import_call_vec *calls)
{
	struct module_code code = module_code(plan);
	struct import_finder finder = { plan, .decoder = control_decoder_new(&code) };

	plan->arch->find_plt_entries(&code, &finder.plt);
	SORT_BY_ADDRESS(&finder.plt);
	VEC_FOR_EACH (branch, &counts->branches) {
		struct function stub;
		const struct elf_import *import =
			branch->kind == BRANCH_CALL || branch->kind == BRANCH_JUMP ?
				find_import(&finder, branch, &stub) :
				NULL;

		if (!import)
			continue;
		stub.name = import->name;
		stub.file = "";
		stub.library = import->library ?: "";
		VEC_PUSH(calls, { *branch, stub, is_shown(plan, import) });
	}
	control_decoder_free(finder.decoder);
	VEC_FREE(&finder.plt);
	VEC_FREE(&finder.decoded);
}

void module_plan_exports(const struct module_plan *plan, elf_export_vec *exports)
{
	elf_dynamic_exports(plan->file, exports);
}

bool module_plan_needs(const struct module_plan *plan, const struct module_plan *library)
{
	VEC_FOR_EACH (needed, &plan->dynamic->needed) {
		if (!strcmp(text_base_name(*needed), module_library_name(library)))
			return true;
	}
	return false;
}
