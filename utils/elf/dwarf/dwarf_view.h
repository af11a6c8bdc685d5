/* Lets libdw read sections that are put together in memory, without copying them. */
#pragma once

#include <elfutils/libdw.h>

#include "utils/elf/file.h"

struct view_section {
	const char *name;
	const uint8_t *bytes; /* must outlive the view */
	size_t size;
};

/* Uncompressed. Empty if `section` is NULL or damaged. */
struct view_section view_section_of(const struct elf_file *file, const struct elf_section *section);

struct dwarf_view {
	Dwarf *dwarf; /* NULL if libdw refuses the sections */
	Elf *elf;
	void *headers;
};

struct dwarf_view dwarf_view_open(const struct view_section *sections, size_t count);
void dwarf_view_close(struct dwarf_view *view);
