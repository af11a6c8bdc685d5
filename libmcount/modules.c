#include "libmcount/modules.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include "libmcount/capture_specs.h"
#include "libmcount/generations.h"
#include "libmcount/lookup.h"
#include "libmcount/patch.h"
#include "libmcount/process.h"
#include "libmcount/recorder.h"
#include "libmcount/start.h"
#include "libmcount/thread.h"

typedef int module_visitor(struct dl_phdr_info *info, size_t size, void *data);

_Atomic bool module_regions[REGION_COUNT];
static struct module modules[MODULE_LIMIT];
static _Atomic size_t module_count;
static size_t lasting_count; /* those that the process starts with, which are never unloaded */
static uint32_t rescan_number;
static _Atomic uint32_t change_count, unload_count;
/* libc's own, since a sanitizer's wrapper would not be ready at start-up. */
static int (*visit_modules)(module_visitor *visitor, void *data);

#define FOR_EACH_LOADED(module) \
	for (struct module *module = modules; module < modules + module_count; module++) \
		if (module->is_loaded)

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

bool modules_hold_for_good(uintptr_t address)
{
	if (!modules_may_hold(address))
		return false;
	for (const struct module *module = modules; module < modules + lasting_count; module++) {
		if (address - module->start < module->size)
			return true;
	}
	return false;
}

/* What is read of a module while it changes is put right before any of its code runs. */
void modules_report(uint32_t *reported)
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
			thread_send(RING_MODULE, (uintptr_t)(module - modules), &message,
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

struct module *modules_with_thunk(uintptr_t address)
{
	FOR_EACH_LOADED (module) {
		if (address - module->area < module->area_size)
			return module;
	}
	return NULL;
}

static uint32_t hash_name(const char *name)
{
	uint32_t hash = 0;

	for (; *name; name++)
		hash = hash * 31 + (unsigned char)*name;
	return hash;
}

static struct module *find(const struct dl_phdr_info *info)
{
	FOR_EACH_LOADED (module) {
		if (module->bias == info->dlpi_addr && module->headers == info->dlpi_phdr &&
		    module->name_hash == hash_name(info->dlpi_name) &&
		    (!module->witness || *module->witness == module->witness_value))
			return module;
	}
	return NULL;
}

static int mark_if_known(struct dl_phdr_info *info, size_t size, void *unused)
{
	struct module *module = find(info);

	(void)size, (void)unused;
	if (module)
		module->last_seen = rescan_number;
	return 0;
}

static void forget(struct module *module)
{
	module->is_loaded = false;
	unload_count++;
	note_change(module);
	if (module->area_size) {
		capture_specs_retire(module->area, module->area_size);
		SYSCALL(munmap, module->area, module->area_size);
	}
}

static void describe(struct module *module, const struct dl_phdr_info *info)
{
	uintptr_t start = UINTPTR_MAX, end = 0;

	for (const ElfW(Phdr) *header = info->dlpi_phdr;
	     header < info->dlpi_phdr + info->dlpi_phnum; header++) {
		if (header->p_type == PT_LOAD) {
			start = MIN(start, header->p_vaddr);
			end = MAX(end, header->p_vaddr + header->p_memsz);
		}
	}
	*module = (struct module){
		.handle = NO_MODULE,
		.bias = info->dlpi_addr,
		.start = info->dlpi_addr + start,
		.size = end - start,
		.headers = info->dlpi_phdr,
		.header_count = info->dlpi_phnum,
		.name_hash = hash_name(info->dlpi_name),
		.last_seen = rescan_number,
	};
}

static void mark_regions(const struct module *module)
{
	uintptr_t first = module->start >> REGION_BITS,
		  last = (module->start + module->size - 1) >> REGION_BITS;

	for (uintptr_t region = first; region <= last && region - first < REGION_COUNT; region++)
		atomic_store_explicit(&module_regions[region % REGION_COUNT], true,
				      memory_order_relaxed);
}

static int add_if_new(struct dl_phdr_info *info, size_t size, void *unused)
{
	struct module *module = modules;

	(void)size, (void)unused;
	if (find(info))
		return 0;
	while (module < modules + module_count && module->is_loaded)
		module++;
	if (module == modules + MODULE_LIMIT) {
		recorder_count_loss(LOST_MODULE);
		return 0;
	}
	describe(module, info);
	mark_regions(module);
	if (!module_count) {
		patch_module(module, executable_path, NO_MODULE);
		process_identity.executable = module->handle;
	} else if (process_identity.executable != NO_MODULE &&
		   !text_after(info->dlpi_name, "linux-vdso")) {
		patch_module(module, info->dlpi_name, process_identity.executable);
	}
	module->is_loaded = true;
	module_count = MAX(module_count, (size_t)(module - modules) + 1);
	note_change(module);
	return 0;
}

/* libmcount is not in those, so it hears nothing of their modules in time. */
static void report_other_namespaces(void)
{
	for (const struct r_debug *namespace = NULL;
	     (namespace = lookup_next_namespace(namespace));) {
		if (namespace->r_map && !process_is_left_out)
			recorder_report_obstacle(OBSTACLE_NAMESPACE, namespace->r_map->l_name);
	}
}

/* Runs as a visitor itself, so that the loader's recursive lock keeps other threads out. */
static int rescan(struct dl_phdr_info *first, size_t size, void *unused)
{
	static unsigned long long changes_seen;

	(void)size, (void)unused;
	if (changes_seen == first->dlpi_adds + first->dlpi_subs)
		return 1;
	changes_seen = first->dlpi_adds + first->dlpi_subs;
	rescan_number++;
	if (!generations.process)
		process_begin(); /* of a raw fork */
	visit_modules(mark_if_known, NULL);
	FOR_EACH_LOADED (module) {
		if (module->last_seen != rescan_number)
			forget(module);
	}
	visit_modules(add_if_new, NULL);
	report_other_namespaces();
	return 1;
}

void modules_rescan(void)
{
	if (!visit_modules)
		return;
	process_defer_forks();
	visit_modules(rescan, NULL);
	process_allow_forks();
}

/*
 * Every module's _init() calls this if some module exports it: after relocation and before the
 * constructors. Wrapping dlopen() instead would come too late, and would change whose RUNPATH
 * counts.
 */
EXPORT void __gmon_start__(void);
void __gmon_start__(void)
{
	modules_rescan();
}

/* An executable linked with -pg may export its own, which would hide this one from libraries. */
static void hide_executables_gmon_start(void)
{
	ElfW(Sym) *symbol = lookup_symbol(_r_debug.r_map, "__gmon_start__");

	if (symbol)
		patch_word(&modules[0], &symbol->st_value, 0);
}

void modules_start(void)
{
	visit_modules = lookup_in(LIBC_NAME, "dl_iterate_phdr");
	modules_rescan();
	lasting_count = module_count;
	hide_executables_gmon_start();
}

/* For a library that dlmopen() loaded and in which no symbol was looked up. */
__attribute__((destructor)) static void rescan_other_namespaces(void)
{
	if (visit_modules && lookup_next_namespace(NULL))
		modules_rescan();
}

EXPORT int dlclose(void *handle)
{
	rescan_other_namespaces();
	int result = NEXT(dlclose)(handle);

	modules_rescan();
	return result;
}
