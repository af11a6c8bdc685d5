/* The modules that this process has loaded, each hooked as the recorder planned. */
#pragma once

#include <link.h>

#include "libmcount/guest.h"

struct module {
	_Atomic bool is_loaded;
	_Atomic bool is_spare; /* only its area is left: see struct spare_area */
	_Atomic bool is_patched;
	uint32_t handle;
	uintptr_t bias;
	uintptr_t start;
	size_t size;
	uintptr_t area;
	size_t area_size;
	uintptr_t thunks; /* where the area's data ends */
	const ElfW(Phdr) *headers;
	size_t header_count;
	uint32_t name_hash;
	uint32_t last_seen; /* the number of a rescan */
	_Atomic uint32_t last_change; /* its number among those of all modules */
	const void *unwind_table; /* of the area: an .eh_frame_hdr, or NULL */
	const struct plan_origin *origins; /* of the moved instructions, on some ports */
	size_t origin_count;
	/* A word of patched code, which a module loaded anew at the same place would not have. */
	const uint32_t *witness;
	uint32_t witness_value;
	bool has_writable_code; /* for --mode=first */
	bool counts_blocks; /* its thunks start with a struct plan_blocks */
	struct originals *originals; /* see code.c; NULL if its patches cannot be taken out */
};

/* The handle of a spare that stands for libmcount itself. */
#define OWN_IMAGE (NO_MODULE - 1)

typedef int module_visitor(struct dl_phdr_info *info, size_t size, void *data);

struct place {
	uint32_t module; /* a handle */
	bool is_thunk;
	uintptr_t address; /* an offset into the area, or as in the ELF file */
	uintptr_t bias;
};

#define REGION_BITS 16
#define REGION_COUNT 0x4000

/* By address, modulo their number: whether a module has ever been there. */
extern HIDDEN _Atomic bool module_regions[REGION_COUNT];

/* A quick test that most addresses outside the modules fail. */
static inline bool modules_may_hold(uintptr_t address)
{
	return module_regions[(address >> REGION_BITS) % REGION_COUNT];
}

/* Only the loader changes the table: it fills in a free place, if there is one, and adds that. */
struct module *modules_free_place(void);
void modules_add(struct module *module);
void modules_remove(struct module *module);
/* Removes it, but keeps any area as a spare. */
void modules_retire(struct module *module);
/* Says that those added so far are never unloaded. */
void modules_mark_lasting(void);

/* The rest is safe in a hook. */
struct place modules_place(uintptr_t address);
/* Whether the address is in a module that is never unloaded. */
bool modules_hold_for_good(uintptr_t address);
typedef void module_reporter(uint32_t code, uintptr_t slot, const void *body, size_t size);
/* Reports the changes past the number in `reported`, and updates that. */
void modules_report(uint32_t *reported, module_reporter *report);
/* The next one that is loaded, or NULL. Pass NULL for the first. */
struct module *modules_next(struct module *module);
#define FOR_EACH_LOADED(module) for (struct module *module = NULL; (module = modules_next(module));)
/* Likewise, with the spares. */
struct module *modules_next_area(struct module *module);
#define FOR_EACH_AREA(each) for (struct module *each = NULL; (each = modules_next_area(each));)
bool module_has_code_at(const struct module *module, uintptr_t address);
/* The module whose area holds `address`, or NULL. */
struct module *modules_with_thunk(uintptr_t address);
