/*
 * Emits a thunk for each window: its instructions, with a probe before the one at a site and in
 * the place of each return, and then a jump back. A function's two are mostly just:
 *
 *	call enter; FIRST INSTRUCTIONS; jmp back
 *	LAST INSTRUCTIONS; jmp exit
 */
#include "arch/x86_64/epilogues.h"
#include "arch/x86_64/probes.h"
#include "arch/x86_64/relocate.h"
#include "arch/x86_64/skim.h"
#include "utils/base/by_address.h"

/* Where a moved instruction is. */
struct copy {
	uint64_t original;
	uint32_t offset; /* into the code */
	uint32_t probe_size; /* of the entry's probe that starts there */
	const struct site *site; /* of that probe */
	uint32_t run_size; /* of further bytes that lie at the same distances, or 0 */
};

/* A moved branch, whose target may have moved too. */
struct moved_branch {
	uint64_t target;
	uint64_t original;
	uint64_t end; /* an offset into the code */
};

struct writer {
	struct emitter *emitter;
	const struct site_list *list;
	uint32_t *continuations;
	struct x86_skimmer skimmer;
	struct thunk_frames frames;
	size_t next_site, next_exit;
	struct map library_thunks; /* by GOT slot */
	struct map hooked_calls; /* those of X86_SITE_IS_AT_CALL */
	struct map
		epilogues; /* the bytes of a short one and its entry point -> its thunk's offset */
	VEC(struct copy) copies; /* by address */
	VEC(struct moved_branch) branches;
	uint64_t last_slide; /* its thunk */
};

static void emit_jump_for(struct writer *writer, uint64_t original, uint64_t target)
{
	x86_frames_follow(&writer->frames, original, 0);
	x86_emit_jump(writer->emitter, target);
}

/* Emits the probe of the next site. */
static void emit_probe(struct writer *writer, struct x86_springboard springboard, uint64_t original,
		       int32_t depth)
{
	size_t index = writer->next_site++;

	writer->continuations[index] =
		x86_emit_entry_probe(&writer->frames, &writer->list->sites.items[index], index,
				     springboard, original, depth);
}

/* Goes where a call or jump would, taking the thunk of a library call that it makes. */
static void emit_onward(struct writer *writer, const struct x86_instruction *branch)
{
	struct emitter *emitter = writer->emitter;
	const uint64_t *thunk = branch->base == X86_BASE_RIP ?
					map_find(&writer->library_thunks, x86_target(branch)) :
					NULL;

	if (thunk || x86_is_direct_branch(branch)) {
		x86_emit_jump(emitter, thunk ? *thunk : x86_target(branch));
	} else if (x86_is_call(branch)) {
		EMIT(emitter, "\xff\x25"); /* jmp *pointer(%rip) */
		x86_emit_displacement(emitter, x86_target(branch));
	} else {
		x86_move(emitter, branch);
	}
	if (x86_is_direct_branch(branch) && !x86_is_call(branch))
		VEC_PUSH(&writer->branches,
			 { x86_target(branch), branch->address, emitter->code.count });
}

/* With the probe of the next site or else a departure's, which runs only if the jump is taken. */
static void emit_probed_jump(struct writer *writer, const struct x86_instruction *jump,
			     bool departs)
{
	struct emitter *emitter = writer->emitter;
	size_t skip_end = 0;

	if (jump->flow == X86_FLOW_CONDITIONAL) {
		x86_frames_follow(&writer->frames, jump->address, 0);
		skip_end = x86_emit_skip(emitter, 0x70 | (x86_condition(jump) ^ 1));
	}
	if (departs)
		x86_emit_departure_probe(&writer->frames, jump);
	else
		emit_probe(writer, (struct x86_springboard){ 0 }, jump->address, 0);
	x86_frames_follow(&writer->frames, jump->address, 0);
	emit_onward(writer, jump);
	if (skip_end)
		x86_end_skip(emitter, skip_end);
}

static const struct exit_site *take_exit_at(struct writer *writer, uint64_t address)
{
	const struct site_list *list = writer->list;

	while (writer->next_exit < list->exits.count &&
	       list->exits.items[writer->next_exit].address < address)
		writer->next_exit++;
	return writer->next_exit < list->exits.count &&
			       list->exits.items[writer->next_exit].address == address ?
		       &list->exits.items[writer->next_exit] :
		       NULL;
}

