#include "arch/unwind_table.h"

#include <dwarf.h>

#include "utils/base/by_address.h"
#include "utils/base/bytes.h"
#include "utils/protocol/plan.h"
#include "utils/protocol/plan_unwind.h"

/* An area may lie below its module, at an address that has wrapped. This restores the order. */
#define SIGN_BIAS (1ULL << 63)
#define ENTRY_ALIGNMENT 4
#define AUGMENTATION_END 11 /* in a CIE */
#define SHORT_ADVANCE_LIMIT 0x40

/* Pads the CIE or FDE that starts at `start`, and fills in its size. */
static void end_entry(byte_vec *frames, size_t start)
{
	_Static_assert(DW_CFA_nop == 0, "the padding is zeroes");
	VEC_RESIZE(frames, ALIGN_UP(frames->count, ENTRY_ALIGNMENT));

	uint32_t size = (uint32_t)(frames->count - start - sizeof(size));

	memcpy(frames->items + start, &size, sizeof(size));
}

uint32_t unwind_table_add_common(struct unwind_table *table, uint8_t return_column,
				 const void *rules, size_t size)
{
	byte_vec *frames = &table->frames;
	uint32_t start = (uint32_t)frames->count;

	bytes_put_fixed(frames, 0, 2 * sizeof(uint32_t)); /* its size, and the id of a CIE */
	VEC_PUSH(frames, 1); /* the version */
	bytes_put_string(frames, "zR");
	bytes_put_uleb(frames, table->code_alignment);
	bytes_put_sleb(frames, -8);
	VEC_PUSH(frames, return_column);
	bytes_put_uleb(frames, 1);
	VEC_PUSH(frames, DW_EH_PE_pcrel | DW_EH_PE_sdata4);
	VEC_APPEND(frames, rules, size);
	end_entry(frames, start);
	return start;
}

void unwind_table_start(struct unwind_table *table, uint8_t code_alignment, uint8_t return_column,
			const void *rules, size_t size)
{
	table->code_alignment = code_alignment;
	unwind_table_add_common(table, return_column, rules, size);
}

void unwind_table_begin_under(struct unwind_table *table, uint32_t common, uint64_t address)
{
	size_t start = table->frames.count;
	struct unwind_frame frame = { .common = (uint32_t)(start + sizeof(frame.size)) - common };

	VEC_PUSH(&table->ranges, { address + SIGN_BIAS, (uint32_t)start, 0 });
	VEC_APPEND(&table->frames, &frame, sizeof(frame));
	VEC_PUSH(&table->frames, 0);
	table->row = address;
}

void unwind_table_begin(struct unwind_table *table, uint64_t address)
{
	unwind_table_begin_under(table, 0, address);
}

/* Only a CIE can name the key, so this takes a copy of the first with a "B" after its "zR". */
void unwind_table_begin_with_key_b(struct unwind_table *table, uint64_t address)
{
	byte_vec *frames = &table->frames;
	uint32_t size;

	if (!table->key_b_common) {
		table->key_b_common = (uint32_t)frames->count;
		memcpy(&size, frames->items, sizeof(size));
		for (size_t i = 0; i < sizeof(size) + size; i++) {
			uint8_t byte = frames->items[i];

			if (i == AUGMENTATION_END)
				VEC_PUSH(frames, 'B');
			VEC_PUSH(frames, byte);
		}
		end_entry(frames, table->key_b_common);
	}
	unwind_table_begin_under(table, table->key_b_common, address);
}

void unwind_table_row(struct unwind_table *table, uint64_t address, const void *rules, size_t size)
{
	uint64_t steps = (address - table->row) / table->code_alignment;

	if (steps >= SHORT_ADVANCE_LIMIT) {
		VEC_PUSH(&table->frames, DW_CFA_advance_loc4);
		bytes_put_fixed(&table->frames, steps, sizeof(uint32_t));
	} else if (steps) {
		VEC_PUSH(&table->frames, (uint8_t)(DW_CFA_advance_loc | steps));
	}
	VEC_APPEND(&table->frames, rules, size);
	table->row = address;
}

void unwind_table_put_address(struct unwind_table *table, uint64_t offset)
{
	VEC_PUSH(&table->relocations, (uint32_t)table->frames.count);
	bytes_put_fixed(&table->frames, offset, sizeof(offset));
}

void unwind_table_end(struct unwind_table *table, uint64_t address)
{
	struct unwind_range *range = &VEC_LAST(&table->ranges);

	range->size = (uint32_t)(address + SIGN_BIAS - range->offset);
	end_entry(&table->frames, range->frame);
}

uint64_t unwind_table_append(struct unwind_table *table, uint64_t code_address, byte_vec *code)
{
	if (!table->ranges.count)
		return 0;
	/* Pages that the guest writes to hold no code, since some systems forbid that. */
	size_t start =
		ALIGN_UP(code->count + 1, table->relocations.count ? PLAN_ALIGN : sizeof(uint64_t));
	size_t index_size = sizeof(struct unwind_index) +
			    table->ranges.count * sizeof(struct unwind_index_entry);

	SORT_BY_ADDRESS(&table->ranges);
	VEC_RESIZE(code, start + index_size);
	VEC_APPEND(code, table->frames.items, table->frames.count);
	bytes_put_fixed(code, 0, sizeof(uint32_t)); /* ends the frames */
	VEC_FOR_EACH (offset, &table->relocations)
		bytes_put_fixed(code, start + index_size + *offset, sizeof(uint32_t));

	struct unwind_index *index = (struct unwind_index *)(code->items + start);

	*index = (struct unwind_index){
		.version = 1,
		.frames_encoding = DW_EH_PE_pcrel | DW_EH_PE_sdata4,
		.count_encoding = DW_EH_PE_udata4,
		.entry_encoding = DW_EH_PE_datarel | DW_EH_PE_sdata4,
		.frames = (int32_t)(index_size - offsetof(struct unwind_index, frames)),
		.count = (uint32_t)table->ranges.count,
	};
	for (size_t i = 0; i < table->ranges.count; i++) {
		const struct unwind_range *range = &table->ranges.items[i];
		uint64_t place = range->offset - SIGN_BIAS - (code_address + start);
		size_t at = index_size + range->frame;
		struct unwind_frame *frame = (struct unwind_frame *)((uint8_t *)index + at);

		index->entries[i] = (struct unwind_index_entry){ (int32_t)place, (int32_t)at };
		frame->code = (int32_t)(place - at - offsetof(struct unwind_frame, code));
		frame->code_size = range->size;
	}
	return start;
}

void unwind_table_free(struct unwind_table *table)
{
	VEC_FREE(&table->frames);
	VEC_FREE(&table->ranges);
	VEC_FREE(&table->relocations);
}
