/*
 * libdw 0.188 reads no package, finds a .dwo in just two places, and sees only the first of gcc's
 * many sections of type units. So each split unit gets a view of its own: its parts of the split
 * sections, and the addresses and ranges that stay with its skeleton. Packages are as in DWARF 5,
 * section 7.3.5, whose layout GNU's version 2 shares.
 */
#include "utils/elf/dwarf/split_dwarf.h"

#include "utils/base/bytes.h"
#include "utils/base/map.h"
#include "utils/base/path.h"
#include "utils/base/text.h"
#include "utils/elf/dwarf/dwarf_entries.h"
#include "utils/elf/dwarf/dwarf_view.h"

#define GNU_PACKAGE_VERSION 2
#define PACKAGE_VERSION 5

enum part { INFO, TYPES, ABBREV, LINE, STR_OFFSETS, RNGLISTS, STR, ADDR, RANGES, PART_COUNT };

static const struct {
	const char *name;
	uint32_t column; /* in a package's index, or 0 */
} parts[PART_COUNT] = {
	[INFO] = { ".debug_info.dwo", DW_SECT_INFO },
	[TYPES] = { ".debug_types.dwo", 0 },
	[ABBREV] = { ".debug_abbrev.dwo", DW_SECT_ABBREV },
	[LINE] = { ".debug_line.dwo", DW_SECT_LINE },
	[STR_OFFSETS] = { ".debug_str_offsets.dwo", DW_SECT_STR_OFFSETS },
	[RNGLISTS] = { ".debug_rnglists.dwo", DW_SECT_RNGLISTS },
	[STR] = { ".debug_str.dwo", 0 },
	[ADDR] = { ".debug_addr.dwo", 0 },
	[RANGES] = { ".debug_ranges.dwo", 0 },
};

/* A .dwo or a .dwp. */
struct split_file {
	struct elf_file *file;
	struct view_section sections[PART_COUNT];
	byte_vec joined[PART_COUNT]; /* where several sections have one name */
};

struct package {
	struct split_file *contents; /* NULL if there is none */
	struct map rows; /* a unit's id -> its row, from 1 */
	uint32_t column_count;
	const uint8_t *columns, *offsets, *sizes;
};

struct split_dwarf {
	const struct elf_file *file;
	const char *module_path;
	const char *directory;
	text_vec roots; /* where a relative name may start; empty until the first skeleton */
	struct package package;
	VEC(struct split_file *) files;
	VEC(struct dwarf_view) views;
};

struct split_dwarf *split_dwarf_new(const struct elf_file *file, const char *module_path,
				    const char *directory)
{
	struct split_dwarf *split = NEW(struct split_dwarf);

	*split = (struct split_dwarf){ .file = file,
				       .module_path = module_path,
				       .directory = directory };
	return split;
}

static void split_file_free(struct split_file *contents)
{
	for (enum part part = 0; part < PART_COUNT; part++)
		VEC_FREE(&contents->joined[part]);
	elf_file_close(contents->file);
	free(contents);
}
DEFINE_AUTO(split_file_free, struct split_file *)

void split_dwarf_free(struct split_dwarf *split)
{
	if (!split)
		return;
	VEC_FOR_EACH (view, &split->views)
		dwarf_view_close(view);
	VEC_FOR_EACH (contents, &split->files)
		split_file_free(*contents);
	VEC_FREE(&split->views);
	VEC_FREE(&split->files);
	text_vec_free(&split->roots);
	map_free(&split->package.rows);
	free(split);
}

uint64_t split_dwarf_size(const struct split_dwarf *split)
{
	uint64_t size = 0;

	VEC_FOR_EACH (contents, &split->files)
		size += (*contents)->file->size;
	return size;
}

/* As much of it as there is. */
static void narrow(struct view_section *section, uint64_t offset, uint64_t size)
{
	section->bytes = offset < section->size ? section->bytes + offset : NULL;
	section->size = section->bytes ? MIN(size, section->size - offset) : 0;
}

