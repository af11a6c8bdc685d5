/*
 * Writes the area:   | struct plan_blocks | one run | two helpers | thunks | tables |
 *
 * To an unwinder a thunk is a frame of its own: see a64_begin_stand_in().
 */
#include "arch/aarch64/blocks/thunks.h"

#include <dwarf.h>

#include "arch/aarch64/assemble.h"

#define LONGEST_FRAME 1024 /* an unwinder reads an FDE from its start */
#define COUNT_LENGTH 5 /* instructions */

#define CALL_BIT (1U << 21) /* which tells `blr` from `br` */
#define MOV 0xaa0003e0U
#define STP_AT_SP 0xa90003e0U
#define LDP_AT_SP 0xa94003e0U
#define BLR_X16 0xd63f0200U

struct writer {
	struct block_map *map;
	struct emitter *emitter;
	uint64_t counters; /* their address */
	uint64_t count_helper, follow_helper;
	uint32_t next_counter;
	uint64_t indirect_branches;
	counted_branch_vec *listing; /* or NULL */
	uint32_t common; /* for a64_begin_stand_in() */
};

static bool ends_block(const struct block_map *map, const struct counted_function *function,
		       uint64_t address)
{
	return address + A64_SIZE >= function->code_end ||
	       (*marks_at(map, address + A64_SIZE) & MARK_BLOCK);
}

bool a64_needs_thunk(const struct block_map *map, const struct counted_function *function,
		     uint64_t address)
{
	const struct a64_branch *branch = a64_branch_of(a64_counted_word(map, address));

	return (*marks_at(map, address) & (MARK_SPRINGBOARD | MARK_HOOKED_SYSTEM_CALL)) ||
	       (branch ? branch->control <= CONTROL_JUMP : ends_block(map, function, address));
}

static void emit_count(struct writer *writer, struct counted_branch branch)
{
	struct emitter *emitter = writer->emitter;

	branch.size = branch.from ? A64_SIZE : 0;
	if (writer->listing)
		VEC_PUSH(writer->listing, branch);
	a64_emit_push(emitter, A64_X16, A64_LR, A64_LR);
	a64_emit_address(emitter, A64_X16,
			 writer->counters + writer->next_counter++ * sizeof(uint64_t));
	a64_emit_branch(emitter, A64_BL, writer->count_helper);
	a64_emit_pop(emitter, A64_X16, A64_LR, A64_LR);
}

static void emit_counted_jump(struct writer *writer, enum branch_kind kind, uint64_t from,
			      uint64_t to)
{
	emit_count(writer, (struct counted_branch){ to, from, .kind = kind });
	a64_emit_branch(writer->emitter, A64_B, to);
}

static void emit_springboard(struct writer *writer, uint64_t address)
{
	struct counted_branch inflow = { address, .kind = BRANCH_INFLOW,
					 .counts_every_arrival = true };

	if (is_return_springboard(*marks_at(writer->map, address))) {
		inflow.from = address - A64_SIZE;
		inflow.kind = kind_of_return(writer->map, address);
	}
	emit_count(writer, inflow);
}

/* The helper finds the branch's place after the two instructions that follow its call. */
static void emit_indirect_branch(struct writer *writer, uint64_t address, uint32_t word)
{
	struct emitter *emitter = writer->emitter;

	a64_emit_push(emitter, A64_X16, A64_LR, A64_LR);
	emit_u32(emitter, MOV | a64_rn(word) << 16 | A64_X16);
	a64_emit_branch(emitter, A64_BL, writer->follow_helper);
	a64_emit_pop(emitter, A64_X16, A64_LR, A64_LR);
	emit_u32(emitter, word & ~CALL_BIT);
	emit_u32(emitter, (uint32_t)(address - writer->map->size.start));
	writer->indirect_branches++;
}

static void emit_direct_branch(struct writer *writer, uint64_t address, uint32_t word)
{
	const struct a64_branch *branch = a64_branch_of(word);

	if (branch->is_conditional) {
		a64_emit_branch(writer->emitter, word,
				emitter_here(writer->emitter) +
					(uint64_t)(COUNT_LENGTH + 2) * A64_SIZE);
		emit_counted_jump(writer, BRANCH_JUMP, address, address + A64_SIZE);
	}
	emit_counted_jump(writer, branch->control == CONTROL_CALL ? BRANCH_CALL : BRANCH_JUMP,
			  address, a64_branch_target(branch, word, address));
}

