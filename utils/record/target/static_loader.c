/*
 * The hooks need thread-local storage, which only the program's C library can give to each thread.
 * That goes by the PT_TLS among the program's headers. So this writes a larger one there, whose
 * image holds libmcount's variables too. libmcount starts when that library is ready, by a jump
 * over the function that goes on to the constructors. It first undoes both changes, so the program
 * sees neither, and the recorder need not stay to watch.
 */
#include "utils/record/target/static_loader.h"

#include <link.h>
#include <sys/mman.h>

#include "arch/static_loading.h"
#include "utils/elf/static_program.h"
#include "utils/record/target/guest_image.h"

/* An ELF file in the tracee. */
struct loaded_file {
	struct elf_file *file;
	uint64_t bias;
	GElf_Phdr tls; /* zeroes if it has none */
	size_t tls_index; /* of that header, or else of one that musl does not read */
};

struct loader {
	struct tracee *tracee;
	const struct static_loading *port;
	struct loaded_file program, guest;
	struct static_program libc;
	struct joint_tls tls;
	uint64_t tls_address; /* of its image */
};

static void loader_free(struct loader *loader)
{
	elf_file_close(loader->program.file);
	elf_file_close(loader->guest.file);
	string_map_free(&loader->libc.symbols);
}

static struct error *open_file(const char *path, struct loaded_file *loaded)
{
	GElf_Phdr header;

	TRY(elf_file_open(path, &loaded->file));
	for (int i = 0; gelf_getphdr(loaded->file->elf, i, &header) && !loaded->tls.p_type; i++) {
		if (header.p_type == PT_TLS)
			loaded->tls = header;
		if (header.p_type == PT_TLS || header.p_type == PT_LOAD)
			loaded->tls_index = (size_t)i;
	}
	return loaded->tls.p_filesz <= loaded->tls.p_memsz && loaded->tls.p_memsz < GIB &&
			       loaded->tls.p_align <= PLAN_ALIGN ?
		       NULL :
		       error_new("its thread-local storage is too large");
}

static struct error *put(const struct loader *loader, uint64_t address, const void *bytes,
			 size_t size)
{
	return tracee_write(loader->tracee, address, bytes, size) ?
		       NULL :
		       error_errno("cannot write to its memory");
}

/* 0 for one that the program was linked without, as for any weak symbol. */
static uint64_t address_of(const struct loader *loader, const char *name)
{
	const uint64_t *value = string_map_find(&loader->libc.symbols, name);

	return value ? loader->program.bias + *value : 0;
}

static struct error *bind_imports(const struct loader *loader)
{
	AUTO_VEC elf_relocation_vec relocations = { 0 };

	elf_relocations(loader->guest.file, loader->tracee->ops->relative_type, &relocations);
	VEC_FOR_EACH (relocation, &relocations) {
		uintptr_t address =
			*relocation->name ? (uintptr_t)address_of(loader, relocation->name) : 0;

		if (address)
			TRY(put(loader, loader->guest.bias + relocation->address, &address,
				sizeof(address)));
	}
	return NULL;
}

