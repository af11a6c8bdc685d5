/*
 * Emits a site's thunk, which arch/x86_64/guest/hooks.S is written against:
 *
 *	push %rax; push %rsi; lea SLOT,%rsi; lea continuation(%rip),%rax; jmp shim
 * continuation:
 *	pop %rsi; pop %rsi; pop %rax; DISPLACED INSTRUCTIONS; jmp back
 *
 * The guest enters the continuation by a call, hence the spare word. Only the flags change.
 */
#include "arch/x86_64/relocate.h"

#include "utils/base/plan_first.h"

#define SHIM_SIZE 8
#define RED_ZONE 128
#define SAVED_SIZE 16 /* %rax and %rsi */
#define FLAGS_SIZE 8
#define CACHE_LINE 64

void x86_emit_shims(struct emitter *emitter)
{
	emitter->port_state = x86_decoder_new(emitter->module->file);
	for (size_t i = 0; i < PLAN_ENTRY_POINT_LIMIT; i++) {
		EMIT(emitter, "\xff\x25"); /* jmp *entry_points[i](%rip) */
		x86_emit_displacement(emitter, emitter_entry_point(emitter, i));
		EMIT(emitter, "\xcc\xcc");
	}
}

/* `opcode offset(base),%rsi` */
static void emit_into_rsi(struct emitter *emitter, uint8_t opcode, uint8_t dwarf_base,
			  int32_t offset)
{
	static const uint8_t encodings[] = { 0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15 };
	uint8_t base = encodings[dwarf_base];
	bool is_short = offset == (int8_t)offset;

	VEC_PUSH(&emitter->code, 0x48 | base >> 3);
	VEC_PUSH(&emitter->code, opcode);
	VEC_PUSH(&emitter->code, (is_short ? 0x70 : 0xb0) | (base & 7));
	if ((base & 7) == 4)
		VEC_PUSH(&emitter->code, 0x24);
	emit_bytes(emitter, &offset, is_short ? 1 : sizeof(offset));
}

static void emit_slot_address(struct emitter *emitter, const struct site *site)
{
	int32_t offset = site->slot_offset;

	if (site->slot_register == DWARF_RSP)
		offset += SAVED_SIZE +
			  (x86_site_has(site, X86_SITE_SPARES_RED_ZONE) ? RED_ZONE : 0) +
			  (x86_site_has(site, X86_SITE_SPARES_FLAGS) ? FLAGS_SIZE : 0);
	if (site->slot_rule == SLOT_BELOW_POINTER) {
		emit_into_rsi(emitter, 0x8b, site->slot_register, offset); /* mov */
		EMIT(emitter, "\x48\x8d\x76\xf8"); /* lea -8(%rsi),%rsi */
	} else {
		emit_into_rsi(emitter, 0x8d, site->slot_register, offset); /* lea */
	}
}

static size_t patch_size(const struct site *site)
{
	if (x86_site_has(site, X86_SITE_SLIDES))
		return site->detail[X86_DETAIL_SLIDE_SIZE];
	return site->hop ? SHORT_JUMP_SIZE : JUMP_SIZE;
}

/* The bytes that --mode=first stores over the jump, or 0. Within a cache line that is atomic. */
static size_t removal_size(const struct site *site)
{
	size_t size = site->kind == SITE_HOOK_CALL ? site->size : patch_size(site);
	bool can_remove = site->kind != SITE_GOT &&
			  !x86_site_has(site, X86_SITE_IS_PINNED | X86_SITE_SLIDES) &&
			  site->address % CACHE_LINE + size <= CACHE_LINE;

	return can_remove ? size : 0;
}

static void emit_removal(struct emitter *emitter, const struct thunk *thunk)
{
	const struct site *site = thunk->site;
	size_t size = removal_size(site);
	const uint8_t *bytes = site->kind == SITE_HOOK_CALL ?
				       x86_nop(size) :
				       elf_file_code(emitter->module->file, site->address, size);

	emit_first_site(emitter, thunk, site->address, bytes, bytes ? size : 0);
}