static void add_section(struct split_file *contents, enum part part, struct view_section more)
{
	struct view_section *section = &contents->sections[part];
	byte_vec *joined = &contents->joined[part];

	if (!section->size) {
		*section = more;
		return;
	}
	if (!joined->count)
		VEC_APPEND(joined, section->bytes, section->size);
	VEC_APPEND(joined, more.bytes, more.size);
	*section = (struct view_section){ NULL, joined->items, joined->count };
}

static struct split_file *split_file_open(const char *path)
{
	struct elf_file *file = NULL;

	error_free(elf_file_open(path, &file));
	if (!file)
		return NULL;
	struct split_file *contents = NEW(struct split_file);

	contents->file = file;
	VEC_FOR_EACH (section, &file->sections) {
		for (enum part part = 0; part <= STR; part++) {
			if (!strcmp(section->name, parts[part].name))
				add_section(contents, part, view_section_of(file, section));
		}
	}
	return contents;
}

static uint32_t word_at(const uint8_t *words, uint64_t index)
{
	struct cursor cursor = cursor_of(words + index * sizeof(uint32_t), sizeof(uint32_t));

	return (uint32_t)cursor_fixed(&cursor, sizeof(uint32_t));
}

static bool read_index(struct package *package, const struct elf_file *file)
{
	struct view_section index =
		view_section_of(file, elf_file_section(file, ".debug_cu_index"));
	struct cursor cursor = cursor_of(index.bytes, index.size);
	uint64_t version = cursor_fixed(&cursor, 4), columns = cursor_fixed(&cursor, 4);
	uint64_t units = cursor_fixed(&cursor, 4), slots = cursor_fixed(&cursor, 4);

	if ((version != GNU_PACKAGE_VERSION && version != PACKAGE_VERSION) || columns > UINT8_MAX)
		return false;
	const uint8_t *ids = cursor_bytes(&cursor, slots * sizeof(uint64_t));
	const uint8_t *rows = cursor_bytes(&cursor, slots * sizeof(uint32_t));

	package->column_count = (uint32_t)columns;
	package->columns = cursor_bytes(&cursor, columns * sizeof(uint32_t));
	package->offsets = cursor_bytes(&cursor, units * columns * sizeof(uint32_t));
	package->sizes = cursor_bytes(&cursor, units * columns * sizeof(uint32_t));
	for (uint64_t slot = 0; slot < slots && !cursor.failed; slot++) {
		uint64_t id = map_pair(word_at(ids, 2 * slot + 1), word_at(ids, 2 * slot));
		uint32_t row = word_at(rows, slot);

		if (row && row <= units)
			*map_at(&package->rows, id) = row;
	}
	return !cursor.failed;
}

static void try_package(struct split_dwarf *split, const char *directory, const char *name)
{
	AUTO_FREE char *path = format_string("%s/%s.dwp", directory, text_base_name(name));
	AUTO(split_file_free)
	struct split_file *contents = split->package.contents ? NULL : split_file_open(path);

	if (contents && read_index(&split->package, contents->file)) {
		split->package.contents = contents;
		VEC_PUSH(&split->files, TAKE(contents));
	}
}

/* The program usually lies in or below the directory that -ffile-prefix-map took out of the names.
 */
static void find_places(struct split_dwarf *split)
{
	AUTO_FREE char *path = realpath(split->module_path, NULL) ?: copy_string("/");
	AUTO_FREE char *name = copy_string(text_base_name(path));
	AUTO_FREE char *debug_directory = path_real_directory(split->file->path);

	if (split->directory) {
		try_package(split, split->directory, name);
		VEC_PUSH(&split->roots, copy_string(split->directory));
	}
	*strrchr(path, '/') = '\0';
	try_package(split, path, name);
	try_package(split, debug_directory, name);
	try_package(split, debug_directory, split->file->path);
	for (char *slash = path + strlen(path); slash; slash = strrchr(path, '/')) {
		*slash = '\0';
		VEC_PUSH(&split->roots, copy_string(path));
	}
	VEC_PUSH(&split->roots, copy_string("."));
}

static uint64_t id_of(Dwarf_CU *unit, uint8_t *type)
{
	uint64_t id = 0;

	dwarf_cu_info(unit, NULL, type, NULL, NULL, &id, NULL, NULL);
	return id;
}

