#include "arch/x86_64/windows.h"

#include "arch/x86_64/conventions.h"
#include "arch/x86_64/relocate.h"
#include "utils/base/by_address.h"

#define SHORT_REACH 128
#define LONGEST_PROLOGUE 16
#define MAX_SLIDE_CHAIN 16
/* How many instructions a window may take in before and after the one that it is for. */
#define STEPS_BACK 24
#define STEPS_ON_FROM_ENTRY 24
#define STEPS_ON_FROM_EXIT 4
/* A failed attempt changes no marks further than this from its span, which keeps within the rest.
 */
#define LONGEST_SPAN 256
#define UNDO_MARGIN 1024

struct span {
	uint64_t start;
	uint64_t end;
};

enum incoming { NO_BRANCHES, LONG_BRANCHES, ANY_BRANCHES };

struct attempt {
	uint8_t springboard_size; /* 0 if every way in is redirected */
	uint8_t incoming;
};

struct placer {
	struct code_study *study;
	const struct elf_function *function;
	struct site_list *list;
	uint64_t entry; /* where a loop must not lead to, since a hook will be there; or 0 */
	enum skip_reason reason; /* why the smallest window would not do */
};

static uint8_t marks_at(const struct code_study *study, uint64_t address)
{
	return *x86_marks(study, address);
}

static bool is_system_call(const struct x86_instruction *instruction)
{
	return x86_is_system_call(instruction) ||
	       (instruction->size == 2 && instruction->bytes[0] == 0xcd);
}

/* Handlers go by where a trap or a system call lies. At an entry nothing else would do. */
static bool may_move(const struct placer *placer, const struct x86_instruction *instruction)
{
	bool traps = is_system_call(instruction) || instruction->bytes[0] == OPCODE_TRAP ||
		     (instruction->flow == X86_FLOW_STOP && !x86_is_return(instruction));

	if (marks_at(placer->study, instruction->address) & X86_IS_MOVED)
		return true;
	return !x86_is_call(instruction) && x86_can_move(instruction) &&
	       (!traps || placer->entry) &&
	       !(instruction->size == ENDBR_SIZE && !memcmp(instruction->bytes, ENDBR, ENDBR_SIZE));
}

/* These two take in one more instruction. */
static bool step_on(struct placer *placer, uint64_t *end)
{
	struct x86_instruction instruction;

	if (*end >= x86_function_end(placer->study, placer->function))
		placer->reason = SKIP_TOO_SMALL;
	else if (!(marks_at(placer->study, *end) & X86_STARTS) ||
		 !x86_skim(&placer->study->skimmer, *end, &instruction))
		placer->reason = marks_at(placer->study, *end) & X86_IS_SPARE ? SKIP_TOO_SMALL :
										SKIP_UNDECODABLE;
	else if (!may_move(placer, &instruction))
		placer->reason = SKIP_UNMOVABLE;
	else
		return (*end = x86_end(&instruction)) != 0;
	return false;
}

static bool step_back(struct placer *placer, uint64_t *start)
{
	struct x86_instruction instruction;

	if (*start <= placer->function->address ||
	    !x86_instruction_before(placer->study, *start, &instruction) ||
	    !may_move(placer, &instruction))
		return false;
	*start = instruction.address;
	return true;
}

static bool is_inside_window(const struct code_study *study, uint64_t address)
{
	return (marks_at(study, address) & (X86_IS_MOVED | X86_OPENS_WINDOW)) == X86_IS_MOVED;
}

static struct span with_windows_met(const struct code_study *study, struct span span)
{
	while (is_inside_window(study, span.start))
		span.start--;
	while (is_inside_window(study, span.end))
		span.end++;
	return span;
}

static bool opens_window(const struct code_study *study, uint64_t address)
{
	return marks_at(study, address) & X86_OPENS_WINDOW;
}

