/* Emits the thunks of sites and windows, each in the instruction set of its code. */
#include "arch/arm/sites.h"

#include "utils/base/by_address.h"

struct copied_instruction {
	uint64_t address; /* the original's */
	size_t offset;
};

struct thunks {
	struct arm_writer writer;
	const struct site_list *list;
	uint32_t *continuations;
	bool *is_written; /* by window */
	struct arm_shims shims;
	struct map hook_calls; /* address -> site, of those that have not moved to a thunk */
	struct map lone_returns; /* the instruction and entry point -> their thunk */
	struct map islands; /* that are written */
	VEC(struct copied_instruction) copies; /* for emit_move() */
};

struct moved_instruction {
	struct arm_instruction original;
	const struct exit_site *exit; /* or NULL */
	const struct site *probe; /* or NULL */
	struct unwind_rule rule;
	uint64_t address;
	size_t jump; /* for arm_retarget() */
};

typedef VEC(struct moved_instruction) moved_vec;

/* What stands in for the call of the hook: `pop {lr}` or a NOP, in four bytes. */
static uint32_t unhooked_bits(const struct site *site)
{
	if (site->detail[ARM_DETAIL_POPS_LR])
		return site->is_thumb ? 0xf85deb04 : 0xe49de004;
	return site->is_thumb ? 0xf3af8000 : ARM_NOP;
}

static const struct site *probe_at(const struct site_list *list, uint64_t address)
{
	const struct site *site = LAST_UP_TO(&list->sites, address);

	return site && site->kind == SITE_PROBE && site->address == address ? site : NULL;
}

static void read_moved(struct thunks *thunks, uint64_t start, uint32_t size, moved_vec *moved)
{
	const struct arm_writer *writer = &thunks->writer;
	struct arm_instruction next = { 0 };

	for (uint64_t at = start;
	     at < start + size && arm_decode(writer->emitter->module->file, at, writer->is_thumb,
					     next.next_it_state, &next);
	     at = arm_end(&next)) {
		const struct exit_site *exit = LAST_UP_TO(&thunks->list->exits, at);
		const struct site *probe = probe_at(thunks->list, at);
		const uint64_t *hook_call = map_find(&thunks->hook_calls, at);

		if (hook_call) {
			next.kind = ARM_PLAIN;
			next.bits = unhooked_bits((const struct site *)(uintptr_t)*hook_call);
			map_remove(&thunks->hook_calls, at);
		}
		VEC_PUSH(moved, { .original = next,
				  .exit = exit && exit->address == at ? exit : NULL,
				  .probe = probe });
	}
}

/* At a function's start, the stack is known. Gives the rule after the last instruction. */
static struct unwind_rule derive_rules_forwards(moved_vec *moved)
{
	struct unwind_rule rule = { 0 };

	VEC_FOR_EACH (item, moved) {
		item->rule = rule;
		if (item->original.kind != ARM_RETURN)
			rule = unwind_rule_after(rule, arm_stack_change(&item->original));
	}
	return rule;
}

/* And so it is at an exit. Elsewhere, the function's own rule is as good as it is untraced. */
static struct unwind_rule derive_rules_backwards(const struct elf_file *file, moved_vec *moved)
{
	struct unwind_rule body = unwind_rule_of_module(file, moved->items[0].original.address);
	struct unwind_rule rule = { .is_unknown = true };

	for (size_t i = moved->count; i-- > 0;) {
		struct moved_instruction *item = &moved->items[i];

		if (item->exit || item->original.kind == ARM_RETURN)
			rule = (struct unwind_rule){ 0 };
		rule = unwind_rule_before(rule, arm_stack_change(&item->original));
		item->rule = rule.is_unknown ? body : rule;
	}
	return VEC_LAST(moved).rule;
}

