/*
 * What events refer to: modules, functions, arcs and tasks, each known by its index. The recorder
 * adds to a catalog as it goes, and a reader loads one from the trace. It owns its strings. One
 * thread at a time may change it.
 */
#pragma once

#include <string.h>

#include "utils/base/map.h"

#define NO_INDEX UINT32_MAX
/* The path of the module, and the library, of system calls. */
#define KERNEL_MODULE "[kernel]"

struct module {
	const char *path;
	const char *identity; /* hex: the build id, else a hash of the code */
	uint16_t machine; /* EM_* */
	bool has_build_id;
	bool is_executable; /* ran as a process's main program */
	uint64_t load_bias; /* where it was first seen, for showing addresses */
};

struct function {
	uint32_t module;
	uint32_t size;
	uint64_t address; /* as in the ELF file, with no Thumb bit */
	const char *name; /* the raw symbol name; "" if it has none */
	const char *file; /* for a local symbol its STT_FILE name, else "" */
	/* For a library call (a PLT entry) the library's name or "", else NULL. */
	const char *library;
	const char *source_file; /* where it is defined; NULL if unknown */
	uint32_t source_line;
	uint32_t source_base_length; /* of the start of source_file that listings leave out */
	uint32_t hook_offset; /* to the end of its hook, which is the address that is shown */
};

/* Relative to where most of its module was compiled, if it lies there. NULL if unknown. */
static inline const char *function_shown_source(const struct function *function)
{
	return function->source_file ? function->source_file + function->source_base_length : NULL;
}

/* Whether function_shown_source() may be called on one that was read from a file. */
static inline bool function_has_valid_source(const struct function *function)
{
	return function->source_base_length <= strlen(function->source_file ?: "");
}

/* A function together with the place that called it. */
struct arc {
	uint32_t function;
	uint32_t caller_module; /* NO_INDEX if the place is unknown, as for a tail call */
	uint64_t return_address; /* as in the caller's ELF file */
	bool is_tail_call; /* reached by a jump from the function of the enclosing frame */
};

/* Whether the call was made from the function's own code. */
static inline bool function_holds_call(const struct function *function, const struct arc *call)
{
	return function->module == call->caller_module &&
	       call->return_address - 1 - function->address < function->size;
}

/* One thread in one process image: exec starts a new task with the same tid. */
struct task {
	int32_t tid;
	int32_t pid;
	int32_t parent_pid;
	uint32_t process; /* numbers the process images from 0; a fork or exec makes a new one */
	uint32_t executable; /* a module */
	bool is_forked; /* runs on in its parent's image */
	const char *name;
	uint64_t session; /* in uftrace's traces: the id that it gave the image */
};

/* Where a process has a module, if that is not where it was first seen. */
struct placement {
	uint32_t process;
	uint32_t module;
	uint64_t load_bias;
};

enum catalog_table { CATALOG_MODULES, CATALOG_FUNCTIONS, CATALOG_ARCS, CATALOG_TASKS };

struct catalog_change {
	enum catalog_table table;
	uint32_t index;
};

struct catalog {
	VEC(struct module) modules;
	VEC(struct function) functions;
	VEC(struct arc) arcs;
	VEC(struct task) tasks;
	VEC(struct placement) placements;
	bool names_by_loaded_address; /* for functions with no symbol, as uftrace does */
	VEC(struct catalog_change) changes; /* items altered after they were added */
};

static inline const struct function *catalog_callee(const struct catalog *catalog, uint32_t arc)
{
	return &catalog->functions.items[catalog->arcs.items[arc].function];
}

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);
DEFINE_AUTO(catalog_free, struct catalog *)

/*
 * These copy the strings. The first three return the index of an equal item if there is one. A
 * function or task whose module is NO_INDEX is given one named "[unknown]".
 */
uint32_t catalog_add_module(struct catalog *catalog, const struct module *module);
uint32_t catalog_add_function(struct catalog *catalog, const struct function *function);
uint32_t catalog_add_arc(struct catalog *catalog, const struct arc *arc);
uint32_t catalog_add_task(struct catalog *catalog, const struct task *task);

void catalog_set_source(struct catalog *catalog, uint32_t function, const struct function *from);
void catalog_rename_task(struct catalog *catalog, uint32_t task, const char *name);

/* Only the first for each process and module counts. */
void catalog_place_module(struct catalog *catalog, struct placement placement);

/* Its address in that task's process, or for NO_INDEX where its module was first seen. */
uint64_t catalog_shown_address(const struct catalog *catalog, uint32_t function, uint32_t task);

/* A copy that lives as long as the catalog; NULL for NULL. */
const char *catalog_keep_string(struct catalog *catalog, const char *text);
