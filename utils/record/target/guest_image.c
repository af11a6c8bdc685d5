#include "utils/record/target/guest_image.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/text.h"
#include "utils/elf/static_program.h"

#define NAME_PREFIX "libmcount-"

static const ElfW(Ehdr) *header_of(const struct elf_file *library)
{
	return (const void *)library->bytes;
}

static struct error *failure(int64_t result, const char *what)
{
	errno = (int)-result;
	return result < 0 ? error_errno("it cannot %s", what) : NULL;
}

static struct error *fill_file(const struct tracee *tracee, int64_t descriptor,
			       const struct elf_file *library)
{
	AUTO_FREE char *path =
		format_string("/proc/%d/fd/%d", tracee->threads.items[0].tid, (int)descriptor);
	int file = open(path, O_WRONLY | O_CLOEXEC);
	struct error *error = file >= 0 && file_write_all(file, library->bytes, library->size) ?
				      NULL :
				      error_errno("cannot give it libmcount");

	if (file >= 0)
		close(file);
	return error;
}

static struct error *map_segment(struct tracee *tracee, const ElfW(Phdr) *segment, uint64_t bias,
				 int64_t descriptor)
{
	static const uint8_t zeroes[0x10000];
	uint64_t page = (uint64_t)getpagesize(), start = bias + segment->p_vaddr;
	uint64_t lead = start % page, end = start + segment->p_filesz;
	unsigned protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
			      (segment->p_flags & PF_X ? PROT_EXEC : 0);

	if (segment->p_type != PT_LOAD || !segment->p_filesz)
		return NULL;
	TRY(failure(tracee_map(tracee, start - lead, lead + segment->p_filesz, protection,
			       MAP_PRIVATE | MAP_FIXED, descriptor, segment->p_offset - lead),
		    "map libmcount"));
	if (segment->p_memsz > segment->p_filesz)
		tracee_write(tracee, end, zeroes, -end % page);
	return NULL;
}

/* With no symbol, a relocation is either relative or an offset into the thread-local storage. */
static bool relocate(const struct tracee *tracee, const struct elf_file *library, uint64_t bias,
		     int64_t tls_offset)
{
	AUTO_VEC elf_relocation_vec relocations = { 0 };

	elf_relocations(library, tracee->ops->relative_type, &relocations);
	VEC_FOR_EACH (each, &relocations) {
		uint64_t base =
			each->type == tracee->ops->relative_type ? bias : (uint64_t)tls_offset;
		uintptr_t value = *each->name ? 0 : (uintptr_t)(base + each->addend);

		if (!tracee_write(tracee, bias + each->address, &value, sizeof(value)))
			return false;
	}
	return true;
}

/* The first segment comes last, so that guest_image_find() passes over what was left half done. */
static struct error *map_image(struct tracee *tracee, const struct elf_file *library,
			       int64_t tls_offset, uint64_t bias, int64_t descriptor)
{
	const ElfW(Phdr) *segments = (const void *)(library->bytes + header_of(library)->e_phoff);
	const ElfW(Phdr) *first = segments, *end = segments + header_of(library)->e_phnum;

	/* On ARM, the unwind table's header comes before it. */
	while (first + 1 < end && first->p_type != PT_LOAD)
		first++;
	TRY(fill_file(tracee, descriptor, library));
	for (const ElfW(Phdr) *segment = first + 1; segment < end; segment++)
		TRY(map_segment(tracee, segment, bias, descriptor));
	if (!relocate(tracee, library, bias, tls_offset))
		return error_errno("cannot write to its memory");
	return map_segment(tracee, first, bias, descriptor);
}

struct error *guest_image_load(struct tracee *tracee, const struct elf_file *library,
			       int64_t tls_offset, uint64_t *bias)
{
	const uint64_t alignment = 0x10000, size = library->end + alignment;
	int64_t room = tracee_map(tracee, 0, size, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	TRY(failure(room, "get memory for libmcount"));
	*bias = ALIGN_UP((uint64_t)room, alignment);
	int64_t descriptor = TRACEE_SYSCALL(tracee, memfd_create,
					    tracee_lend_text(tracee, NAME_PREFIX TRACER_ARCH ".so"),
					    MFD_CLOEXEC);
	struct error *error = failure(descriptor, "make a file in memory for libmcount") ?:
				      map_image(tracee, library, tls_offset, *bias, descriptor);

	if (descriptor >= 0)
		TRACEE_SYSCALL(tracee, close, (uint64_t)descriptor);
	if (error)
		TRACEE_SYSCALL(tracee, munmap, (uint64_t)room, size);
	return error;
}

uint64_t guest_image_find(const struct mappings *mappings)
{
	VEC_FOR_EACH (mapping, &mappings->list) {
		const char *name = text_base_name(mapping->path);

		if (!mapping->offset && (text_starts_with(name, NAME_PREFIX TRACER_ARCH ".so") ||
					 text_starts_with(name, "memfd:" NAME_PREFIX)))
			return mapping->start;
	}
	return 0;
}

uint64_t guest_image_symbol(const struct elf_file *library, const char *name)
{
	const struct elf_section *table = elf_file_section_of_type(library, SHT_DYNSYM);
	const ElfW(Sym) *symbols = table ? (const void *)table->bytes : NULL;

	for (size_t i = 0; symbols && i < table->size / sizeof(*symbols); i++) {
		const char *names = (const char *)library->sections.items[table->link].bytes;

		if (symbols[i].st_shndx != SHN_UNDEF && !strcmp(names + symbols[i].st_name, name))
			return symbols[i].st_value;
	}
	return 0;
}
