/* Emits the thunks of entries and exits, as guest/hooks.S describes them. */
#include <dwarf.h>

#include "arch/aarch64/assemble.h"
#include "arch/aarch64/sites.h"
#include "utils/base/by_address.h"
#include "utils/protocol/plan_first.h"

#define AUTIASP 0xd50323bfU
#define AUTIBSP 0xd50323ffU
#define RETAB 0xd65f0fffU
#define EOR 0xca000000U
#define CBNZ 0xb5000000U
#define TBZ_SIGN 0x36f80000U
#define LDRSH 0x79c00000U
#define STRH 0x79000000U
#define DECREMENT_FP 0x510007bdU /* sub w29, w29, #1 */
#define RELOAD_FP 0xf94003fdU /* ldr x29, [sp] */
#define FIRST_HOOK_LENGTH 10 /* instructions, up to its continuation */

struct writer {
	struct emitter *emitter;
	const struct site_list *list;
	uint32_t *continuations;
	bool *is_written; /* by exit: it is part of another thunk */
	struct map shared_returns; /* an instruction and an entry point -> their thunk */
	uint32_t probe_common; /* for a64_begin_stand_in() */
};

static uint32_t word_at(const struct writer *writer, uint64_t address)
{
	return code_word_at(writer->emitter->module->file, address);
}

static uint64_t words_ahead(const struct emitter *emitter, unsigned count)
{
	return emitter_here(emitter) + (uint64_t)count * A64_SIZE;
}

static enum plan_entry_point entry_point_of(const struct exit_site *exit, uint32_t word)
{
	return exit->entry_point == PLAN_EXIT && exit->detail == A64_EXIT_LOSES_SCRATCH &&
			       (word == A64_RET || a64_is_checked_return(word)) ?
		       PLAN_EXIT_QUICKLY :
		       exit->entry_point;
}

/* `word` is a return, or a `br` that serves as one. */
static void emit_return(struct emitter *emitter, uint32_t word, enum plan_entry_point entry_point)
{
	if (a64_is_checked_return(word)) {
		a64_note_signing(emitter);
		emit_u32(emitter, word == RETAB ? AUTIBSP : AUTIASP);
		a64_note_signing(emitter);
		word = A64_RET;
	}
	if (entry_point == PLAN_EXIT_QUICKLY) {
		a64_emit_entry_point(emitter, A64_X16, entry_point);
		a64_emit_br(emitter, A64_X16);
		return;
	}
	if (a64_branch_of(word)->control == CONTROL_RETURN && a64_rn(word) != A64_LR) {
		a64_note_return_register(emitter, a64_rn(word));
		a64_emit_hook(emitter, entry_point, A64_LR, a64_rn(word));
	} else {
		a64_emit_hook(emitter, entry_point, A64_FP, A64_LR);
	}
	emit_u32(emitter, word);
}

/* Goes on after `address` unless the branch there is taken. */
static void emit_condition(struct emitter *emitter, uint32_t word, uint64_t address)
{
	if (!a64_branch_of(word)->is_conditional)
		return;
	a64_emit_branch(emitter, word, words_ahead(emitter, 2));
	a64_emit_branch(emitter, A64_B, address + A64_SIZE);
}

/* The exit at that address, which the caller has to write, or NULL. */
static const struct exit_site *take_exit(struct writer *writer, uint64_t address)
{
	const struct exit_site *exit = LAST_UP_TO(&writer->list->exits, address);

	if (!exit || exit->address != address)
		return NULL;
	writer->is_written[exit - writer->list->exits.items] = true;
	return exit;
}

/*
 * Does what the instruction at `address` does, with its exit if it is one, and goes on where it
 * would. A call has been made already, by the patch.
 */
static void emit_instruction(struct writer *writer, uint64_t address)
{
	struct emitter *emitter = writer->emitter;
	uint32_t word = word_at(writer, address);
	const struct a64_branch *branch = a64_branch_of(word);
	const struct exit_site *exit = take_exit(writer, address);
	uint64_t start = emitter_here(emitter);

	if (!branch || branch->control == CONTROL_TRAP) {
		a64_emit_moved(emitter, address);
		emitter_note_own_code(emitter, start, address);
		a64_emit_branch(emitter, A64_B, address + A64_SIZE);
		return;
	}
	if (exit && exit->entry_point != PLAN_DEPART) {
		emit_return(emitter, word, entry_point_of(exit, word));
		return;
	}
	emit_condition(emitter, word, address);
	if (exit)
		a64_emit_hook(emitter, PLAN_DEPART, branch->offset_bits ? A64_ZERO : a64_rn(word),
			      A64_LR);
	if (a64_is_blr(word)) {
		a64_emit_br(emitter, a64_rn(word));
	} else if (!branch->offset_bits) {
		emit_u32(emitter, word);
	} else {
		uint64_t target = a64_branch_target(branch, word, address);

		a64_emit_far_jump(emitter, target == address && branch->control == CONTROL_JUMP ?
						   start :
						   target);
	}
}

