/* Opens an ELF file, checks its tables of sections and segments, and computes its identity. */
#include "utils/elf/file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* Smaller files are copied, so that a plugin which is rewritten in place keeps its old names. */
#define SMALLEST_MAPPED_FILE (256 * KIB)
/* Addresses are searched for segment by segment. Linkers write about a dozen. */
#define MAX_SEGMENTS 1024

static struct error *libelf_error(void)
{
	return error_new("damaged ELF file: %s", elf_errmsg(-1));
}

static bool lies_in_file(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	return offset <= file->size && size <= file->size - offset;
}

static struct error *read_file(struct elf_file *file, int fd)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return error_errno("cannot examine it");
	if (S_ISREG(status.st_mode)) {
		bool is_small = (uint64_t)status.st_size < SMALLEST_MAPPED_FILE;

		elf_version(EV_CURRENT);
		file->elf = elf_begin(fd, is_small ? ELF_C_READ : ELF_C_READ_MMAP, NULL);
		if (!file->elf)
			return libelf_error();
	}
	return NULL;
}

static struct error *read_bytes(struct elf_file *file)
{
	if (elf_kind(file->elf) != ELF_K_ELF)
		return error_with_code(ENOEXEC, error_new("not an ELF file"));
	file->bytes = (const uint8_t *)elf_rawfile(file->elf, &file->size);
	return file->bytes ? NULL : libelf_error();
}

static struct error *read_header(struct elf_file *file)
{
	GElf_Ehdr header;

	if (!gelf_getehdr(file->elf, &header))
		return libelf_error();
	if (header.e_ident[EI_DATA] != ELFDATA2LSB)
		return error_new("big-endian ELF files are not supported");
	/* libelf takes a table that is cut off for no table at all. */
	if (!lies_in_file(file, header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize))
		return error_new("damaged ELF file: it ends before its section headers");
	file->machine = header.e_machine;
	file->type = header.e_type;
	file->word_size = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	file->entry = header.e_entry;
	return NULL;
}

static struct error *read_sections(struct elf_file *file)
{
	size_t count;
	size_t names;

	if (elf_getshdrnum(file->elf, &count) != 0 || elf_getshdrstrndx(file->elf, &names) != 0)
		return libelf_error();
	for (size_t i = 0; i < count; i++) {
		GElf_Shdr header;

		if (!gelf_getshdr(elf_getscn(file->elf, i), &header))
			return libelf_error();

		bool has_bytes = header.sh_type != SHT_NOBITS && header.sh_type != SHT_NULL;
		const char *name = elf_strptr(file->elf, names, header.sh_name);

		if ((has_bytes && !lies_in_file(file, header.sh_offset, header.sh_size)) ||
		    header.sh_addr + header.sh_size < header.sh_addr)
			return error_new("damaged ELF file: section %zu lies outside it", i);
		VEC_PUSH(&file->sections,
			 { .name = name ? name : "",
			   .bytes = has_bytes ? file->bytes + header.sh_offset : NULL,
			   .address = header.sh_addr,
			   .size = header.sh_size,
			   .flags = header.sh_flags,
			   .type = header.sh_type,
			   .link = header.sh_link,
			   .index = (uint32_t)i });
	}
	return NULL;
}

/* A separate debug file keeps the segment headers of its program, but not the bytes. */
static bool is_debug_file(const struct elf_file *file)
{
	const struct elf_section *text = elf_file_section(file, ".text");

	return text && !text->bytes;
}

static struct error *read_segments(struct elf_file *file)
{
	bool has_no_contents = is_debug_file(file);
	size_t count;

	if (elf_getphdrnum(file->elf, &count) != 0)
		return libelf_error();
	if (count > MAX_SEGMENTS)
		return error_new("it has %zu segments, and the limit is %d", count, MAX_SEGMENTS);
	file->start = UINT64_MAX;
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr header;

		if (!gelf_getphdr(file->elf, (int)i, &header))
			return libelf_error();
		if (has_no_contents || header.p_filesz == 0)
			header.p_offset = header.p_filesz = 0;

		uint64_t end = header.p_vaddr + MAX(header.p_memsz, header.p_filesz);

		if (!lies_in_file(file, header.p_offset, header.p_filesz) || end < header.p_vaddr)
			return error_new("damaged ELF file: segment %zu lies outside it", i);
		VEC_PUSH(&file->segments, { .address = header.p_vaddr,
					    .offset = header.p_offset,
					    .file_size = header.p_filesz,
					    .type = header.p_type,
					    .flags = header.p_flags });
		if (header.p_type == PT_LOAD) {
			file->start = MIN(file->start, header.p_vaddr);
			file->end = MAX(file->end, end);
		}
	}
	file->start = MIN(file->start, file->end);
	return NULL;
}

static struct error *load(struct elf_file *file)
{
	TRY(read_bytes(file));
	TRY(read_header(file));
	TRY(read_sections(file));
	return read_segments(file);
}

struct error *elf_file_open(const char *path, struct elf_file **out)
{
	/* O_NONBLOCK, or a FIFO would hang the open. */
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return error_errno("cannot open %s", path);