static bool has_room_for_springboard(const struct code_study *study, struct span span,
				     size_t springboard_size)
{
	if (opens_window(study, span.start) && !(marks_at(study, span.start) & X86_IS_SPARE))
		return true;
	for (uint64_t at = span.start; at < span.start + springboard_size; at++) {
		uint8_t marks = marks_at(study, at);

		if (at < span.end ? marks & X86_HOLDS_ISLAND : !(marks & X86_IS_SPARE))
			return false;
	}
	return true;
}

/*
 * In an opaque function, only the prologue and the epilogues are taken for no jump's target. One
 * that computes with labels may have them anywhere, and only its entry's springboard is worth the
 * risk.
 */
static bool may_be_unseen_target(struct placer *placer, uint64_t address)
{
	unsigned flags = x86_function_of(placer->study, placer->function)->flags;
	struct x86_instruction before;

	if (!(flags & X86_FUNCTION_IS_OPAQUE))
		return false;
	if (!x86_instruction_before(placer->study, address, &before) || x86_ends_flow(&before))
		return true;
	if (x86_releases_stack(&before))
		return false;
	if (flags & X86_FUNCTION_TAKES_LABEL)
		return before.flow != X86_FLOW_NEXT || address - placer->entry >= JUMP_SIZE;
	return address - placer->function->address >= LONGEST_PROLOGUE;
}

static const x86_branch_vec *own_branches(struct code_study *study,
					  const struct elf_function *function)
{
	uint64_t start = function->address, end = x86_function_end(study, function);
	struct x86_instruction instruction;

	if (study->listed == function)
		return &study->branches;
	study->listed = function;
	study->branches.count = 0;
	for (uint64_t at = start; at < end && x86_skim(&study->skimmer, at, &instruction);
	     at = x86_end(&instruction)) {
		if (x86_is_direct_branch(&instruction) && !x86_is_call(&instruction) &&
		    x86_target(&instruction) - start < end - start)
			VEC_PUSH(&study->branches, { x86_target(&instruction), at });
	}
	SORT_BY_ADDRESS(&study->branches);
	return &study->branches;
}

static void append_branches_to(const x86_branch_vec *all, uint64_t target, x86_branch_vec *out)
{
	for (size_t i = COUNT_BELOW(all, target); i < all->count && all->items[i].target == target;
	     i++)
		VEC_PUSH(out, all->items[i]);
}

/* Lists the branches that would have to lead to the copy. False if some incoming branch cannot. */
static bool find_incoming(struct placer *placer, struct span span, struct attempt attempt,
			  x86_branch_vec *incoming)
{
	struct code_study *study = placer->study;

	for (uint64_t at = span.start; at < span.end; at++) {
		uint8_t marks = marks_at(study, at);
		bool keeps_springboard = at == span.start && attempt.springboard_size;

		if ((keeps_springboard && at != placer->entry) || is_inside_window(study, at))
			continue;
		placer->reason = SKIP_INDIRECT_TARGET;
		if ((marks & X86_IS_PINNED) || (!keeps_springboard && (marks & X86_IS_ENTRY)) ||
		    (!keeps_springboard && (marks & X86_STARTS) &&
		     may_be_unseen_target(placer, at)))
			return false;
		if (!(marks & X86_IS_BRANCHED_TO))
			continue;
		placer->reason = SKIP_BRANCH_TARGET;
		if (attempt.incoming == NO_BRANCHES || !(marks & X86_STARTS))
			return false;
		append_branches_to(own_branches(study, placer->function), at, incoming);
		if (!keeps_springboard)
			append_branches_to(&study->crossings, at, incoming);
	}
	return true;
}

static void mark_window(struct code_study *study, struct span span, size_t springboard_size)
{
	bool has_springboard =
		opens_window(study, span.start) && !(marks_at(study, span.start) & X86_IS_SPARE);

	for (uint64_t at = span.start;
	     at < MAX(span.end, span.start + (has_springboard ? 0 : springboard_size)); at++) {
		uint8_t *marks = x86_marks(study, at);
		bool is_kept =
			has_springboard && (*marks & X86_IS_MOVED) && at < span.start + JUMP_SIZE;

		if (at < span.end && !is_kept)
			*marks = (*marks & ~X86_OPENS_WINDOW) | X86_IS_MOVED |
				 (*marks & X86_HOLDS_ISLAND ? 0 : X86_IS_SPARE);
		if (at > span.start)
			*marks &=
				(uint8_t)~X86_OPENS_WINDOW | (at < span.end ? 0 : X86_OPENS_WINDOW);
		if (!has_springboard && at < span.start + springboard_size)
			*marks &= (uint8_t)~X86_IS_SPARE;
	}
	*x86_marks(study, span.start) |= X86_OPENS_WINDOW;
}