static struct view_section skeleton_part(const struct split_dwarf *split, const char *name,
					 uint64_t base)
{
	struct view_section section =
		view_section_of(split->file, elf_file_section(split->file, name));

	narrow(&section, base, UINT64_MAX);
	return section;
}

/* Takes the unit with the skeleton's id, if these sections hold it. */
static bool take_unit(struct split_dwarf *split, struct debug_unit *unit,
		      struct view_section sections[PART_COUNT])
{
	Dwarf_Die *root = &unit->root, tree;
	uint8_t type;
	uint64_t id = id_of(root->cu, &type);

	sections[ADDR] = skeleton_part(split, ".debug_addr",
				       number_of(root, DW_AT_addr_base) ?:
					       number_of(root, DW_AT_GNU_addr_base));
	sections[RANGES] =
		skeleton_part(split, ".debug_ranges", number_of(root, DW_AT_GNU_ranges_base));
	for (enum part part = 0; part < PART_COUNT; part++)
		sections[part].name = parts[part].name;
	struct dwarf_view view = dwarf_view_open(sections, PART_COUNT);

	for (Dwarf_CU *at = NULL; !dwarf_get_units(view.dwarf, at, &at, NULL, NULL, &tree, NULL);) {
		if (id_of(at, &type) != id || type != DW_UT_split_compile)
			continue;
		unit->tree = tree;
		dwarf_lowpc(root, &unit->split_base);
		VEC_PUSH(&split->views, view);
		return true;
	}
	dwarf_view_close(&view);
	return false;
}

static bool take_from_package(struct split_dwarf *split, struct debug_unit *unit)
{
	const struct package *package = &split->package;
	const uint64_t *row = map_find(&package->rows, id_of(unit->root.cu, &(uint8_t){ 0 }));
	struct view_section sections[PART_COUNT] = { 0 };

	if (!row)
		return false;
	sections[STR] = package->contents->sections[STR];
	for (uint32_t column = 0; column < package->column_count; column++) {
		uint64_t cell = (*row - 1) * package->column_count + column;

		for (enum part part = 0; part < PART_COUNT; part++) {
			if (!parts[part].column ||
			    parts[part].column != word_at(package->columns, column))
				continue;
			sections[part] = package->contents->sections[part];
			narrow(&sections[part], word_at(package->offsets, cell),
			       word_at(package->sizes, cell));
		}
	}
	return take_unit(split, unit, sections);
}

static bool take_from_file(struct split_dwarf *split, struct debug_unit *unit, const char *root,
			   const char *directory, const char *name)
{
	AUTO_FREE char *path = format_string("%s/%s/%s", root, directory, name);
	AUTO(split_file_free) struct split_file *contents = split_file_open(path);

	if (!contents || !take_unit(split, unit, contents->sections))
		return false;
	VEC_PUSH(&split->files, TAKE(contents));
	return true;
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(entry, name, &attribute));
}

bool unit_is_skeleton(Dwarf_Die *root)
{
	return dwarf_hasattr(root, DW_AT_dwo_name) || dwarf_hasattr(root, DW_AT_GNU_dwo_name);
}

struct error *split_dwarf_complete(struct split_dwarf *split, struct debug_unit *unit)
{
	Dwarf_Die *root = &unit->root;
	const char *name = text_of(root, DW_AT_dwo_name) ?: text_of(root, DW_AT_GNU_dwo_name) ?: "";
	const char *directory = *name == '/' ? "/" : text_of(root, DW_AT_comp_dir) ?: "";

	if (!split->roots.count)
		find_places(split);
	/* A .dwo has its type units with it, so it is worth more than the package. */
	if ((*directory == '/' && take_from_file(split, unit, "", directory, name)) ||
	    (*directory != '/' && take_from_file(split, unit, ".", directory, name)) ||
	    take_from_package(split, unit))
		return NULL;
	VEC_FOR_EACH (place, &split->roots) {
		if (take_from_file(split, unit, *place, directory, name) ||
		    take_from_file(split, unit, *place, "", name) ||
		    take_from_file(split, unit, *place, "", text_base_name(name)))
			return NULL;
	}
	return error_new("%s is missing, damaged or of another build; put it or %s.dwp beside the "
			 "program, or in the directory of --with-syms",
			 name, text_base_name(split->module_path));
}
