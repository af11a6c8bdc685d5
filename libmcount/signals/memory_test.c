#include "libmcount/signals/memory_test.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "libmcount/lookup.h"
#include "libmcount/patching/blocks.h"
#include "libmcount/patching/modules.h"
#include "libmcount/patching/patch.h"
#include "libmcount/recorder.h"
#include "libmcount/surroundings.h"

/* The test spares what is mapped from a file. */
__attribute__((section(".data"))) int32_t memory_test_is_near;

/* No return address leads to a thunk, so the calls that are open go on in the file's own code. */
static int restore_code(struct dl_phdr_info *module, size_t size, void *unused)
{
	const char *path = *module->dlpi_name ? module->dlpi_name : "/proc/self/exe";
	long descriptor = SYSCALL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);

	(void)size, (void)unused;
	if (syscall_failed(descriptor))
		return 0;
	/* An upgrade may have replaced the file. */
	bool is_same = patch_is_file_of(module->dlpi_phdr, module->dlpi_phnum, (int)descriptor);

	for (size_t i = 0; is_same && i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *header = &module->dlpi_phdr[i];
		size_t lead = header->p_vaddr % page_size;

		if (header->p_type == PT_LOAD && (header->p_flags & (PF_X | PF_W)) == PF_X)
			map_memory(module->dlpi_addr + header->p_vaddr - lead,
				   lead + header->p_filesz, PROT_READ | PROT_EXEC,
				   MAP_FIXED | MAP_PRIVATE, (int)descriptor,
				   header->p_offset - lead);
	}
	SYSCALL(close, descriptor);
	return 0;
}

static bool counts_blocks(void)
{
	const struct module *program = modules_next(NULL);

	return program && program->area_size && blocks_plan_at(program->thunks);
}

void memory_test_make_way(void)
{
	static atomic_flag is_done = ATOMIC_FLAG_INIT;

	/* Counted code returns into its copy, and calls no hook. */
	if (!session || !lookup_has_glibc() || counts_blocks() ||
	    !lookup_symbol(_r_debug.r_map, "memtest_test_linux_anonymous_maps") ||
	    atomic_flag_test_and_set(&is_done))
		return;
	recorder_report_obstacle(OBSTACLE_MEMORY_TEST, name_as_run);
	memory_test_is_near = true;
	NEXT(dl_iterate_phdr)(restore_code, NULL);
}
