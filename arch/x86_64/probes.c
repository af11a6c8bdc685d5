#include "arch/x86_64/probes.h"

#include "arch/x86_64/relocate.h"
#include "utils/protocol/plan_first.h"

#define SHIM_SIZE 8
#define FIRST_SHIM 2 /* its unwind rules start before it */
#define CACHE_LINE 64
#define MODRM_OPERATION_PUSH 0x30

/* Follows the stack pointer through a probe. */
struct probe {
	struct thunk_frames *frames;
	struct emitter *emitter;
	uint64_t original;
	int32_t depth;
};

/* Starts an instruction after which the stack is `growth` deeper. */
static void begin(struct probe *probe, int32_t growth)
{
	x86_frames_follow(probe->frames, probe->original, probe->depth);
	probe->depth += growth;
}

#define STEP(probe, text, growth) (begin(probe, growth), EMIT((probe)->emitter, text))
#define STEP_SKIP(probe, opcode) (begin(probe, 0), x86_emit_skip((probe)->emitter, opcode))

/*
 * An indirect branch in each thunk would swamp the processor's predictor, and each miss of those
 * costs more than a direct one's. So thunks share one for each entry point.
 */
void x86_emit_shims(struct thunk_frames *frames)
{
	EMIT(frames->emitter, "\xcc\xcc");
	x86_frames_in_callee(frames, 0, false);
	for (size_t i = 0; i < PLAN_ENTRY_POINT_LIMIT; i++) {
		EMIT(frames->emitter, "\xff\x25"); /* jmp *pointer(%rip) */
		x86_emit_displacement(frames->emitter, emitter_entry_point(frames->emitter, i));
		EMIT(frames->emitter, "\xcc\xcc");
	}
	x86_frames_pause(frames, true);
}

static uint64_t shim_of(const struct emitter *emitter, enum plan_entry_point entry_point)
{
	return emitter->code_address + FIRST_SHIM + (uint64_t)entry_point * SHIM_SIZE;
}

static void emit_call(struct probe *probe, enum plan_entry_point entry_point)
{
	begin(probe, 0);
	VEC_PUSH(&probe->emitter->code, OPCODE_CALL);
	x86_emit_displacement(probe->emitter, shim_of(probe->emitter, entry_point));
}

/* `opcode offset(base),%rax` */
static void emit_into_rax(struct probe *probe, uint8_t opcode, uint8_t dwarf_base, int32_t offset)
{
	static const uint8_t encodings[] = { 0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15 };
	struct emitter *emitter = probe->emitter;
	uint8_t base = encodings[dwarf_base];
	bool is_short = offset == (int8_t)offset;

	begin(probe, 0);
	VEC_PUSH(&emitter->code, 0x48 | base >> 3);
	VEC_PUSH(&emitter->code, opcode);
	VEC_PUSH(&emitter->code, (is_short ? 0x40 : 0x80) | (base & 7));
	if ((base & 7) == 4)
		VEC_PUSH(&emitter->code, 0x24);
	emit_bytes(emitter, &offset, is_short ? 1 : sizeof(offset));
}

static void emit_slot_address(struct probe *probe, const struct site *site, int32_t pushed)
{
	int32_t offset = site->slot_offset + (site->slot_register == DWARF_RSP ? pushed : 0);

	if (site->slot_rule == SLOT_BELOW_POINTER) {
		emit_into_rax(probe, 0x8b, site->slot_register, offset); /* mov */
		STEP(probe, "\x48\x8d\x40\xf8", 0); /* lea -8(%rax),%rax */
	} else {
		emit_into_rax(probe, 0x8d, site->slot_register, offset); /* lea */
	}
}

/* A jump that stays must not keep writing. */
static size_t emit_first_test(struct probe *probe, size_t index, bool can_remove)
{
	struct emitter *emitter = probe->emitter;
	uint64_t state = emitter_first_state(emitter, index);

	if (can_remove) {
		STEP(probe, "\x66\xff\x0d", 0); /* decw credit(%rip) */
		x86_emit_displacement(emitter, state + offsetof(struct plan_first_state, credit));
		return STEP_SKIP(probe, 0x79); /* jns */
	}
	STEP(probe, "\x80\x3d", 0); /* cmpb $0,is_done(%rip) */
	x86_emit_displacement(emitter, state + offsetof(struct plan_first_state, is_done) - 1);
	VEC_PUSH(&emitter->code, 0);
	return STEP_SKIP(probe, 0x75); /* jne */
}

