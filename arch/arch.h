/*
 * What the recorder needs to know of an instruction set. Every port is compiled into every build,
 * so that a native tool can plan for an emulated program. utils/plan/ decides which functions to
 * hook; a port finds the places (sites) and writes the code that they jump to (thunks).
 *
 * Porting checklist
 *  1. Define `const struct arch NAME_arch` in arch/NAME/ and list it in arch/arch.c.
 *  2. emit_shims() and emit_site(), to the registers that arch/NAME/guest/hooks.S expects.
 *  3. find_plt_entries() and reads_return_address(): library calls work, and so does --force.
 *  4. find_hook_calls() and emit_unhooked(): -pg works. Give each site its slot rule, and set
 *     `reads_return_address` where the function does. With no rule to trust, use SLOT_UNKNOWN.
 *  5. plan_prologues(): -P works, and so do -fpatchable-function-entry and XRay, whose tables the
 *     planner reads. A patched entry must preserve every register but the flags.
 *  6. --mode=first: honour `thunk.first` in emit_site(), and give the guest a PLAN_FIRST entry
 *     point.
 *  7. `calling`, and the guest's capture.S: arguments and results work.
 *  8. `unwinding`: @stack works, and a crash report has the native stack.
 *  9. Optional: find_got_calls(), find_hook_nops().
 */
#pragma once

#include "utils/base/map.h"
#include "utils/base/plan.h"
#include "utils/elf/dynamic.h"
#include "utils/elf/symbols.h"

/* A module under study. */
struct module_code {
	const struct elf_file *file;
	const struct elf_dynamic *dynamic;
	const struct elf_frames *frames;
	const struct elf_symbols *symbols;
};

enum site_kind {
	SITE_HOOK_CALL, /* a call of mcount or its kin, or a NOP in its place: the thunk drops it */
	SITE_PROLOGUE, /* a function's first instructions: the thunk runs them */
	SITE_PLT, /* instructions of a PLT entry: the thunk runs them */
	SITE_GOT, /* only redirects lead here, and the thunk jumps through the GOT */
};

/* Where the return address is when control reaches a site. */
enum slot_rule {
	SLOT_UNKNOWN, /* record the entry only */
	SLOT_IN_REGISTER, /* in the link register */
	SLOT_AT_OFFSET, /* at slot_register + slot_offset */
	SLOT_BELOW_POINTER, /* a word below where the word at that place points */
};

/* Plain data with no pointers, since the plan cache stores it. */
struct site {
	uint64_t address; /* of the first byte replaced; for SITE_GOT, of the GOT slot */
	uint64_t function; /* the start of the function or PLT entry; for SITE_GOT, the GOT slot */
	/* 0, or spare bytes nearby: the site has room only for a short jump to them. */
	uint64_t hop;
	uint32_t function_size;
	uint32_t import; /* for a library call, an index into dynamic->imports */
	int32_t slot_offset;
	uint32_t detail[2]; /* the port's own, from finding the site to emitting it */
	uint16_t size; /* of the instructions that the thunk stands in for */
	uint8_t kind;
	uint8_t slot_rule;
	uint8_t slot_register; /* a DWARF number */
	bool is_thumb;
	bool reads_return_address; /* so it must not be replaced */
};

static inline bool site_is_library_call(const struct site *site)
{
	return site->kind == SITE_PLT || site->kind == SITE_GOT;
}

/* A branch elsewhere in the module that is rewritten to lead into a site's thunk. */
struct redirect {
	uint64_t site; /* its address */
	uint64_t address; /* of the branch */
	uint64_t hop; /* as in struct site */
};

/* Why a function is left alone. Traces hold the text, not the number. */
enum skip_reason {
	SKIP_NONE,
	SKIP_FRAGMENT,
	SKIP_STARTUP,
	SKIP_NOT_CALLED,
	SKIP_TOO_SMALL,
	SKIP_BRANCH_TARGET,
	SKIP_INDIRECT_TARGET,
	SKIP_UNDECODABLE,
	SKIP_UNMOVABLE,
	SKIP_DATA,
	SKIP_OUT_OF_REACH,
	SKIP_SANITIZER,
	SKIP_OWN_STACK_WALK,
	SKIP_TEXT_RELOCATIONS,
	/* For --mode=blocks, which copies whole functions. */
	SKIP_UNASKED,
	SKIP_UNCOPYABLE,
	SKIP_READ_AS_DATA,
	SKIP_TIED,
};

struct skipped_function {
	uint64_t address;
	uint32_t size;
	uint32_t reason;
};

/* What a port finds. It may append in any order. */
struct site_list {
	VEC(struct site) sites;
	VEC(struct redirect) redirects;
	VEC(struct skipped_function) skipped;
};

struct plt_entry {
	uint64_t address; /* where callers enter */
	uint32_t size;
	struct site site; /* complete, of kind SITE_PLT */
};

typedef VEC(struct plt_entry) plt_entry_vec;

/* A way to reach a profiling hook such as mcount. */
struct hook_target {
	const char *name;
	uint64_t slot; /* in the GOT */
	uint64_t plt_entry; /* or 0 */
};

typedef VEC(struct hook_target) hook_target_vec;

