/* Emits a site's thunk, as arch/arm/guest/hooks.S describes it, in the site's instruction set. */
#include "arch/arm/sites.h"

#include "utils/base/plan_first.h"

#define IF_ZERO 0 /* the condition eq */

void arm_emit_begin(struct emitter *emitter)
{
	emitter->port_state = arm_decoder_new(emitter->module->file);
}

void arm_emit_end(struct emitter *emitter)
{
	arm_decoder_free(emitter->port_state);
}

/* Jumps to the entry point with the continuation, which is `gap` bytes past all this, in r10. */
static void emit_entry_jump(const struct arm_writer *writer, enum plan_entry_point entry_point,
			    uint32_t gap)
{
	struct emitter *emitter = writer->emitter;

	if (emitter->code.count % 4)
		arm_emit(writer, ARM_NOP, THUMB_NOP);

	/* Both forms take 12 bytes and then the literal. pc is this when it is added to that. */
	uint64_t pc = emitter_here(emitter) + (writer->is_thumb ? 10 : 16);

	arm_emit(writer, 0xe28fa000 | (8 + gap), 0xf20f0a00 | (12 + gap + 1)); /* adr r10 */
	arm_emit(writer, 0xe59f0000, 0x4801); /* ldr r0, literal */
	if (writer->is_thumb)
		arm_emit(writer, 0, 0x4478); /* add r0, pc */
	arm_emit(writer, 0xe79ff000, 0xf8d0f000); /* ldr pc, [pc, r0], or ldr pc, [r0] */
	emit_u32(emitter, (uint32_t)(emitter_entry_point(emitter, entry_point) - pc));
}

/*
 * While other threads run, the architecture lets an ARM branch be replaced only by a NOP or another
 * branch, and a wide Thumb one by nothing. Any other site keeps its jump, and its thunk goes
 * straight on.
 */
static void emit_first(const struct arm_writer *writer, const struct thunk *thunk, uint64_t entry)
{
	static const uint32_t nop = ARM_NOP;
	struct emitter *emitter = writer->emitter;
	const uint8_t *original = elf_file_code(emitter->module->file, entry, sizeof(nop));
	bool can_remove = !writer->is_thumb && original && !memcmp(original, &nop, sizeof(nop));

	arm_emit_address(writer, 0, thunk->first + offsetof(struct plan_first_state, is_done));
	arm_emit(writer, 0xe5d00000, 0x7800); /* ldrb r0, [r0] */
	arm_emit(writer, 0xe3500000, 0x2800); /* cmp r0, #0 */

	size_t begun = arm_begin_if(writer, IF_ZERO);

	emit_entry_jump(writer, PLAN_FIRST, sizeof(struct plan_first_site));
	emit_first_site(emitter, thunk, entry, &nop, can_remove ? sizeof(nop) : 0);
	arm_end_if(writer, begun);
}

/* Gives the continuation. */
static uint32_t emit_hook(const struct arm_writer *writer, const struct thunk *thunk,
			  uint64_t entry)
{
	/* Assembly may run on into the next function, or jump there, with the flags in use. */
	bool keeps_flags = thunk->site->kind == SITE_PROLOGUE;

	arm_emit(writer, 0xe92d5fff, 0xe92d5fff); /* push {r0-r12, lr} */
	if (keeps_flags)
		arm_emit(writer, 0xe10fb000, 0xf3ef8b00); /* mrs r11, apsr */
	if (thunk->entry_point == PLAN_FIRST)
		emit_first(writer, thunk, entry);
	else
		emit_entry_jump(writer, thunk->entry_point, 0);

	uint32_t continuation = (uint32_t)writer->emitter->code.count;

	if (keeps_flags)
		arm_emit(writer, 0xe128f00b, 0xf38b8800); /* msr apsr_nzcvq, r11 */
	arm_emit(writer, 0xe8bd1fff, 0xe8bd1fff); /* pop {r0-r12} */
	arm_emit(writer, 0xe28dd004, 0xb001); /* add sp, #4 */
	return continuation;
}

/* What stands in for the call of the hook: `pop {lr}` or a NOP, in four bytes. */
static uint32_t unhooked_bits(const struct site *site)
{
	if (site->detail[ARM_DETAIL_POPS_LR])
		return site->is_thumb ? 0xf85deb04 : 0xe49de004;
	return site->is_thumb ? 0xf3af8000 : ARM_NOP;
}

struct moved_instruction {
	struct arm_instruction original;
	uint64_t address;
	size_t jump; /* for arm_retarget() */
};

typedef VEC(struct moved_instruction) moved_vec;

/* Jumps among the moved instructions go to the copies. */
static void connect_jumps(const struct arm_writer *writer, const moved_vec *moved)
{
	VEC_FOR_EACH (jump, moved) {
		VEC_FOR_EACH (target, moved) {
			if (arm_is_jump(&jump->original) &&
			    arm_target_address(&jump->original) == target->original.address)
				arm_retarget(writer, jump->jump, target->address);
		}
	}
}

static void emit_moved(const struct arm_writer *writer, const struct site *site, uint64_t entry)
{
	uint64_t end = entry + site->detail[ARM_DETAIL_MOVED_SIZE];
	struct arm_instruction instruction = { 0 };
	AUTO_VEC moved_vec moved = { 0 };

	for (uint64_t at = entry;
	     at < end && arm_decode(writer->emitter->port_state, at, site->is_thumb,
				    instruction.next_it_state, &instruction);
	     at = arm_end(&instruction)) {
		uint64_t address = emitter_here(writer->emitter);

		if (site->kind == SITE_HOOK_CALL && at == site->address) {
			instruction.kind = ARM_PLAIN;
			instruction.bits = unhooked_bits(site);
		}
		VEC_PUSH(&moved, { instruction, address, arm_move(writer, &instruction) });
	}
	if (!arm_ends_flow(&instruction))
		arm_emit_jump(writer, end);
	connect_jumps(writer, &moved);
}

uint32_t arm_emit_site(struct emitter *emitter, const struct thunk *thunk)
{
	const struct site *site = thunk->site;
	const struct arm_writer writer = { emitter, site->is_thumb };
	uint64_t entry = site->kind == SITE_HOOK_CALL ? site->function : site->address;

	arm_align(emitter);
	arm_patch_jump(&writer, entry, emitter_here(emitter));

	uint32_t continuation = emit_hook(&writer, thunk, entry);

	emit_moved(&writer, site, entry);
	if (site->kind == SITE_HOOK_CALL &&
	    site->address - entry >= site->detail[ARM_DETAIL_MOVED_SIZE])
		arm_emit_unhooked(emitter, site);
	return continuation;
}

void arm_emit_unhooked(struct emitter *emitter, const struct site *site)
{
	arm_patch(&(struct arm_writer){ emitter, site->is_thumb }, site->address,
		  unhooked_bits(site), unhooked_bits(site));
}
