/*
 * Finds room for a jump at the start of functions that have no hook. In order of preference:
 *  - five bytes of the function, and of the padding after it, into which nothing branches;
 *  - two bytes for a short jump to a hop: five spare bytes nearby, in padding or gained by
 *    displacing more of a neighbour;
 *  - five or two bytes, with the branches into them redirected to the displaced copies;
 *  - for a function smaller than that, a slide into the next one (see X86_SITE_SLIDES).
 */
#include "arch/x86_64/arrivals.h"
#include "arch/x86_64/relocate.h"

#define WORD 8
#define XRAY_SLED_START "\xeb\x09\x66\x0f\x1f" /* a jump over a NOP */
#define XRAY_SLED_SIZE 11
#define FUNCTION_ALIGNMENT 16
#define MAX_SLIDE_CHAIN 16
#define PROGRESS_STEP 8192

struct candidate {
	const struct elf_function *function;
	struct site site;
	enum skip_reason reason; /* SKIP_NONE once it has a site */
	bool may_retry; /* with hops or a slide */
	bool may_donate; /* it has a plain five-byte jump, after which hops may follow */
	uint8_t overwritten; /* bytes from site.address, hops included */
};

/* The padding after a function. Hops are taken from its end. */
struct gap {
	uint64_t start; /* past anything that a tiny function's jump spills into */
	uint64_t end;
	bool is_measured;
};

struct patcher {
	const struct module_code *module;
	struct x86_reader reader;
	struct arrivals *arrivals;
	struct site_list *found;
	arrival_vec scratch;
	/* Both by the function's index. One that was not asked for has no candidate. */
	struct candidate **candidates;
	struct gap *gaps;
};

static size_t index_of(const struct patcher *patcher, const struct elf_function *function)
{
	return (size_t)(function - patcher->module->symbols->functions.items);
}

static const struct elf_function *next_function(const struct patcher *patcher,
						const struct elf_function *function)
{
	return function == &VEC_LAST(&patcher->module->symbols->functions) ? NULL : function + 1;
}

/* Where the bytes that a function's jump may cover end, if they are its code or padding. */
static uint64_t limit_of(const struct patcher *patcher, const struct elf_function *function)
{
	const struct elf_function *next = next_function(patcher, function);

	return next ? next->address : UINT64_MAX;
}

/* Zeroes fill the space between sections, and are not code. */
static bool is_filler(const struct patcher *patcher, uint64_t address)
{
	const struct elf_file *file = patcher->module->file;

	return !elf_file_section_at(file, address) && elf_file_code(file, address, 1);
}

static bool is_padding(struct patcher *patcher, uint64_t start, uint64_t end)
{
	struct x86_instruction instruction;

	while (start < end) {
		if (is_filler(patcher, start))
			start++;
		else if (x86_decode(patcher->reader.decoder, start, &instruction) &&
			 instruction.is_padding)
			start = x86_end(&instruction);
		else
			return false;
	}
	return true;
}

/* Chooses the instructions to displace so that `room` bytes can be overwritten. */
static enum skip_reason displace(struct patcher *patcher, const struct elf_function *function,
				 size_t room, struct site *site)
{
	uint64_t end = site->address + room;
	uint64_t at = site->address;
	uint32_t flags = X86_SITE_IS_PADDING | X86_SITE_IS_PLAIN;
	struct x86_instruction instruction;

	if (end > limit_of(patcher, function))
		return SKIP_TOO_SMALL;
	while (at < end) {
		if (at - function->address >= function->size)
			return SKIP_TOO_SMALL;
		if (!x86_decode(patcher->reader.decoder, at, &instruction))
			return SKIP_UNDECODABLE;
		at = x86_end(&instruction);
		/* A call returns to its old place, which must be intact. */
		if (!x86_can_move(&instruction) || (x86_is_call(&instruction) && at < end))
			return SKIP_UNMOVABLE;
		if (!instruction.is_padding || instruction.bytes[0] == 0xcc)
			flags &= ~(uint32_t)X86_SITE_IS_PADDING;
		if (instruction.flow != X86_FLOW_NEXT || instruction.base == X86_BASE_RIP)
			flags &= ~(uint32_t)X86_SITE_IS_PLAIN;
		if (!x86_ends_flow(&instruction))
			continue;
		if (!is_padding(patcher, at, end))
			return at - function->address < function->size ? SKIP_BRANCH_TARGET :
									 SKIP_TOO_SMALL;
		break;
	}
	site->size = (uint16_t)(at - site->address);
	site->detail[X86_DETAIL_FLAGS] &= ~(uint32_t)(X86_SITE_IS_PADDING | X86_SITE_IS_PLAIN);
	site->detail[X86_DETAIL_FLAGS] |= flags;
	return SKIP_NONE;
}

static bool is_displaced(const struct site *site, uint64_t address)
{
	return address - site->address < site->size;
}