struct prologue_request {
	VEC(const struct elf_function *) functions; /* by address */
	/* Sorted. Control may arrive at these unseen: landing pads, pointers in data, symbols. */
	u64_vec indirect_targets;
	/* Call it now and then with the share of the work that is done, from 0 to 1. */
	void (*report_progress)(const struct prologue_request *request, double share);
};

/* Collects the code of an area and the patches that lead there. */
struct emitter {
	const struct module_code *module; /* only `file` and `dynamic` are loaded */
	uint64_t data_address; /* of struct plan_data; wraps if the area lies below the module */
	uint64_t code_address; /* of code.items[0] */
	byte_vec code;
	VEC(struct plan_patch) patches; /* in any order */
	/*
	 * For a port whose thunks lead to one another: a site's address -> its thunk's. Every
	 * SITE_GOT is emitted first, and the other sites by address.
	 */
	struct map thunks;
	bool counts_blocks; /* as in struct plan_header */
	void *port_state; /* made by emit_shims() and freed by emit_end() */
};

/* How to emit one site. */
struct thunk {
	const struct site *site;
	const struct redirect *redirects;
	size_t redirect_count;
	enum plan_entry_point entry_point;
	/* For PLAN_FIRST, the address of the site's struct plan_first_state in the area's data. */
	uint64_t first;
};

struct arch {
	const char *name; /* of its folder */
	const char *triplet; /* of Debian's cross compiler */
	uint16_t machine; /* EM_* */
	uint8_t call_size; /* of a direct call instruction */
	bool states_cycle_rate; /* its guest has a machine_cycles_per_second() that is not 0 */
	/* How far a thunk may lie from its site, in either direction. */
	uint64_t reach;
	/* The profiling hooks that -pg calls. Ends with NULL. */
	const char *const *hook_names;
	const struct calling_convention *calling; /* arch/calling.h */
	/* arch/unwinding.h. With NULL, libunwind walks native stacks, if nothing is emulated. */
	const struct unwinding *unwinding;

	/* Needs only `file` and `dynamic`. */
	void (*find_plt_entries)(const struct module_code *module, plt_entry_vec *entries);
	/*
	 * Calls and jumps straight through the GOT (-fno-plt) to the imports marked in `wanted`:
	 * one SITE_GOT for each import, and a redirect for each branch. The planner drops the
	 * redirects of branches that a prologue site displaces. May be NULL.
	 */
	void (*find_got_calls)(const struct module_code *module, const bool *wanted,
			       struct site_list *found);
	/* A SITE_HOOK_CALL for each call of one of the targets. */
	void (*find_hook_calls)(const struct module_code *module, const hook_target_vec *targets,
				struct site_list *found);
	/* A SITE_HOOK_CALL for each NOP that -mnop-mcount left. May be NULL. */
	void (*find_hook_nops)(const struct module_code *module, struct site_list *found);
	/* For a function that has no hook call. */
	bool (*reads_return_address)(const struct module_code *module,
				     const struct elf_function *function);
	/* For each function of the request, a SITE_PROLOGUE or a skipped_function. */
	void (*plan_prologues)(const struct module_code *module,
			       const struct prologue_request *request, struct site_list *found);

	/*
	 * The planner emits a module again for each place that its area gets, so the size of what
	 * these write must not depend on addresses. The shims come first, once.
	 */
	void (*emit_shims)(struct emitter *emitter);
	/*
	 * Writes the thunk and the patches. Gives the continuation as the guest will report it,
	 * less emitter->code_address.
	 */
	uint32_t (*emit_site)(struct emitter *emitter, const struct thunk *thunk);
	/* Turns a SITE_HOOK_CALL into instructions that do nothing. */
	void (*emit_unhooked)(struct emitter *emitter, const struct site *site);
	/* Comes last. May be NULL. */
	void (*emit_end)(struct emitter *emitter);
};

/* NULL if there is no port for that ELF machine. */
const struct arch *arch_for_machine(uint16_t machine);
const struct arch *arch_of_host(void);
/* Happens by itself when first needed, but takes milliseconds that an idle thread can spare. */
void arch_load_decoder(void);
const char *skip_reason_text(enum skip_reason reason);

void site_list_skip(struct site_list *list, const struct elf_function *function,
		    enum skip_reason reason);
void site_list_free(struct site_list *list);

/* The address of the next byte to be emitted. */
static inline uint64_t emitter_here(const struct emitter *emitter)
{
	return emitter->code_address + emitter->code.count;
}

/* The address of the entry point's pointer in the area's data. */
static inline uint64_t emitter_entry_point(const struct emitter *emitter,
					   enum plan_entry_point entry_point)
{
	return emitter->data_address + offsetof(struct plan_data, entry_points) +
	       entry_point * sizeof(uint64_t);
}

void emitter_free(struct emitter *emitter);
void emit_bytes(struct emitter *emitter, const void *bytes, size_t size);
void emit_u32(struct emitter *emitter, uint32_t value);
/* Overwrites `size` bytes of the module. */
void emit_patch(struct emitter *emitter, uint64_t address, const void *bytes, size_t size);
/*
 * For PLAN_FIRST: writes the struct plan_first_site that must end where the continuation starts,
 * at a multiple of 4. Once the function has run, the guest may store `size` bytes (0 to 8; 0 keeps
 * the jump) at `address` to take the jump out. They must fit one atomic store.
 */
void emit_first_site(struct emitter *emitter, const struct thunk *thunk, uint64_t address,
		     const void *bytes, size_t size);
