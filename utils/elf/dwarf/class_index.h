/* Finds what a class is made of where a unit only declares it. */
#pragma once

#include "utils/base/map.h"
#include "utils/elf/dwarf/debug_info.h"

/* Zeroed but for `info`, it is ready. It reads every unit when it is first needed. */
struct class_index {
	const struct debug_info *info;
	bool is_read;
	struct map names; /* the address of a declaration -> the hash of its qualified name */
	struct map positions; /* such a hash -> the position in `definitions` */
	VEC(Dwarf_Die) definitions;
};

/* Replaces the declaration of a class with its definition, if the file has one. */
void class_index_complete(struct class_index *index, Dwarf_Die *type);
void class_index_free(struct class_index *index);