static bool try_window(struct placer *placer, struct span span, struct attempt attempt);

static const struct attempt plain_jump = { JUMP_SIZE, NO_BRANCHES };

/* The last five of a run, since the first may yet serve the springboard before them. */
static uint64_t take_spare_bytes(struct code_study *study, uint64_t jump_end)
{
	size_t run = 0;

	for (uint64_t at = jump_end + SHORT_REACH + JUMP_SIZE - 2;
	     at + SHORT_REACH >= jump_end && at; at--) {
		run = marks_at(study, at) & X86_IS_SPARE ? run + 1 : 0;
		/* An island's unwind rules would hide those of a moved instruction that starts
		 * there.
		 */
		if (run < JUMP_SIZE || !(~marks_at(study, at) & (X86_STARTS | X86_IS_MOVED)))
			continue;
		for (uint8_t *marks = x86_marks(study, at);
		     marks < x86_marks(study, at) + JUMP_SIZE; marks++)
			*marks = (*marks & ~X86_IS_SPARE) | X86_HOLDS_ISLAND;
		return at;
	}
	return 0;
}

/* Moves code from `start` on that needs no hook, so that five more bytes are spare. */
static bool make_spare_bytes(struct placer *asking, uint64_t start, uint64_t jump_end)
{
	struct code_study *study = asking->study;
	struct placer placer = { study, elf_symbols_at(study->module->symbols, start), asking->list,
				 0, 0 };
	struct span span =
		with_windows_met(study, (struct span){ start, start + opens_window(study, start) });
	uint64_t wanted = MAX(span.end, start + JUMP_SIZE);

	if (!placer.function ||
	    !(x86_function_of(study, placer.function)->flags & X86_FUNCTION_MAY_CHANGE))
		return false;
	while (wanted > start + JUMP_SIZE && (marks_at(study, wanted - 1) & X86_IS_SPARE))
		wanted--;
	if (wanted - jump_end + SHORT_REACH >= 2 * SHORT_REACH)
		return false;
	while (span.end < wanted + JUMP_SIZE) {
		if (!step_on(&placer, &span.end))
			return false;
	}
	return try_window(&placer, span, plain_jump);
}

/* Five bytes that a short jump ending at `jump_end` can reach, or 0. */
static uint64_t take_island(struct placer *placer, uint64_t jump_end)
{
	struct code_study *study = placer->study;
	uint64_t island = take_spare_bytes(study, jump_end);

	/* A longer window costs nothing when it runs, and a new one two jumps. */
	for (int is_new = 0; is_new < 2; is_new++) {
		for (uint64_t at = jump_end - SHORT_REACH - JUMP_SIZE;
		     !island && at != jump_end + SHORT_REACH; at++) {
			uint8_t marks = marks_at(study, at) & (X86_STARTS | X86_IS_MOVED |
							       X86_OPENS_WINDOW | X86_IS_SPARE);

			if (marks == (is_new ? X86_STARTS :
					       X86_STARTS | X86_IS_MOVED | X86_OPENS_WINDOW) &&
			    make_spare_bytes(placer, at, jump_end))
				island = take_spare_bytes(study, jump_end);
		}
	}
	return island;
}

static bool cover_plainly(struct placer *placer, uint64_t address);

