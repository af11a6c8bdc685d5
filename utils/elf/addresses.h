/* The names of a file's functions and variables, by their exact address. */
#pragma once

#include "utils/base/map.h"
#include "utils/elf/file.h"

/* The values are pointers to names, which last as long as the file. */
void elf_name_addresses(const struct elf_file *file, struct map *names);
