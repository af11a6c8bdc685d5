/* clang defines a class only in the units that hold one of its constructors. */
#include "utils/elf/dwarf/class_index.h"

#include <xxhash.h>

#include "utils/elf/dwarf/dwarf_entries.h"

/* A type that has a unit of its own leaves a stub elsewhere, which may lack even the name. */
static Dwarf_Die *behind_stub(Dwarf_Die *type, Dwarf_Die *room)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr(type, DW_AT_signature, &attribute), room) ?: type;
}

static void add_classes_in(struct class_index *index, Dwarf_Die *scope, uint64_t outer, int depth)
{
	FOR_EACH_CHILD (child, scope) {
		bool is_scope = is_class(child) || dwarf_tag(child) == DW_TAG_namespace;
		Dwarf_Die room;
		const char *name = is_scope ? dwarf_diename(behind_stub(child, &room)) : NULL;

		if (!name)
			continue;
		uint64_t hash = XXH3_64bits_withSeed(name, strlen(name), outer);

		if (dwarf_hasattr(child, DW_AT_declaration)) {
			*map_at(&index->names, (uintptr_t)child->addr) = hash;
		} else if (dwarf_hasattr(child, DW_AT_calling_convention) && /* so no C struct */
			   !map_find(&index->positions, hash)) {
			*map_at(&index->positions, hash) = index->definitions.count;
			VEC_PUSH(&index->definitions, *child);
		}
		if (depth < NESTING_LIMIT)
			add_classes_in(index, child, hash, depth + 1);
	}
}

static void read_units(struct class_index *index)
{
	VEC_FOR_EACH (unit, &index->info->units)
		add_classes_in(index, &unit->tree, 0, 0);
	index->is_read = true;
}

void class_index_complete(struct class_index *index, Dwarf_Die *type)
{
	Dwarf_Die room;

	*type = *behind_stub(type, &room);
	if (!is_class(type) || !dwarf_hasattr(type, DW_AT_declaration))
		return;
	if (!index->is_read)
		read_units(index);
	const uint64_t *name = map_find(&index->names, (uintptr_t)type->addr);
	const uint64_t *position = name ? map_find(&index->positions, *name) : NULL;

	if (position)
		*type = index->definitions.items[*position];
}

void class_index_free(struct class_index *index)
{
	map_free(&index->names);
	map_free(&index->positions);
	VEC_FREE(&index->definitions);
}