/* A branch that is moved itself needs nothing more. */
static bool redirect(struct placer *placer, const struct x86_branch *incoming,
		     enum incoming allowed)
{
	struct code_study *study = placer->study;
	const struct elf_function *owner =
		elf_symbols_at(study->module->symbols, incoming->address);
	struct placer other = { study, owner, placer->list, 0, 0 };
	struct x86_instruction branch;
	uint64_t island = 0;

	if (marks_at(study, incoming->address) & X86_IS_MOVED)
		return true;
	if (owner)
		x86_analyse(study, owner);
	if (!owner || !(marks_at(study, incoming->address) & X86_STARTS) ||
	    !x86_skim(&study->skimmer, incoming->address, &branch) || !x86_can_move(&branch))
		return false;
	if (x86_is_short_branch(&branch)) {
		if (allowed != ANY_BRANCHES)
			return false;
		if ((x86_function_of(study, owner)->flags & X86_FUNCTION_MAY_CHANGE) &&
		    cover_plainly(&other, branch.address))
			return true;
		island = take_island(placer, x86_end(&branch));
		if (!island)
			return false;
	}
	VEC_PUSH(&placer->list->redirects, { incoming->target, incoming->address, island });
	return true;
}

static bool link_window(struct placer *placer, struct span span, struct attempt attempt,
			const x86_branch_vec *incoming)
{
	struct code_study *study = placer->study;
	bool has_springboard =
		opens_window(study, span.start) && !(marks_at(study, span.start) & X86_IS_SPARE);
	struct window springboard = { span.start, .detail = attempt.springboard_size ?
								    0 :
								    X86_WINDOW_HAS_NO_SPRINGBOARD };

	mark_window(study, span, attempt.springboard_size);
	if (!has_springboard && attempt.springboard_size == SHORT_JUMP_SIZE) {
		springboard.island = take_island(placer, span.start + SHORT_JUMP_SIZE);
		if (!springboard.island)
			return false;
	}
	if (!has_springboard)
		VEC_PUSH(&study->springboards, springboard);
	VEC_FOR_EACH (branch, incoming) {
		if (!redirect(placer, branch, attempt.incoming))
			return false;
	}
	return true;
}

static bool runs_on_into(struct code_study *study, uint64_t address)
{
	struct x86_instruction before;

	return !(marks_at(study, address - 1) & (X86_IS_SPARE | X86_HOLDS_ISLAND)) ||
			       (marks_at(study, address - 1) & X86_IS_MOVED) ?
		       !x86_instruction_before(study, address, &before) || !x86_ends_flow(&before) :
		       false;
}

static bool try_window(struct placer *placer, struct span span, struct attempt attempt)
{
	struct code_study *study = placer->study;
	AUTO_VEC x86_branch_vec incoming = { 0 };

	span = with_windows_met(study, span);
	if (span.end - span.start > LONGEST_SPAN ||
	    !has_room_for_springboard(study, span, attempt.springboard_size) ||
	    (!attempt.springboard_size &&
	     (opens_window(study, span.start) || runs_on_into(study, span.start))) ||
	    !find_incoming(placer, span, attempt, &incoming))
		return false;
	if (attempt.springboard_size != SHORT_JUMP_SIZE && !incoming.count)
		return link_window(placer, span, attempt, &incoming);

	uint8_t saved[LONGEST_SPAN + 2 * UNDO_MARGIN],
		*marks = x86_marks(study, span.start - UNDO_MARGIN);
	size_t springboard_count = study->springboards.count,
	       redirect_count = placer->list->redirects.count;

	memcpy(saved, marks, sizeof(saved));
	if (link_window(placer, span, attempt, &incoming))
		return true;
	memcpy(marks, saved, sizeof(saved));
	study->springboards.count = springboard_count;
	placer->list->redirects.count = redirect_count;
	return false;
}