/* Ends in a short branch, to be led past the hook. A jump that stays must not keep writing. */
static void emit_first_test(struct emitter *emitter, const struct thunk *thunk)
{
	if (removal_size(thunk->site)) {
		EMIT(emitter, "\x66\xff\x0d"); /* decw credit(%rip); jns */
		x86_emit_displacement(emitter,
				      thunk->first + offsetof(struct plan_first_state, credit));
		EMIT(emitter, "\x79\x00");
	} else {
		EMIT(emitter, "\x80\x3d"); /* cmpb $0,is_done(%rip); jne */
		x86_emit_displacement(
			emitter, thunk->first + offsetof(struct plan_first_state, is_done) - 1);
		EMIT(emitter, "\x00\x75\x00");
	}
}

/* Gives the continuation. */
static uint32_t emit_hook(struct emitter *emitter, const struct thunk *thunk)
{
	bool spares_red_zone = x86_site_has(thunk->site, X86_SITE_SPARES_RED_ZONE);
	bool spares_flags = x86_site_has(thunk->site, X86_SITE_SPARES_FLAGS);
	size_t skip_end = 0;

	if (spares_red_zone)
		EMIT(emitter, "\x48\x8d\x64\x24\x80"); /* lea -128(%rsp),%rsp */
	if (spares_flags)
		EMIT(emitter, "\x9c"); /* pushf */
	if (thunk->entry_point == PLAN_FIRST) {
		emit_first_test(emitter, thunk);
		skip_end = emitter->code.count;
	}
	EMIT(emitter, "\x50\x56");
	emit_slot_address(emitter, thunk->site);
	EMIT(emitter, "\x48\x8d\x05\x00\x00\x00\x00");

	size_t lea_end = emitter->code.count;

	x86_emit_jump(emitter, emitter->code_address + (uint64_t)thunk->entry_point * SHIM_SIZE);
	if (thunk->entry_point == PLAN_FIRST)
		emit_removal(emitter, thunk);

	uint32_t continuation = (uint32_t)emitter->code.count;

	x86_retarget(emitter, lea_end, emitter_here(emitter));
	EMIT(emitter, "\x5e\x5e\x58");
	if (skip_end)
		emitter->code.items[skip_end - 1] = (uint8_t)(emitter->code.count - skip_end);
	if (spares_flags)
		EMIT(emitter, "\x9d"); /* popf */
	if (spares_red_zone)
		EMIT(emitter, "\x48\x8d\xa4\x24\x80\x00\x00\x00"); /* lea 128(%rsp),%rsp */
	return continuation;
}

/* The key under which emitter.thunks holds the thunk of the last site that slides. */
#define LAST_SLIDE UINT64_MAX

static void emit_slide_check(struct emitter *emitter)
{
	EMIT(emitter, "\x50" /* push %rax */
		      "\x48\x8d\x44\x24\x10" /* lea 16(%rsp),%rax */
		      "\x48\x39\x44\x24\x08" /* cmp %rax,8(%rsp) */
		      "\x58" /* pop %rax */
		      "\x75\x06" /* jne 1f */
		      "\x5c"); /* pop %rsp; jmp the thunk before; 1: */
	x86_emit_jump(emitter, *map_at(&emitter->thunks, LAST_SLIDE));
}

struct moved_instruction {
	struct x86_instruction original;
	uint64_t address;
	size_t end; /* an offset into the emitter's code */
};

typedef VEC(struct moved_instruction) moved_vec;

static const struct moved_instruction *find_moved(const moved_vec *moved, uint64_t address)
{
	VEC_FOR_EACH (instruction, moved) {
		if (instruction->original.address == address)
			return instruction;
	}
	return NULL;
}

