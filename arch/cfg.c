/* Marks the instructions at which blocks start, then cuts the function there. */
#include "arch/cfg.h"

#include "utils/base/by_address.h"

enum mark {
	MARK_START = 1 << 0,
	MARK_JUMP_TARGET = 1 << 1,
	MARK_ADDRESS_TAKEN = 1 << 2,
	MARK_LANDING_PAD = 1 << 3,
	MARK_ENTRY_POINT = 1 << 4,
};

/* A function and a part that was split off it jump into each other. Both orders are listed. */
struct sibling {
	uint64_t address;
	const struct elf_function *other;
};

struct cfg_builder {
	const struct module_code *module;
	struct control_decoder *decoder;
	u64_vec code_pointers; /* sorted */
	VEC(struct sibling) siblings; /* sorted */
	/* Scratch. */
	u64_vec addresses;
	byte_vec marks; /* one for each instruction */
	control_instruction_vec sibling_instructions;
	jump_table_vec sibling_tables;
};

static void find_siblings(struct cfg_builder *builder)
{
	const struct elf_symbols *symbols = builder->module->symbols;
	AUTO(elf_name_index_free) struct elf_name_index *names = NULL;

	VEC_FOR_EACH (fragment, &symbols->functions) {
		if (!elf_name_is_fragment(fragment->name))
			continue;
		if (!names)
			names = elf_name_index_new(symbols);

		const struct elf_function *owner = elf_fragment_owner(symbols, names, fragment);

		if (owner && owner != fragment) {
			VEC_PUSH(&builder->siblings, (struct sibling){ owner->address, fragment });
			VEC_PUSH(&builder->siblings, (struct sibling){ fragment->address, owner });
		}
	}
	SORT_BY_ADDRESS(&builder->siblings);
}

struct cfg_builder *cfg_builder_new(const struct module_code *module)
{
	struct control_decoder *decoder = control_decoder_new(module);

	if (!decoder)
		return NULL;

	struct cfg_builder *builder = NEW(struct cfg_builder);

	builder->module = module;
	builder->decoder = decoder;
	elf_code_pointers(module->file, &builder->code_pointers);
	SORT_BY_ADDRESS(&builder->code_pointers);
	find_siblings(builder);
	return builder;
}

void cfg_builder_free(struct cfg_builder *builder)
{
	control_decoder_free(builder->decoder);
	VEC_FREE(&builder->code_pointers);
	VEC_FREE(&builder->addresses);
	VEC_FREE(&builder->marks);
	VEC_FREE(&builder->siblings);
	VEC_FREE(&builder->sibling_instructions);
	VEC_FREE(&builder->sibling_tables);
	free(builder);
}

void cfg_free(struct cfg *cfg)
{
	VEC_FREE(&cfg->instructions);
	VEC_FREE(&cfg->blocks);
	VEC_FREE(&cfg->tables);
}

static uint64_t end_of(const struct cfg *cfg)
{
	return VEC_LAST(&cfg->instructions).address + VEC_LAST(&cfg->instructions).size;
}

static bool is_direct_jump(const struct control_instruction *instruction)
{
	return instruction->control == CONTROL_JUMP && !instruction->is_indirect;
}

bool cfg_jumps_out(const struct cfg *cfg, const struct control_instruction *instruction)
{
	return is_direct_jump(instruction) &&
	       (instruction->target < cfg->instructions.items[0].address ||
		instruction->target >= end_of(cfg));
}

uint32_t cfg_block_at(const struct cfg *cfg, uint64_t address)
{
	const struct cfg_block *block = LAST_UP_TO(&cfg->blocks, address);

	if (!block || address - block->address >= block->size)
		return NO_BLOCK;
	return (uint32_t)(block - cfg->blocks.items);
}

static void mark(struct cfg_builder *builder, const struct cfg *cfg, uint64_t address,
		 enum mark reason)
{
	const struct control_instruction *found =
		control_instruction_at(&cfg->instructions, address);

	if (found)
		builder->marks.items[found - cfg->instructions.items] |= reason;
}

static void mark_all(struct cfg_builder *builder, const struct cfg *cfg, const u64_vec *addresses,
		     enum mark reason)
{
	VEC_FOR_EACH (address, addresses)
		mark(builder, cfg, *address, reason);
}

static void mark_jumps(struct cfg_builder *builder, const struct cfg *cfg)
{
	bool starts_block = true;

	for (size_t i = 0; i < cfg->instructions.count; i++) {
		const struct control_instruction *instruction = &cfg->instructions.items[i];

		if (starts_block)
			builder->marks.items[i] |= MARK_START;
		starts_block = control_ends_block(instruction);
		if (is_direct_jump(instruction))
			mark(builder, cfg, instruction->target, MARK_JUMP_TARGET);
	}
}