/* Tries the windows that hold the instruction, the smaller first. */
static bool search(struct placer *placer, uint64_t address, struct attempt attempt)
{
	uint64_t start = address, first_end = address;
	int steps_back = placer->entry			 ? 0 :
			 attempt.incoming == NO_BRANCHES ? JUMP_SIZE :
							   STEPS_BACK;
	int steps_on = placer->entry ? STEPS_ON_FROM_ENTRY : STEPS_ON_FROM_EXIT;

	if (!step_on(placer, &first_end))
		return false;
	/* What follows a return is another block, which is worth moving only if nothing else will
	 * do. */
	for (int on = 0; on <= steps_on; on++) {
		start = address;
		for (int back = 0; back <= steps_back; back++) {
			if (try_window(placer, (struct span){ start, first_end }, attempt))
				return true;
			if (!step_back(placer, &start))
				break;
		}
		bool is_long_enough = first_end - address >= attempt.springboard_size;

		if ((is_long_enough && attempt.incoming == NO_BRANCHES) ||
		    !step_on(placer, &first_end))
			break;
	}
	return false;
}

static bool cover_plainly(struct placer *placer, uint64_t address)
{
	return search(placer, address, plain_jump);
}

enum skip_reason x86_check_entry(struct code_study *study, const struct elf_function *function)
{
	const struct module_code *module = study->module;
	const struct elf_frame *frame = elf_frames_at(module->frames, function->address);
	struct elf_frame_row row = { .cfa_rule = CFA_REGISTER,
				     .cfa_register = DWARF_RSP,
				     .cfa_offset = WORD,
				     .return_rule = RETURN_SAVED };

	if (!x86_is_studied(study, function->address) ||
	    !elf_file_code(module->file, function->address, function->size))
		return SKIP_DATA;
	if (frame)
		row = elf_frame_row_of(module->frames, frame, function->address);
	if ((frame && frame->is_signal_frame) || row.return_rule != RETURN_SAVED)
		return SKIP_NOT_CALLED;
	if (row.cfa_rule != CFA_REGISTER || row.cfa_register != DWARF_RSP || row.cfa_offset != WORD)
		return function->name[0] ? SKIP_NOT_CALLED : SKIP_FRAGMENT;
	return SKIP_NONE;
}

/* The springboard of the function that a slide would run into, which it gets if it has none; or 0.
 */
static uint64_t find_catcher(struct placer *placer, uint64_t entry)
{
	struct code_study *study = placer->study;
	const struct elf_function *next = elf_symbols_at(study->module->symbols, entry);
	uint64_t springboard = entry + (x86_is_endbr(study->module->file, entry) ? ENDBR_SIZE : 0);
	struct placer catcher = { study, next, placer->list, springboard, 0 };

	/* The check for a slide uses the red zone and the flags, which a cold part may need. */
	if (!next || x86_check_entry(study, next) || elf_name_is_fragment(next->name) ||
	    x86_inherited_state(&study->skimmer, springboard, x86_function_end(study, next),
				X86_INHERITS_ANY) ||
	    !(x86_function_of(study, next)->flags & X86_FUNCTION_MAY_CHANGE) ||
	    (!next->name[0] && !(x86_function_of(study, next)->flags & X86_FUNCTION_IS_CALLED)))
		return 0;
	return opens_window(study, springboard) || cover_plainly(&catcher, springboard) ?
		       springboard :
		       0;
}

static bool try_slide(struct placer *placer, uint64_t address)
{
	struct code_study *study = placer->study;
	struct span span = { address, address };
	AUTO_VEC x86_branch_vec incoming = { 0 };
	size_t chain = 0;

	while (span.end - address < JUMP_SIZE && step_on(placer, &span.end))
		;
	uint64_t entry = span.end;

	while (entry - address < JUMP_SIZE && (marks_at(study, entry) & X86_IS_SPARE))
		entry++;
	if (span.end == address || entry - address >= JUMP_SIZE ||
	    !(marks_at(study, entry) & X86_IS_ENTRY) || opens_window(study, span.end - 1) ||
	    !has_room_for_springboard(study, span, entry - address) ||
	    !find_incoming(placer, span, (struct attempt){ 1, NO_BRANCHES }, &incoming))
		return false;
	uint64_t catcher = find_catcher(placer, entry);

	for (size_t i = study->springboards.count;
	     i-- > 0 && study->springboards.items[i].detail & X86_WINDOW_SLIDES &&
	     study->springboards.items[i].address - address < MAX_SLIDE_CHAIN * JUMP_SIZE;)
		chain++;
	if (!catcher || chain >= MAX_SLIDE_CHAIN)
		return false;
	mark_window(study, span, entry - address);
	VEC_PUSH(&study->springboards,
		 { address, .detail = X86_WINDOW_SLIDES | (uint32_t)(entry - address)
								  << X86_WINDOW_SLIDE_SHIFT });
	return true;
}

