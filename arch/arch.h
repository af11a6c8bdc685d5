/*
 * What the recorder needs to know of an instruction set. Every port is compiled into every build,
 * so that a native tool can plan for an emulated program. utils/plan/ decides which functions to
 * hook; a port finds the places (sites) and writes the code that they jump to (thunks).
 *
 * Porting checklist
 *  1. Define `const struct arch NAME_arch` in arch/NAME/ and list it in arch/arch.c.
 *  2. emit(), to the registers that arch/NAME/guest/hooks.S expects, and find_plt_entries():
 *     library calls are seen, and --force works.
 *  3. find_hook_calls(): -pg works. Give each site its slot rule, or SLOT_UNKNOWN.
 *  4. study() and plan_prologues(): -P works, and so do -fpatchable-function-entry and XRay, whose
 *     tables the planner reads. A patched entry must preserve every register but the flags.
 *  5. find_ways_out(), find_taken_addresses() and plan_exits(): exits are exact.
 *  6. --mode=first: honour PLAN_FIRST in emit(), and give the guest that entry point.
 *  7. `calling`, `probing` and the guest's capture.S: arguments, results and probes work.
 *  8. `unwinding`: @stack works, and a crash report has the native stack.
 *  9. Optional: find_got_calls(), find_hook_nops(), `blocks`.
 * 10. `remote`, emit_move() and the guest's attach.c: attaching works, and off takes the hooks out.
 * 11. `static_loading` and PLAN_WRAP in emit(): static programs work.
 * 12. emitter_note_origin() for what moves: a fault there shows at its own address.
 * 13. `system_calls`: libmcount learns of the filters, children and programs that go past libc.
 *
 * No patch may change a return address, so a call never moves.
 */
#pragma once

#include "arch/unwind_table.h"
#include "utils/base/map.h"
#include "utils/elf/dynamic.h"
#include "utils/elf/sequences.h"
#include "utils/elf/symbols.h"
#include "utils/protocol/plan.h"

struct plan_first_site;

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
	/*
	 * No call, and it follows any other site there: the NOP of a USDT probe, or with
	 * PLAN_SYSTEM_CALL an instruction that leads to a system call.
	 */
	SITE_PROBE,
};

/* When the hook of a SITE_PROBE runs. */
enum hook_place {
	HOOK_BEFORE,
	HOOK_AFTER, /* if control goes on to the next instruction */
	HOOK_IF_TAKEN,
};

/* Where the return address is when control reaches a site. */
enum slot_rule {
	SLOT_UNKNOWN, /* record the entry only */
	SLOT_IN_REGISTER, /* in the link register */
	SLOT_AT_OFFSET, /* at slot_register + slot_offset */
	SLOT_BELOW_POINTER, /* a word below where the word at that place points */
};

/* What the recorder needs to know of the calls that enter at a site. */
enum site_trait {
	SITE_HAS_SURE_EXIT = 1 << 0, /* each way out gives an event */
	SITE_MAKES_TAIL_CALLS = 1 << 1,
	SITE_ENDS_PROMPTLY =
		1 << 2, /* its exit is not seen, but it is short and calls nothing back */
	SITE_WATCHES_TARGETS = 1 << 3, /* all that its indirect jumps can reach in its module */
	SITE_UNWINDS = 1 << 4, /* it starts to unwind the stack */
	SITE_IS_SILENT = 1 << 5, /* hooked only to learn of an exception */
};

/* A place where calls are entered. Plain data with no pointers, since the plan cache stores it. */
struct site {
	uint64_t address; /* of the first byte replaced; for SITE_GOT, of the GOT slot */
	uint64_t function; /* the start of the function or PLT entry; for SITE_GOT, the GOT slot */
	uint32_t function_size;
	union {
		/* For a library call, an index into dynamic->imports; for PLAN_WRAP, into
		 * STATIC_FUNCTIONS. */
		uint32_t import;
		uint32_t hook_place; /* for SITE_PROBE */
	};
	int32_t slot_offset;
	uint32_t detail[2]; /* the port's own, from finding the site to emitting it */
	uint16_t size; /* of the instructions that the thunk stands in for */
	uint8_t kind;
	uint8_t slot_rule;
	uint8_t slot_register; /* a DWARF number */
	bool is_thumb;
	/* The planner sets these three. */
	uint8_t entry_point; /* PLAN_ENTER, PLAN_CAPTURE, PLAN_FIRST or PLAN_WRAP */
	uint8_t traits;
	uint32_t function_index; /* unless it is a library call */
};

static inline bool site_is_library_call(const struct site *site)
{
	return site->kind == SITE_PLT || site->kind == SITE_GOT;
}