static void emit_moved(struct writer *writer, const struct x86_instruction *instruction)
{
	const struct exit_site *exit = instruction->flow == X86_FLOW_NEXT ?
					       NULL :
					       take_exit_at(writer, instruction->address);

	if (exit && exit->entry_point != PLAN_DEPART) {
		x86_emit_return_probe(&writer->frames, exit);
	} else if (exit && instruction->flow != X86_FLOW_COUNTED) {
		emit_probed_jump(writer, instruction, true);
	} else if (instruction->flow == X86_FLOW_COUNTED) {
		/* taken: 1f; jmp 2f; 1: jmp target; 2: */
		x86_frames_follow(&writer->frames, instruction->address, 0);
		emit_bytes(writer->emitter, instruction->bytes, instruction->size - 1U);
		EMIT(writer->emitter, "\x02");
		x86_frames_follow(&writer->frames, instruction->address, 0);
		EMIT(writer->emitter, "\xeb\x05");
		x86_frames_follow(&writer->frames, instruction->address, 0);
		emit_onward(writer, instruction);
	} else if (!instruction->is_padding || instruction->bytes[0] == OPCODE_TRAP) {
		x86_frames_follow(&writer->frames, instruction->address, 0);
		if (instruction->flow == X86_FLOW_JUMP ||
		    instruction->flow == X86_FLOW_INDIRECT_JUMP) {
			emit_onward(writer, instruction);
			return;
		}
		x86_move(writer->emitter, instruction);
		if (x86_is_direct_branch(instruction))
			VEC_PUSH(&writer->branches, { x86_target(instruction), instruction->address,
						      writer->emitter->code.count });
	}
}

static void emit_slide_check(struct writer *writer)
{
	struct emitter *emitter = writer->emitter;

	x86_frames_enter(&writer->frames, 0);
	EMIT(emitter, WIDE "\x50"); /* push %rax */
	x86_frames_enter(&writer->frames, WORD);
	EMIT(emitter, "\x48\x8d\x44\x24\x10" /* lea 16(%rsp),%rax */
		      "\x48\x39\x44\x24\x08" /* cmp %rax,8(%rsp) */
	     WIDE "\x58"); /* pop %rax */
	x86_frames_enter(&writer->frames, 0);
	EMIT(emitter, "\x75\x06" /* jne 1f */
		      "\x5c"); /* pop %rsp; jmp the thunk before; 1: */
	x86_emit_jump(emitter, writer->last_slide);
}

static size_t springboard_size(const struct window *window)
{
	if (window->detail & (X86_WINDOW_SLIDES | X86_WINDOW_HAS_NO_SPRINGBOARD))
		return window->detail >> X86_WINDOW_SLIDE_SHIFT;
	return window->island ? SHORT_JUMP_SIZE : JUMP_SIZE;
}

static const struct site *site_at(const struct writer *writer, uint64_t address)
{
	const struct site *site = writer->list->sites.items + writer->next_site;

	return writer->next_site < writer->list->sites.count && site->address == address &&
			       !x86_site_has(site, X86_SITE_IS_AT_CALL) ?
		       site :
		       NULL;
}

static bool has_probe_at(const struct writer *writer, uint64_t address, enum hook_place place)
{
	const struct site *site = site_at(writer, address);

	return site && site->kind == SITE_PROBE && site->hook_place == place;
}

static struct x86_springboard removable_springboard(const struct writer *writer,
						    const struct window *window,
						    const struct site *site)
{
	bool stays = window->detail & (X86_WINDOW_IS_PINNED | X86_WINDOW_SLIDES) ||
		     window->address != site->address ||
		     (site != &VEC_LAST(&writer->list->sites) &&
		      site[1].entry_point == PLAN_SYSTEM_CALL &&
		      site[1].address - window->address < window->size);

	return (struct x86_springboard){ window->address, stays ? 0 :
							  site->kind == SITE_HOOK_CALL ?
								  site->size :
								  springboard_size(window) };
}

/* False if the window needs a thunk of its own. */
static bool share_epilogue(struct writer *writer, const struct window *window)
{
	struct emitter *emitter = writer->emitter;
	const struct exit_site *exit = NULL;
	uint64_t key = 0;

	if (window->size > sizeof(key) || window->detail & ~(uint32_t)X86_WINDOW_IS_PINNED ||
	    site_at(writer, window->address) || !x86_is_plain_epilogue(&writer->skimmer, window) ||
	    !(exit = take_exit_at(writer, window->address + window->size - 1)))
		return false;
	/* The last byte is known to be the return, so the rest of the key takes its place. */
	memcpy(&key, elf_file_code(emitter->module->file, window->address, window->size),
	       window->size - 1);
	uint64_t *offset =
		map_at(&writer->epilogues, key << 8 | (window->size - 1) << 4 | exit->entry_point);

	if (!*offset) {
		*offset = emitter->code.count;
		x86_emit_epilogue(&writer->frames, &writer->skimmer, window, exit->entry_point);
	}
	VEC_PUSH(&writer->copies, { window->address, (uint32_t)*offset, .run_size = window->size });
	for (size_t i = 1; i < window->size; i++)
		emit_move(emitter, window->address + i, *offset + i);
	x86_patch_jump(emitter, window->address, window->island, emitter->code_address + *offset);
	return true;
}