/* A call stays a call, so its return address is the same, also on a guarded control stack. */
static void lead_to(struct writer *writer, uint64_t address, uint64_t thunk)
{
	a64_patch_branch(writer->emitter, a64_is_call(word_at(writer, address)) ? A64_BL : A64_B,
			 address, thunk);
}

/* Whether it is a probe at a function's first instruction, whose thunk then serves both. */
static bool shares_entry(const struct site_list *list, size_t index)
{
	const struct site *site = &list->sites.items[index];

	return index && index < list->sites.count && site->kind == SITE_PROBE &&
	       site[-1].address == site->address;
}

static bool keeps_jump(const struct site_list *list, size_t index)
{
	return list->sites.items[index].kind == SITE_GOT || shares_entry(list, index + 1);
}

/*
 * While other threads run, the architecture lets a branch be replaced only by a NOP or another
 * branch. So unless the process has one thread, the jump then leads past the hook instead.
 */
static void emit_removal(struct writer *writer, size_t index, uint64_t entry)
{
	struct emitter *emitter = writer->emitter;
	uint32_t word = word_at(writer, entry);
	uint64_t past_hook = emitter_here(emitter) + sizeof(struct plan_first_site) +
			     (uint64_t)(FIRST_HOOK_LENGTH + 1) * A64_SIZE;
	uint32_t shortcut = a64_with_offset(a64_is_call(word) ? A64_BL : A64_B, past_hook - entry);
	bool is_always_safe = word == A64_NOP || (word & 0x7c000000) == A64_B;
	struct plan_first_site *site =
		emit_first_site(emitter, index, entry, is_always_safe ? &word : &shortcut,
				keeps_jump(writer->list, index) ? 0 : sizeof(word));

	site->lone_form = sizeof(word);
	memcpy(site->bytes + site->lone_form, &word, sizeof(word));
}

/* Skips the hook while the site has credit. It borrows x29, which has been pushed. */
static void emit_credit_test(struct emitter *emitter, uint64_t credit)
{
	uint32_t operands =
		(uint32_t)(credit % A64_PAGE / sizeof(int16_t)) << 10 | A64_LR << 5 | A64_FP;

	a64_emit_page(emitter, A64_LR, credit);
	A64_RULES(emitter, DW_CFA_offset | A64_FP, 2);
	emit_u32(emitter, LDRSH | operands);
	emit_u32(emitter, DECREMENT_FP);
	emit_u32(emitter, STRH | operands);
	a64_emit_branch(emitter, TBZ_SIGN | A64_FP, words_ahead(emitter, 5));
	emit_u32(emitter, RELOAD_FP);
}

/* As a64_emit_hook(), in the MACHINE_FIRST_SITE_GAP bytes that the guest expects. */
static uint32_t emit_first_hook(struct emitter *emitter, const struct site_list *list, size_t index,
				unsigned other, unsigned slot)
{
	uint64_t state = emitter_first_state(emitter, index);
	bool counts_credit = other == A64_FP && !keeps_jump(list, index);

	a64_emit_push(emitter, other, slot, A64_LR);
	if (counts_credit) {
		emit_credit_test(emitter, state + offsetof(struct plan_first_state, credit));
	} else {
		a64_emit_paged(emitter, A64_LDRB, 1, A64_LR,
			       state + offsetof(struct plan_first_state, is_done));
		a64_emit_branch(emitter, CBNZ | A64_LR, words_ahead(emitter, 7));
		for (int i = 0; i < 3; i++)
			emit_u32(emitter, A64_NOP);
	}
	a64_emit_load(emitter, A64_LR, emitter_entry_point(emitter, PLAN_FIRST));
	emit_u32(emitter, A64_BLR_LR);

	uint32_t continuation = (uint32_t)emitter->code.count;

	a64_emit_pop(emitter, other, slot, A64_LR);
	if (counts_credit)
		A64_RULES(emitter, DW_CFA_restore | A64_FP);
	return continuation;
}