enum way_kind {
	WAY_RETURN,
	WAY_JUMP, /* to `target`, outside the function or at its very start; it may be conditional
		   */
	WAY_INDIRECT_JUMP, /* not through a jump table; `target` is its GOT slot, if it has one */
	WAY_ONWARD, /* the code runs on past the function's end, to `target` */
};

/* An instruction by which control leaves a function for good. */
struct way_out {
	uint64_t address;
	uint64_t target;
	enum way_kind kind;
};

typedef VEC(struct way_out) way_out_vec;

/* A return, or for PLAN_DEPART a jump. The hook runs only when that is taken. */
struct exit_site {
	uint64_t address;
	uint8_t entry_point;
	bool is_thumb;
	bool is_planned; /* set by the port */
	uint32_t detail; /* the port's own */
};

/* For a port whose jumps are longer than an instruction: a run of code that moves as a whole. */
struct window {
	uint64_t address;
	uint64_t island; /* 0, or spare bytes nearby: it has room only for a short jump to them */
	uint32_t size;
	uint32_t detail; /* the port's own */
};

/* A branch elsewhere in the module that is rewritten to lead into a thunk. */
struct redirect {
	uint64_t site; /* where it led: a site's address, or one in a window */
	uint64_t address; /* of the branch */
	uint64_t island; /* as in struct window */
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

/* What is to be patched in a module. A port appends in any order, and the planner sorts. */
struct site_list {
	VEC(struct site) sites; /* every SITE_GOT, and then the others by address */
	VEC(struct site) unhooked; /* hook calls that are to do nothing, by address */
	VEC(struct exit_site) exits; /* by address */
	VEC(struct window) windows; /* by address */
	VEC(struct redirect) redirects; /* by site */
	VEC(struct skipped_function) skipped; /* by address */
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

typedef VEC(const struct elf_function *) function_vec;
typedef VEC(struct elf_function) elf_function_vec;

struct study_request {
	/* Control may arrive at these unseen. Both are sorted. */
	u64_vec code_pointers; /* in data */
	u64_vec landing_pads; /* from .eh_frame, and exported labels */
	elf_sequence_vec sequences; /* none of their code may move */
	/* Call it now and then with the share of the work that is done, from 0 to 1. */
	void (*report_progress)(const struct study_request *request, double share);
};

/* A port's own knowledge of a module's code, while its patches are planned. */
struct code_study;

/* Where in a thunk a timer's sample counts for the module's own instructions. */
struct own_code {
	uint64_t offset; /* into the code */
	uint32_t size;
	uint32_t original; /* the low half of the address */
};

typedef VEC(struct own_code) own_code_vec;

/* Collects the code of an area and the patches that lead there. */
struct emitter {
	const struct module_code *module; /* only `file` and `dynamic` are loaded */
	uint64_t data_address; /* of struct plan_data; wraps if the area lies below the module */
	uint64_t code_address; /* of code.items[0] */
	byte_vec code;
	VEC(struct plan_patch) patches; /* in any order */
	bool lists_moves; /* for a process that is running: see emit_move() */
	VEC(struct plan_move) moves;
	uint64_t move_base;
	own_code_vec own_code; /* by offset */
	struct unwind_table unwind_table; /* emitter_finish() appends it to the code */
	uint64_t unwind_offset; /* a port that writes a table of another kind sets it */
	VEC(struct plan_origin) origins;
	/* The rest are as in struct plan_header. */
	uint64_t relocation_count, relocation_offset;
	uint64_t origin_count, origin_offset;
	uint64_t semaphore_count, semaphore_offset;
	bool counts_blocks;
	uint64_t static_functions[STATIC_FUNCTION_LIMIT];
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
	const struct control_ops *control; /* arch/control_port.h */
	const struct block_counting *blocks; /* arch/blocks.h; NULL if it has no --mode=blocks */
	const struct system_call_ops *system_calls; /* see arch/system_calls.h */
	const struct probing *probing; /* arch/probing.h */
	const struct remote_ops *remote; /* arch/remote.h; NULL if it cannot attach */
	const struct static_loading *static_loading; /* arch/static_loading.h */
	/* arch/unwinding.h. With NULL, libunwind walks native stacks, if nothing is emulated. */
	const struct unwinding *unwinding;