static void emit_removal(struct probe *probe, const struct site *site, size_t index,
			 struct x86_springboard springboard)
{
	struct emitter *emitter = probe->emitter;
	const uint8_t *bytes =
		site->kind == SITE_HOOK_CALL && springboard.size ?
			x86_nop(springboard.size) :
			elf_file_code(emitter->module->file, springboard.address, springboard.size);
	size_t skip_end = STEP_SKIP(probe, OPCODE_SHORT_JUMP);

	emit_first_site(emitter, index, springboard.address, bytes, bytes ? springboard.size : 0);
	x86_end_skip(emitter, skip_end);
}

uint32_t x86_emit_entry_probe(struct thunk_frames *frames, const struct site *site, size_t index,
			      struct x86_springboard springboard, uint64_t original, int32_t depth)
{
	struct emitter *emitter = frames->emitter;
	struct probe probe = { frames, emitter, original, depth };
	bool spares_red_zone = x86_site_has(site, X86_SITE_SPARES_RED_ZONE);
	bool spares_flags = x86_site_has(site, X86_SITE_SPARES_FLAGS);
	size_t skip_end = 0;

	if (site->entry_point == PLAN_WRAP) {
		STEP(&probe, "\xff\x25", 0); /* jmp *wrapper(%rip) */
		x86_emit_displacement(emitter, emitter_wrapper(emitter, site->import));
		return (uint32_t)emitter->code.count;
	}
	bool is_on_top = site->slot_register == DWARF_RSP && site->slot_offset == 0;
	bool is_framed = site->slot_register == DWARF_RBP && site->slot_offset == WORD;

	if (site->entry_point == PLAN_ENTER && !spares_red_zone &&
	    site->slot_rule == SLOT_AT_OFFSET && (is_on_top || (is_framed && !spares_flags))) {
		emit_call(&probe, is_on_top ? PLAN_ENTER_QUICKLY : PLAN_ENTER_FRAMED);
		return (uint32_t)emitter->code.count;
	}
	/* Within a cache line, a store is atomic. */
	if (springboard.address % CACHE_LINE + springboard.size > CACHE_LINE)
		springboard.size = 0;
	if (spares_red_zone)
		STEP(&probe, "\x48\x8d\x64\x24\x80", RED_ZONE); /* lea -128(%rsp),%rsp */
	if (spares_flags)
		STEP(&probe, WIDE "\x9c", WORD); /* pushf */
	if (site->entry_point == PLAN_FIRST)
		skip_end = emit_first_test(&probe, index, springboard.size);
	STEP(&probe, WIDE "\x50", WORD); /* push %rax */
	emit_slot_address(&probe, site, probe.depth - depth);
	if (site->entry_point == PLAN_FIRST)
		emit_removal(&probe, site, index, springboard);
	emit_call(&probe, site->entry_point);

	uint32_t continuation = (uint32_t)emitter->code.count;

	STEP(&probe, WIDE "\x58", -WORD); /* pop %rax */
	if (skip_end)
		x86_end_skip(emitter, skip_end);
	if (spares_flags)
		STEP(&probe, WIDE "\x9d", -WORD); /* popf */
	if (spares_red_zone)
		STEP(&probe, "\x48\x8d\xa4\x24\x80\x00\x00\x00",
		     -RED_ZONE); /* lea 128(%rsp),%rsp */
	return continuation;
}

void x86_emit_return_probe(struct thunk_frames *frames, const struct exit_site *exit)
{
	x86_frames_follow(frames, exit->address, 0);
	x86_emit_jump(frames->emitter, shim_of(frames->emitter, exit->entry_point));
}

void x86_emit_departure_probe(struct thunk_frames *frames, const struct x86_instruction *jump)
{
	struct emitter *emitter = frames->emitter;
	struct probe probe = { frames, emitter, jump->address, 0 };

	STEP(&probe, "\x48\x8d\x64\x24\x80", RED_ZONE); /* lea -128(%rsp),%rsp */
	begin(&probe, WORD);
	if (jump->flow == X86_FLOW_INDIRECT_JUMP && jump->base != X86_BASE_RIP &&
	    jump->modrm_offset <= 2 &&
	    (jump->modrm_offset == 1 || (jump->bytes[0] & 0xf0) == 0x40) &&
	    !x86_operand_uses_rsp(jump)) {
		size_t modrm = emitter->code.count + jump->modrm_offset;

		emit_bytes(emitter, jump->bytes, jump->size);
		emitter->code.items[modrm] |= MODRM_OPERATION_PUSH;
	} else {
		EMIT(emitter, "\x6a\x00"); /* push $0 */
	}
	emit_call(&probe, PLAN_DEPART);
	STEP(&probe, "\x48\x8d\xa4\x24\x88\x00\x00\x00", -RED_ZONE - WORD); /* lea 136(%rsp),%rsp */
}