static void mark_taken_addresses(struct cfg_builder *builder, struct cfg *cfg)
{
	uint64_t start = cfg->instructions.items[0].address;
	const u64_vec *pointers = &builder->code_pointers;
	u64_vec *addresses = &builder->addresses;

	addresses->count = 0;
	control_find_tables(builder->decoder, &cfg->instructions, &cfg->tables, addresses);
	for (size_t i = COUNT_UP_TO(pointers, start);
	     i < pointers->count && pointers->items[i] < end_of(cfg); i++)
		VEC_PUSH(addresses, pointers->items[i]);
	VEC_FOR_EACH (instruction, &cfg->instructions)
		if (instruction->reference > start && instruction->reference < end_of(cfg))
			VEC_PUSH(addresses, instruction->reference);
	mark_all(builder, cfg, addresses, MARK_ADDRESS_TAKEN);
}

static void mark_landing_pads(struct cfg_builder *builder, const struct cfg *cfg)
{
	const struct elf_frames *frames = builder->module->frames;
	const struct elf_frame *frame = elf_frames_at(frames, cfg->instructions.items[0].address);

	builder->addresses.count = 0;
	if (frame)
		elf_frame_landing_pads(frames, frame, &builder->addresses);
	mark_all(builder, cfg, &builder->addresses, MARK_LANDING_PAD);
}

static void mark_entry_points(struct cfg_builder *builder, const struct cfg *cfg)
{
	uint64_t start = cfg->instructions.items[0].address;
	control_instruction_vec *instructions = &builder->sibling_instructions;

	builder->addresses.count = 0;
	VEC_PUSH(&builder->addresses, start);
	for (size_t i = COUNT_UP_TO(&builder->siblings, start);
	     i-- > 0 && builder->siblings.items[i].address == start;) {
		instructions->count = builder->sibling_tables.count = 0;
		control_decode(builder->decoder, builder->siblings.items[i].other, instructions);
		control_find_tables(builder->decoder, instructions, &builder->sibling_tables,
				    &builder->addresses);
		VEC_FOR_EACH (instruction, instructions)
			if (is_direct_jump(instruction))
				VEC_PUSH(&builder->addresses, instruction->target);
	}
	mark_all(builder, cfg, &builder->addresses, MARK_ENTRY_POINT);
}

static void cut_blocks(const struct cfg_builder *builder, struct cfg *cfg)
{
	for (uint32_t i = 0; i < cfg->instructions.count; i++) {
		const struct control_instruction *instruction = &cfg->instructions.items[i];
		uint8_t marks = builder->marks.items[i];

		if (marks)
			VEC_PUSH(&cfg->blocks,
				 (struct cfg_block){
					 .address = instruction->address,
					 .first_instruction = i,
					 .is_jump_target = marks & MARK_JUMP_TARGET,
					 .is_address_taken = marks & MARK_ADDRESS_TAKEN,
					 .is_landing_pad = marks & MARK_LANDING_PAD,
					 .is_entry_point = marks & MARK_ENTRY_POINT,
				 });
		VEC_LAST(&cfg->blocks).size += instruction->size;
		VEC_LAST(&cfg->blocks).instruction_count++;
	}
}

static void link_blocks(struct cfg *cfg)
{
	for (uint32_t i = 0; i < cfg->blocks.count; i++) {
		struct cfg_block *block = &cfg->blocks.items[i];
		const struct control_instruction *last = cfg_last_instruction(cfg, block);

		block->taken = is_direct_jump(last) ? cfg_block_at(cfg, last->target) : NO_BLOCK;
		block->next =
			control_falls_through(last) && i + 1 < cfg->blocks.count ? i + 1 : NO_BLOCK;
	}
}

void cfg_build(struct cfg_builder *builder, const struct elf_function *function,
	       const u64_vec *starts, struct cfg *cfg)
{
	cfg->instructions.count = cfg->blocks.count = cfg->tables.count = 0;
	control_decode(builder->decoder, function, &cfg->instructions);
	if (!cfg->instructions.count)
		return;
	builder->marks.count = 0;
	VEC_RESIZE(&builder->marks, cfg->instructions.count);
	mark_jumps(builder, cfg);
	mark_taken_addresses(builder, cfg);
	mark_landing_pads(builder, cfg);
	mark_entry_points(builder, cfg);
	if (starts)
		mark_all(builder, cfg, starts, MARK_START);
	cut_blocks(builder, cfg);
	link_blocks(cfg);
}
