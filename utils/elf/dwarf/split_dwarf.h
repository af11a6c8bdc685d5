/* For utils/elf only: finds the entries that -gsplit-dwarf leaves in .dwo files or a .dwp package.
 */
#pragma once

#include "utils/elf/dwarf/dwarf_entries.h"
#include "utils/elf/file.h"

struct split_dwarf;

/* `file` has the skeletons. All three must outlive the result; `directory` may be NULL. */
struct split_dwarf *split_dwarf_new(const struct elf_file *file, const char *module_path,
				    const char *directory);
void split_dwarf_free(struct split_dwarf *split);
/* Of the files that it has read. */
uint64_t split_dwarf_size(const struct split_dwarf *split);

bool unit_is_skeleton(Dwarf_Die *root);
/* Gives a skeleton its tree, which lasts as long as `split`. */
struct error *split_dwarf_complete(struct split_dwarf *split, struct debug_unit *unit);
