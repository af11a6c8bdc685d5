#include "libmcount/patching/code.h"

#include <linux/membarrier.h>
#include <sys/mman.h>

#include "libmcount/access.h"
#include "libmcount/control.h"
#include "libmcount/lookup.h"
#include "libmcount/patching/blocks.h"
#include "libmcount/patching/protection.h"
#include "libmcount/process.h"
#include "libmcount/surroundings.h"

/*
 * A mapping of its own. The plan's table follows, with the old bytes in the patches, and then the
 * pages that the images replaced. Those are moved and not copied, so they stay those of the file.
 */
/* A USDT probe may have a count of those who listen, without which the program passes it by. */
struct semaphores {
	const uint64_t *addresses;
	size_t count;
};

struct originals {
	struct semaphores semaphores;
	size_t size;
	size_t patch_count;
	size_t image_count;
	uint64_t table[];
};

long map_over(uintptr_t address, uint64_t size, int protection, int descriptor, uint64_t offset)
{
	int flags = MAP_FIXED | MAP_PRIVATE | (descriptor < 0 ? MAP_ANONYMOUS : 0);
	long result =
		size ? map_memory(address, (size_t)size, protection, flags, descriptor, offset) : 0;

	return syscall_failed(result) ? result : 0;
}

static const void *part_of(const struct plan_header *plan, uint64_t offset)
{
	return (const char *)plan + offset;
}

static char *code_at(const struct module *module, uint64_t address)
{
	return (char *)(module->bias + (uintptr_t)address);
}

