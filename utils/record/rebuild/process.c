#include "utils/record/rebuild/process.h"

struct process *processes_get(struct processes *processes, const struct ring_owner *owner)
{
	uint64_t *known = map_at(&processes->by_number, owner->process);

	if (!*known) {
		struct process *process = NEW(struct process);

		process->identity = *owner;
		process->index = processes->count++;
		*known = (uintptr_t)process;
	}
	return (struct process *)(uintptr_t)*known;
}

static void process_free(struct process *process)
{
	site_cache_free(&process->sites);
	fibers_free(&process->fibers);
	map_free(&process->load_biases);
	free(process);
}

void processes_forget(struct processes *processes,
		      bool (*has_ended)(void *context, const struct ring_owner *process),
		      void *context)
{
	AUTO_VEC u64_vec ended = { 0 };

	MAP_FOR_EACH (entry, &processes->by_number) {
		struct process *process = (struct process *)(uintptr_t)entry->value;

		if (!process->stream_count &&
		    (!has_ended || has_ended(context, &process->identity))) {
			VEC_PUSH(&ended, entry->key);
			process_free(process);
		}
	}
	VEC_FOR_EACH (key, &ended)
		map_remove(&processes->by_number, *key);
}

void processes_free(struct processes *processes)
{
	processes_forget(processes, NULL, NULL);
	map_free(&processes->by_number);
}

struct code_place module_table_find(const module_table *modules, uint64_t address, uint64_t *bias)
{
	VEC_FOR_EACH (module, modules) {
		*bias = module->bias;
		if (module->handle != NO_MODULE && address - module->start < module->size)
			return (struct code_place){ module->handle, false, address - module->bias };
		if (module->size && address - module->area < module->area_size)
			return (struct code_place){ module->handle, true, address - module->area };
	}
	*bias = 0;
	return (struct code_place){ NO_MODULE, false, address };
}

uint64_t module_table_address(const module_table *modules, struct code_place place)
{
	VEC_FOR_EACH (module, modules) {
		if (module->handle == place.module && module->size && place.module != NO_MODULE)
			return place.address + (place.is_thunk ? module->area : module->bias);
	}
	return 0;
}