/* libmcount's part is zeroes. A static-pie program relocates itself, but not this copy. */
static struct error *place_tls_image(struct loader *loader)
{
	const struct loaded_file *program = &loader->program;
	const GElf_Phdr *tls = &program->tls;
	const uint8_t *bytes = elf_file_bytes(program->file, tls->p_vaddr, tls->p_filesz);
	uint32_t relative = loader->tracee->ops->relative_type;
	AUTO_VEC elf_relocation_vec relocations = { 0 };
	int64_t place = tracee_map(loader->tracee, 0, loader->tls.size, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (place < 0)
		return error_new("it has no memory to spare");
	loader->tls_address = (uint64_t)place;
	if (!bytes || !tls->p_filesz)
		return NULL;
	uint64_t image = loader->tls_address + loader->tls.program_offset;

	TRY(put(loader, image, bytes, tls->p_filesz));
	elf_relocations(program->file, relative, &relocations);
	VEC_FOR_EACH (relocation, &relocations) {
		uint64_t offset = relocation->address - tls->p_vaddr;
		uintptr_t value = (uintptr_t)(program->bias + relocation->addend);

		if (relocation->type == relative && offset < tls->p_filesz)
			TRY(put(loader, image + offset, &value, sizeof(value)));
	}
	return NULL;
}

static uint64_t guest_address(const struct loader *loader, const char *name)
{
	return loader->guest.bias + guest_image_symbol(loader->guest.file, name);
}

static bool is_read_only(const struct loaded_file *loaded, uint64_t address)
{
	const struct elf_segment *segment =
		elf_file_segment_at(loaded->file, address - loaded->bias);

	return segment && !(segment->flags & PF_W);
}

/* If the recorder dies between the last two writes, the program only has storage to spare. */
static struct error *arm(const struct loader *loader)
{
	const struct loaded_file *program = &loader->program;
	const struct tracee_thread *thread = loader->tracee->threads.items;
	const uint64_t *error_number = string_map_find(&loader->libc.symbols, "errno");
	const ElfW(Phdr) tls = { .p_type = PT_TLS,
				 .p_flags = PF_R,
				 .p_vaddr = loader->tls_address - program->bias,
				 .p_filesz = loader->tls.program_offset + program->tls.p_filesz,
				 .p_memsz = loader->tls.size,
				 .p_align = loader->tls.alignment };
	uint64_t headers = proc_auxiliary_value(thread->tid, AT_PHDR);
	const uint64_t thumb_bit = program->file->machine == EM_ARM;
	AUTO_VEC byte_vec jump = { 0 };

	loader->port->far_jump(loader->libc.constructors, guest_address(loader, STATIC_ENTRY_NAME),
			       &jump);
	struct static_start start = {
		.stack = thread->registers.words[loader->tracee->ops->sp],
		.bias = program->bias,
		.headers = { headers + program->tls_index * sizeof(tls), sizeof(tls) },
		.constructors = { program->bias + loader->libc.constructors, jump.count },
	};

	if (!is_read_only(program, start.headers.start) ||
	    !is_read_only(program, start.constructors.start))
		return error_new("its code shares a segment with its data; link it without -N");
	if (error_number && !address_of(loader, "__errno_location"))
		start.errno_offset =
			loader->tls.start + (int64_t)(loader->tls.program_offset + *error_number);
	stpncpy(start.library_path, loader->guest.file->path, sizeof(start.library_path) - 1);
	TRY(put(loader, guest_address(loader, STATIC_START_NAME), &start, sizeof(start)));
	TRY(put(loader, start.headers.start, &tls, sizeof(tls)));
	return put(loader, start.constructors.start & ~thumb_bit, jump.items, jump.count);
}

struct error *static_load(struct tracee *tracee, const char *library_path,
			  const char *symbol_directory)
{
	__attribute__((cleanup(loader_free))) struct loader loader = {
		tracee, .port = arch_of_host()->static_loading
	};
	pid_t pid = tracee->threads.items->tid;
	AUTO_FREE char *link = format_string("/proc/%d/exe", pid);

	TRY(open_file(link, &loader.program));
	struct elf_file *program = loader.program.file;

	/* The file may have been replaced since it was looked at. */
	if (!elf_file_is_static(program) || program->machine != arch_of_host()->machine)
		return NULL;
	/* Its debug file is sought by its own name. */
	free(program->path);
	program->path = realpath(link, NULL) ?: copy_string(link);
	TRY(static_program_read(program, symbol_directory, &loader.libc));
	TRY(open_file(library_path, &loader.guest));
	if (!guest_image_symbol(loader.guest.file, STATIC_ENTRY_NAME))
		return error_new("%s is of another build of tracer", library_path);
	loader.program.bias = proc_auxiliary_value(pid, AT_ENTRY) - program->entry;
	loader.tls = loader.port->join_tls(&loader.program.tls, &loader.guest.tls);
	TRY(guest_image_load(tracee, loader.guest.file,
			     loader.tls.start + (int64_t)loader.tls.guest_offset,
			     &loader.guest.bias));
	TRY(bind_imports(&loader));
	TRY(place_tls_image(&loader));
	return arm(&loader);
}