/* The wrapper calls the function at the continuation. */
static uint32_t emit_wrapping(struct emitter *emitter, const struct site *site)
{
	a64_emit_load(emitter, A64_X16, emitter_wrapper(emitter, site->import));
	a64_emit_br(emitter, A64_X16);
	return (uint32_t)emitter->code.count;
}

/* A function that starts with a call has lost its return address, so its slot gets 0. */
static uint32_t emit_entry_hook(struct writer *writer, size_t index, bool starts_with_call)
{
	const struct site *site = &writer->list->sites.items[index];
	unsigned other = starts_with_call ? A64_LR : A64_FP;
	unsigned slot = starts_with_call ? A64_ZERO : A64_LR;
	bool is_quick = site->entry_point == PLAN_ENTER && site->detail[A64_DETAIL_LOSES_SCRATCH];

	if (site->entry_point == PLAN_WRAP)
		return emit_wrapping(writer->emitter, site);
	if (site->entry_point == PLAN_FIRST)
		return emit_first_hook(writer->emitter, writer->list, index, other, slot);
	return a64_emit_hook(writer->emitter, is_quick ? PLAN_ENTER_QUICKLY : site->entry_point,
			     other, slot);
}

/* A branch through a register takes the thunk at `start` only if that holds what the GOT does. */
static void redirect_got_branch(struct writer *writer, uint64_t address, uint64_t slot,
				uint64_t start)
{
	struct emitter *emitter = writer->emitter;
	unsigned target = a64_rn(word_at(writer, address));
	unsigned spare = target == A64_X16 ? A64_X17 : A64_X16;

	lead_to(writer, address, emitter_here(emitter));
	a64_emit_push(emitter, spare, A64_ZERO, A64_LR);
	a64_emit_load(emitter, spare, slot);
	emit_u32(emitter, EOR | target << 16 | spare << 5 | spare);
	a64_emit_branch(emitter, CBNZ | spare, words_ahead(emitter, 3));
	a64_emit_pop(emitter, spare, A64_ZERO, A64_LR);
	a64_emit_branch(emitter, A64_B, start);
	a64_note_pushed(emitter);
	a64_emit_pop(emitter, spare, A64_ZERO, A64_LR);
	emit_instruction(writer, address);
}

/* A conditional branch cannot reach the thunk, so it moves there too. */
static void redirect_loop(struct writer *writer, uint64_t address, uint64_t moved)
{
	uint32_t word = word_at(writer, address);
	uint64_t start = emitter_here(writer->emitter);

	lead_to(writer, address, start);
	take_exit(writer, address);
	emit_condition(writer->emitter, word, address);
	emitter_note_own_code(writer->emitter, start, address);
	emitter_note_target(writer->emitter, start);
	emitter_note_target(writer->emitter, moved);
	a64_emit_branch(writer->emitter, A64_B, moved);
}

/* Stands in for the site's instruction, and gives the continuation. */
static uint32_t emit_probe_body(struct writer *writer, const struct site *site, bool is_stand_in)
{
	struct emitter *emitter = writer->emitter;
	uint32_t word = word_at(writer, site->address);
	const struct a64_branch *branch = a64_branch_of(word);
	uint64_t start = emitter_here(emitter), next = site->address + A64_SIZE;
	uint64_t target = branch ? a64_branch_target(branch, word, site->address) : next;

	if (site->hook_place == HOOK_IF_TAKEN) {
		emit_condition(emitter, word, site->address);
	} else if (site->hook_place == HOOK_AFTER && branch) {
		a64_emit_branch(emitter, word, words_ahead(emitter, 2));
		a64_emit_branch(emitter, A64_B, words_ahead(emitter, 2));
		a64_emit_branch(emitter, A64_B, target);
	} else if (site->hook_place == HOOK_AFTER) {
		a64_emit_relocated(emitter, site->address);
		emitter_note_own_code(emitter, start, site->address);
		if (is_stand_in)
			a64_stand_for(emitter, next);
	}
	uint32_t continuation = a64_emit_hook(emitter, site->entry_point, A64_FP, A64_LR);

	if (site->hook_place == HOOK_BEFORE && branch) {
		emit_condition(emitter, word, site->address);
	} else if (site->hook_place == HOOK_BEFORE && site->entry_point == PLAN_SYSTEM_CALL) {
		(is_stand_in ? a64_emit_relocated : a64_emit_moved)(emitter, site->address);
		if (is_stand_in)
			a64_stand_for(emitter, next);
	}
	a64_emit_branch(emitter, A64_B, site->hook_place == HOOK_AFTER ? next : target);
	return continuation;
}