/*
 * A fault's handler may throw. libgcc knows the frame that catches by its CFA, which a function
 * with no frame would share with its caller, so here the CFA lies a word below the stack pointer.
 */
static void emit_displaced(struct emitter *emitter, uint64_t address, uint32_t word)
{
	bool may_fault = a64_accesses_memory(word) && !a64_loads_literal(word);

	if (may_fault)
		A64_RULES(emitter, DW_CFA_def_cfa_offset_sf, 1, DW_CFA_val_expression, A64_SP, 2,
			  DW_OP_plus_uconst, 8);
	a64_emit_relocated(emitter, address);
	if (may_fault)
		A64_RULES(emitter, DW_CFA_def_cfa_offset, 0, DW_CFA_restore | A64_SP);
}

/* A call stays a call, so its return address is the same, also on a guarded control stack. */
static void emit_thunk(struct writer *writer, const struct counted_function *function,
		       uint64_t address)
{
	struct emitter *emitter = writer->emitter;
	uint32_t word = a64_counted_word(writer->map, address);
	const struct a64_branch *branch = a64_branch_of(word);
	uint64_t next = address + A64_SIZE;

	a64_patch_branch(emitter, a64_is_call(word) ? A64_BL : A64_B, address,
			 emitter_here(emitter));
	a64_stand_for(emitter, address);
	if (*marks_at(writer->map, address) & MARK_SPRINGBOARD)
		emit_springboard(writer, address);
	if (branch && branch->control <= CONTROL_JUMP) {
		(branch->offset_bits ? emit_direct_branch : emit_indirect_branch)(writer, address,
										  word);
		return;
	}
	if (*marks_at(writer->map, address) & MARK_HOOKED_SYSTEM_CALL)
		a64_emit_hook(emitter, PLAN_SYSTEM_CALL, A64_FP, A64_LR);
	if (word != A64_NOP)
		emit_displaced(emitter, address, word);
	if (branch && branch->control == CONTROL_RETURN)
		return;
	a64_stand_for(emitter, next);
	if (!branch && ends_block(writer->map, function, address))
		emit_counted_jump(writer, BRANCH_JUMP, address, next);
	else
		a64_emit_branch(emitter, A64_B, next);
}

static void emit_function(struct writer *writer, const struct counted_function *function)
{
	struct emitter *emitter = writer->emitter;
	uint64_t frame_start = emitter_here(emitter);

	a64_begin_stand_in(emitter, &writer->common);
	for (uint64_t at = function->address; at < function->code_end; at += A64_SIZE) {
		uint8_t marks = *marks_at(writer->map, at);

		if ((marks & MARK_INSTRUCTION) && a64_needs_thunk(writer->map, function, at)) {
			if (emitter_here(emitter) - frame_start > LONGEST_FRAME) {
				a64_end_frame(emitter);
				a64_begin_stand_in(emitter, &writer->common);
				frame_start = emitter_here(emitter);
			}
			emit_thunk(writer, function, at);
		} else if (marks & MARK_DROPPED) {
			a64_patch_word(emitter, at, A64_NOP);
		}
	}
	a64_end_frame(emitter);
}

/* Adds 1 to the counter at x16. The instructions of LSE are not in every processor. */
static void emit_count_helper(struct writer *writer)
{
	struct emitter *emitter = writer->emitter;

	a64_begin_stand_in(emitter, &writer->common);
	a64_emit_push(emitter, 15, A64_X17, A64_LR);
	emit_u32(emitter, 0xc85f7e11); /* 1: ldxr x17, [x16] */
	emit_u32(emitter, 0x91000631); /* add x17, x17, #1 */
	emit_u32(emitter, 0xc80f7e11); /* stxr w15, x17, [x16] */
	emit_u32(emitter, 0x35ffffaf); /* cbnz w15, 1b */
	a64_emit_pop(emitter, 15, A64_X17, A64_LR);
	emit_u32(emitter, A64_RET);
	a64_end_frame(emitter);
}

