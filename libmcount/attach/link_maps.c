#include "libmcount/attach/link_maps.h"

#include <sys/mman.h>

#include "libmcount/attach/port.h"
#include "libmcount/control.h"
#include "libmcount/lookup.h"
#include "libmcount/patching/loader.h"
#include "libmcount/patching/patch.h"
#include "libmcount/patching/protection.h"
#include "libmcount/recorder.h"
#include "libmcount/surroundings.h"

#define SEARCHED_WORDS 128

/* Part of glibc's private struct link_map, whose place in there varies. */
struct header_fields {
	const ElfW(Phdr) *headers;
	uintptr_t entry;
	ElfW(Half) count;
};

static size_t header_fields_index;
/* The loader calls an empty function after each change, for debuggers. */
static struct module *loader_module;
static struct loader_code {
	uint8_t function[MACHINE_LOADER_HOOK_SIZE], island[MACHINE_LOADER_HOOK_SIZE];
} original_code;
static uintptr_t island; /* spare bytes after the loader's code, or 0 */

static const struct header_fields *header_fields_of(const struct link_map *map)
{
	return (const void *)((const uintptr_t *)map + header_fields_index);
}

bool link_maps_start(void)
{
	for (header_fields_index = 0; header_fields_index < SEARCHED_WORDS; header_fields_index++) {
		const struct header_fields *fields = header_fields_of(_r_debug.r_map);

		if (fields->headers == program_headers && fields->count == program_header_count)
			return true;
	}
	return false;
}

static int visit(const struct link_map *map, const ElfW(Phdr) *headers, ElfW(Half) count,
		 module_visitor *visitor, void *data)
{
	struct dl_phdr_info info = { .dlpi_addr = map->l_addr,
				     .dlpi_name = map->l_name,
				     .dlpi_phdr = headers,
				     .dlpi_phnum = count };

	return visitor(&info, sizeof(info), data);
}

int link_maps_visit(module_visitor *visitor, void *data)
{
	for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
		visit(map, header_fields_of(map)->headers, header_fields_of(map)->count, visitor,
		      data);
	if (control.tls_size)
		visit(lookup_own_module(),
		      (const void *)((const char *)&own_header + own_header.e_phoff),
		      own_header.e_phnum, visitor, data);
	return 0;
}

/* This comes before the new modules' constructors, though perhaps also before their relocation. */
void link_maps_note_change(void)
{
	if (loader_module && lookup_loader()->r_state == RT_CONSISTENT)
		loader_update(link_maps_visit, patch_module);
}

static uintptr_t hooked_function(void)
{
	return machine_code_address(lookup_loader()->r_brk);
}

static void write_code(uintptr_t address, const uint8_t *code)
{
	if (!address || !memcmp((const void *)address, code, MACHINE_LOADER_HOOK_SIZE))
		return;
	memcpy((void *)address, code, MACHINE_LOADER_HOOK_SIZE);
	machine_flush_code((const void *)address, MACHINE_LOADER_HOOK_SIZE);
}

static bool write_hook(const struct loader_code *code)
{
	bool is_writable = !protect_segments(loader_module, PF_X, PROT_WRITE);

	if (is_writable) {
		write_code(island, code->island);
		write_code(hooked_function(), code->function);
	}
	protect_segments(loader_module, PF_X, 0);
	return is_writable;
}

/* The rest of a segment's last page is mapped with it. */
static uintptr_t find_island(const struct module *module)
{
	for (size_t i = 0; i < module->header_count; i++) {
		const ElfW(Phdr) *header = &module->headers[i];
		uintptr_t place = ALIGN_UP(module->bias + header->p_vaddr + header->p_memsz,
					   MACHINE_LOADER_HOOK_SIZE);

		if (header->p_type == PT_LOAD && (header->p_flags & PF_X) && place % page_size)
			return place;
	}
	return 0;
}

void link_maps_watch(void)
{
	uintptr_t function = hooked_function();

	FOR_EACH_LOADED (module) {
		if (function - module->start < module->size)
			loader_module = module;
	}
	island = loader_module ? find_island(loader_module) : 0;
	memcpy(original_code.function, (const void *)function, MACHINE_LOADER_HOOK_SIZE);
	if (island)
		memcpy(original_code.island, (const void *)island, MACHINE_LOADER_HOOK_SIZE);
	struct loader_code code = original_code;

	if (loader_module &&
	    machine_hook_loader(lookup_loader()->r_brk, code.function, island, code.island) &&
	    write_hook(&code))
		return;
	loader_module = NULL;
	recorder_report_obstacle(OBSTACLE_LOADER, name_as_run);
}

void link_maps_stop_watching(void)
{
	if (!loader_module)
		return;
	FOR_EACH_PLACE(pc)
	*pc = island && *pc - island < MACHINE_LOADER_HOOK_SIZE ?
		      hooked_function() :
		      machine_leave_loader_hook(hooked_function(), *pc);
	write_hook(&original_code);
	loader_module = NULL;
}
