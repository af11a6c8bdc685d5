/*
 * --fold. Lines are held, and a call that has just ended is compared with the call before it,
 * inner repeats already folded. If they are alike, the earlier takes its count and its times. Only
 * the latest lines are held, so a subtree that is huge even when folded is printed as it is.
 */
#include "cmds/replay/line.h"

#define HELD_LINES (1 << 17)
#define NO_LINE UINT64_MAX

/* Lines are numbered from the task's first, printed or not. */
struct level {
	uint64_t entry; /* of the open call */
	uint64_t previous_entry; /* of the call that ended just before it, or NO_LINE */
};

struct folder {
	struct line_printer *printer;
	VEC(struct line) held; /* they own their payloads */
	uint64_t first_held;
	VEC(struct level) levels;
	uint64_t last_entry; /* of the call that the last line ended, or NO_LINE */
};

struct folder *folder_new(struct line_printer *printer)
{
	struct folder *folder = NEW(struct folder);
	folder->printer = printer;
	folder->last_entry = NO_LINE;
	return folder;
}

static void print_oldest(struct folder *folder, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		line_printer_take(folder->printer, &folder->held.items[i]);
		free((void *)folder->held.items[i].payload.bytes);
	}
	folder->first_held += count;
	VEC_REMOVE_FIRST(&folder->held, count);
}

static bool look_alike(const struct line *a, const struct line *b)
{
	return a->kind == b->kind && a->function == b->function && a->depth == b->depth &&
	       a->payload.size == b->payload.size &&
	       (!a->payload.size || !memcmp(a->payload.bytes, b->payload.bytes, a->payload.size));
}

/* Folds the call that ends the held lines into the one before it, if it can. */
static bool fold(struct folder *folder, struct level level)
{
	size_t length = folder->first_held + folder->held.count - level.entry;
	if (level.previous_entry == NO_LINE || level.previous_entry < folder->first_held ||
	    level.entry - level.previous_entry != length)
		return false;
	struct line *earlier = &folder->held.items[level.previous_entry - folder->first_held];
	struct line *later = earlier + length;
	for (size_t i = 0; i < length; i++)
		if (!look_alike(&earlier[i], &later[i]) ||
		    (i && earlier[i].repeats != later[i].repeats))
			return false;
	for (size_t i = 0; i < length; i++) {
		earlier[i].duration += later[i].duration;
		free((void *)later[i].payload.bytes);
	}
	earlier->repeats++;
	folder->held.count -= length;
	return true;
}

void folder_take(struct folder *folder, const struct line *line)
{
	if (folder->held.count == HELD_LINES)
		print_oldest(folder, HELD_LINES / 2);
	uint64_t number = folder->first_held + folder->held.count, last_entry = folder->last_entry;
	VEC_PUSH(&folder->held, *line);
	VEC_LAST(&folder->held).payload.bytes =
		line->payload.size ? memcpy(NEW_ARRAY(uint8_t, line->payload.size),
					    line->payload.bytes, line->payload.size) :
				     NULL;
	folder->last_entry = NO_LINE;
	if (line->kind == LINE_NOTE)
		return;

	/* Frames may also open and close with no line, as at a fork or a switch. */
	bool opens = line->kind == LINE_ENTRY || line->kind == LINE_RESUME;
	while (folder->levels.count <= line->depth)
		VEC_PUSH(&folder->levels, { NO_LINE, NO_LINE });
	struct level *level = &folder->levels.items[line->depth];
	folder->levels.count = line->depth + opens;
	if (opens)
		*level = (struct level){ number, last_entry };
	else if (level->entry != NO_LINE)
		folder->last_entry = fold(folder, *level) ? level->previous_entry : level->entry;
}

void folder_flush(struct folder *folder)
{
	print_oldest(folder, folder->held.count);
}

void folder_free(struct folder *folder)
{
	VEC_FREE(&folder->held);
	VEC_FREE(&folder->levels);
	free(folder);
}