/* Jumps among the moved instructions go to the copies. */
static void connect_jumps(const struct arm_writer *writer, const moved_vec *moved)
{
	VEC_FOR_EACH (jump, moved) {
		VEC_FOR_EACH (target, moved) {
			if (!arm_is_jump(&jump->original) || jump->exit ||
			    arm_target_address(&jump->original) != target->original.address)
				continue;
			arm_retarget(writer, jump->jump, target->address);
			emitter_note_target(writer->emitter, target->address);
		}
	}
}

static void emit_alone(struct arm_writer *writer, struct moved_instruction *item)
{
	uint64_t start = emitter_here(writer->emitter);

	item->jump = arm_move(writer, &item->original);
	emitter_note_own_code(writer->emitter, start, item->original.address);
}

static void emit_with_probe(struct thunks *thunks, struct moved_instruction *item)
{
	struct arm_writer *writer = &thunks->writer;
	const struct site *probe = item->probe;
	size_t begun = probe->hook_place == HOOK_IF_TAKEN ?
			       arm_begin_if_taken(writer, &item->original) :
			       SIZE_MAX;

	if (probe->hook_place == HOOK_AFTER)
		emit_alone(writer, item);
	thunks->continuations[probe - thunks->list->sites.items] =
		arm_emit_entry_hook(writer, &thunks->shims, probe->entry_point);
	arm_end_if(writer, begun);
	/* The hook has kept the flags. */
	if (probe->hook_place != HOOK_AFTER && probe->entry_point == PLAN_SYSTEM_CALL)
		emit_alone(writer, item);
}

static void emit_moved(struct thunks *thunks, moved_vec *moved, bool is_at_entry)
{
	struct arm_writer *writer = &thunks->writer;
	const struct arm_instruction *last = &VEC_LAST(moved).original;
	struct unwind_rule last_rule =
		is_at_entry ? derive_rules_forwards(moved) :
			      derive_rules_backwards(writer->emitter->module->file, moved);

	VEC_FOR_EACH (item, moved) {
		item->address = emitter_here(writer->emitter);
		writer->rule = item->rule;
		/* The kernel may restart a system call by itself, and return to the place after it.
		 */
		if (writer->emitter->lists_moves &&
		    (item != moved->items || item->original.kind == ARM_SYSTEM_CALL))
			VEC_PUSH(&thunks->copies,
				 { item->original.address, writer->emitter->code.count });
		if (item != moved->items)
			emitter_note_origin(writer->emitter, item->original.address, true);
		if (item->exit) {
			arm_emit_exit(writer, &thunks->shims, &item->original,
				      item->exit->entry_point);
			continue;
		}
		if (item->probe)
			emit_with_probe(thunks, item);
		else
			emit_alone(writer, item);
	}
	writer->rule = last_rule;
	if (!arm_ends_flow(last))
		arm_emit_jump(writer, arm_end(last));
	connect_jumps(writer, moved);
}

/*
 * While other threads run, the architecture lets an ARM branch be replaced only by a NOP or another
 * branch, and a wide Thumb one by nothing. Any other site keeps its jump.
 */
static void emit_first(struct thunks *thunks, const struct site *site, uint64_t entry)
{
	static const uint32_t nop = ARM_NOP;
	struct emitter *emitter = thunks->writer.emitter;
	bool can_remove = !site->is_thumb && code_word_at(emitter->module->file, entry) == nop;

	emit_first_site(emitter, (size_t)(site - thunks->list->sites.items), entry, &nop,
			can_remove ? sizeof(nop) : 0);
}

static uint32_t emit_site(struct thunks *thunks, const struct site *site)
{
	struct arm_writer *writer = &thunks->writer;
	uint64_t entry = site->kind == SITE_HOOK_CALL ? site->function : site->address;
	AUTO_VEC moved_vec moved = { 0 };

	arm_begin_thunk(writer, site->is_thumb);
	if (site->entry_point == PLAN_FIRST)
		emit_first(thunks, site, entry);
	arm_patch_jump(writer, entry, emitter_here(writer->emitter), ARM_ALWAYS);

	uint32_t continuation =
		site->entry_point == PLAN_WRAP ?
			arm_emit_wrapping(writer, site->import) :
			arm_emit_entry_hook(writer, &thunks->shims, site->entry_point);

	read_moved(thunks, entry, site->detail[ARM_DETAIL_MOVED_SIZE], &moved);
	emit_moved(thunks, &moved, true);
	return continuation;
}

