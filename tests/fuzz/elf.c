/* A file of any bytes is refused, or can be planned with every kind of site, linked and unwound. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/arm/unwind_table.h"
#include "utils/base/file.h"
#include "utils/plan/planner.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void plan_and_link(const char *path, bool first_only)
{
	struct patch_argument everything = { .text = "." };
	struct plan_options options = {
		.patching = { .arguments = { &everything, 1, 1 }, .no_cache = true },
		.instrumentation = first_only ? INSTRUMENT_FIRST_CALLS : INSTRUMENT_CALLS,
	};
	struct planner *planner = planner_new(&options);
	struct module_plan *plan = NULL;
	AUTO_VEC byte_vec coverage = { 0 };
	const char *linked;

	error_free(planner_plan_program(planner, path, path, &plan));
	if (plan) {
		const struct module_layout *layout = module_plan_layout(plan);
		struct function function = { 0 };

		error_free(module_plan_link(plan, layout->area_preferred, first_only, &linked));
		module_plan_function_at(plan, layout->start + (layout->end - layout->start) / 4,
					&function);
		planner_coverage(planner, &coverage);
	}
	planner_free(planner);
}

/* The file stands in for the stack too. */
static void unwind(const char *path, int descriptor)
{
	const struct elf_segment *table;
	struct elf_file *file = NULL;

	error_free(elf_file_open(path, &file));
	table = file ? elf_file_segment_of_type(file, PT_ARM_EXIDX) : NULL;
	for (uint64_t step = 0; table && step < 64; step++)
		arm_unwind_by_table(file, table->address / 64 * step,
				    &(struct live_frame){ .word_size = 4, .memory = descriptor });
	elf_file_close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	int descriptor = memfd_create("input", MFD_CLOEXEC);
	AUTO_FREE char *path = format_string("/proc/self/fd/%d", descriptor);

	if (!file_write_all(descriptor, bytes, size))
		abort();
	plan_and_link(path, false);
	plan_and_link(path, true);
	unwind(path, descriptor);
	close(descriptor);
	return 0;
}