	AUTO(elf_file_close) struct elf_file *file = NEW(struct elf_file);
	struct error *error = read_file(file, fd) ?: load(file);

	elf_cntl(file->elf, ELF_C_FDDONE);
	close(fd);
	if (error)
		return error_wrap(error, "cannot read %s", path);
	file->path = copy_string(path);
	*out = TAKE(file);
	return NULL;
}

static struct error *open_memory(const char *path, const uint8_t *bytes, size_t size,
				 uint8_t *own_bytes, struct elf_file **out)
{
	AUTO(elf_file_close) struct elf_file *file = NEW(struct elf_file);

	elf_version(EV_CURRENT);
	file->own_bytes = own_bytes;
	file->elf = elf_memory((char *)bytes, size);
	TRY(load(file));
	file->path = copy_string(path);
	*out = TAKE(file);
	return NULL;
}

struct error *elf_file_from_bytes(const char *path, byte_vec bytes, struct elf_file **out)
{
	return open_memory(path, bytes.items, bytes.count, bytes.items, out);
}

struct error *elf_file_reopen(const struct elf_file *file, const char *path, struct elf_file **out)
{
	return open_memory(path, file->bytes, file->size, NULL, out);
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	VEC_FREE(&file->sections);
	VEC_FREE(&file->segments);
	free(file->own_bytes);
	free(file->module_path);
	free(file->path);
	free(file);
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
	VEC_FOR_EACH (section, &file->sections) {
		if (strcmp(section->name, name) == 0)
			return section;
	}
	return NULL;
}

const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
	VEC_FOR_EACH (section, &file->sections) {
		if (section->type == type)
			return section;
	}
	return NULL;
}

const struct elf_section *elf_file_section_at(const struct elf_file *file, uint64_t address)
{
	VEC_FOR_EACH (section, &file->sections) {
		/* .tbss takes no room, and so overlaps what follows it. */
		bool takes_room = section->bytes || !(section->flags & SHF_TLS);

		if ((section->flags & SHF_ALLOC) && takes_room &&
		    address - section->address < section->size)
			return section;
	}
	return NULL;
}

const struct elf_segment *elf_file_segment_of_type(const struct elf_file *file, uint32_t type)
{
	VEC_FOR_EACH (segment, &file->segments) {
		if (segment->type == type)
			return segment;
	}
	return NULL;
}

const struct elf_segment *elf_file_segment_at(const struct elf_file *file, uint64_t address)
{
	VEC_FOR_EACH (segment, &file->segments) {
		if (segment->type == PT_LOAD && address - segment->address < segment->file_size)
			return segment;
	}
	return NULL;
}

static const uint8_t *loaded_bytes(const struct elf_file *file, uint64_t address, uint64_t size,
				   uint32_t flags)
{
	const struct elf_segment *segment = elf_file_segment_at(file, address);

	if (!segment || (segment->flags & flags) != flags ||
	    size > segment->file_size - (address - segment->address))
		return NULL;
	return file->bytes + segment->offset + (address - segment->address);
}

const uint8_t *elf_file_bytes(const struct elf_file *file, uint64_t address, uint64_t size)
{
	return loaded_bytes(file, address, size, 0);
}

const uint8_t *elf_file_code(const struct elf_file *file, uint64_t address, uint64_t size)
{
	return loaded_bytes(file, address, size, PF_X);
}

bool elf_section_is_plt(const struct elf_section *section)
{
	return strcmp(section->name, ".plt") == 0 || strncmp(section->name, ".plt.", 5) == 0 ||
	       strcmp(section->name, ".iplt") == 0;
}

char *elf_id_in_hex(const uint8_t *bytes, size_t size)
{
	char *hex = NEW_ARRAY(char, 2 * size + 1);

	for (size_t i = 0; i < size; i++)
		snprintf(hex + 2 * i, 3, "%02x", bytes[i]);
	return hex;
}

char *elf_file_build_id(const struct elf_file *file)
{
	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);

	return size > 0 ? elf_id_in_hex(id, (size_t)size) : NULL;
}

char *elf_file_code_hash(const struct elf_file *file)
{
	XXH128_hash_t hash = { 0 };
	XXH128_canonical_t digest;

	/* Sections, since a segment may hold the ELF header too, which stripping rewrites. */
	VEC_FOR_EACH (section, &file->sections) {
		if (elf_section_is_code(section))
			hash = XXH3_128bits_withSeed(section->bytes, section->size,
						     hash.low64 ^ section->address);
	}
	if (file->sections.count == 0)
		hash = XXH3_128bits(file->bytes, file->size);
	XXH128_canonicalFromHash(&digest, hash);
	return elf_id_in_hex(digest.digest, sizeof(digest.digest));
}

char *elf_file_identity(const struct elf_file *file, bool *has_build_id)
{
	char *build_id = elf_file_build_id(file);

	*has_build_id = build_id != NULL;
	return build_id ? build_id : elf_file_code_hash(file);
}
