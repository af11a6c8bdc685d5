/*
 * Finds room for the jumps at exits and probes. Only a two-byte Thumb instruction has too little.
 * It takes in the padding after it, or else the instruction before. Where it follows a call or is a
 * branch target, a short branch leads to an island: a jump in bytes that were freed by moving other
 * code.
 */
#include "arch/arm/sites.h"

#include "arch/arm/study.h"
#include "utils/base/by_address.h"

#define ISLAND_REACH 2040
/* Code in a loop this short is not slowed down to make room. */
#define TIGHT_LOOP 256

/* Code that moves to a thunk. */
struct patch {
	struct window window;
	struct site *site; /* if it is a function's entry */
	uint32_t used; /* by its jump, and then by islands */
	bool can_grow;
};

/* Equal returns can share one, since an exit's event does not say where it was. */
struct island {
	uint64_t address;
	uint32_t bits;
	uint8_t entry_point;
};

struct placer {
	struct code_study *study;
	const struct site_list *list;
	VEC(struct patch) patches;
	struct map patch_at; /* halfword -> index */
	VEC(struct island) islands;
};

static bool decode(const struct placer *placer, uint64_t address, uint8_t it_state,
		   struct arm_instruction *out)
{
	unsigned marks = *arm_marks(placer->study, address);

	if (!(marks & MARK_START) ||
	    !arm_decode(placer->study->module->file, address, marks & MARK_THUMB, it_state, out))
		return false;
	if (marks & MARK_HOOK_CALL)
		out->kind = ARM_PLAIN;
	return true;
}

static struct patch *patch_at(const struct placer *placer, uint64_t address)
{
	const uint64_t *index = map_find(&placer->patch_at, address);

	return index ? &placer->patches.items[*index] : NULL;
}

static uint64_t end_of(const struct patch *patch)
{
	return patch->window.address + patch->window.size;
}

/* Adds the patch, or replaces the one that it has grown from. */
static void keep(struct placer *placer, struct patch patch)
{
	const struct patch *old = patch_at(placer, patch.window.address);
	size_t index = old ? (size_t)(old - placer->patches.items) : placer->patches.count;

	VEC_RESIZE(&placer->patches, MAX(placer->patches.count, index + 1));
	placer->patches.items[index] = patch;
	for (uint32_t offset = 0; offset < MAX(patch.window.size, patch.used); offset += 2)
		*map_at(&placer->patch_at, patch.window.address + offset) = index;
}

/* The patch that holds the instruction, or else an empty one that starts there. */
static struct patch patch_from(const struct placer *placer, uint64_t address)
{
	const struct patch *patch = patch_at(placer, address);
	unsigned marks = *arm_marks(placer->study, address);
	uint32_t detail = (marks & MARK_THUMB ? WINDOW_IS_THUMB : 0) |
			  (marks & MARK_ENTRY ? WINDOW_IS_AT_ENTRY : 0);

	return patch ? *patch :
		       (struct patch){ .window = { .address = address, .detail = detail },
				       .used = ARM_JUMP_SIZE,
				       .can_grow = true };
}

/* A fault is to strike at its own address, where a handler, a landing pad or a debugger expects it.
 */
static bool may_fault(const struct arm_instruction *instruction)
{
	uint32_t bits = instruction->bits, group = bits >> 25;

	if (instruction->size == 2)
		return (bits >= 0x5000 && bits < 0x9000) || bits >> 12 == 0xc;
	return (group == 0x74 || group == 0x76 || group == 0x7c) && arm_field(bits, 16) != ARM_SP &&
	       arm_field(bits, 16) != ARM_PC;
}

/* A thread may be inside a call when it is attached to, and even a dropped call then returns. */
static bool can_be_followed(const struct placer *placer, const struct arm_instruction *last)
{
	return !arm_ends_flow(last) && !arm_is_call(last) &&
	       !(*arm_marks(placer->study, last->address) & MARK_HOOK_CALL);
}

/* Takes in whole instructions and IT blocks up to `end`, if none is of a kind past `last_kind`. */
static bool grow(const struct placer *placer, struct patch *patch, uint64_t end,
		 enum arm_kind last_kind)
{
	struct arm_instruction next = { 0 };

	while (end_of(patch) < end || next.next_it_state) {
		uint64_t at = end_of(patch);

		if (!patch->can_grow || patch_at(placer, at) ||
		    (patch->window.size && arm_is_arrived_at(placer->study, at)) ||
		    !decode(placer, at, next.next_it_state, &next) || next.kind > last_kind ||
		    next.kind == ARM_SYSTEM_CALL || arm_is_call(&next) || !arm_can_move(&next) ||
		    (arm_marks_within(placer->study, at, arm_end(&next)) &
		     (MARK_DATA | MARK_DOUBTFUL | MARK_SEQUENCE)) ||
		    may_fault(&next))
			return false;
		patch->window.size += next.size;
		patch->can_grow = can_be_followed(placer, &next);
	}
	return true;
}

