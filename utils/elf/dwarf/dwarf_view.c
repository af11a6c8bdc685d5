/* libelf opens a file of headers alone, and then each section's data is pointed at its bytes. */
#include "utils/elf/dwarf/dwarf_view.h"

#include <gelf.h>

#include "utils/base/bytes.h"

enum { NAME_SECTION = 1, FIRST_SECTION };

struct view_section view_section_of(const struct elf_file *file, const struct elf_section *section)
{
	Elf_Scn *scn = section && section->bytes ? elf_getscn(file->elf, section->index) : NULL;
	GElf_Shdr header;

	if (!gelf_getshdr(scn, &header) ||
	    ((header.sh_flags & SHF_COMPRESSED) && elf_compress(scn, 0, 0) < 0))
		return (struct view_section){ 0 };
	Elf_Data *data = elf_getdata(scn, NULL);

	return (struct view_section){ section->name, data ? data->d_buf : NULL,
				      data ? data->d_size : 0 };
}

static byte_vec make_headers(const struct view_section *sections, size_t count)
{
	Elf64_Ehdr header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					   ELFDATA2LSB, EV_CURRENT },
			      .e_type = ET_REL,
			      .e_version = EV_CURRENT,
			      .e_shoff = sizeof(header),
			      .e_ehsize = sizeof(header),
			      .e_shentsize = sizeof(Elf64_Shdr),
			      .e_shnum = (uint16_t)(FIRST_SECTION + count),
			      .e_shstrndx = NAME_SECTION };
	AUTO_FREE Elf64_Shdr *table = NEW_ARRAY(Elf64_Shdr, header.e_shnum);
	size_t table_size = header.e_shnum * sizeof(*table);
	AUTO_VEC byte_vec names = { 0 };
	byte_vec image = { 0 };

	bytes_put_string(&names, "");
	for (size_t i = 0; i < count; i++) {
		table[FIRST_SECTION + i] = (Elf64_Shdr){ .sh_name = (uint32_t)names.count,
							 .sh_type = SHT_PROGBITS,
							 .sh_size = sections[i].size != 0 };
		bytes_put_string(&names, sections[i].name);
	}
	table[NAME_SECTION] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
					    .sh_offset = sizeof(header) + table_size,
					    .sh_size = names.count };
	VEC_APPEND(&image, (const uint8_t *)&header, sizeof(header));
	VEC_APPEND(&image, (const uint8_t *)table, table_size);
	VEC_APPEND(&image, names.items, names.count);
	return image;
}

static void point_at(Elf_Data *data, const struct view_section *section)
{
	if (!data)
		return;
	data->d_buf = (void *)section->bytes;
	data->d_size = section->size;
}

struct dwarf_view dwarf_view_open(const struct view_section *sections, size_t count)
{
	byte_vec headers = make_headers(sections, count);
	Elf *elf = elf_memory((char *)headers.items, headers.count);

	for (size_t i = 0; i < count; i++) {
		Elf_Scn *section = elf_getscn(elf, FIRST_SECTION + i);

		/* Releases of libdw differ in which of the two they read. */
		point_at(elf_getdata(section, NULL), &sections[i]);
		point_at(elf_rawdata(section, NULL), &sections[i]);
	}
	return (struct dwarf_view){ dwarf_begin_elf(elf, DWARF_C_READ, NULL), elf, headers.items };
}

void dwarf_view_close(struct dwarf_view *view)
{
	dwarf_end(view->dwarf);
	elf_end(view->elf);
	free(view->headers);
}