static void emit_window(struct writer *writer, const struct window *window)
{
	struct emitter *emitter = writer->emitter;
	uint64_t start = emitter_here(emitter), at = window->address, end = at + window->size;
	struct x86_instruction instruction = { 0 };

	if (share_epilogue(writer, window))
		return;
	if (window->detail & X86_WINDOW_CATCHES_SLIDE)
		emit_slide_check(writer);
	while (at < end && x86_skim(&writer->skimmer, at, &instruction)) {
		const struct site *site = site_at(writer, at);
		size_t offset = emitter->code.count;

		if (site && site->kind == SITE_PROBE)
			site = NULL;
		if (site)
			emit_probe(writer, removable_springboard(writer, window, site), at, 0);
		VEC_PUSH(&writer->copies, { at, (uint32_t)offset,
					    (uint32_t)(emitter->code.count - offset), site, 0 });
		if (at != window->address || !springboard_size(window))
			emit_move(emitter, at, offset);
		if (has_probe_at(writer, at, HOOK_BEFORE))
			emit_probe(writer, (struct x86_springboard){ 0 }, at, 0);
		if (site && site->kind != SITE_PLT && site->size) {
			for (size_t i = 1; i < site->size; i++)
				emit_move(emitter, at + i, emitter->code.count);
			instruction = (struct x86_instruction){ .address = at,
								.size = (uint8_t)site->size };
		} else if (has_probe_at(writer, at, HOOK_IF_TAKEN)) {
			emit_probed_jump(writer, &instruction, false);
		} else {
			uint64_t copy = emitter_here(emitter);

			emit_moved(writer, &instruction);
			if (instruction.flow == X86_FLOW_NEXT || !take_exit_at(writer, at))
				emitter_note_own_code(emitter, copy, at);
		}
		if (has_probe_at(writer, at, HOOK_AFTER))
			emit_probe(writer, (struct x86_springboard){ 0 }, x86_end(&instruction), 0);
		at = x86_end(&instruction);
	}
	if (!x86_ends_flow(&instruction))
		emit_jump_for(writer, end, end);
	x86_frames_pause(&writer->frames, false);
	if (window->detail & X86_WINDOW_SLIDES) {
		emit_patch(emitter, window->address, "\x54\x90\x90\x90", springboard_size(window));
		writer->last_slide = start;
	} else if (springboard_size(window)) {
		x86_patch_jump(emitter, window->address, window->island, start);
	}
}

/* The call keeps its size, so that it still returns where it did. */
static void patch_call(struct emitter *emitter, uint64_t address, size_t size, uint64_t target)
{
	uint8_t call[GOT_BRANCH_SIZE] = { 0x67, OPCODE_CALL }; /* addr32 call */
	uint32_t displacement = (uint32_t)(target - address - size);

	memcpy(call + 2, &displacement, sizeof(displacement));
	emit_patch(emitter, address, call + sizeof(call) - size, size);
}

static void emit_site_at_call(struct writer *writer, const struct site *site)
{
	uint64_t address = site->address + site->detail[X86_DETAIL_CALL_OFFSET];
	struct x86_instruction call;

	patch_call(writer->emitter, address, site->size, emitter_here(writer->emitter));
	emit_probe(writer, (struct x86_springboard){ address, site->size }, address, WORD);
	x86_frames_follow(&writer->frames, address, WORD);
	if (x86_skim(&writer->skimmer, address, &call))
		emit_onward(writer, &call);
	map_at(&writer->hooked_calls, address);
}

/*
 * The thunk of a library call stands for no code that need have unwind rules. Its probe is one for
 * the start of any function, and the caller's return address says the rest.
 */
static void emit_library_site(struct writer *writer, const struct site *site)
{
	struct emitter *emitter = writer->emitter;
	uint64_t start = emitter_here(emitter);
	struct x86_instruction instruction;

	emit_probe(
		writer,
		(struct x86_springboard){ site->address, site->kind == SITE_PLT ? JUMP_SIZE : 0 },
		X86_ANY_ENTRY, 0);
	x86_frames_follow(&writer->frames, X86_ANY_ENTRY, 0);
	if (site->kind == SITE_GOT) {
		EMIT(emitter, "\xff\x25"); /* jmp *slot(%rip) */
		x86_emit_displacement(emitter, site->address);
		*map_at(&writer->library_thunks, site->address) = start;
	} else if (x86_skim(&writer->skimmer, site->address, &instruction)) {
		x86_move(emitter, &instruction);
		if (!x86_ends_flow(&instruction))
			x86_emit_jump(emitter, x86_end(&instruction));
		x86_patch_jump(emitter, site->address, 0, start);
	}
	x86_frames_pause(&writer->frames, false);
}