/* Of the instruction that holds the halfword, or of its IT block. */
static uint64_t block_start(const struct placer *placer, uint64_t address)
{
	while (*arm_marks(placer->study, address) & (MARK_INSIDE | MARK_IN_IT_BLOCK))
		address -= 2;
	return address;
}

/* The last instruction of an IT block may be a branch, so an exit there can be patched alone. */
static void place_alone(struct placer *placer, const struct arm_instruction *exit, uint64_t island)
{
	keep(placer,
	     (struct patch){ .window = { exit->address, island, exit->size, exit->is_thumb },
			     .used = island ? exit->size : ARM_JUMP_SIZE });
}

static bool has_padding(const struct placer *placer, const struct arm_instruction *exit)
{
	uint64_t next = arm_end(exit);

	return arm_ends_flow(exit) &&
	       !(*arm_marks(placer->study, exit->address) & MARK_IN_IT_BLOCK) && next % 4 &&
	       arm_is_padding(placer->study, next) && !arm_is_arrived_at(placer->study, next);
}

static void place_window(struct placer *placer, const struct arm_instruction *exit)
{
	if (exit->size == ARM_JUMP_SIZE || has_padding(placer, exit)) {
		place_alone(placer, exit, 0);
		return;
	}
	struct patch patch = patch_from(placer, block_start(placer, exit->address - 2));

	if (grow(placer, &patch, arm_end(exit), ARM_INDIRECT_JUMP))
		keep(placer, patch);
}

static bool is_in_reach(const struct arm_instruction *exit, uint64_t island)
{
	return island - arm_pc(exit) + ISLAND_REACH <= 2 * ISLAND_REACH;
}

/* Frees four bytes by moving the code at `address`, and gives their address or 0. */
static uint64_t make_room(struct placer *placer, const struct arm_instruction *exit,
			  uint64_t address)
{
	struct patch patch = patch_from(placer, address);
	uint64_t island = patch.window.address + patch.used;

	if (!(patch.window.detail & WINDOW_IS_THUMB) || !is_in_reach(exit, island) ||
	    !grow(placer, &patch, island + ARM_JUMP_SIZE, ARM_IF_THEN))
		return 0;
	patch.used += ARM_JUMP_SIZE;
	keep(placer, patch);
	return island;
}

static bool is_in_tight_loop(const struct placer *placer, uint64_t address)
{
	const struct incoming_branch *incoming_branches = placer->study->incoming_branches.items;

	for (size_t i = COUNT_UP_TO(&placer->study->incoming_branches, address);
	     i-- > 0 && address - incoming_branches[i].target < TIGHT_LOOP;) {
		if (!incoming_branches[i].is_call &&
		    incoming_branches[i].source - address < TIGHT_LOOP)
			return true;
	}
	return false;
}

/* A function's first instructions run once a call, and may have to move anyway. */
static uint64_t make_room_within(struct placer *placer, const struct arm_instruction *exit,
				 const struct elf_function *function, bool avoids_loops)
{
	uint64_t island = make_room(placer, exit, function->address);

	for (uint64_t distance = 2; !island && distance < MIN(ISLAND_REACH, function->size);
	     distance += 2) {
		const uint64_t places[] = { exit->address - distance, exit->address + distance };

		for (size_t i = 0; !island && i < COUNT_OF(places); i++) {
			if (places[i] - function->address < function->size &&
			    (*arm_marks(placer->study, places[i]) &
			     (MARK_START | MARK_IN_IT_BLOCK)) == MARK_START &&
			    !(avoids_loops && is_in_tight_loop(placer, places[i])))
				island = make_room(placer, exit, places[i]);
		}
	}
	return island;
}

/* Whether it starts as compiled code does, and no reason is known to leave it alone. */
static bool can_lend(const struct placer *placer, uint64_t function)
{
	const struct skipped_function *skipped = LAST_UP_TO(&placer->list->skipped, function);
	struct arm_instruction first;

	return !(skipped && skipped->address == function) && decode(placer, function, 0, &first) &&
	       arm_stack_change(&first).kind == STACK_PUSH;
}

/* From the start of the nearest function that has it to spare. */
static uint64_t borrow_room(struct placer *placer, const struct arm_instruction *exit,
			    bool from_hooked)
{
	for (uint64_t distance = 2; distance < ISLAND_REACH; distance += 2) {
		const uint64_t places[] = { exit->address - distance, exit->address + distance };

		for (size_t i = 0; i < COUNT_OF(places); i++) {
			if (!(*arm_marks(placer->study, places[i]) & MARK_ENTRY) ||
			    !(from_hooked ? !!patch_at(placer, places[i]) :
					    can_lend(placer, places[i])))
				continue;

			uint64_t island = make_room(placer, exit, places[i]);

			if (island)
				return island;
		}
	}
	return 0;
}

