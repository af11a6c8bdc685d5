/*
 * A module's DWARF, wherever its parts lie: in the file, in the one that dwz made for several, and
 * in .dwo or .dwp files. One thread at a time may use it.
 */
#pragma once

#include "utils/base/error.h"
#include "utils/elf/dwarf/dwarf_entries.h"
#include "utils/elf/file.h"

struct debug_info {
	VEC(struct debug_unit) units; /* empty if there is no DWARF */
	uint64_t stamp; /* differs if other parts of it are found another time */
	struct debug_files *files;
};

/*
 * `file` is the module or its debug file, and must outlive the result. `directory` is that of
 * --with-syms, or NULL. What cannot be read is left out, with a notice.
 */
struct debug_info *debug_info_open(const struct elf_file *file, const char *directory);
void debug_info_close(struct debug_info *info);
/* Logs and frees `cause`. A module gets only one such notice. Accepts NULL. */
void debug_info_complain(const struct debug_info *info, struct error *cause);

struct range_walk {
	ptrdiff_t next;
	Dwarf_Addr base;
	Dwarf_Addr start;
	Dwarf_Addr end;
};

/* Gives the next range of addresses of an entry in the unit's tree. Zero `walk` to begin. */
bool debug_unit_next_range(const struct debug_unit *unit, Dwarf_Die *entry,
			   struct range_walk *walk);