/* Stores or loads x0 to x19. */
static void emit_pairs(struct emitter *emitter, uint32_t opcode)
{
	for (uint32_t reg = 0; reg < 20; reg += 2)
		emit_u32(emitter, opcode | reg << 15 | (reg + 1) << 10 | reg);
}

/* Hands the branch, and its target in x16, to the guest. Keeps every other register. */
static void emit_follow_helper(struct writer *writer)
{
	struct emitter *emitter = writer->emitter;

	a64_begin_stand_in(emitter, &writer->common);
	emit_u32(emitter, 0xd102c3ff); /* sub sp, sp, #176 */
	A64_RULES(emitter, DW_CFA_def_cfa_offset, 176 | 0x80, 1);
	emit_pairs(emitter, STP_AT_SP);
	emit_u32(emitter, 0xd53b4200); /* mrs x0, nzcv */
	emit_u32(emitter, 0xa90a7be0); /* stp x0, x30, [sp, #160] */
	A64_RULES(emitter, DW_CFA_val_expression, A64_DWARF_PC, 3, DW_OP_lit8, DW_OP_minus,
		  DW_OP_deref);
	a64_emit_address(emitter, 0, emitter->code_address);
	emit_u32(emitter, 0xb9400bc1); /* ldr w1, [x30, #8] */
	emit_u32(emitter, MOV | A64_X16 << 16 | 2);
	a64_emit_load(emitter, A64_X16, emitter_entry_point(emitter, PLAN_FOLLOW));
	emit_u32(emitter, BLR_X16);
	emit_u32(emitter, 0xa94a7be0); /* ldp x0, x30, [sp, #160] */
	A64_RULES(emitter, DW_CFA_val_expression, A64_DWARF_PC, 2, DW_OP_breg30, 0);
	emit_u32(emitter, 0xd51b4200); /* msr nzcv, x0 */
	emit_pairs(emitter, LDP_AT_SP);
	emit_u32(emitter, 0x9102c3ff); /* add sp, sp, #176 */
	A64_RULES(emitter, DW_CFA_def_cfa_offset, 0);
	emit_u32(emitter, A64_RET);
	a64_end_frame(emitter);
}

static void emit_start(struct writer *writer, const struct plan_blocks *header)
{
	struct emitter *emitter = writer->emitter;

	writer->counters =
		emitter->code_address - header->lane_distance + sizeof(struct blocks_lane);
	a64_start_unwind_table(emitter);
	emit_bytes(emitter, header, sizeof(*header));
	emit_bytes(emitter, &(struct blocks_run){ .is_in_place = true }, sizeof(struct blocks_run));
	writer->count_helper = emitter_here(emitter);
	emit_count_helper(writer);
	writer->follow_helper = emitter_here(emitter);
	emit_follow_helper(writer);
}

void a64_emit_thunks(struct block_map *map, struct plan_blocks header, struct emitter *emitter)
{
	struct writer writer = { .map = map, .emitter = emitter };

	header.code_offset = (int64_t)(map->size.start - emitter->code_address);
	header.code_size = map->size.end - map->size.start;
	header.runs_offset = sizeof(header);
	header.run_count = 1;
	emit_start(&writer, &header);
	VEC_FOR_EACH (function, &map->functions) {
		function->first_counter = writer.next_counter;
		if (!function->reason)
			emit_function(&writer, function);
		function->counter_count = writer.next_counter - function->first_counter;
	}
	emitter_append_tables(emitter);
	memcpy(emitter->code.items, &header, sizeof(header));
	map->size.counters = writer.next_counter;
	map->size.indirect_branches = writer.indirect_branches;
	map->size.code_size = emitter->code.count;
}

void a64_measure_thunks(struct block_map *map)
{
	struct emitter scratch = { .module = &map->code };

	a64_emit_thunks(map, (struct plan_blocks){ 0 }, &scratch);
	emitter_free(&scratch);
}

void a64_list_counters(struct block_map *map, const struct counted_function *function,
		       counted_branch_vec *branches)
{
	struct emitter scratch = { .module = &map->code, .unwind_table.code_alignment = A64_SIZE };
	struct writer writer = { map, &scratch, .listing = branches };

	emit_function(&writer, function);
	emitter_free(&scratch);
}