static long keep_originals(struct module *module, const struct plan_header *plan)
{
	const struct plan_patch *patches = part_of(plan, plan->patch_offset);
	const struct plan_image *images = part_of(plan, plan->image_offset);
	size_t size =
		ALIGN_UP(sizeof(struct originals) + (size_t)plan->patch_count * sizeof(*patches) +
				 (size_t)plan->image_count * sizeof(*images),
			 page_size);

	for (size_t i = 0; i < plan->image_count; i++)
		size += (size_t)images[i].size;
	long place = map_memory(0, size, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (syscall_failed(place))
		return place;
	module->originals = (struct originals *)place;
	*module->originals =
		(struct originals){ .size = size, .patch_count = (size_t)plan->patch_count };
	struct plan_patch *kept = (void *)module->originals->table;

	for (size_t i = 0; i < plan->patch_count; i++) {
		kept[i] = patches[i];
		memcpy(kept[i].bytes, code_at(module, kept[i].address), kept[i].size);
	}
	return 0;
}

void code_drop_originals(struct module *module)
{
	if (module->originals)
		SYSCALL(munmap, module->originals, module->originals->size);
	module->originals = NULL;
}

static void choose_witness(struct module *module, uintptr_t address)
{
	module->witness = (const uint32_t *)ALIGN_DOWN(address, sizeof(uint32_t));
	module->witness_value = *module->witness;
}

/* A processor may keep what it has fetched, even of code that it has yet to run, until interrupted.
 */
static void interrupt_other_threads(void)
{
	/* During an order they are all in the kernel, or will pass through it. */
	if (MACHINE_FETCHES_STALE_CODE && control.gate != GATE_SHUT && !process_has_one_thread() &&
	    SYSCALL(membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE) == 0)
		SYSCALL(membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE);
}

static long write_patches(const struct module *module, const struct plan_patch *first, size_t count)
{
	if (!count)
		return 0;
	long result = protect_segments(module, PF_X, PROT_WRITE);

	for (const struct plan_patch *patch = first; !result && patch < first + count; patch++) {
		char *code = code_at(module, patch->address);

		memcpy(code, patch->bytes, patch->size);
		machine_flush_code(code, patch->size);
	}
	protect_segments(module, PF_X, 0);
	interrupt_other_threads();
	return result;
}

/* mremap() takes one mapping at a time, and mprotect() may have split them. Gives the size moved.
 */
static size_t move_pages(uintptr_t from, uintptr_t to, size_t size)
{
	size_t done = 0;

	for (size_t step = size; step && done < size;) {
		long result = SYSCALL(mremap, from + done, step, step,
				      MREMAP_MAYMOVE | MREMAP_FIXED, to + done);

		if (!syscall_failed(result))
			done += step, step = size - done;
		else
			step = result == -EFAULT ? ALIGN_DOWN(step / 2, page_size) : 0;
	}
	return done;
}

/* The kept pages fill the mapping from its end. A kept image's offset is into that mapping. */
static long set_aside(struct module *module, const struct plan_image *image)
{
	struct originals *originals = module->originals;
	struct plan_image *kept = (struct plan_image *)originals->table + originals->image_count;
	uint64_t end = originals->image_count ? kept[-1].file_offset : originals->size;

	*kept = (struct plan_image){ .address = image->address, .file_offset = end - image->size };
	kept->size = move_pages((uintptr_t)code_at(module, image->address),
				(uintptr_t)originals + (uintptr_t)kept->file_offset,
				(size_t)image->size);
	originals->image_count++;
	return kept->size == image->size ? 0 : -ENOMEM;
}

static long map_image(struct module *module, const struct plan_header *plan,
		      const struct plan_image *image, int descriptor)
{
	const uint32_t *old = (const uint32_t *)code_at(module, image->address);
	const uint32_t *patched = part_of(plan, image->file_offset);
	size_t count = module->witness ? 0 : (size_t)image->size / sizeof(*old), same = 0;

	while (same < count && old[same] == patched[same])
		same++;
	long result = (module->originals ? set_aside(module, image) : 0) ?:
			      map_over((uintptr_t)old, image->size, PROT_READ | PROT_EXEC,
				       descriptor, image->file_offset);

	if (!result && same < count)
		choose_witness(module, (uintptr_t)&old[same]);
	return result;
}

static uintptr_t copy_of(const struct module *module, const struct plan_header *plan, uintptr_t pc)
{
	const struct plan_move *move = part_of(plan, plan->move_offset);
	uint64_t offset = pc - module->bias - plan->move_base;

	if (plan->counts_blocks)
		return blocks_follow((const void *)module->thunks, BLOCKS_OUTSIDE, pc).address;
	for (size_t count = (size_t)plan->move_count; count > 1; count -= count / 2)
		move += move[count / 2].original <= offset ? count / 2 : 0;
	return plan->move_count && move->original == offset ? module->thunks + move->copy : pc;
}

static void move_place(uintptr_t *pc, uintptr_t copy)
{
#ifdef MACHINE_PENDING_CONDITIONS
	/* Each copy tests its own condition. */
	if (*pc != copy)
		pc[1] &= ~MACHINE_PENDING_CONDITIONS;
#endif
	*pc = copy;
}

static void add_to_semaphores(const struct module *module, struct semaphores semaphores, int change)
{
	for (size_t i = 0; i < semaphores.count; i++)
		atomic_fetch_add(
			(_Atomic uint16_t *)(module->bias + (uintptr_t)semaphores.addresses[i]),
			(uint16_t)change);
}

static void raise_semaphores(struct module *module, const struct plan_header *plan)
{
	struct semaphores semaphores = { (const uint64_t *)(module->thunks +
							    (uintptr_t)plan->semaphore_offset),
					 (size_t)plan->semaphore_count };

	add_to_semaphores(module, semaphores, 1);
	if (module->originals)
		module->originals->semaphores = semaphores;
}

long code_patch(struct module *module, const struct plan_header *plan, int descriptor)
{
	const struct plan_patch *patches = part_of(plan, plan->patch_offset);
	const struct plan_image *images = part_of(plan, plan->image_offset);

	/* Another libc's functions are wrapped by patches, which have to stay. */
	bool keeps_originals = session->may_switch && lookup_has_glibc();

	/* This function cannot move its own pages. */
	if (keeps_originals && plan->image_count &&
	    (uintptr_t)code_patch - module->start < module->size)
		return 0;
	long result = (keeps_originals ? keep_originals(module, plan) : 0) ?:
			      write_patches(module, patches, (size_t)plan->patch_count);

	if (!result && plan->patch_count)
		choose_witness(module, module->bias + (uintptr_t)patches->address);
	for (size_t i = 0; !result && i < plan->image_count; i++)
		result = map_image(module, plan, &images[i], descriptor);
	module->is_patched = !result || (plan->image_count && !module->originals);
	if (!result)
		raise_semaphores(module, plan);
	if (result && module->originals) {
		module->originals->patch_count = 0;
		code_restore(module);
	}
	FOR_EACH_PLACE(pc)
	{
		if (!result && *pc - module->start < module->size)
			move_place(pc, copy_of(module, plan, *pc));
	}
	return result;
}

long code_restore(struct module *module)
{
	const struct originals *originals = module->originals;
	const struct plan_image *images = (const void *)originals->table;
	long result = write_patches(module, (const void *)originals->table, originals->patch_count);

	for (const struct plan_image *image = images;
	     !result && image < images + originals->image_count; image++) {
		if (move_pages((uintptr_t)originals + (uintptr_t)image->file_offset,
			       (uintptr_t)code_at(module, image->address),
			       (size_t)image->size) != image->size)
			result = -ENOMEM;
	}
	if (result)
		return result;
	add_to_semaphores(module, originals->semaphores, -1);
	if (module->has_writable_code)
		protect_segments(module, PF_X, 0);
	module->is_patched = module->has_writable_code = false;
	module->witness = NULL;
	code_drop_originals(module);
	return 0;
}
