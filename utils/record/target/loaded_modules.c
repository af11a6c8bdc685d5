#include "utils/record/target/loaded_modules.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include "arch/arch.h"
#include "arch/remote.h"
#include "utils/base/text.h"
#include "utils/protocol/session.h"
#include "utils/record/target/guest_image.h"

/* Bits of /proc/PID/pagemap. */
#define PAGE_IS_OF_FILE (1ULL << 61)
#define PAGE_IS_SWAPPED (1ULL << 62)
#define PAGE_IS_PRESENT (1ULL << 63)

static struct error *not_ready(void)
{
	return error_with_code(EAGAIN, error_new("its loader is busy; try again"));
}

static struct error *check_libc(pid_t tid, const struct mappings *mappings)
{
	const struct mapping *loader = mapping_at(mappings, proc_auxiliary_value(tid, AT_BASE));
	ElfW(Ehdr) header;

	if (!proc_auxiliary_value(tid, AT_PAGESZ) && mappings->list.count &&
	    PROC_READ(tid, mappings->list.items[0].start, &header) &&
	    header.e_ident[EI_CLASS] == ELFCLASS32)
		return error_new("it is a 32-bit program; build it for %s", TRACER_ARCH);
	if (!proc_auxiliary_value(tid, AT_PHDR))
		return not_ready();
	if (!loader)
		return error_new("it is statically linked, or was run through its loader; "
				 "start it under tracer instead");
	if (strstr(loader->path, "musl"))
		return error_new("it uses musl, and attaching needs glibc; "
				 "start it under tracer instead");
	return text_starts_with(text_base_name(loader->path), "ld-") ?
		       NULL :
		       error_new("its loader %s is not glibc's; start it under tracer instead",
				 loader->path);
}

/* 0 until the loader has filled it in. */
static uint64_t find_loader(pid_t tid)
{
	uint64_t headers = proc_auxiliary_value(tid, AT_PHDR), bias = 0, dynamic = 0;
	ElfW(Phdr) header;
	ElfW(Dyn) entry;

	for (uint64_t i = 0, count = proc_auxiliary_value(tid, AT_PHNUM);
	     i < count && PROC_READ(tid, headers + i * sizeof(header), &header); i++) {
		if (header.p_type == PT_PHDR)
			bias = headers - header.p_vaddr;
		if (header.p_type == PT_DYNAMIC)
			dynamic = bias + header.p_vaddr;
	}
	for (; PROC_READ(tid, dynamic, &entry) && entry.d_tag != DT_NULL;
	     dynamic += sizeof(entry)) {
		if (entry.d_tag == DT_DEBUG)
			return entry.d_un.d_ptr;
	}
	return 0;
}

struct error *loaded_modules_read(pid_t tid, const struct mappings *mappings,
				  struct loaded_modules *out)
{
	struct r_debug loader;
	struct link_map map;

	TRY(check_libc(tid, mappings));
	out->loader = find_loader(tid);
	if (!PROC_READ(tid, out->loader, &loader) || loader.r_state != RT_CONSISTENT ||
	    !loader.r_map)
		return not_ready();
	for (map.l_next = loader.r_map; map.l_next && out->list.count < MODULE_LIMIT - 1;) {
		const struct mapping *mapping = PROC_READ(tid, (uintptr_t)map.l_next, &map) ?
							mapping_at(mappings, (uintptr_t)map.l_ld) :
							NULL;

		if (!mapping)
			return not_ready();
		/* Else it is the vDSO, or came after the mappings were read and will ask for its
		 * plan. */
		if (mapping->inode || !out->list.count)
			VEC_PUSH(&out->list,
				 { map.l_addr, (uintptr_t)map.l_ld, mapping->inode,
				   copy_string(mapping->path), mapping_file(tid, mapping) });
	}
	return NULL;
}

/* One of the numbers that glibc exports for debuggers, or 0. */
static uint32_t debuggers_number(const struct elf_file *libc, const char *name, size_t index)
{
	uint64_t address = guest_image_symbol(libc, name);
	const uint32_t *number = (const void *)elf_file_bytes(
		libc, address + index * sizeof(*number), sizeof(*number));

	return address && number ? *number : 0;
}