	/* Needs only `file` and `dynamic`. */
	void (*find_plt_entries)(const struct module_code *module, plt_entry_vec *entries);
	/*
	 * Calls and jumps straight through the GOT (-fno-plt) to the imports marked in `wanted`:
	 * one SITE_GOT for each import, and a redirect for each branch, which emit() may
	 * find displaced. May be NULL.
	 */
	void (*find_got_calls)(const struct module_code *module, const bool *wanted,
			       struct site_list *found);
	/* A SITE_HOOK_CALL for each call of one of the targets. */
	void (*find_hook_calls)(const struct module_code *module, const hook_target_vec *targets,
				struct site_list *found);
	/* A SITE_HOOK_CALL for each NOP that -mnop-mcount left. May be NULL. */
	void (*find_hook_nops)(const struct module_code *module, struct site_list *found);

	/* Both arguments outlive the result. The next five take it, plan_exits() last. */
	struct code_study *(*study)(const struct module_code *module,
				    const struct study_request *request);
	/* For each of the functions, which are by address, a SITE_PROLOGUE or a skipped_function.
	 */
	void (*plan_prologues)(struct code_study *study, const function_vec *functions,
			       struct site_list *found);
	/* The code that neither a symbol nor .eh_frame covers, as nameless functions. May be NULL.
	 */
	const elf_function_vec *(*unlisted_functions)(struct code_study *study);
	/* Appends them, by address. False if there may be others. It must take no data for code. */
	bool (*find_ways_out)(struct code_study *study, const struct elf_function *function,
			      way_out_vec *ways);
	/* Appends the addresses of code that the function takes, as an IFUNC's resolver does. */
	void (*find_taken_addresses)(struct code_study *study, const struct elf_function *function,
				     u64_vec *addresses);
	/*
	 * Finds room for each of list->exits, whose sites are all there and sorted by now. An exit
	 * may share its instruction with a site. Frees the study.
	 */
	void (*plan_exits)(struct code_study *study, struct site_list *list);

	/*
	 * Writes the thunks and the patches for a list whose exits are all planned. Gives each
	 * site's continuation as the guest will report it, less emitter->code_address; those must
	 * rise. The planner emits a module again for each place that its area gets, so the size of
	 * the code must not depend on addresses.
	 */
	void (*emit)(struct emitter *emitter, const struct site_list *list,
		     uint32_t *continuations);
};

/* NULL if there is no port for that ELF machine. */
const struct arch *arch_for_machine(uint16_t machine);
const struct arch *arch_of_host(void);
/* Happens by itself when first needed, but takes milliseconds that an idle thread can spare. */
void arch_load_decoder(void);
const char *skip_reason_text(enum skip_reason reason);

void site_list_skip(struct site_list *list, const struct elf_function *function,
		    enum skip_reason reason);
/* The redirects whose `site` is that address. */
const struct redirect *site_list_redirects(const struct site_list *list, uint64_t site,
					   size_t *count);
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

/* Likewise of the pointer to the wrapper with that index. */
static inline uint64_t emitter_wrapper(const struct emitter *emitter, uint32_t index)
{
	return emitter->data_address + offsetof(struct plan_data, wrappers) +
	       index * sizeof(uint64_t);
}

/* The address of the struct plan_first_state of the site with that index, in the area's data. */
uint64_t emitter_first_state(const struct emitter *emitter, size_t site);

/* Appends the origins and the unwind table. A port may do so early, or else emitter_finish() does.
 */
void emitter_append_tables(struct emitter *emitter);
/* Completes the code, and sorts the patches. */
void emitter_finish(struct emitter *emitter);
/* The code from the address `start` up to here does what the instruction at `original` did. */
void emitter_note_own_code(struct emitter *emitter, uint64_t start, uint64_t original);
/* A signal that comes here is to show `original` instead: see struct plan_origin. */
void emitter_note_origin(struct emitter *emitter, uint64_t original, bool is_overwritten);
/* One of the module's own branches leads to this address of a moved instruction. */
void emitter_note_target(struct emitter *emitter, uint64_t address);
void emitter_free(struct emitter *emitter);
void emit_bytes(struct emitter *emitter, const void *bytes, size_t size);
void emit_u32(struct emitter *emitter, uint32_t value);
/* Says where a thread at `original` is to go on, as an offset into the code. Call it by address. */
void emit_move(struct emitter *emitter, uint64_t original, size_t copy);
/* Overwrites `size` bytes of the module. */
void emit_patch(struct emitter *emitter, uint64_t address, const void *bytes, size_t size);
/*
 * For PLAN_FIRST: writes the struct plan_first_site of the site with that index, at a multiple
 * of 4. Once the function has run, the guest may store `size` bytes (0 to 8; 0 keeps
 * the jump) at `address` to take the jump out. They must fit one atomic store. The result lasts
 * until more is written.
 */
struct plan_first_site *emit_first_site(struct emitter *emitter, size_t site, uint64_t address,
					const void *bytes, size_t size);
