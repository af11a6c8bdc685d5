/* The file is the header, the table of patches or images, that of moves, the code, and any images.
 */
#include "utils/plan/plan_file.h"

#include <unistd.h>

#include "utils/base/by_address.h"
#include "utils/base/file.h"

/* Copying this much costs about as much as one more mapping in each process. */
#define LARGEST_COPIED_GAP (256 * KIB)
#define COPY_SIZE (256 * KIB)

typedef VEC(struct plan_image) image_vec;

bool plan_file_allows_images(const struct module_code *module)
{
	VEC_FOR_EACH (segment, &module->file->segments) {
		if (segment->type == PT_LOAD && (segment->flags & PF_X) && (segment->flags & PF_W))
			return false;
	}
	return !module->dynamic->has_text_relocations;
}

static void find_images(const struct emitter *emitter, image_vec *images)
{
	uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);
	const struct elf_segment *last_segment = NULL;

	VEC_FOR_EACH (patch, &emitter->patches) {
		const struct elf_segment *segment =
			elf_file_segment_at(emitter->module->file, patch->address);
		uint64_t start = ALIGN_DOWN(patch->address, page_size);
		uint64_t end = ALIGN_UP(patch->address + patch->size, page_size);

		if (!segment)
			continue;
		/* For now the offset is that of the original. */
		if (segment != last_segment ||
		    start > VEC_LAST(images).address + VEC_LAST(images).size + LARGEST_COPIED_GAP)
			VEC_PUSH(images,
				 { .address = start,
				   .file_offset = segment->offset + start - segment->address });
		VEC_LAST(images).size = MAX(VEC_LAST(images).size, end - VEC_LAST(images).address);
		last_segment = segment;
	}
}

static void apply_patches(const struct emitter *emitter, uint64_t address, uint8_t *bytes,
			  size_t size)
{
	uint64_t longest = sizeof(emitter->patches.items->bytes);

	for (size_t i = address > longest ? COUNT_UP_TO(&emitter->patches, address - longest) : 0;
	     i < emitter->patches.count && emitter->patches.items[i].address < address + size;
	     i++) {
		const struct plan_patch *patch = &emitter->patches.items[i];
		uint64_t from = MAX(patch->address, address);
		uint64_t to = MIN(patch->address + patch->size, address + size);

		if (from < to)
			memcpy(bytes + (from - address), patch->bytes + (from - patch->address),
			       to - from);
	}
}

/* Moves the image's offset from the module's file to `offset` in the plan's. */
static bool write_image(int descriptor, const struct emitter *emitter, struct plan_image *image,
			uint64_t offset)
{
	const struct elf_file *file = emitter->module->file;
	AUTO_FREE uint8_t *buffer = reallocate(NULL, MIN(image->size, COPY_SIZE), 1);

	for (uint64_t done = 0; done < image->size; done += COPY_SIZE) {
		uint64_t source = MIN(image->file_offset + done, file->size);
		size_t size = MIN(image->size - done, COPY_SIZE);
		size_t present = MIN(size, file->size - source);

		memcpy(buffer, file->bytes + source, present);
		memset(buffer + present, 0, size - present);
		apply_patches(emitter, image->address + done, buffer, size);
		if (!file_write_at(descriptor, offset + done, buffer, size))
			return false;
	}
	image->file_offset = offset;
	return true;
}

bool plan_file_write(int descriptor, const struct emitter *emitter, bool as_images)
{
	AUTO_VEC image_vec images = { 0 };

	if (as_images)
		find_images(emitter, &images);

	const void *table = as_images ? (const void *)images.items : emitter->patches.items;
	size_t table_size = as_images ? images.count * sizeof(struct plan_image) :
					emitter->patches.count * sizeof(struct plan_patch);
	size_t moves_size = emitter->moves.count * sizeof(struct plan_move);
	struct plan_header header = {
		.magic = PLAN_MAGIC,
		.data_size = emitter->code_address - emitter->data_address,
		.code_size = emitter->code.count,
		.code_offset =
			ALIGN_UP((uint64_t)sizeof(header) + table_size + moves_size, PLAN_ALIGN),
		.patch_count = as_images ? 0 : emitter->patches.count,
		.patch_offset = sizeof(header),
		.image_count = images.count,
		.image_offset = sizeof(header),
		.move_count = emitter->moves.count,
		.move_offset = sizeof(header) + table_size,
		.move_base = emitter->move_base,
		.unwind_offset = emitter->unwind_offset,
		.relocation_count = emitter->relocation_count,
		.relocation_offset = emitter->relocation_offset,
		.origin_count = emitter->origin_count,
		.origin_offset = emitter->origin_offset,
		.semaphore_count = emitter->semaphore_count,
		.semaphore_offset = emitter->semaphore_offset,
		.counts_blocks = emitter->counts_blocks,
	};
	uint64_t end = ALIGN_UP(header.code_offset + header.code_size, PLAN_ALIGN);

	memcpy(header.static_functions, emitter->static_functions, sizeof(header.static_functions));
	VEC_FOR_EACH (image, &images) {
		if (!write_image(descriptor, emitter, image, end))
			return false;
		end = ALIGN_UP(end + image->size, PLAN_ALIGN);
	}
	return file_write_at(descriptor, 0, &header, sizeof(header)) &&
	       file_write_at(descriptor, sizeof(header), table, table_size) &&
	       file_write_at(descriptor, header.move_offset, emitter->moves.items, moves_size) &&
	       file_write_at(descriptor, header.code_offset, emitter->code.items,
			     header.code_size) &&
	       ftruncate(descriptor, (off_t)end) == 0;
}