/* Branches into the displaced instructions, from among them or from outside, go to the copies. */
static void connect_branches(struct emitter *emitter, const struct thunk *thunk,
			     const moved_vec *moved)
{
	VEC_FOR_EACH (branch, moved) {
		const struct x86_instruction *original = &branch->original;
		const struct moved_instruction *target = find_moved(moved, x86_target(original));
		bool is_recursion =
			x86_is_call(original) && x86_target(original) == thunk->site->function;

		if (x86_is_direct_branch(original) && target && !is_recursion)
			x86_retarget(emitter, branch->end, target->address);
	}
	for (size_t i = 0; i < thunk->redirect_count; i++) {
		const struct redirect *redirect = &thunk->redirects[i];
		const struct moved_instruction *target = NULL;
		struct x86_instruction branch;

		if (x86_decode(emitter->port_state, redirect->address, &branch))
			target = find_moved(moved, x86_target(&branch));
		if (target)
			x86_patch_branch(emitter, &branch, redirect->hop, target->address);
	}
}

static void emit_displaced(struct emitter *emitter, const struct thunk *thunk)
{
	const struct site *site = thunk->site;
	uint64_t end = site->address + site->size;

	if (x86_site_has(site, X86_SITE_IS_PADDING | X86_SITE_IS_PLAIN) && !thunk->redirect_count) {
		if (!x86_site_has(site, X86_SITE_IS_PADDING))
			emit_bytes(emitter,
				   elf_file_code(emitter->module->file, site->address, site->size),
				   site->size);
		x86_emit_jump(emitter, end);
		return;
	}

	AUTO_VEC moved_vec moved = { 0 };
	struct x86_instruction instruction = { 0 };

	for (uint64_t at = site->address;
	     at < end && x86_decode(emitter->port_state, at, &instruction);
	     at = x86_end(&instruction)) {
		uint64_t address = emitter_here(emitter);

		x86_move(emitter, &instruction);
		VEC_PUSH(&moved, { instruction, address, emitter->code.count });
	}
	if (!x86_ends_flow(&instruction) && !x86_is_call(&instruction))
		x86_emit_jump(emitter, end);
	connect_branches(emitter, thunk, &moved);
}

/* The branches keep their size, so that a call still returns where it did. */
static void patch_got_branches(struct emitter *emitter, const struct thunk *thunk, uint64_t start)
{
	for (size_t i = 0; i < thunk->redirect_count; i++) {
		uint64_t address = thunk->redirects[i].address;
		uint8_t call[GOT_BRANCH_SIZE] = { 0x67, OPCODE_CALL }; /* addr32 call */
		uint32_t displacement = (uint32_t)(start - address - sizeof(call));

		memcpy(call + 2, &displacement, sizeof(displacement));
		if (x86_code_is(emitter->module->file, address, "\xff\x15", 2))
			emit_patch(emitter, address, call, sizeof(call));
		else
			x86_patch_jump(emitter, address, 0, start);
	}
}

uint32_t x86_emit_site(struct emitter *emitter, const struct thunk *thunk)
{
	const struct site *site = thunk->site;
	uint64_t start = emitter_here(emitter);

	if (x86_site_has(site, X86_SITE_CATCHES_SLIDE))
		emit_slide_check(emitter);

	uint32_t continuation = emit_hook(emitter, thunk);

	if (site->kind == SITE_GOT) {
		EMIT(emitter, "\xff\x25"); /* jmp *slot(%rip) */
		x86_emit_displacement(emitter, site->address);
		patch_got_branches(emitter, thunk, start);
		*map_at(&emitter->thunks, site->address) = start;
		return continuation;
	}
	emit_displaced(emitter, thunk);
	if (x86_site_has(site, X86_SITE_SLIDES)) {
		emit_patch(emitter, site->address, "\x54\x90\x90\x90", patch_size(site));
		*map_at(&emitter->thunks, LAST_SLIDE) = start;
	} else {
		x86_patch_jump(emitter, site->address, site->hop, start);
	}
	return continuation;
}

void x86_emit_unhooked(struct emitter *emitter, const struct site *site)
{
	emit_patch(emitter, site->address, x86_nop(site->size), site->size);
}

void x86_emit_end(struct emitter *emitter)
{
	x86_decoder_free(emitter->port_state);
}
