/*
 * The ELF files in another process, found by the mapping of each one's header or data.
 * Its code may come from a plan file instead, or lie at an offset that libunwind's own
 * search does not expect.
 */
#pragma once

#include <sys/stat.h>

#include "utils/elf/symbols.h"
#include "utils/elf/unwind.h"
#include "utils/record/target/proc.h"

struct mapped_module {
	struct elf_file *file;
	struct elf_file *debug_file;
	struct elf_symbols *symbols; /* these three are loaded when first asked for */
	struct elf_frames *frames;
	struct elf_unwinder *unwinder;
	uint64_t bias;
	struct stat status;
};

typedef VEC(struct mapped_module) mapped_module_vec;

/* Replaces `modules`, but keeps what was loaded of the files that are still among them. */
void mapped_modules_read(int32_t tid, const struct mappings *mappings, mapped_module_vec *modules);
/* Adds one that is mapped from a copy in memory, as libmcount is where no loader brought it. */
void mapped_modules_add(mapped_module_vec *modules, const char *path, uint64_t bias);
void mapped_modules_free(mapped_module_vec *modules);

/* These give NULL if there is none. */
struct mapped_module *mapped_module_at(const mapped_module_vec *modules, uint64_t address);
const struct mapped_module *mapped_module_of_file(const mapped_module_vec *modules,
						  const char *path);

struct elf_unwinder *mapped_module_unwinder(struct mapped_module *module);

struct native_frame {
	uint64_t address;
	uint64_t offset; /* into the function */
	char *name; /* "" if it is not known */
};

typedef VEC(struct native_frame) native_frame_vec;

void native_frames_free(native_frame_vec *frames);
struct native_frame native_frame_at(const mapped_module_vec *modules, uint64_t address,
				    bool was_interrupted);
