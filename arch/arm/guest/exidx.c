/* Shows libgcc's unwinder the tables of the areas, and that of a libmcount which no loader knows.
 */
#include "libmcount/lookup.h"
#include "libmcount/patching/modules.h"

#define ENTRY_SIZE 8

/* Leaves `count` alone if there is none. */
static const void *find_table(uintptr_t address, int *count)
{
	struct dl_phdr_info own = static_own_module();

	FOR_EACH_AREA(module)
	{
		if (address - module->area < module->area_size && module->unwind_table) {
			*count = ((const int *)module->unwind_table)[-1];
			return module->unwind_table;
		}
	}
	for (const ElfW(Phdr) *header = own.dlpi_phdr; header < own.dlpi_phdr + own.dlpi_phnum;
	     header++) {
		/* The table follows the code. */
		if (header->p_type == PT_ARM_EXIDX && address - own.dlpi_addr < header->p_vaddr) {
			*count = (int)(header->p_memsz / ENTRY_SIZE);
			return (const void *)(own.dlpi_addr + header->p_vaddr);
		}
	}
	return NULL;
}

/* It asks this for the table of an address, also from inside the program. */
EXPORT const void *__gnu_Unwind_Find_exidx(uintptr_t address, int *count);
const void *__gnu_Unwind_Find_exidx(uintptr_t address, int *count)
{
	return find_table(address, count) ?: NEXT(__gnu_Unwind_Find_exidx)(address, count);
}

/* A static program seldom has that function. Then libgcc searches the program's table with this. */
EXPORT const void *tracer_search_exidx(const void *table, int count, uintptr_t address);
const void *tracer_search_exidx(const void *table, int count, uintptr_t address)
{
	static void *next;

	table = find_table(address, &count) ?: table;
	return ((__typeof__(&tracer_search_exidx))lookup_next(&next, "search_EIT_table"))(
		table, count, address);
}
