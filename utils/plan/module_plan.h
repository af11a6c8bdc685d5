/*
 * One module's plan, as the recorder uses it. The planner's thread calls module_plan_link(). The
 * other functions only read, and a second thread may call them meanwhile.
 */
#pragma once

#include "utils/trace/catalog.h"

struct elf_file;
struct module_plan;

struct module_layout {
	uint64_t start; /* the ELF addresses that the module spans */
	uint64_t end;
	uint64_t area_size; /* 0 if nothing is to be patched */
	uint64_t area_min; /* the area must lie between these ELF addresses, as signed numbers */
	uint64_t area_max;
	/* Try this first: a large plan is quick to link only for a place that it had before. */
	uint64_t area_preferred;
};

const struct module_layout *module_plan_layout(const struct module_plan *plan);
/* Everything but load_bias is filled in. */
const struct module *module_plan_module(const struct module_plan *plan);
/*
 * The file that was planned, for the caller to close; or NULL. Its path may by now, or outside the
 * process's container, name another.
 */
struct elf_file *module_plan_reopen(const struct module_plan *plan);

/*
 * Links the plan for an area at ELF address `area`, which wraps if it lies below the module, and
 * gives a path by which the guest can open it while the planner lives. `as_images` asks for images
 * even where patches would be cheaper, for a guest that may not write to its code.
 */
struct error *module_plan_link(struct module_plan *plan, uint64_t area, bool as_images,
			       const char **path);

/*
 * These fill in all but `module`, with strings that the planner owns. The first takes a thunk's
 * continuation, as an offset into the area, and the second any ELF address inside the function.
 */
bool module_plan_site_function(const struct module_plan *plan, uint64_t continuation,
			       struct function *out);
bool module_plan_function_at(const struct module_plan *plan, uint64_t address,
			     struct function *out);
/* As that, but with no source, which may take a module's whole DWARF to find. */
bool module_plan_symbol_at(const struct module_plan *plan, uint64_t address, struct function *out);

/*
 * How many calls of -finstrument-functions, inlined ones too, a function has open in its handler
 * for an exception, at that ELF address. 0 if that is not known.
 */
uint16_t module_plan_bodies_open_at(const struct module_plan *plan, uint64_t address);

enum open_call {
	OPEN_CALL_NONE,
	OPEN_CALL_TO_COME, /* the thread has yet to reach the function's hook */
	OPEN_CALL_HOOKED,
	OPEN_CALL_PAIRED, /* by -finstrument-functions, with no site */
};

/* These two give the site of a call that is under way, from its pc or from where it will return. */
enum open_call module_plan_open_call(const struct module_plan *plan, uint64_t pc,
				     bool was_interrupted, uint64_t *continuation);
bool module_plan_library_call(const struct module_plan *plan, uint64_t return_address,
			      uint64_t *continuation);

/* Replaces a sample's offset into the area with its ELF address, if it lies in moved code. */
bool module_plan_find_original(const struct module_plan *plan, uint64_t *address);
/* Its enum site_trait; 0 if there is no such site. */
unsigned module_plan_site_traits(const struct module_plan *plan, uint64_t continuation);
/* Whether --exe leaves out the process that this is a module of. Then nothing is patched. */
bool module_plan_is_ignored(const struct module_plan *plan);