static bool starts_displaced_instruction(struct patcher *patcher, const struct site *site,
					 uint64_t address)
{
	struct x86_instruction instruction;
	uint64_t at = site->address;

	while (at < address && x86_decode(patcher->reader.decoder, at, &instruction))
		at = x86_end(&instruction);
	return at == address && is_displaced(site, address);
}

/* Another site may displace the branch, and its copy would not be redirected. */
static bool is_watched_elsewhere(const struct patcher *patcher, const struct elf_function *function,
				 const struct x86_instruction *branch)
{
	const struct elf_function *owner =
		elf_symbols_at(patcher->module->symbols, branch->address);

	return owner && owner != function && patcher->candidates[index_of(patcher, owner)] &&
	       branch->address - owner->address < WATCHED_SIZE;
}

/* Leaves in patcher->scratch the branches that would have to be redirected. */
static enum skip_reason check_arrivals(struct patcher *patcher, const struct elf_function *function,
				       size_t room, const struct site *site)
{
	size_t kept = 0;

	x86_arrivals_in(patcher->arrivals, function, site->address, site->address + room,
			&patcher->scratch);
	VEC_FOR_EACH (arrival, &patcher->scratch) {
		if (arrival->kind == ARRIVAL_INDIRECT)
			return SKIP_INDIRECT_TARGET;
		if (arrival->kind == ARRIVAL_CALL ||
		    !starts_displaced_instruction(patcher, site, arrival->target) ||
		    is_watched_elsewhere(patcher, function, &arrival->branch))
			return SKIP_BRANCH_TARGET;
		if (!is_displaced(site, arrival->branch.address))
			patcher->scratch.items[kept++] = *arrival;
	}
	patcher->scratch.count = kept;
	return SKIP_NONE;
}

static enum skip_reason find_room(struct patcher *patcher, const struct elf_function *function,
				  size_t room, struct site *site)
{
	enum skip_reason reason = displace(patcher, function, room, site);

	return reason ? reason : check_arrivals(patcher, function, room, site);
}

/* Room into which nothing branches from outside. */
static enum skip_reason find_clear_room(struct patcher *patcher,
					const struct elf_function *function, size_t room,
					struct site *site)
{
	enum skip_reason reason = find_room(patcher, function, room, site);

	return !reason && patcher->scratch.count ? SKIP_BRANCH_TARGET : reason;
}

static void accept(struct patcher *patcher, struct candidate *candidate, const struct site *site,
		   size_t room)
{
	struct gap *gap = &patcher->gaps[index_of(patcher, candidate->function)];

	candidate->site = *site;
	candidate->reason = SKIP_NONE;
	candidate->may_retry = false;
	candidate->overwritten = (uint8_t)room;
	gap->start = MAX(gap->start, site->address + room);
}

static enum skip_reason check_entry(struct patcher *patcher, const struct elf_function *function)
{
	const struct module_code *module = patcher->module;
	const struct elf_frame *frame = elf_frames_at(module->frames, function->address);
	const struct elf_frame_row *row =
		elf_frame_row_at(x86_rows(&patcher->reader, function), function->address);

	if (!elf_file_code(module->file, function->address, function->size))
		return SKIP_DATA;
	if ((frame && frame->is_signal_frame) || row->return_rule != RETURN_SAVED)
		return SKIP_NOT_CALLED;
	if (row->cfa_rule != CFA_REGISTER || row->cfa_register != DWARF_RSP ||
	    row->cfa_offset != WORD)
		return function->name[0] ? SKIP_NOT_CALLED : SKIP_FRAGMENT;
	return SKIP_NONE;
}

/*
 * With no name to tell, the cold part of a function without a frame looks like a function. The
 * flags may be live if a conditional branch leads there, and the red zone if a jump does.
 */
static enum skip_reason check_unnamed(struct patcher *patcher, struct candidate *candidate)
{
	if (candidate->function->name[0] || x86_is_called(patcher->arrivals, candidate->function))
		return SKIP_NONE;
	candidate->site.detail[X86_DETAIL_FLAGS] |= X86_SITE_SPARES_RED_ZONE;
	if (!x86_is_branched_to(patcher->arrivals, candidate->function))
		return SKIP_NONE;
	/* clang makes conditional tail calls too, but cold parts are aligned only by chance. */
	candidate->site.detail[X86_DETAIL_FLAGS] |= X86_SITE_SPARES_FLAGS;
	return candidate->function->address % FUNCTION_ALIGNMENT ? SKIP_FRAGMENT : SKIP_NONE;
}

