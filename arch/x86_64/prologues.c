/* Finds room for a jump at the start of functions that have no hook. */
#include "arch/x86_64/conventions.h"
#include "arch/x86_64/relocate.h"
#include "arch/x86_64/windows.h"
#include "utils/base/by_address.h"

#define XRAY_SLED_START "\xeb\x09\x66\x0f\x1f" /* a jump over a NOP */
#define XRAY_SLED_SIZE 11
#define FUNCTION_ALIGNMENT 16

struct candidate {
	const struct elf_function *function;
	struct site site;
	enum skip_reason reason; /* SKIP_NONE once it has a site */
	bool may_retry;
};

/* Whether a conditional branch of another function leads to it, as to a cold part. */
static bool is_branched_to(struct code_study *study, const struct elf_function *function)
{
	struct x86_instruction branch;

	for (size_t i = COUNT_BELOW(&study->crossings, function->address);
	     i < study->crossings.count && study->crossings.items[i].target == function->address;
	     i++) {
		if (x86_skim(&study->skimmer, study->crossings.items[i].address, &branch) &&
		    branch.flow != X86_FLOW_JUMP)
			return true;
	}
	return false;
}

/*
 * With no name to tell, the cold part of a function without a frame looks like a function. The
 * flags may be live if a conditional branch leads there, and the red zone if a jump does.
 */
static enum skip_reason check_unnamed(struct code_study *study, struct candidate *candidate)
{
	const struct elf_function *function = candidate->function;

	if (function->name[0] || (x86_function_of(study, function)->flags & X86_FUNCTION_IS_CALLED))
		return SKIP_NONE;
	candidate->site.detail[X86_DETAIL_FLAGS] |= X86_SITE_SPARES_RED_ZONE;
	if (!is_branched_to(study, function))
		return SKIP_NONE;
	/* clang makes conditional tail calls too, but cold parts are aligned only by chance. */
	candidate->site.detail[X86_DETAIL_FLAGS] |= X86_SITE_SPARES_FLAGS;
	return function->address % FUNCTION_ALIGNMENT ? SKIP_FRAGMENT : SKIP_NONE;
}

/* See X86_SITE_IS_AT_CALL. Only the frame may be made before, so the arguments are as they came. */
static bool try_first_call(struct code_study *study, struct site *site)
{
	struct x86_instruction instruction;
	int32_t depth = WORD;

	for (uint64_t at = site->address; at - site->address < JUMP_SIZE;
	     at = x86_end(&instruction)) {
		if ((*x86_marks(study, at) & (X86_STARTS | X86_IS_BRANCHED_TO | X86_IS_PINNED |
					      X86_IS_MOVED)) != X86_STARTS ||
		    !x86_decode(study->reader.decoder, at, &instruction))
			return false;
		if (x86_is_call(&instruction)) {
			if (!x86_can_move(&instruction) || instruction.size > GOT_BRANCH_SIZE ||
			    (instruction.flow != X86_FLOW_CALL && instruction.base != X86_BASE_RIP))
				return false;
			site->detail[X86_DETAIL_FLAGS] |= X86_SITE_IS_AT_CALL;
			site->detail[X86_DETAIL_CALL_OFFSET] = (uint32_t)(at - site->address);
			site->size = instruction.size;
			site->slot_offset = depth;
			return true;
		}
		if (instruction.stack_effect == X86_STACK_GROWS && instruction.stack_growth > 0)
			depth += instruction.stack_growth;
		else if (instruction.stack_effect != X86_STACK_SETS_FRAME)
			return false;
	}
	return false;
}

static void try_plain_jump(struct code_study *study, struct candidate *candidate,
			   struct site_list *found)
{
	const struct elf_function *function = candidate->function;
	const struct elf_file *file = study->module->file;
	bool has_endbr = function->size > ENDBR_SIZE && x86_is_endbr(file, function->address);
	struct site *site = &candidate->site;

	*site = (struct site){ .kind = SITE_PROLOGUE,
			       .address = function->address + (has_endbr ? ENDBR_SIZE : 0),
			       .function = function->address,
			       .function_size = function->size,
			       .slot_rule = SLOT_AT_OFFSET,
			       .slot_register = DWARF_RSP };
	candidate->reason = x86_check_entry(study, function) ?: check_unnamed(study, candidate);
	if (candidate->reason)
		return;
	unsigned inherited =
		x86_inherited_state(&study->skimmer, site->address,
				    x86_function_end(study, function), X86_INHERITS_ANY);

	/* The flags that its callers read may be those that it was called with. */
	if (x86_function_of(study, function)->flags & X86_FUNCTION_RETURNS_FLAGS)
		inherited = X86_INHERITS_ANY;
	if (inherited & X86_INHERITS_FLAGS)
		site->detail[X86_DETAIL_FLAGS] |= X86_SITE_SPARES_FLAGS;
	if (inherited & X86_INHERITS_RED_ZONE)
		site->detail[X86_DETAIL_FLAGS] |= X86_SITE_SPARES_RED_ZONE;
	if (function->size >= XRAY_SLED_SIZE + (site->address - function->address) &&
	    x86_code_is(file, site->address, XRAY_SLED_START, sizeof(XRAY_SLED_START) - 1)) {
		site->size = XRAY_SLED_SIZE;
		x86_cover_dropped(study, site->address, site->size);
		return;
	}
	candidate->reason =
		x86_open_entry(study, function, site->address, X86_WITH_PLAIN_JUMP, found);
	if (candidate->reason == SKIP_UNMOVABLE && try_first_call(study, site))
		candidate->reason = SKIP_NONE;
	candidate->may_retry = candidate->reason != SKIP_NONE;
}

static void retry(struct code_study *study, struct candidate *candidate, enum x86_effort effort,
		  struct site_list *found)
{
	if (!candidate->may_retry ||
	    (effort == X86_WITH_SLIDE &&
	     x86_site_has(&candidate->site, X86_SITE_SPARES_RED_ZONE)) ||
	    x86_open_entry(study, candidate->function, candidate->site.address, effort, found))
		return;
	candidate->reason = SKIP_NONE;
	candidate->may_retry = false;
}

void x86_plan_prologues(struct code_study *study, const function_vec *functions,
			struct site_list *found)
{
	size_t count = functions->count;
	AUTO_FREE struct candidate *candidates = NEW_ARRAY(struct candidate, count);

	for (size_t i = 0; i < count; i++) {
		candidates[i].function = functions->items[i];
		try_plain_jump(study, &candidates[i], found);
	}
	for (size_t i = 0; i < count; i++)
		retry(study, &candidates[i], X86_WITH_ISLANDS, found);
	for (size_t i = count; i-- > 0;)
		retry(study, &candidates[i], X86_WITH_SLIDE, found);
	for (size_t i = 0; i < count; i++) {
		if (candidates[i].reason)
			site_list_skip(found, candidates[i].function, candidates[i].reason);
		else
			VEC_PUSH(&found->sites, candidates[i].site);
	}
}
