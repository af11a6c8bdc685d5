/*
 * Shows the areas' unwind tables to unwinders. Each asks the loader which object holds an address,
 * in one of two ways, and that holds for a private copy inside the program too. __register_frame()
 * would reach only one unwinder, and make it take a lock for every frame.
 */
#include "libmcount/patching/unwind_tables.h"

#include <dlfcn.h>

#include "libmcount/lookup.h"
#include "libmcount/patching/modules.h"
#include "libmcount/surroundings.h"

struct visit {
	module_visitor *visitor;
	void *data;
	int result;
};

#if DLFO_STRUCT_HAS_EH_COUNT
/* The table is an .ARM.exidx, which follows the number of its entries and covers only the area. */
static size_t table_size(const struct module *module)
{
	return ((const uint32_t *)module->unwind_table)[-1] * 2 * sizeof(uint32_t);
}

static bool table_covers(const struct module *module, uintptr_t address)
{
	return address - module->area < module->area_size;
}
#else
static size_t table_size(const struct module *module)
{
	uintptr_t end = module->area + module->area_size;

	return end - MIN(end, (uintptr_t)module->unwind_table);
}

const struct unwind_frame *unwind_tables_find(const struct unwind_index *index, uintptr_t address)
{
	intptr_t offset = (intptr_t)(address - (uintptr_t)index);
	const struct unwind_index_entry *entry = index->entries;

	for (uint32_t count = index->count; count > 1; count -= count / 2)
		entry += entry[count / 2].code <= offset ? count / 2 : 0;

	const struct unwind_frame *frame = (const void *)((const char *)index + entry->frame);

	return (uintptr_t)(offset - entry->code) < frame->code_size ? frame : NULL;
}

static bool table_covers(const struct module *module, uintptr_t address)
{
	return unwind_tables_find(module->unwind_table, address);
}

/* libmcount's own table has the same form as an area's. */
static const struct unwind_frame *find_own_frame(uintptr_t address)
{
	struct dl_phdr_info own = static_own_module();

	for (const ElfW(Phdr) *header = own.dlpi_phdr; header < own.dlpi_phdr + own.dlpi_phnum;
	     header++) {
		if (header->p_type == PT_GNU_EH_FRAME && address - own.dlpi_addr < header->p_vaddr)
			return unwind_tables_find((const void *)(own.dlpi_addr + header->p_vaddr),
						  address);
	}
	return NULL;
}

/* libgcc's _Unwind_Find_FDE(), which in a static program may never ask for the objects. */
EXPORT const void *tracer_find_frame(uintptr_t address, uintptr_t bases[3]);
const void *tracer_find_frame(uintptr_t address, uintptr_t bases[3])
{
	const struct unwind_frame *frame = find_own_frame(address);
	static void *next;

	FOR_EACH_LOADED (module) {
		if (!frame && module->unwind_table)
			frame = unwind_tables_find(module->unwind_table, address);
	}
	if (!frame)
		return ((__typeof__(&tracer_find_frame))lookup_next(&next, "_Unwind_Find_FDE"))(
			address, bases);
	bases[0] = bases[1] = 0;
	bases[2] = (uintptr_t)&frame->code + (uintptr_t)(intptr_t)frame->code;
	return frame;
}
#endif

EXPORT int _dl_find_object(void *address, struct dl_find_object *result)
{
	uintptr_t place = (uintptr_t)address;
	int status = NEXT(_dl_find_object)(address, result);

	FOR_EACH_AREA(module)
	{
		bool is_in_area = place - module->area < module->area_size;

		if ((!is_in_area &&
		     (!module->is_patched || place - module->start >= module->size)) ||
		    !module->unwind_table || !table_covers(module, place))
			continue;
		if (is_in_area) {
			NEXT(_dl_find_object)
			((void *)(module->is_spare ? (uintptr_t)program_headers : module->start),
			 result);
			result->dlfo_map_start = (void *)module->area;
			result->dlfo_map_end = (void *)(module->area + module->area_size);
		}
		result->dlfo_eh_frame = (void *)module->unwind_table;
#if DLFO_STRUCT_HAS_EH_COUNT
		result->dlfo_eh_count = ((const int *)module->unwind_table)[-1];
#endif
		return 0;
	}
	return status;
}

/* Runs as a visitor itself, so that the loader's lock keeps the areas mapped. */
static int visit_areas(struct dl_phdr_info *first, size_t size, void *data)
{
	struct visit *visit = data;
	struct dl_phdr_info own = static_own_module();

	own.dlpi_adds = first->dlpi_adds;
	own.dlpi_subs = first->dlpi_subs;
	if (is_static_program())
		visit->result = visit->visitor(&own, MIN(size, sizeof(own)), visit->data);
	for (struct module *module = NULL;
	     !visit->result && (module = modules_next_area(module));) {
		uintptr_t table = (uintptr_t)module->unwind_table - module->area;
		const ElfW(Phdr) headers[] = {
			{ .p_type = PT_LOAD,
			  .p_flags = PF_R | PF_X,
			  .p_vaddr = module->thunks - module->area,
			  .p_memsz = module->area + module->area_size - module->thunks,
			  .p_align = page_size },
			{ .p_type = DLFO_EH_SEGMENT_TYPE,
			  .p_flags = PF_R,
			  .p_vaddr = table,
			  .p_memsz = module->unwind_table ? table_size(module) : 0 },
		};
		/* Like the vDSO's, the name is that of no file. */
		struct dl_phdr_info area = { .dlpi_addr = module->area,
					     .dlpi_name = "tracer-thunks",
					     .dlpi_phdr = headers,
					     .dlpi_phnum = COUNT_OF(headers),
					     .dlpi_adds = first->dlpi_adds,
					     .dlpi_subs = first->dlpi_subs };

		if (module->unwind_table)
			visit->result = visit->visitor(&area, MIN(size, sizeof(area)), visit->data);
	}
	return 1;
}

EXPORT int dl_iterate_phdr(module_visitor *callback, void *data)
{
	struct visit visit = { callback, data, NEXT(dl_iterate_phdr)(callback, data) };

	if (!visit.result)
		NEXT(dl_iterate_phdr)(visit_areas, &visit);
	return visit.result;
}
