#include "utils/optimise/order/relocations.h"

#include "utils/elf/dynamic.h"

#define LEAST_SAVING (256 * KIB)
#define GLIBC_VERSION "GLIBC_2."
#define FIRST_UNPACKING_GLIBC 36

static bool needs_unpacking_glibc(const struct elf_file *file)
{
	const struct elf_section *names = elf_file_section(file, ".dynstr");

	for (size_t at = 0; names && names->bytes && at < names->size;) {
		AUTO_FREE char *name =
			copy_prefix((const char *)names->bytes + at,
				    strnlen((const char *)names->bytes + at, names->size - at));

		if (!strncmp(name, GLIBC_VERSION, strlen(GLIBC_VERSION)) &&
		    strtoul(name + strlen(GLIBC_VERSION), NULL, 10) >= FIRST_UNPACKING_GLIBC)
			return true;
		at += strlen(name) + 1;
	}
	return false;
}

struct packing relocations_packing(const struct elf_file *file)
{
	AUTO_VEC u64_vec targets = { 0 };

	elf_relative_targets(file, &targets);
	uint64_t bytes = targets.count * sizeof(Elf64_Rela);

	/* Only on x86-64 does GNU ld have the flag in every version that came with such a glibc. */
	if (bytes < LEAST_SAVING || file->machine != EM_X86_64)
		return (struct packing){ 0 };
	return (struct packing){ bytes, needs_unpacking_glibc(file) };
}