/* struct pthread starts with two ints and padding "for instrumentation", which end at `list`. */
static struct error *find_padding(const char *path, struct spare_tls *out)
{
	const size_t used = 2 * sizeof(int), padded = 24 * sizeof(void *), offset_of_field = 2;
	AUTO(elf_file_close) struct elf_file *libc = NULL;

	if (!path)
		return error_new("the C library that it has loaded is gone; run tracer as root, "
				 "which can still read it");
	TRY(elf_file_open(path, &libc));
	if (debuggers_number(libc, "_thread_db_pthread_list", offset_of_field) != padded)
		return error_new("its glibc is older than 2.34, or keeps its threads in a new way; "
				 "start it under tracer instead");
	out->offset = (int64_t)used - debuggers_number(libc, "_thread_db_sizeof_pthread", 0);
	out->size = padded - used;
	return NULL;
}

struct error *loaded_spare_tls(pid_t tid, const struct mappings *mappings, struct spare_tls *out)
{
	const struct remote_ops *ops = arch_of_host()->remote;

	*out = (struct spare_tls){ ops->spare_tls_offset, ops->spare_tls_size };
	if (out->size)
		return NULL;
	VEC_FOR_EACH (mapping, &mappings->list) {
		const char *name = text_base_name(mapping->path);

		if (text_starts_with(name, "libc.so.") || text_starts_with(name, "libc-2.")) {
			AUTO_FREE char *path = mapping_file(tid, mapping);

			return find_padding(path, out);
		}
	}
	return not_ready();
}

void loaded_modules_free(struct loaded_modules *modules)
{
	VEC_FOR_EACH (module, &modules->list) {
		free(module->name);
		free(module->path);
	}
	VEC_FREE(&modules->list);
}

/*
 * A libmcount that came late leaves a few of libc's symbols pointing at itself, and their table may
 * share a segment with the code. This takes the table's part of a page from the file.
 */
static bool differs_in_code(const char *path, uint64_t offset, char *loaded, const char *stored,
			    size_t size)
{
	AUTO(elf_file_close) struct elf_file *file = NULL;

	if (!memcmp(loaded, stored, size))
		return false;
	error_free(elf_file_open(path, &file));
	const struct elf_section *table = file ? elf_file_section_of_type(file, SHT_DYNSYM) : NULL;

	for (size_t i = 0; table && i < size; i++) {
		if (offset + i - (uint64_t)(table->bytes - file->bytes) < table->size)
			loaded[i] = stored[i];
	}
	return memcmp(loaded, stored, size) != 0;
}

/* Only a page that was written to can differ, and reading the others would load them all. */
static bool mapping_is_changed(pid_t tid, const struct mapping *mapping, int page_map,
			       const char *path, int file)
{
	size_t page = (size_t)getpagesize(), count = (size_t)(mapping->end - mapping->start) / page;
	AUTO_FREE uint64_t *states = NEW_ARRAY(uint64_t, count);
	AUTO_FREE char *loaded = NEW_ARRAY(char, 2 * page);
	char *stored = loaded + page;
	bool knows_states = pread(page_map, states, count * sizeof(*states),
				  (off_t)(mapping->start / page * sizeof(*states))) > 0;

	for (size_t i = 0; i < count; i++) {
		if (knows_states && ((states[i] & PAGE_IS_OF_FILE) ||
				     !(states[i] & (PAGE_IS_PRESENT | PAGE_IS_SWAPPED))))
			continue;
		ssize_t size = pread(file, stored, page, (off_t)(mapping->offset + i * page));

		if (size > 0 && proc_read_memory(tid, mapping->start + i * page, loaded, page) &&
		    differs_in_code(path, mapping->offset + i * page, loaded, stored, (size_t)size))
			return true;
	}
	return false;
}

bool loaded_module_is_changed(pid_t tid, const struct mappings *mappings,
			      const struct loaded_module *module)
{
	int page_map = proc_open(tid, "pagemap", O_RDONLY);
	int file = open(module->path, O_RDONLY | O_CLOEXEC);
	bool is_changed = false;

	VEC_FOR_EACH (mapping, &mappings->list) {
		if (mapping->is_executable && mapping->inode == module->inode &&
		    !strcmp(mapping->path, module->name))
			is_changed |=
				mapping_is_changed(tid, mapping, page_map, module->path, file);
	}
	close(page_map);
	close(file);
	return is_changed;
}
