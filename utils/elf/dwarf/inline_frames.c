/*
 * libdw finds scopes by walking a unit for each address, and units through .debug_aranges, which
 * clang leaves out. So units are indexed here, and a unit's functions when it is first asked for.
 */
#include "utils/elf/dwarf/inline_frames.h"

#include "utils/base/by_address.h"
#include "utils/elf/dwarf/debug_info.h"
#include "utils/elf/dwarf/dwarf_entries.h"

#define ATTRIBUTE_GNU_DISCRIMINATOR 0x2136 /* which dwarf.h lacks */
#define NONE UINT32_MAX
/* Real code nests a few dozen deep. The limit keeps a damaged file from exhausting the stack. */
#define DEEPEST_NESTING 1024

/* A function's body, on its own or inlined. */
struct scope {
	const char *function;
	uint32_t parent;
	uint32_t declaration_line;
	uint32_t call_line;
	uint32_t call_discriminator;
};

struct range {
	uint64_t address;
	uint64_t end;
	uint32_t owner; /* a scope, or in the index's own ranges a unit */
	uint32_t enclosing; /* a range */
};

typedef VEC(struct range) range_vec;

struct unit {
	struct debug_unit *dwarf;
	bool is_indexed;
	VEC(struct scope) scopes;
	range_vec ranges; /* by address, the outer of two first */
};

struct inline_index {
	struct debug_info *info;
	VEC(struct unit) units;
	range_vec ranges; /* by address */
};

/* The linker leaves the ranges of discarded functions at address 0 or 1. */
static bool add_ranges(const struct debug_unit *unit, Dwarf_Die *die, uint32_t owner,
		       range_vec *ranges)
{
	size_t before = ranges->count;

	for (struct range_walk walk = { 0 }; debug_unit_next_range(unit, die, &walk);)
		if (walk.start > 1 && walk.start < walk.end)
			VEC_PUSH(ranges, (struct range){ walk.start, walk.end, owner, NONE });
	return ranges->count > before;
}

struct inline_index *inline_index_new(const struct elf_file *file)
{
	AUTO(inline_index_free) struct inline_index *index = NEW(struct inline_index);

	index->info = debug_info_open(file, NULL);
	VEC_FOR_EACH (unit, &index->info->units) {
		if (add_ranges(unit, &unit->root, index->units.count, &index->ranges))
			VEC_PUSH(&index->units, { .dwarf = unit });
	}
	SORT_BY_ADDRESS(&index->ranges);
	return index->units.count ? TAKE(index) : NULL;
}

void inline_index_free(struct inline_index *index)
{
	VEC_FOR_EACH (unit, &index->units) {
		VEC_FREE(&unit->scopes);
		VEC_FREE(&unit->ranges);
	}
	VEC_FREE(&index->units);
	VEC_FREE(&index->ranges);
	debug_info_close(index->info);
	free(index);
}

static const char *function_name(Dwarf_Die *die)
{
	static const unsigned names[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name };
	Dwarf_Attribute attribute;

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const char *name =
			dwarf_formstring(dwarf_attr_integrate(die, names[i], &attribute));

		if (name)
			return name;
	}
	return "";
}

static void index_children(struct unit *unit, Dwarf_Die *parent, uint32_t scope, unsigned depth)
{
	if (depth > DEEPEST_NESTING)
		return;
	FOR_EACH_CHILD (die, parent) {
		int tag = dwarf_tag(die);
		uint32_t inner = scope;

		if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
		    add_ranges(unit->dwarf, die, unit->scopes.count, &unit->ranges)) {
			inner = unit->scopes.count;
			VEC_PUSH(&unit->scopes,
				 (struct scope){
					 function_name(die),
					 tag == DW_TAG_subprogram ? NONE : scope,
					 (uint32_t)number_of(die, DW_AT_decl_line),
					 (uint32_t)number_of(die, DW_AT_call_line),
					 (uint32_t)number_of(die, ATTRIBUTE_GNU_DISCRIMINATOR) });
		}
		index_children(unit, die, inner, depth + 1);
	}
}

static void index_unit(struct unit *unit)
{
	uint32_t enclosing = NONE;

	unit->is_indexed = true;
	index_children(unit, &unit->dwarf->tree, NONE, 0);
	SORT_BY_ADDRESS(&unit->ranges);
	for (uint32_t i = 0; i < unit->ranges.count; i++) {
		struct range *ranges = unit->ranges.items;

		while (enclosing != NONE && ranges[enclosing].end <= ranges[i].address)
			enclosing = ranges[enclosing].enclosing;
		ranges[i].enclosing = enclosing;
		enclosing = i;
	}
}

/* The innermost range that covers the address, or NULL. */
static const struct range *range_at(const range_vec *ranges, uint64_t address)
{
	const struct range *range = LAST_UP_TO(ranges, address);

	while (range && range->end <= address)
		range = range->enclosing == NONE ? NULL : &ranges->items[range->enclosing];
	return range;
}

static struct unit *unit_at(struct inline_index *index, uint64_t address)
{
	const struct range *range = range_at(&index->ranges, address);

	return range ? &index->units.items[range->owner] : NULL;
}

static struct inline_frame position_at(struct unit *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit->dwarf->root, address);
	unsigned discriminator = 0;
	int line = 0;

	if (row) {
		dwarf_lineno(row, &line);
		dwarf_linediscriminator(row, &discriminator);
	}
	return (struct inline_frame){ .line = (uint32_t)line, .discriminator = discriminator };
}

void inline_frames_at(struct inline_index *index, uint64_t address, inline_frame_vec *frames)
{
	struct unit *unit = unit_at(index, address);

	frames->count = 0;
	if (!unit)
		return;
	if (!unit->is_indexed)
		index_unit(unit);

	const struct range *range = range_at(&unit->ranges, address);

	if (!range)
		return;

	const struct scope *scopes = unit->scopes.items;
	struct inline_frame frame = position_at(unit, address);
	size_t depth = 0;

	for (uint32_t scope = range->owner; scope != NONE; scope = scopes[scope].parent)
		depth++;
	VEC_RESIZE(frames, depth);
	for (uint32_t scope = range->owner; scope != NONE; scope = scopes[scope].parent) {
		frame.function = scopes[scope].function;
		frame.declaration_line = scopes[scope].declaration_line;
		frames->items[--depth] = frame;
		frame.line = scopes[scope].call_line;
		frame.discriminator = scopes[scope].call_discriminator;
	}
}

const char *inline_unit_name(struct inline_index *index, uint64_t address)
{
	struct unit *unit = unit_at(index, address);

	return unit ? dwarf_diename(&unit->dwarf->tree) : NULL;
}
