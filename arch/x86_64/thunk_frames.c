#include "arch/x86_64/thunk_frames.h"

#include <dwarf.h>

#include "arch/x86_64/decode.h"
#include "utils/protocol/plan_unwind.h"

#define DWARF_RIP 16
#define LONGEST_FRAME 512
#define LONGEST_RULES 32

struct rules {
	uint8_t bytes[LONGEST_RULES];
	uint8_t size;
};

static void put(struct rules *rules, uint8_t byte)
{
	rules->bytes[rules->size++] = byte;
}

/* For a number that is not negative, a reader of unsigned LEB128 gets the same. */
static void put_signed(struct rules *rules, int64_t number)
{
	for (; number < -0x40 || number >= 0x40; number >>= 7)
		put(rules, (uint8_t)(number | 0x80));
	put(rules, number & 0x7f);
}

static void put_depth(struct rules *rules, int32_t depth)
{
	put(rules, DW_CFA_def_cfa);
	put(rules, DWARF_RSP);
	put_signed(rules, depth);
}

/*
 * An unwinder looks up the byte before a return address, hence the 1. The number always takes five
 * bytes, since the table's size must not depend on where the area lies.
 */
static void put_distance(struct rules *rules, int64_t distance)
{
	put(rules, DW_CFA_val_expression);
	put(rules, DWARF_RIP);
	put(rules, 6);
	put(rules, DW_OP_breg0 + DWARF_RIP);
	for (int shift = 0; shift < 35; shift += 7)
		put(rules, (uint8_t)(((distance + 1) >> shift & 0x7f) | (shift < 28 ? 0x80 : 0)));
}

/* Each slide leaves a word that points just past itself. */
static void put_entry(struct rules *rules, int32_t depth)
{
	/* clang-format off */
	const uint8_t bytes[] = {
		DW_CFA_def_cfa_expression, 13,
		DW_OP_breg0 + DWARF_RSP, (uint8_t)depth,
		DW_OP_dup, DW_OP_deref, DW_OP_swap, DW_OP_plus_uconst, 8, /* the word, and what is past it */
		DW_OP_swap, DW_OP_over, DW_OP_eq, DW_OP_bra, (uint8_t)-11, 0xff,
		DW_CFA_offset | DWARF_RIP, 1,
	};
	/* clang-format on */

	memcpy(rules->bytes + rules->size, bytes, sizeof(bytes));
	rules->size += sizeof(bytes);
}

static void begin_frame(struct emitter *emitter, uint64_t address)
{
	static const uint8_t first_rules[] = { DW_CFA_def_cfa, DWARF_RSP, 0 };

	if (!emitter->unwind_table.frames.count)
		unwind_table_start(&emitter->unwind_table, 1, DWARF_RIP, first_rules,
				   sizeof(first_rules));
	unwind_table_begin(&emitter->unwind_table, address);
}

/* Where an FDE ends, and the next starts. */
static uint64_t boundary(const struct thunk_frames *frames)
{
	uint64_t here = emitter_here(frames->emitter);

	return here - 1 == frames->last_start ? here : here - 1;
}

static void open_frame(struct thunk_frames *frames)
{
	if (frames->is_open)
		return;
	frames->frame_start = boundary(frames);
	frames->is_open = frames->has_plain_rules = true;
	frames->distance = INT64_MAX;
	frames->depth = 0;
	begin_frame(frames->emitter, frames->frame_start);
}

/* For the instruction that is emitted next. */
static void add_row(struct thunk_frames *frames, struct rules *rules)
{
	struct unwind_table *table = &frames->emitter->unwind_table;
	uint64_t here = emitter_here(frames->emitter);

	if (here != frames->last_start) {
		frames->follows_one_byte = here - 1 == frames->last_start;
		frames->last_start = here;
	}
	if (!rules->size && frames->is_terse)
		return;

	bool is_early = !frames->follows_one_byte || (!rules->size && table->row < here - 1);

	if (!is_early)
		put(rules, UNWIND_ROW_IS_NOT_EARLY);
	unwind_table_row(table, here - is_early, rules->bytes, rules->size);
}

void x86_frames_follow(struct thunk_frames *frames, uint64_t original, int32_t depth)
{
	int64_t distance = (int64_t)(original - emitter_here(frames->emitter));
	struct rules rules;

	if (original == X86_ANY_ENTRY) {
		x86_frames_enter(frames, depth);
		return;
	}
	rules.size = 0;
	open_frame(frames);
	if (depth != frames->depth || !frames->has_plain_rules)
		put_depth(&rules, depth);
	if (distance != frames->distance || !frames->has_plain_rules)
		put_distance(&rules, distance);
	add_row(frames, &rules);
	frames->has_plain_rules = true;
	frames->distance = distance;
	frames->depth = depth;
}

void x86_frames_enter(struct thunk_frames *frames, int32_t depth)
{
	struct rules rules = { 0 };

	open_frame(frames);
	put_entry(&rules, depth);
	add_row(frames, &rules);
	frames->has_plain_rules = false;
}

void x86_frames_in_callee(struct thunk_frames *frames, int32_t depth, bool has_frame)
{
	struct rules rules = { 0 };

	open_frame(frames);
	put(&rules, DW_CFA_def_cfa);
	put(&rules, has_frame ? DWARF_RBP : DWARF_RSP);
	put_signed(&rules, depth + WORD);
	put(&rules, DW_CFA_offset | DWARF_RIP);
	put(&rules, 1);
	put(&rules, (has_frame ? DW_CFA_offset : DW_CFA_restore) | DWARF_RBP);
	if (has_frame)
		put_signed(&rules, depth / WORD + 1);
	add_row(frames, &rules);
	frames->has_plain_rules = false;
}

void x86_frames_save(struct thunk_frames *frames, uint8_t dwarf_register, int32_t depth)
{
	struct rules rules = { 0 };

	put(&rules, DW_CFA_offset | dwarf_register);
	put_signed(&rules, depth / WORD + 1);
	add_row(frames, &rules);
}

void x86_frames_release(struct thunk_frames *frames, int32_t depth, uint8_t dwarf_register)
{
	struct rules rules = { 0 };

	put_depth(&rules, depth + WORD);
	if (dwarf_register)
		put(&rules, DW_CFA_restore | dwarf_register);
	add_row(frames, &rules);
}

void x86_frames_pause(struct thunk_frames *frames, bool is_last)
{
	uint64_t end = boundary(frames);
	bool may_go_on =
		end - frames->frame_start < LONGEST_FRAME || end == emitter_here(frames->emitter);

	if (!frames->is_open || (!is_last && may_go_on))
		return;
	unwind_table_end(&frames->emitter->unwind_table, end);
	frames->is_open = false;
}

static void add_frame(struct emitter *emitter, uint64_t start, uint64_t end,
		      const struct rules *rules)
{
	begin_frame(emitter, start);
	unwind_table_row(&emitter->unwind_table, start, rules->bytes, rules->size);
	unwind_table_end(&emitter->unwind_table, end);
}

void x86_frames_add_island(struct emitter *emitter, uint64_t island, uint64_t original)
{
	struct rules rules = { 0 };

	put_distance(&rules, (int64_t)(original - island));
	add_frame(emitter, island, island + 1, &rules);
}

void x86_frames_add_slide(struct emitter *emitter, uint64_t start, uint64_t end)
{
	struct rules rules = { 0 };

	put_entry(&rules, 0);
	add_frame(emitter, start, end, &rules);
}