static uint32_t emit_probe(struct writer *writer, const struct site *site)
{
	struct emitter *emitter = writer->emitter;

	a64_patch_branch(emitter, A64_B, site->address, emitter_here(emitter));
	a64_begin_stand_in(emitter, &writer->probe_common);
	a64_stand_for(emitter, site->address);

	uint32_t continuation = emit_probe_body(writer, site, true);

	a64_end_frame(emitter);
	return continuation;
}

/* Gives the continuation. */
static uint32_t emit_site(struct writer *writer, size_t index)
{
	struct emitter *emitter = writer->emitter;
	const struct site *site = &writer->list->sites.items[index];
	uint64_t entry = site->kind == SITE_HOOK_CALL ?
				 a64_entry_of(emitter->module->file, site->function) :
				 site->address;
	uint32_t word = site->kind == SITE_GOT ? A64_NOP : word_at(writer, entry);
	size_t count;
	const struct redirect *redirects = site_list_redirects(writer->list, site->address, &count);

	if (site->entry_point == PLAN_FIRST)
		emit_removal(writer, index, entry);

	uint64_t start = emitter_here(emitter);

	a64_begin_frame(emitter, word);

	uint32_t continuation = emit_entry_hook(writer, index, a64_is_call(word));
	uint64_t moved = emitter_here(emitter);

	if (site->kind == SITE_GOT) {
		a64_emit_load(emitter, A64_X16, site->address);
		a64_emit_br(emitter, A64_X16);
	} else {
		if (shares_entry(writer->list, index + 1))
			writer->continuations[index + 1] = emit_probe_body(writer, site + 1, false);
		else
			emit_instruction(writer, entry);
		lead_to(writer, entry, start);
	}
	a64_end_frame(emitter);
	for (size_t i = 0; i < count; i++) {
		a64_begin_frame(emitter, A64_NOP);
		if (site->kind == SITE_GOT)
			redirect_got_branch(writer, redirects[i].address, site->address, start);
		else
			redirect_loop(writer, redirects[i].address, moved);
		a64_end_frame(emitter);
	}
	if (site->kind == SITE_HOOK_CALL)
		a64_patch_word(emitter, site->address, A64_NOP);
	return continuation;
}

/* An exit's event does not name its place, so returns that are alike share a thunk. */
static void emit_exit(struct writer *writer, const struct exit_site *exit)
{
	uint32_t word = word_at(writer, exit->address);
	uint64_t key = map_pair(word, entry_point_of(exit, word));
	const uint64_t *shared = map_find(&writer->shared_returns, key);

	lead_to(writer, exit->address, shared ? *shared : emitter_here(writer->emitter));
	if (shared)
		return;
	if (a64_branch_of(word)->control == CONTROL_RETURN)
		*map_at(&writer->shared_returns, key) = emitter_here(writer->emitter);
	a64_begin_frame(writer->emitter, word);
	emit_instruction(writer, exit->address);
	a64_end_frame(writer->emitter);
}

void a64_emit(struct emitter *emitter, const struct site_list *list, uint32_t *continuations)
{
	AUTO_FREE bool *is_written = NEW_ARRAY(bool, list->exits.count);
	struct writer writer = { emitter, list, continuations, .is_written = is_written };

	/* The counting thunks end with their unwind table, whose pages the guest makes read-only.
	 */
	if (emitter->counts_blocks)
		VEC_RESIZE(&emitter->code, ALIGN_UP(emitter->code.count, PLAN_ALIGN));
	else
		a64_start_unwind_table(emitter);
	for (size_t i = 0; i < list->sites.count; i++) {
		if (list->sites.items[i].kind != SITE_PROBE)
			continuations[i] = emit_site(&writer, i);
		else if (!shares_entry(list, i))
			continuations[i] = emit_probe(&writer, &list->sites.items[i]);
	}
	for (size_t i = 0; i < list->exits.count; i++) {
		if (!is_written[i])
			emit_exit(&writer, &list->exits.items[i]);
	}
	VEC_FOR_EACH (site, &list->unhooked)
		a64_patch_word(emitter, site->address, A64_NOP);
	map_free(&writer.shared_returns);
}
