/*
 * Puts libmcount into a stopped process with no help from its loader. dlopen() is no option: any
 * thread may hold the loader's lock or malloc's, and the file may be out of the process's reach.
 */
#pragma once

#include "utils/elf/file.h"
#include "utils/record/target/proc.h"
#include "utils/record/target/tracee.h"

/*
 * Maps and relocates it, but runs nothing, and leaves its imports as 0. Its thread-local storage is
 * at `tls_offset` from the thread pointer. Makes the system calls mmap, memfd_create and close.
 */
struct error *guest_image_load(struct tracee *tracee, const struct elf_file *library,
			       int64_t tls_offset, uint64_t *bias);
/* Where the process has a libmcount, however that was loaded and whatever its build; or 0. */
uint64_t guest_image_find(const struct mappings *mappings);
/* The address in the file of a symbol that it exports, or 0. */
uint64_t guest_image_symbol(const struct elf_file *library, const char *name);
