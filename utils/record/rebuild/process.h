/* What the threads of one traced process image share in the recorder. */
#pragma once

#include "utils/record/rebuild/call_stack.h"
#include "utils/record/rebuild/namer.h"

struct process {
	struct ring_owner identity;
	uint32_t index; /* as tasks give it */
	size_t stream_count;
	struct site_cache sites;
	size_t next_place; /* see namer_call() */
	struct fibers fibers;
	struct map load_biases; /* by module, for its vfork children */
};

/* Zeroed to begin with. */
struct processes {
	struct map by_number; /* the guest's -> struct process */
	uint32_t count; /* of the indexes given out */
};

/* Adds it if it is new. */
struct process *processes_get(struct processes *processes, const struct ring_owner *owner);
/* Frees those that have no stream, where `has_ended` says so. */
void processes_forget(struct processes *processes,
		      bool (*has_ended)(void *context, const struct ring_owner *process),
		      void *context);
void processes_free(struct processes *processes);

/* The modules as one thread has reported them, by their numbers. */
typedef VEC(struct ring_module) module_table;

/* Where an address of the process lies. */
struct code_place module_table_find(const module_table *modules, uint64_t address, uint64_t *bias);
/* The other way round. 0 if the process does not have the module. */
uint64_t module_table_address(const module_table *modules, struct code_place place);