static bool place(struct placer *placer, uint64_t address, enum x86_effort effort)
{
	static const struct attempt attempts[] = {
		{ JUMP_SIZE, LONG_BRANCHES }, { SHORT_JUMP_SIZE, NO_BRANCHES },
		{ JUMP_SIZE, ANY_BRANCHES },  { SHORT_JUMP_SIZE, ANY_BRANCHES },
		{ 0, ANY_BRANCHES },
	};

	if (effort == X86_WITH_PLAIN_JUMP)
		return cover_plainly(placer, address);
	if (effort == X86_WITH_SLIDE)
		return try_slide(placer, address);
	for (size_t i = 0; i < COUNT_OF(attempts) - (placer->entry != 0); i++) {
		if (search(placer, address, attempts[i]))
			return true;
	}
	return false;
}

enum skip_reason x86_open_entry(struct code_study *study, const struct elf_function *function,
				uint64_t address, enum x86_effort effort, struct site_list *list)
{
	struct placer placer = { study, function, list, address, SKIP_TOO_SMALL };

	x86_analyse(study, function);
	x86_function_of(study, function)->flags |= X86_FUNCTION_MAY_CHANGE;
	return place(&placer, address, effort) ? SKIP_NONE : placer.reason;
}

bool x86_cover(struct code_study *study, const struct elf_function *function, uint64_t address,
	       enum x86_effort effort, struct site_list *list)
{
	struct placer placer = { study, function, list, 0, SKIP_NONE };

	return (marks_at(study, address) & X86_IS_MOVED) || place(&placer, address, effort);
}

bool x86_plan_probe(struct code_study *study, const struct elf_function *function,
		    struct site *site, struct site_list *found)
{
	site->slot_rule = SLOT_AT_OFFSET;
	site->slot_register = DWARF_RSP;
	site->detail[X86_DETAIL_FLAGS] = X86_SITE_SPARES_RED_ZONE | X86_SITE_SPARES_FLAGS;
	x86_analyse(study, function);
	x86_function_of(study, function)->flags |= X86_FUNCTION_MAY_CHANGE;
	return x86_cover(study, function, site->address, X86_WITH_PLAIN_JUMP, found) ||
	       x86_cover(study, function, site->address, X86_WITH_ISLANDS, found);
}

void x86_cover_dropped(struct code_study *study, uint64_t address, size_t size)
{
	if (x86_is_studied(study, address) && !(marks_at(study, address) & X86_IS_MOVED))
		link_window(&(struct placer){ .study = study },
			    (struct span){ address, address + size }, plain_jump,
			    &(x86_branch_vec){ 0 });
}

void x86_list_windows(struct code_study *study, struct site_list *list)
{
	bool catches = false;

	SORT_BY_ADDRESS(&study->springboards);
	VEC_FOR_EACH (springboard, &study->springboards) {
		struct window window = *springboard;

		if (!opens_window(study, springboard->address) ||
		    (springboard != &VEC_LAST(&study->springboards) &&
		     springboard[1].address == springboard->address))
			continue;
		do {
			if (marks_at(study, window.address + window.size) & X86_HOLDS_ISLAND)
				window.detail |= X86_WINDOW_IS_PINNED;
		} while (is_inside_window(study, window.address + ++window.size));
		if (catches)
			window.detail |= X86_WINDOW_CATCHES_SLIDE | X86_WINDOW_IS_PINNED;
		catches = window.detail & X86_WINDOW_SLIDES;
		VEC_PUSH(&list->windows, window);
	}
}
