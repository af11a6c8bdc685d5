/*
 * clang's -finstrument-functions reports no exit from an inlined body that an exception leaves, and
 * the stack does not show which of a function's bodies has caught it. The code does: along any
 * path, each entry's hook opens a body and each exit's closes one.
 */
#include "arch/cfg.h"
#include "utils/base/text.h"
#include "utils/plan/module.h"
#include "utils/plan/special.h"

#define UNREACHED INT32_MIN

/* The first three are what they add to the number of open bodies. */
enum effect { EFFECT_EXIT = -1, EFFECT_NONE, EFFECT_ENTER, EFFECT_NO_RETURN };

struct flow {
	const struct module_code *code;
	struct cfg_builder *builder;
	struct cfg cfg;
	struct map imports; /* by PLT entry and by GOT slot */
};

struct arrival {
	uint32_t block;
	int32_t depth;
};

static enum effect effect_of_import(const char *name)
{
	static const char *const without_return[] = { "__cxa_throw*",
						      "__cxa_rethrow",
						      "_Unwind_Resume",
						      "_ZSt9terminatev",
						      "abort",
						      "exit",
						      "_exit",
						      "__assert_fail",
						      "__stack_chk_fail",
						      "longjmp",
						      "siglongjmp",
						      "pthread_exit",
						      NULL };

	if (text_starts_with(name, "__cyg_profile_func_"))
		return text_ends_with(name, "enter") ? EFFECT_ENTER : EFFECT_EXIT;
	return name_is_listed(without_return, name) ||
			       (text_starts_with(name, "_ZSt") && strstr(name, "__throw_")) ?
		       EFFECT_NO_RETURN :
		       EFFECT_NONE;
}

static void list_imports(const struct arch *arch, struct flow *flow)
{
	const struct elf_import *imports = flow->code->dynamic->imports.items;
	AUTO_VEC plt_entry_vec entries = { 0 };

	arch->find_plt_entries(flow->code, &entries);
	VEC_FOR_EACH (entry, &entries)
		*map_at(&flow->imports, entry->address) = entry->site.import;
	VEC_FOR_EACH (import, &flow->code->dynamic->imports)
		*map_at(&flow->imports, import->slot) = (uint64_t)(import - imports);
}

static bool may_return(const struct flow *flow, const struct elf_function *function)
{
	AUTO_CFG struct cfg cfg = { 0 };

	cfg_build(flow->builder, function, NULL, &cfg);
	VEC_FOR_EACH (instruction, &cfg.instructions) {
		if (instruction->control == CONTROL_RETURN || cfg_jumps_out(&cfg, instruction) ||
		    (instruction->control == CONTROL_JUMP && instruction->is_indirect))
			return true;
	}
	return !cfg.instructions.count;
}

static enum effect effect_of(const struct flow *flow, const struct control_instruction *branch)
{
	if (branch->control != CONTROL_CALL && branch->control != CONTROL_JUMP)
		return EFFECT_NONE;
	uint64_t target = branch->is_indirect ? branch->reference : branch->target;
	const uint64_t *import = target ? map_find(&flow->imports, target) : NULL;
	const struct elf_function *callee = elf_symbols_at(flow->code->symbols, target);

	if (import)
		return effect_of_import(flow->code->dynamic->imports.items[*import].name);
	return branch->control == CONTROL_CALL && !branch->is_indirect && callee &&
			       !may_return(flow, callee) ?
		       EFFECT_NO_RETURN :
		       EFFECT_NONE;
}

/* Adds the bodies that the block opens before `end`. False if control does not get that far. */
static bool run_through(const struct flow *flow, uint32_t index, uint64_t end, int32_t *depth)
{
	const struct cfg_block *block = &flow->cfg.blocks.items[index];
	const struct control_instruction *instructions =
		flow->cfg.instructions.items + block->first_instruction;

	for (uint32_t i = 0; i < block->instruction_count && instructions[i].address < end; i++) {
		enum effect effect = effect_of(flow, &instructions[i]);

		if (effect == EFFECT_NO_RETURN)
			return false;
		*depth += effect;
	}
	return true;
}

/*
 * Gives the depth at the start of each block that `first` leads to. NULL if two ways there
 * disagree, as after a call that is not known never to return.
 */
static int32_t *spread(const struct flow *flow, struct arrival first)
{
	const struct cfg_block *blocks = flow->cfg.blocks.items;
	AUTO_FREE int32_t *depths = NEW_ARRAY(int32_t, flow->cfg.blocks.count);
	AUTO_VEC VEC(struct arrival) pending = { 0 };

	for (size_t i = 0; i < flow->cfg.blocks.count; i++)
		depths[i] = UNREACHED;
	VEC_PUSH(&pending, first);
	while (pending.count) {
		struct arrival at = VEC_POP(&pending);

		if (at.block == NO_BLOCK || depths[at.block] == at.depth)
			continue;
		if (depths[at.block] != UNREACHED)
			return NULL;
		const struct cfg_block *block = &blocks[at.block];

		depths[at.block] = at.depth;
		if (!run_through(flow, at.block, UINT64_MAX, &at.depth))
			continue;
		VEC_PUSH(&pending, { block->taken, at.depth });
		if (block->next != NO_BLOCK && !blocks[block->next].is_landing_pad)
			VEC_PUSH(&pending, { block->next, at.depth });
	}
	return TAKE(depths);
}

/* The handler leads to a return, or else back to code whose depth is known from the entry. */
static int32_t depth_at(const struct flow *flow, uint64_t address)
{
	uint32_t first = cfg_block_at(&flow->cfg, address);
	int32_t before = 0;

	if (first == NO_BLOCK || !run_through(flow, first, address, &before))
		return 0;
	AUTO_FREE int32_t *relative = spread(flow, (struct arrival){ first, -before });

	for (uint32_t i = 0; relative && i < flow->cfg.blocks.count; i++) {
		const struct control_instruction *last =
			cfg_last_instruction(&flow->cfg, &flow->cfg.blocks.items[i]);
		int32_t depth = relative[i];

		if (depth != UNREACHED &&
		    (last->control == CONTROL_RETURN ||
		     (last->control == CONTROL_JUMP && effect_of(flow, last) == EFFECT_EXIT)) &&
		    run_through(flow, i, UINT64_MAX, &depth))
			return -depth;
	}
	AUTO_FREE int32_t *absolute = relative ? spread(flow, (struct arrival){ 0, 0 }) : NULL;

	for (uint32_t i = 0; absolute && i < flow->cfg.blocks.count; i++) {
		if (absolute[i] != UNREACHED && relative[i] != UNREACHED)
			return absolute[i] - relative[i];
	}
	return 0;
}

uint16_t module_plan_bodies_open_at(const struct module_plan *plan, uint64_t address)
{
	if (!plan->hooks.calls_instrumenter)
		return 0;
	struct module_code code = module_code(plan);
	const struct elf_function *function = elf_symbols_at(code.symbols, address);
	struct flow flow = { &code, .builder = function ? cfg_builder_new(&code) : NULL };

	if (!flow.builder)
		return 0;
	cfg_build(flow.builder, function, NULL, &flow.cfg);
	list_imports(plan->arch, &flow);
	int32_t depth = depth_at(&flow, address);

	cfg_builder_free(flow.builder);
	cfg_free(&flow.cfg);
	map_free(&flow.imports);
	return depth > 0 && depth <= UINT16_MAX ? (uint16_t)depth : 0;
}
