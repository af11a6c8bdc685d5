#include "libmcount/patching/modules.h"

#include "libmcount/generations.h"

_Atomic bool module_regions[REGION_COUNT];
static struct module modules[MODULE_LIMIT];
static _Atomic size_t module_count;
static size_t lasting_count; /* those that the process starts with, which are never unloaded */
static _Atomic uint32_t change_count, unload_count;

struct place modules_place(uintptr_t address)
{
	FOR_EACH_LOADED (module) {
		if (module->handle != NO_MODULE && address - module->start < module->size)
			return (struct place){ module->handle, false, address - module->bias,
					       module->bias };
		if (address - module->area < module->area_size)
			return (struct place){ module->handle, true, address - module->area,
					       module->bias };
	}
	return (struct place){ NO_MODULE, false, address, 0 };
}

static bool has_segment_at(const struct module *module, uintptr_t address, unsigned flags)
{
	/* The headers go with a module, and the table hears of that only later. */
	if (address - module->start >= module->size)
		return false;
	for (size_t i = 0; i < module->header_count; i++) {
		const ElfW(Phdr) *header = &module->headers[i];

		if (header->p_type == PT_LOAD && (header->p_flags & flags) &&
		    address - module->bias - header->p_vaddr < header->p_memsz)
			return true;
	}
	return false;
}

/* The kernel leaves holes between the segments that it loads, and mmap() fills them. */
bool modules_hold_for_good(uintptr_t address)
{
	if (!modules_may_hold(address))
		return false;
	for (const struct module *module = modules; module < modules + lasting_count; module++) {
		if (address - module->start < module->size)
			return has_segment_at(module, address, PF_R);
	}
	return false;
}

/* What is read of a module while it changes is put right before any of its code runs. */
void modules_report(uint32_t *reported, module_reporter *report)
{
	uint32_t latest = change_count;

	for (const struct module *module = modules; module < modules + module_count; module++) {
		struct ring_module message = { .handle = module->handle,
					       .unloads = unload_count,
					       .bias = module->bias,
					       .start = module->start,
					       .size = module->is_loaded ? module->size : 0,
					       .area = module->area,
					       .area_size = module->area_size };

		if (module->last_change > *reported)
			report(RING_MODULE, (uintptr_t)(module - modules), &message,
			       sizeof(message));
	}
	*reported = latest;
}

static void note_change(struct module *module)
{
	module->last_change = change_count + 1;
	change_count++;
	generations_advance();
}

struct module *modules_next(struct module *module)
{
	for (module = module ? module + 1 : modules; module < modules + module_count; module++) {
		if (module->is_loaded)
			return module;
	}
	return NULL;
}

struct module *modules_next_area(struct module *module)
{
	for (module = module ? module + 1 : modules; module < modules + module_count; module++) {
		if (module->is_loaded || module->is_spare)
			return module;
	}
	return NULL;
}

bool module_has_code_at(const struct module *module, uintptr_t address)
{
	return has_segment_at(module, address, PF_X);
}

struct module *modules_with_thunk(uintptr_t address)
{
	FOR_EACH_LOADED (module) {
		if (address - module->area < module->area_size)
			return module;
	}
	return NULL;
}

static void mark_regions(const struct module *module)
{
	uintptr_t first = module->start >> REGION_BITS,
		  last = (module->start + module->size - 1) >> REGION_BITS;

	for (uintptr_t region = first;
	     module->size && region <= last && region - first < REGION_COUNT; region++)
		atomic_store_explicit(&module_regions[region % REGION_COUNT], true,
				      memory_order_relaxed);
}

struct module *modules_free_place(void)
{
	struct module *module = modules;

	while (module < modules + module_count && (module->is_loaded || module->is_spare))
		module++;
	return module < modules + MODULE_LIMIT ? module : NULL;
}

void modules_add(struct module *module)
{
	mark_regions(module);
	module->is_loaded = true;
	module_count = MAX(module_count, (size_t)(module - modules) + 1);
	note_change(module);
}

void modules_remove(struct module *module)
{
	module->is_loaded = false;
	unload_count++;
	note_change(module);
}

void modules_retire(struct module *module)
{
	module->is_spare = module->area_size;
	module->is_patched = false;
	modules_remove(module);
	lasting_count = 0;
}

void modules_mark_lasting(void)
{
	lasting_count = module_count;
}
