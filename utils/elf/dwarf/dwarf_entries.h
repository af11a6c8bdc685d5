/* What the readers of DWARF share. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>

struct debug_unit {
	Dwarf_Die root; /* has the lines and the ranges */
	Dwarf_Die tree; /* has the entries; under -gsplit-dwarf it lies in another file */
	uint64_t split_base; /* the base address of a split unit, which only its skeleton states */
};

/* Types may be cyclic in a damaged file. */
#define NESTING_LIMIT 16

#define FOR_EACH_CHILD(child, parent) \
	for (Dwarf_Die child##_entry, \
	     *child = dwarf_child(parent, &child##_entry) ? NULL : &child##_entry; \
	     child; child = dwarf_siblingof(child, child) ? NULL : child)

static inline uint64_t number_of(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &number);
	return number;
}

static inline bool is_class(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}
