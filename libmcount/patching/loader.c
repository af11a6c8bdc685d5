#include "libmcount/patching/loader.h"

#include <dlfcn.h>

#include "libmcount/generations.h"
#include "libmcount/lookup.h"
#include "libmcount/patching/code.h"
#include "libmcount/patching/modules.h"
#include "libmcount/patching/patch.h"
#include "libmcount/patching/protection.h"
#include "libmcount/process.h"
#include "libmcount/processes/forks.h"
#include "libmcount/recorder.h"
#include "libmcount/signals/memory_test.h"
#include "libmcount/surroundings.h"
#include "libmcount/thread_state.h"
#include "libmcount/values/capture_specs.h"

static uint32_t rescan_number;
/* libc's own, since a sanitizer's wrapper would not be ready at start-up. */
static module_lister *visit_modules;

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

bool loader_has(const struct module *module)
{
	const struct link_map *map = lookup_has_glibc() ? _r_debug.r_map : NULL;

	while (map && (map->l_addr != module->bias || hash_name(map->l_name) != module->name_hash))
		map = map->l_next;
	return module->start == (uintptr_t)&own_header ||
	       (map && (!module->witness || *module->witness == module->witness_value));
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
	modules_remove(module);
	code_drop_originals(module);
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

static int add_if_new(struct dl_phdr_info *info, size_t size, void *patcher)
{
	module_patcher *patch = patcher;

	(void)size;
	if (find(info))
		return 0;
	struct module *module = modules_free_place();

	if (!module) {
		recorder_count_loss(LOST_MODULE);
		return 0;
	}
	describe(module, info);
	if (!modules_next(NULL)) {
		patch(module, executable_path, NO_MODULE);
		process_identity.executable = module->handle;
	} else if (process_identity.executable != NO_MODULE && module->start != (uintptr_t)vdso) {
		patch(module, info->dlpi_name, process_identity.executable);
	}
	modules_add(module);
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

void loader_update(module_lister *list, module_patcher *patch)
{
	generations.changing_threads++;
	rescan_number++;
	if (!generations.process)
		process_begin(); /* of a raw fork */
	list(mark_if_known, NULL);
	FOR_EACH_LOADED (module) {
		if (module->last_seen != rescan_number)
			forget(module);
	}
	list(add_if_new, patch);
	report_other_namespaces();
	generations.changing_threads--;
}

/* Runs as a visitor itself, so that the loader's recursive lock keeps other threads out. */
static int rescan(struct dl_phdr_info *first, size_t size, void *unused)
{
	static unsigned long long changes_seen = UINT64_MAX;

	(void)size, (void)unused;
	if (changes_seen == first->dlpi_adds + first->dlpi_subs)
		return 1;
	changes_seen = first->dlpi_adds + first->dlpi_subs;
	loader_update(visit_modules, patch_module);
	return 1;
}

/* musl's loader holds no lock while a visitor runs. */
static void rescan_alone(void)
{
	static _Atomic(const struct thread *) holder;

	if (holder == &this_thread)
		return; /* this is a signal handler */
	while (!atomic_compare_exchange_strong(&holder, &(const struct thread *){ NULL },
					       &this_thread))
		SYSCALL(sched_yield);
	visit_modules(rescan, NULL);
	holder = NULL;
}

void loader_rescan(void)
{
	if (!visit_modules || memory_test_is_near)
		return;
	forks_defer();
	if (lookup_has_glibc())
		visit_modules(rescan, NULL);
	else
		rescan_alone();
	forks_allow();
}

/*
 * Every module's _init() calls this if some module exports it: after relocation and before the
 * constructors. Wrapping dlopen() instead would come too late, and would change whose RUNPATH
 * counts.
 */
EXPORT void __gmon_start__(void);
void __gmon_start__(void)
{
	loader_rescan();
}

/* An executable linked with -pg may export its own, which would hide this one from libraries. */
static void hide_executables_gmon_start(void)
{
	ElfW(Sym) *symbol = lookup_symbol(_r_debug.r_map, "__gmon_start__");

	if (symbol)
		protection_write_word(modules_next(NULL), &symbol->st_value, 0);
}

static int visit_static_modules(module_visitor *visitor, void *data)
{
	struct dl_phdr_info program = { (uintptr_t)static_program.bias, "", program_headers,
					.dlpi_phnum = (ElfW(Half))program_header_count };
	struct dl_phdr_info own = static_own_module();

	return visitor(&program, sizeof(program), data) ?: visitor(&own, sizeof(own), data);
}

void loader_start(void)
{
	visit_modules = is_static_program() ? (void *)visit_static_modules :
					      lookup_in_libc("dl_iterate_phdr");
	loader_rescan();
	modules_mark_lasting();
	if (lookup_has_glibc())
		hide_executables_gmon_start();
}

/* For a library that dlmopen() loaded and in which no symbol was looked up. */
__attribute__((destructor)) static void rescan_other_namespaces(void)
{
	if (visit_modules && lookup_next_namespace(NULL))
		loader_rescan();
}

EXPORT int dlclose(void *handle)
{
	rescan_other_namespaces();
	int result = NEXT(dlclose)(handle);

	loader_rescan();
	return result;
}
