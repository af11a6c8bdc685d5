/* Reads the way from moved code to the original, and back, off the rows of thunk_frames.c. */
#include "libmcount/patching/moved_fault.h"

#include <dwarf.h>

#include "libmcount/patching/blocks.h"
#include "libmcount/patching/modules.h"
#include "libmcount/patching/unwind_tables.h"

#define CFA_OPERAND_BITS 0x3f
#define OPCODE_JUMP 0xe9

struct row {
	const uint8_t *rules, *end_of_rules; /* those of the rows after it */
	uintptr_t start, end;
	intptr_t distance; /* to the original; 0 if it stands for none */
	intptr_t depth;
	bool is_early;
};

static intptr_t take_number(const uint8_t **at)
{
	uintptr_t number = 0;
	unsigned shift = 0;

	do {
		number |= (uintptr_t)(**at & 0x7f) << shift;
		shift += 7;
	} while (*(*at)++ & 0x80);
	return (intptr_t)(number << (64 - shift)) >> (64 - shift);
}

/* The last row has no end. */
static bool next_row(struct row *row)
{
	uint32_t step = 0;

	row->start = row->end;
	row->is_early = true;
	while (!step && row->rules < row->end_of_rules) {
		uint8_t operation = *row->rules++;

		if (operation == DW_CFA_def_cfa) {
			row->rules++;
			row->depth = take_number(&row->rules);
		} else if (operation == DW_CFA_val_expression) {
			row->rules += 3;
			row->distance = take_number(&row->rules) - 1;
		} else if (operation == DW_CFA_def_cfa_expression) {
			row->rules += 1 + *row->rules;
		} else if (operation == UNWIND_ROW_IS_NOT_EARLY) {
			row->is_early = false;
		} else if (operation & DW_CFA_offset) {
			row->rules +=
				!(operation & DW_CFA_advance_loc); /* with both, it restores */
			row->distance = 0;
		} else if (operation == DW_CFA_advance_loc4) {
			memcpy(&step, row->rules, sizeof(step));
			row->rules += sizeof(step);
		} else if (operation & DW_CFA_advance_loc) {
			step = operation & CFA_OPERAND_BITS;
		}
	}
	row->end = step ? row->start + step : UINTPTR_MAX;
	return row->start != UINTPTR_MAX;
}

/* Stands before the first row of the FDE for that code of an area, or has none to give. */
static struct row rows_around(uintptr_t code)
{
	const struct module *module = modules_with_thunk(code);
	const struct unwind_frame *frame = module && module->unwind_table ?
						   unwind_tables_find(module->unwind_table, code) :
						   NULL;

	if (!frame)
		return (struct row){ .end = UINTPTR_MAX };
	return (struct row){ (const uint8_t *)(frame + 1) + 1,
			     (const uint8_t *)&frame->common + frame->size,
			     .end = (uintptr_t)&frame->code + (uintptr_t)(intptr_t)frame->code };
}

static struct row row_at(uintptr_t code)
{
	struct row row = rows_around(code);

	while (next_row(&row) && row.end <= code)
		;
	return row;
}

/* In a thunk each instruction has a row. */
static uintptr_t copy_near(uintptr_t code, uintptr_t original)
{
	for (struct row row = rows_around(code); next_row(&row);) {
		uintptr_t instruction = row.start + row.is_early;

		if (row.distance && !row.depth && instruction + (uintptr_t)row.distance == original)
			return instruction;
	}
	return original;
}

uintptr_t moved_code_for(uintptr_t moved, uintptr_t original)
{
	const struct plan_blocks *plan = blocks_plan_at(moved);

	return plan ? blocks_follow(plan, BLOCKS_OUTSIDE, original).address :
		      copy_near(moved, original);
}

struct origin moved_code_origin(uintptr_t moved)
{
	struct row row = row_at(moved);

	return (struct origin){ row.distance, row.depth };
}

/* A copy's islands have rules only where those would hide no others. */
static bool is_island_or_slide(const struct module *module, uintptr_t pc)
{
	return module->is_patched && pc - module->start < module->size && module->unwind_table &&
	       (unwind_tables_find(module->unwind_table, pc) ||
		(module->counts_blocks && *(const uint8_t *)pc == OPCODE_JUMP));
}

/*
 * An unwinder that asks dl_iterate_phdr() would find the module's own rules for these. So the
 * thread is taken on to the thunk, as if the signal had come that much later.
 */
void machine_leave_island(void *context)
{
	uintptr_t pc = CONTEXT_WORD(context, MACHINE_CONTEXT_PC);

	FOR_EACH_LOADED (module) {
		uintptr_t next =
			is_island_or_slide(module, pc) ? place_outside_patches(module, pc) : pc;

		/* A recorder that detaches may have moved it meanwhile. */
		if (next != pc)
			CONTEXT_WORD(context, MACHINE_CONTEXT_PC) = next;
	}
}
