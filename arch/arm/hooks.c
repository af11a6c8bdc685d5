#include "arch/arm/hooks.h"

#define ALL_BUT_LR 0x1fff

static const struct stack_change push_lr = { STACK_PUSH, 1U << ARM_LR };
static const struct stack_change one_word = { STACK_GROW, WORD };

/* When the return address is on top of the stack. */
static struct unwind_rule rule_at_slot(void)
{
	return unwind_rule_after((struct unwind_rule){ 0 }, push_lr);
}

static uint64_t emit_shim(struct arm_writer *writer, enum plan_entry_point entry_point)
{
	struct emitter *emitter = writer->emitter;
	uint64_t start = emitter_here(emitter);
	/* Both forms take 12 bytes and then the literal. pc is this when it is added to that. */
	uint64_t pc = start + (writer->is_thumb ? 10 : 16);

	/* Only a probe's thunk knows the rest of its frame, so that one's shim returns there. */
	writer->rule = entry_point >= PLAN_PROBE ? (struct unwind_rule){ 0 } : rule_at_slot();
	if (entry_point == PLAN_DEPART)
		writer->rule = unwind_rule_after(writer->rule, one_word);
	arm_emit_push(writer, ALL_BUT_LR);
	arm_emit(writer, 0xe59f0000, 0x4801); /* ldr r0, literal */
	if (writer->is_thumb)
		arm_emit(writer, 0, 0x4478); /* add r0, pc */
	arm_emit(writer, 0xe79ff000, 0xf8d0f000); /* ldr pc, [pc, r0], or ldr pc, [r0] */
	emit_u32(emitter, (uint32_t)(emitter_entry_point(emitter, entry_point) - pc));
	return start;
}

struct arm_shims arm_emit_shims(struct arm_writer *writer)
{
	struct arm_shims shims = { 0 };

	emit_u32(writer->emitter, 0); /* where the first unwind entry starts */
	for (size_t is_thumb = 0; is_thumb < 2; is_thumb++) {
		writer->is_thumb = is_thumb;
		for (size_t i = 0; i <= PLAN_FIRST; i++)
			shims.addresses[is_thumb][i] = emit_shim(writer, i);
		for (size_t i = PLAN_PROBE; i <= PLAN_SYSTEM_CALL; i++)
			shims.addresses[is_thumb][i] = emit_shim(writer, i);
	}
	return shims;
}

uint32_t arm_emit_entry_hook(struct arm_writer *writer, const struct arm_shims *shims,
			     enum plan_entry_point entry_point)
{
	/* In its wide form, so that MACHINE_FIRST_SITE_GAP is the same in both sets. */
	arm_emit(writer, 0xe52de004, 0xf84ded04);
	writer->rule = unwind_rule_after(writer->rule, push_lr);
	arm_emit_call(writer, shims->addresses[writer->is_thumb][entry_point]);

	uint32_t continuation = (uint32_t)writer->emitter->code.count;

	arm_emit_pop(writer, 1U << ARM_LR);
	return continuation;
}

uint32_t arm_emit_wrapping(struct arm_writer *writer, uint32_t index)
{
	arm_emit_jump_through(writer, emitter_wrapper(writer->emitter, index));
	return (uint32_t)writer->emitter->code.count;
}

static bool pops_several(const struct arm_instruction *exit)
{
	return exit->size == WORD && (exit->bits & 0x0e000000) == 0x08000000 &&
	       (!exit->is_thumb || exit->bits >> 28 == 14);
}

bool arm_can_hook_exit(const struct arm_instruction *exit)
{
	/* One that is no plain pop loads lr in the place of pc. */
	if (exit->kind == ARM_RETURN)
		return !pops_several(exit) || !(exit->bits >> ARM_LR & 1) ||
		       arm_stack_change(exit).kind == STACK_POP;
	return arm_is_jump(exit) || exit->kind == ARM_INDIRECT_JUMP;
}

/* Does all that the return does, but leaves its address on top of the stack. */
static void emit_return_to_slot(struct arm_writer *writer, const struct arm_instruction *exit)
{
	struct stack_change change = arm_stack_change(exit);
	uint32_t bits = exit->is_thumb ? exit->bits : arm_with_field(exit->bits, 28, ARM_ALWAYS);

	if (change.kind == STACK_POP) {
		arm_emit_pop(writer, change.value & ~(1U << ARM_PC));
		return;
	}
	if (pops_several(exit))
		arm_emit(writer, bits ^ 3U << ARM_LR, bits ^ 3U << ARM_LR);
	else if (change.kind != STACK_UNCHANGED)
		arm_emit(writer, arm_with_field(bits, 12, ARM_LR),
			 arm_with_field(bits, 12, ARM_LR));
	writer->rule = (struct unwind_rule){ 0 };
	arm_emit_push(writer, 1U << ARM_LR);
}

/* The register of a bx, or lr for any other jump. */
static unsigned target_register(const struct arm_instruction *jump)
{
	if (jump->is_thumb)
		return (jump->bits & ~0x78U) == 0x4700 ? arm_field(jump->bits, 3) : ARM_LR;
	return (jump->bits & 0x0ffffff0) == 0x012fff10 ? jump->bits & 15 : ARM_LR;
}

static void emit_departure(struct arm_writer *writer, uint64_t shim,
			   const struct arm_instruction *jump)
{
	struct arm_instruction taken = *jump;
	unsigned target = target_register(jump);

	arm_emit_push(writer, 1U << ARM_LR);
	if (target >= ARM_SP) {
		target = ARM_LR;
		arm_emit(writer, 0xe3a0e000, 0xf04f0e00); /* mov lr, #0 */
	}
	struct unwind_rule rule = writer->rule;

	arm_emit_push(writer, 1U << target);
	writer->rule = unwind_rule_after(rule, one_word);
	arm_emit_call(writer, shim);
	arm_emit(writer, 0xe28dd004, 0xb001); /* add sp, #4 */
	writer->rule = rule;
	arm_emit_pop(writer, 1U << ARM_LR);
	taken.condition = ARM_ALWAYS;
	taken.kind = arm_is_jump(jump) ? ARM_JUMP : jump->kind;
	arm_move(writer, &taken);
}

void arm_emit_exit(struct arm_writer *writer, const struct arm_shims *shims,
		   const struct arm_instruction *exit, enum plan_entry_point entry_point)
{
	uint64_t shim = shims->addresses[writer->is_thumb][entry_point];
	struct unwind_rule rule = writer->rule;
	size_t begun = arm_begin_if_taken(writer, exit);

	if (exit->kind == ARM_RETURN) {
		emit_return_to_slot(writer, exit);
		writer->rule = rule_at_slot();
		arm_emit_jump(writer, shim);
	} else {
		emit_departure(writer, shim, exit);
	}
	arm_end_if(writer, begun);
	writer->rule = rule;
}
