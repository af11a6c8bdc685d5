/* Lets libdw read sections that are put together in memory, without copying them. */
#pragma once

#include <elfutils/libdw.h>

#include "utils/elf/file.h"

struct view_section {
	const char *name;
	const uint8_t *bytes; /* must outlive the view */
	size_t size;
};

struct dwarf_view {
	Dwarf *dwarf; /* NULL if libdw refuses the sections */
	Elf *elf;
	void *headers;
};

struct dwarf_view dwarf_view_open(const struct view_section *sections, size_t count);
void dwarf_view_close(struct dwarf_view *view);
