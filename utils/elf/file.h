/*
 * A little-endian ELF file of any class and machine, opened with libelf. Opening checks that every
 * section and segment lies inside the file, so the bytes handed out here are safe to read. An
 * address is always one of the file's own, with no load bias. No descriptor stays open.
 *
 * The functions here only read, so threads may share a file. Calls that take `elf` may not overlap.
 */
#pragma once

#include <elf.h>
#include <libelf.h>

#include "utils/base/vec.h"

struct elf_section {
	const char *name;
	const uint8_t *bytes; /* NULL for SHT_NOBITS */
	uint64_t address;
	uint64_t size;
	uint64_t flags; /* SHF_* */
	uint32_t type; /* SHT_* */
	uint32_t link;
	uint32_t index;
};

struct elf_segment {
	uint64_t address;
	uint64_t offset;
	uint64_t file_size;
	uint32_t type; /* PT_* */
	uint32_t flags; /* PF_* */
};

struct elf_file {
	char *path;
	char *module_path; /* of a separate debug file, the stripped one's; else NULL */
	Elf *elf; /* for libelf and libdw */
	const uint8_t *bytes;
	uint8_t *own_bytes; /* if it was made in memory */
	size_t size;
	uint16_t machine; /* EM_* */
	uint16_t type; /* ET_* */
	uint8_t word_size; /* 4 or 8 */
	uint64_t entry;
	uint64_t start; /* the addresses that the loaded segments span */
	uint64_t end;
	VEC(struct elf_section) sections; /* by index */
	VEC(struct elf_segment) segments;
};

/* The error's code is ENOEXEC if the file can be read but is not ELF. */
struct error *elf_file_open(const char *path, struct elf_file **out);
/* Takes over `bytes`, even if it fails. */
struct error *elf_file_from_bytes(const char *path, byte_vec bytes, struct elf_file **out);
/* The same bytes with an `elf` of their own, for another thread. `file` has to outlive it. */
struct error *elf_file_reopen(const struct elf_file *file, const char *path, struct elf_file **out);
void elf_file_close(struct elf_file *file);
DEFINE_AUTO(elf_file_close, struct elf_file *)

/* These give the first match, or NULL. */
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type);
const struct elf_section *elf_file_section_at(const struct elf_file *file, uint64_t address);
const struct elf_segment *elf_file_segment_of_type(const struct elf_file *file, uint32_t type);
/* The loaded segment whose bytes in the file hold `address`. */
const struct elf_segment *elf_file_segment_at(const struct elf_file *file, uint64_t address);

/* The `size` bytes that are loaded at `address`, or NULL unless the file holds them all. */
const uint8_t *elf_file_bytes(const struct elf_file *file, uint64_t address, uint64_t size);
/* Like elf_file_bytes(), for executable segments only. */
const uint8_t *elf_file_code(const struct elf_file *file, uint64_t address, uint64_t size);

static inline bool elf_section_is_code(const struct elf_section *section)
{
	return section->bytes && (section->flags & SHF_ALLOC) && (section->flags & SHF_EXECINSTR);
}

/* Whether it is .plt or one of its kin: .plt.sec, .plt.got, .iplt. */
bool elf_section_is_plt(const struct elf_section *section);

/* The caller frees it. */
char *elf_id_in_hex(const uint8_t *bytes, size_t size);
/* The build id in hex, or NULL. The caller frees it. */
char *elf_file_build_id(const struct elf_file *file);
/* A hash of the code, in hex. Stripping does not change it. The caller frees it. */
char *elf_file_code_hash(const struct elf_file *file);
/* What a trace knows the module by: the build id, else the code hash. The caller frees it. */
char *elf_file_identity(const struct elf_file *file, bool *has_build_id);