static void try_direct_jump(struct patcher *patcher, struct candidate *candidate)
{
	const struct elf_function *function = candidate->function;
	const struct elf_file *file = patcher->module->file;
	bool has_endbr = function->size > ENDBR_SIZE && x86_is_endbr(file, function->address);

	candidate->site =
		(struct site){ .kind = SITE_PROLOGUE,
			       .address = function->address + (has_endbr ? ENDBR_SIZE : 0),
			       .function = function->address,
			       .function_size = function->size,
			       .slot_rule = SLOT_AT_OFFSET,
			       .slot_register = DWARF_RSP };
	candidate->reason = check_entry(patcher, function);
	if (candidate->reason)
		return;
	candidate->site.reads_return_address = x86_reads_return_address(&patcher->reader, function);
	candidate->reason = check_unnamed(patcher, candidate);
	if (candidate->reason)
		return;

	struct site site = candidate->site;

	if (x86_code_is(file, site.address, XRAY_SLED_START, sizeof(XRAY_SLED_START) - 1)) {
		site.size = XRAY_SLED_SIZE;
		site.detail[X86_DETAIL_FLAGS] |= X86_SITE_IS_PADDING;
		accept(patcher, candidate, &site, JUMP_SIZE);
		return;
	}
	candidate->reason = find_clear_room(patcher, function, JUMP_SIZE, &site);
	candidate->may_retry = candidate->reason != SKIP_NONE;
	candidate->may_donate = candidate->reason == SKIP_NONE;
	if (candidate->reason == SKIP_NONE)
		accept(patcher, candidate, &site, JUMP_SIZE);
}

/* Padding is dead only if the function before it does not run on into it. */
static struct gap *gap_after(struct patcher *patcher, const struct elf_function *function)
{
	struct gap *gap = &patcher->gaps[index_of(patcher, function)];
	uint64_t start = function->address + function->size;
	uint64_t end = limit_of(patcher, function);
	struct x86_instruction last;

	if (gap->is_measured)
		return gap;
	gap->is_measured = true;
	gap->start = MAX(gap->start, start);
	if (end > start && end - start >= JUMP_SIZE && end - start <= PLAN_ALIGN &&
	    is_padding(patcher, start, end) &&
	    x86_instruction_over(&patcher->reader, start - 1, &last) &&
	    (x86_ends_flow(&last) || x86_is_call(&last) || last.bytes[0] == 0xcc))
		gap->end = end;
	return gap;
}

static bool in_short_reach(uint64_t jump_end, uint64_t target)
{
	return target - jump_end + 128 < 256;
}

static uint64_t hop_in_gap(struct patcher *patcher, const struct elf_function *function,
			   uint64_t jump_end)
{
	struct gap *gap = gap_after(patcher, function);

	if (gap->end < gap->start + JUMP_SIZE || !in_short_reach(jump_end, gap->end - JUMP_SIZE))
		return 0;
	gap->end -= JUMP_SIZE;
	return gap->end;
}

static uint64_t hop_in_neighbour(struct patcher *patcher, const struct elf_function *function,
				 uint64_t jump_end)
{
	struct candidate *donor = patcher->candidates[index_of(patcher, function)];

	if (!donor || !donor->may_donate)
		return 0;

	struct site site = donor->site;
	uint64_t hop = site.address + donor->overwritten;
	size_t room = donor->overwritten + JUMP_SIZE;

	if (!in_short_reach(jump_end, hop) ||
	    site.address + room > function->address + MIN(function->size, WATCHED_SIZE) ||
	    find_clear_room(patcher, function, room, &site))
		return 0;
	site.detail[X86_DETAIL_FLAGS] |= X86_SITE_IS_PINNED;
	accept(patcher, donor, &site, room);
	return hop;
}

/* Takes five bytes that a short jump ending at `jump_end` can reach. Gives 0 if there are none. */
static uint64_t take_hop(struct patcher *patcher, uint64_t jump_end)
{
	const struct elf_symbols *symbols = patcher->module->symbols;
	const struct elf_function *near = elf_symbols_at(symbols, jump_end - SHORT_JUMP_SIZE);
	uint64_t hop = 0;

	if (!near)
		return 0;
	while (near != symbols->functions.items && near->address + 128 > jump_end)
		near--;
	for (int pass = 0; pass < 2 && !hop; pass++) {
		for (const struct elf_function *function = near;
		     function && function->address < jump_end + 128 && !hop;
		     function = next_function(patcher, function))
			hop = (pass == 0 ? hop_in_gap : hop_in_neighbour)(patcher, function,
									  jump_end);
	}
	return hop;
}