/* One that lies in `function`, unless that is NULL. */
static uint64_t find_shared_island(const struct placer *placer, const struct arm_instruction *exit,
				   uint8_t entry_point, const struct elf_function *function)
{
	/* They were made for exits in rising order, and each lies within reach of its own. */
	for (size_t i = placer->islands.count; i-- > 0;) {
		const struct island *island = &placer->islands.items[i];

		if (island->address + 4ULL * ISLAND_REACH < exit->address)
			break;
		if (island->bits == exit->bits && island->entry_point == entry_point &&
		    is_in_reach(exit, island->address) &&
		    (!function || island->address - function->address < function->size))
			return island->address;
	}
	return 0;
}

/* In the exit's own function if possible, whose unwind entry is the right one for the island. */
static void place_island(struct placer *placer, const struct arm_instruction *exit,
			 uint8_t entry_point)
{
	const struct elf_function *function = arm_function_at(placer->study, exit->address);
	uint64_t island = find_shared_island(placer, exit, entry_point, function);

	island = island ?: make_room_within(placer, exit, function, true);
	island = island ?: find_shared_island(placer, exit, entry_point, NULL);
	island = island ?: borrow_room(placer, exit, true);
	island = island ?: borrow_room(placer, exit, false);
	island = island ?: make_room_within(placer, exit, function, false);
	/* A probe may itself have moved to make the room. */
	if (!island || patch_at(placer, exit->address))
		return;
	place_alone(placer, exit, island);
	if (exit->kind == ARM_RETURN)
		VEC_PUSH(&placer->islands, { island, exit->bits, entry_point });
}

static void place_probe(struct placer *placer, uint64_t address)
{
	uint64_t start = block_start(placer, address);
	struct patch patch = patch_from(placer, start);
	struct arm_instruction alone;

	if (patch_at(placer, address) || !decode(placer, address, 0, &alone))
		return;
	if (grow(placer, &patch, start + ARM_JUMP_SIZE, ARM_INDIRECT_JUMP))
		keep(placer, patch);
	else if (start == address)
		place_window(placer, &alone);
	if (start == address && !patch_at(placer, address))
		place_island(placer, &alone, PLAN_PROBE);
}

static void drop_unplaced_probes(const struct placer *placer, struct site_list *list)
{
	size_t kept = 0;

	VEC_FOR_EACH (site, &list->sites) {
		if (site->kind != SITE_PROBE || patch_at(placer, site->address))
			list->sites.items[kept++] = *site;
	}
	list->sites.count = kept;
}

static void start_from_sites(struct placer *placer, struct site_list *list)
{
	VEC_FOR_EACH (site, &list->unhooked)
		*arm_marks(placer->study, site->address) |= MARK_HOOK_CALL;
	VEC_FOR_EACH (site, &list->sites) {
		struct patch patch = { .window = { site->function, 0,
						   site->detail[ARM_DETAIL_MOVED_SIZE],
						   site->is_thumb },
				       .site = site,
				       .used = ARM_JUMP_SIZE };
		struct arm_instruction last = { 0 };

		if (site_is_library_call(site) || site->kind == SITE_PROBE)
			continue;
		if (site->kind == SITE_HOOK_CALL)
			*arm_marks(placer->study, site->address) |= MARK_HOOK_CALL;
		for (uint64_t at = site->function;
		     at < end_of(&patch) && decode(placer, at, last.next_it_state, &last);)
			at = arm_end(&last);
		patch.can_grow = arm_end(&last) == end_of(&patch) && can_be_followed(placer, &last);
		keep(placer, patch);
	}
}

static bool needs_room(const struct placer *placer, const struct exit_site *exit,
		       struct arm_instruction *instruction)
{
	return decode(placer, exit->address, 0, instruction) && arm_can_hook_exit(instruction) &&
	       !patch_at(placer, exit->address) &&
	       !(arm_marks_within(placer->study, exit->address, arm_end(instruction)) &
		 MARK_SEQUENCE);
}

void arm_plan_exits(struct code_study *study, struct site_list *list)
{
	struct placer placer = { .study = study, .list = list };
	struct arm_instruction instruction;

	start_from_sites(&placer, list);
	VEC_FOR_EACH (site, &list->sites) {
		if (site->kind == SITE_PROBE)
			place_probe(&placer, site->address);
	}
	VEC_FOR_EACH (exit, &list->exits) {
		if (needs_room(&placer, exit, &instruction))
			place_window(&placer, &instruction);
	}
	VEC_FOR_EACH (exit, &list->exits) {
		if (needs_room(&placer, exit, &instruction))
			place_island(&placer, &instruction, exit->entry_point);
		exit->is_planned = patch_at(&placer, exit->address) &&
				   decode(&placer, exit->address, 0, &instruction) &&
				   arm_can_hook_exit(&instruction);
	}
	VEC_FOR_EACH (patch, &placer.patches) {
		if (patch->site)
			patch->site->detail[ARM_DETAIL_MOVED_SIZE] = patch->window.size;
		else
			VEC_PUSH(&list->windows, patch->window);
	}
	drop_unplaced_probes(&placer, list);
	VEC_FREE(&placer.patches);
	VEC_FREE(&placer.islands);
	map_free(&placer.patch_at);
	arm_study_free(study);
}