static void emit_window(struct thunks *thunks, const struct window *window)
{
	struct arm_writer *writer = &thunks->writer;
	AUTO_VEC moved_vec moved = { 0 };
	uint64_t own_thunk = 0, *thunk = &own_thunk;
	unsigned condition = ARM_ALWAYS;

	if (thunks->is_written[window - thunks->list->windows.items])
		return;
	thunks->is_written[window - thunks->list->windows.items] = true;
	arm_begin_thunk(writer, window->detail & WINDOW_IS_THUMB);
	read_moved(thunks, window->address, window->size, &moved);
	if (moved.count == 1 && moved.items->exit && moved.items->original.kind == ARM_RETURN) {
		struct arm_instruction *exit = &moved.items->original;

		/* The jump takes over the condition, so the thunk is the same wherever it is. */
		condition = exit->condition;
		exit->condition = ARM_ALWAYS;
		thunk = map_at(
			&thunks->lone_returns,
			map_pair(exit->bits, moved.items->exit->entry_point * 2 + exit->is_thumb));
	}
	if (!*thunk) {
		*thunk = writer->emitter->code.count;
		emit_moved(thunks, &moved, window->detail & WINDOW_IS_AT_ENTRY);
	}
	if (window->island)
		arm_patch_short_jump(writer, window->address, window->island);
	if (!window->island || (*map_at(&thunks->islands, window->island))++ == 0)
		arm_patch_jump(writer, window->island ?: window->address,
			       writer->emitter->code_address + *thunk, condition);
}

/* Continuations have to rise, so its window comes in the sites' order. An entry may have had it. */
static void emit_probe(struct thunks *thunks, const struct site *probe)
{
	const struct window *window = LAST_UP_TO(&thunks->list->windows, probe->address);

	if (window && probe->address - window->address < window->size)
		emit_window(thunks, window);
}

void arm_emit_thunks(struct emitter *emitter, const struct site_list *list, uint32_t *continuations)
{
	AUTO_FREE bool *is_written = NEW_ARRAY(bool, list->windows.count);
	struct thunks thunks = {
		{ .emitter = emitter }, list, continuations, .is_written = is_written
	};

	thunks.shims = arm_emit_shims(&thunks.writer);
	VEC_FOR_EACH (site, &list->unhooked)
		*map_at(&thunks.hook_calls, site->address) = (uintptr_t)site;
	VEC_FOR_EACH (site, &list->sites) {
		if (site->kind == SITE_HOOK_CALL)
			*map_at(&thunks.hook_calls, site->address) = (uintptr_t)site;
		if (site->kind == SITE_PROBE)
			emit_probe(&thunks, site);
		else
			continuations[site - list->sites.items] = emit_site(&thunks, site);
	}
	VEC_FOR_EACH (window, &list->windows)
		emit_window(&thunks, window);
	MAP_FOR_EACH (entry, &thunks.hook_calls) {
		const struct site *site = (const struct site *)(uintptr_t)entry->value;

		thunks.writer.is_thumb = site->is_thumb;
		arm_patch(&thunks.writer, site->address, unhooked_bits(site), unhooked_bits(site));
	}
	emitter_append_tables(emitter);
	emitter->unwind_offset = thunk_table_append(&thunks.writer.table, &emitter->code);
	SORT_BY_ADDRESS(&thunks.copies);
	VEC_FOR_EACH (copy, &thunks.copies)
		emit_move(emitter, copy->address, copy->offset);
	VEC_FREE(&thunks.copies);
	VEC_FREE(&thunks.writer.table);
	map_free(&thunks.hook_calls);
	map_free(&thunks.lone_returns);
	map_free(&thunks.islands);
}