/* The sites that come before `limit` are in no window. */
static void emit_lone_sites(struct writer *writer, uint64_t limit)
{
	while (writer->next_site < writer->list->sites.count) {
		const struct site *site = &writer->list->sites.items[writer->next_site];

		if (site->kind != SITE_GOT &&
		    site->address + !x86_site_has(site, X86_SITE_IS_AT_CALL) > limit)
			return;
		if (site_is_library_call(site))
			emit_library_site(writer, site);
		else if (x86_site_has(site, X86_SITE_IS_AT_CALL))
			emit_site_at_call(writer, site);
		else
			emit_window(writer, &(struct window){ site->address, .size = site->size });
	}
}

/* Where the branch at `source` is to lead, or 0 if its target has not moved. A loop is no call. */
static uint64_t copy_of(const struct writer *writer, uint64_t target, uint64_t source)
{
	const struct copy *copy = LAST_UP_TO(&writer->copies, target);

	if (copy && target - copy->original < copy->run_size)
		return writer->emitter->code_address + copy->offset + (target - copy->original);
	if (!copy || copy->original != target)
		return 0;
	bool is_loop = copy->site && copy->site->kind == SITE_PROLOGUE &&
		       source - copy->site->function < copy->site->function_size;
	uint64_t address =
		writer->emitter->code_address + copy->offset + (is_loop ? copy->probe_size : 0);

	emitter_note_target(writer->emitter, address);
	return address;
}

static void redirect(struct writer *writer, const struct redirect *redirect)
{
	struct emitter *emitter = writer->emitter;
	const struct window *window = LAST_UP_TO(&writer->list->windows, redirect->address);
	const uint64_t *library_thunk = map_find(&writer->library_thunks, redirect->site);
	struct x86_instruction branch;

	if ((window && redirect->address - window->address < window->size) ||
	    map_find(&writer->hooked_calls, redirect->address) ||
	    !x86_skim(&writer->skimmer, redirect->address, &branch))
		return;
	if (library_thunk && x86_is_call(&branch)) {
		patch_call(emitter, branch.address, branch.size, *library_thunk);
	} else if (library_thunk) {
		x86_patch_jump(emitter, branch.address, 0, *library_thunk);
	} else {
		x86_patch_branch(emitter, &branch, redirect->island,
				 copy_of(writer, redirect->site, branch.address));
		if (redirect->island)
			x86_frames_add_island(emitter, redirect->island, redirect->site);
	}
}

/* The module's own unwind rules know nothing of these. */
static void describe_springboards(struct emitter *emitter, const struct site_list *list)
{
	VEC_FOR_EACH (window, &list->windows) {
		if ((window->detail & X86_WINDOW_SLIDES) && window != &VEC_LAST(&list->windows))
			x86_frames_add_slide(emitter, window->address + 1, window[1].address + 1);
		else if (window->island && (window->detail & X86_WINDOW_CATCHES_SLIDE))
			x86_frames_add_slide(emitter, window->island, window->island + 1);
		else if (window->island)
			x86_frames_add_island(emitter, window->island, window->address);
	}
}

void x86_emit(struct emitter *emitter, const struct site_list *list, uint32_t *continuations)
{
	struct writer writer = { .emitter = emitter,
				 .list = list,
				 .continuations = continuations,
				 .skimmer.file = emitter->module->file,
				 .frames.emitter = emitter };

	x86_emit_shims(&writer.frames);
	VEC_FOR_EACH (window, &list->windows) {
		emit_lone_sites(&writer, window->address);
		emit_window(&writer, window);
	}
	emit_lone_sites(&writer, UINT64_MAX);
	x86_frames_pause(&writer.frames, true);
	VEC_FOR_EACH (branch, &writer.branches) {
		uint64_t copy = copy_of(&writer, branch->target, branch->original);

		if (copy)
			x86_retarget(emitter, branch->end, copy);
	}
	VEC_FOR_EACH (each, &list->redirects)
		redirect(&writer, each);
	VEC_FOR_EACH (site, &list->unhooked)
		emit_patch(emitter, site->address, x86_nop(site->size), site->size);
	describe_springboards(emitter, list);
	x86_skimmer_close(&writer.skimmer);
	map_free(&writer.library_thunks);
	map_free(&writer.hooked_calls);
	map_free(&writer.epilogues);
	VEC_FREE(&writer.copies);
	VEC_FREE(&writer.branches);
}
