/* Chooses how to walk a stack. */
#include "utils/record/stack/native_stack.h"

#include <fcntl.h>
#include <unistd.h>

#include "arch/arch.h"
#include "utils/record/target/resident_guest.h"

static void take_from_memory(const struct native_stack_query *query,
			     const struct mapped_module *libmcount,
			     const struct unwinding *unwinding, mapped_module_vec *modules,
			     native_frame_vec *frames)
{
	struct live_frame frame = {
		.word_size = libmcount->file->word_size,
		.memory = proc_open(query->tid, "mem", O_RDONLY),
		/* libmcount has said where it finds itself, and the kernel where it really is. */
		.memory_offset = libmcount->bias - query->origin->libmcount,
	};

	if (frame.memory < 0)
		return;
	VEC_FOR_EACH (module, modules)
		module->bias -= frame.memory_offset;
	walk_by_memory(query, unwinding, &frame, modules, frames);
	close(frame.memory);
}

/* It need not be the session's own: attaching always loads the one that can wrap locks. */
static void add_copied_libmcount(const struct native_stack_query *query,
				 const struct mappings *mappings, mapped_module_vec *modules)
{
	AUTO_GUEST_FILES struct guest_files files = { 0 };
	struct resident_guest guest = { 0 };

	error_free(guest_files_open(query->session->library_path, &files) ?:
			   resident_guest_find(query->tid, mappings, &files, &guest));
	if (guest.file)
		mapped_modules_add(modules, guest.file->path, guest.bias);
}

void native_stack_take(const struct native_stack_query *query, mapped_module_vec *modules,
		       native_frame_vec *frames)
{
	if (query->tid <= 0)
		return;
	AUTO_MAPPINGS struct mappings mappings = mappings_read(query->tid);

	mapped_modules_read(query->tid, &mappings, modules);

	const struct mapped_module *libmcount =
		mapped_module_of_file(modules, query->session->library_path);

	if (!query->session->is_emulated && !mapped_module_at(modules, query->origin->libmcount)) {
		add_copied_libmcount(query, &mappings, modules);
		libmcount = mapped_module_at(modules, query->origin->libmcount);
	}
	const struct arch *arch = libmcount ? arch_for_machine(libmcount->file->machine) : NULL;

	if (arch && arch->unwinding)
		take_from_memory(query, libmcount, arch->unwinding, modules, frames);
	else if (!query->session->is_emulated)
		walk_by_ptrace(query, modules, frames);
}