/* Hops that a failed attempt took stay unused, which is harmless. */
static bool try_jump(struct patcher *patcher, struct candidate *candidate, size_t room,
		     bool may_redirect)
{
	struct site site = candidate->site;
	AUTO_VEC arrival_vec branches = { 0 };
	size_t first_redirect = patcher->found->redirects.count;

	if (find_room(patcher, candidate->function, room, &site) ||
	    (patcher->scratch.count && !may_redirect))
		return false;
	VEC_APPEND(&branches, patcher->scratch.items, patcher->scratch.count);

	struct gap *gap = gap_after(patcher, candidate->function);

	if (gap->end && site.address + room > MAX(gap->start, gap->end))
		return false;
	gap->start = MAX(gap->start, site.address + room);
	if (room == SHORT_JUMP_SIZE) {
		site.hop = take_hop(patcher, site.address + SHORT_JUMP_SIZE);
		if (!site.hop)
			return false;
	}
	VEC_FOR_EACH (arrival, &branches) {
		bool needs_hop = x86_is_short_branch(&arrival->branch);
		uint64_t hop = needs_hop ? take_hop(patcher, x86_end(&arrival->branch)) : 0;

		if ((needs_hop && !hop) || !x86_can_move(&arrival->branch)) {
			patcher->found->redirects.count = first_redirect;
			return false;
		}
		VEC_PUSH(&patcher->found->redirects,
			 { site.address, arrival->branch.address, hop });
	}
	accept(patcher, candidate, &site, room);
	return true;
}

static size_t slide_chain_length(const struct patcher *patcher, const struct candidate *candidate)
{
	size_t length = 0;

	for (; x86_site_has(&candidate->site, X86_SITE_SLIDES); length++)
		candidate = patcher->candidates[index_of(patcher, candidate->function) + 1];
	return length;
}

static void try_slide(struct patcher *patcher, struct candidate *candidate)
{
	const struct elf_function *next = next_function(patcher, candidate->function);
	struct candidate *catcher = next ? patcher->candidates[index_of(patcher, next)] : NULL;
	struct site site = candidate->site;

	/* The check for a slide uses the red zone. */
	if (!catcher || catcher->reason || next->address <= site.address ||
	    next->address - site.address >= JUMP_SIZE ||
	    x86_site_has(&catcher->site, X86_SITE_SPARES_RED_ZONE) ||
	    x86_site_has(&site, X86_SITE_SPARES_RED_ZONE) ||
	    slide_chain_length(patcher, catcher) >= MAX_SLIDE_CHAIN)
		return;

	size_t room = next->address - site.address;

	if (find_clear_room(patcher, candidate->function, room, &site))
		return;
	site.detail[X86_DETAIL_FLAGS] |= X86_SITE_SLIDES;
	site.detail[X86_DETAIL_SLIDE_SIZE] = (uint32_t)room;
	catcher->site.detail[X86_DETAIL_FLAGS] |= X86_SITE_CATCHES_SLIDE | X86_SITE_IS_PINNED;
	accept(patcher, candidate, &site, room);
}

static void place_jumps(struct patcher *patcher, const struct prologue_request *request,
			struct candidate *candidates)
{
	size_t count = request->functions.count;

	for (size_t i = 0; i < count; i++) {
		try_direct_jump(patcher, &candidates[i]);
		if (i && i % PROGRESS_STEP == 0)
			request->report_progress(request, (1 + (double)i / (double)count) / 2);
	}
	for (size_t i = 0; i < count; i++) {
		struct candidate *candidate = &candidates[i];

		if (candidate->may_retry && !try_jump(patcher, candidate, SHORT_JUMP_SIZE, false) &&
		    !try_jump(patcher, candidate, JUMP_SIZE, true))
			try_jump(patcher, candidate, SHORT_JUMP_SIZE, true);
	}
	for (size_t i = count; i-- > 0;) {
		if (candidates[i].may_retry)
			try_slide(patcher, &candidates[i]);
	}
}

void x86_plan_prologues(const struct module_code *module, const struct prologue_request *request,
			struct site_list *found)
{
	size_t module_count = module->symbols->functions.count;
	AUTO_FREE struct candidate *candidates =
		NEW_ARRAY(struct candidate, request->functions.count);
	struct patcher patcher = { .module = module,
				   .reader = x86_reader_open(module),
				   .found = found,
				   .candidates = NEW_ARRAY(struct candidate *, module_count),
				   .gaps = NEW_ARRAY(struct gap, module_count) };

	for (size_t i = 0; i < request->functions.count; i++) {
		candidates[i].function = request->functions.items[i];
		patcher.candidates[index_of(&patcher, candidates[i].function)] = &candidates[i];
	}
	patcher.arrivals = x86_arrivals_scan(&patcher.reader, request);
	place_jumps(&patcher, request, candidates);
	for (size_t i = 0; i < request->functions.count; i++) {
		if (candidates[i].reason)
			site_list_skip(found, candidates[i].function, candidates[i].reason);
		else
			VEC_PUSH(&found->sites, candidates[i].site);
	}
	x86_arrivals_free(patcher.arrivals);
	x86_reader_close(&patcher.reader);
	VEC_FREE(&patcher.scratch);
	free((void *)patcher.candidates);
	free(patcher.gaps);
}
