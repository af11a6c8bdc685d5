#include "utils/elf/dwarf/debug_info.h"

#include <pthread.h>

#include "utils/base/log.h"
#include "utils/base/map.h"
#include "utils/elf/debug/debug_file.h"
#include "utils/elf/dwarf/dwarf_entries.h"
#include "utils/elf/dwarf/dwarf_view.h"
#include "utils/elf/dwarf/split_dwarf.h"

struct debug_files {
	const char *module_path;
	struct elf_file *fetched; /* where the module has symbols but no DWARF */
	struct elf_file *supplement_file;
	Dwarf *dwarf;
	struct dwarf_view supplement;
	struct split_dwarf *split;
};

void debug_info_complain(const struct debug_info *info, struct error *cause)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct string_map told;
	const char *path = info->files->module_path;

	pthread_mutex_lock(&lock);
	if (cause && !string_map_at(&told, path)->value++)
		log_notice("cannot read all the debug information of %s: %s", path, cause->message);
	pthread_mutex_unlock(&lock);
	error_free(cause);
}

static struct error *libdw_error(void)
{
	return error_new("libdw finds %s; rebuild it with plain -g", dwarf_errmsg(-1));
}

static bool has_dwarf(const struct elf_file *file)
{
	const struct elf_section *section =
		elf_file_section(file, ".debug_info") ?: elf_file_section(file, ".zdebug_info");

	return section && section->bytes;
}

/* dwz may share nothing but strings, and libdw refuses a file with no units, lines or frames. */
static struct dwarf_view view_of_strings(const struct elf_file *file)
{
	static const uint8_t no_frames[sizeof(uint32_t)];
	struct view_section strings = view_section_of(file, elf_file_section(file, ".debug_str"));
	struct view_section sections[] = { { ".debug_str", strings.bytes, strings.size },
					   { ".debug_frame", no_frames, sizeof(no_frames) } };

	return strings.size ? dwarf_view_open(sections, COUNT_OF(sections)) :
			      (struct dwarf_view){ 0 };
}

/* libdw would take any file of the right name, and then any entry for a type. */
static struct error *open_supplement(struct debug_files *files, const struct elf_file *file,
				     const char *directory)
{
	/* libdw looks for the targets of its references in the wrong file. */
	if (elf_file_section(file, ".debug_sup"))
		return error_new("libdw cannot follow .debug_sup; run dwz without -5");
	TRY(elf_supplement_open(file, directory, &files->supplement_file));
	if (!files->supplement_file)
		return NULL;
	if (has_dwarf(files->supplement_file))
		files->supplement.dwarf =
			dwarf_begin_elf(files->supplement_file->elf, DWARF_C_READ, NULL);
	else
		files->supplement = view_of_strings(files->supplement_file);
	if (!files->supplement.dwarf)
		return error_new("%s is damaged; run dwz again", files->supplement_file->path);
	dwarf_setalt(files->dwarf, files->supplement.dwarf);
	return NULL;
}

static struct error *list_units(struct debug_info *info, Dwarf *dwarf)
{
	struct debug_unit unit;
	int status;

	for (Dwarf_CU *at = NULL;
	     !(status = dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit.root, NULL));) {
		unit = (struct debug_unit){ unit.root, unit.root, 0 };
		if (!unit.root.addr)
			return error_new("a unit is of an unknown kind; rebuild it with -gdwarf-5");
		if (unit_is_skeleton(&unit.root))
			debug_info_complain(info, split_dwarf_complete(info->files->split, &unit));
		VEC_PUSH(&info->units, unit);
	}
	return status < 0 ? libdw_error() : NULL;
}

static struct error *load(struct debug_info *info, const struct elf_file *file,
			  const char *directory)
{
	struct debug_files *files = info->files;

	files->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	if (!files->dwarf)
		return libdw_error();
	TRY(open_supplement(files, file, directory));
	files->split = split_dwarf_new(file, files->module_path, directory);
	TRY(list_units(info, files->dwarf));
	if (files->supplement_file && has_dwarf(files->supplement_file))
		TRY(list_units(info, files->supplement.dwarf));
	return NULL;
}

struct debug_info *debug_info_open(const struct elf_file *file, const char *directory)
{
	struct debug_info *info = NEW(struct debug_info);
	struct debug_files *files = info->files = NEW(struct debug_files);

	files->module_path = file->module_path ?: file->path;
	/* For a file with no symbols, the server has been asked already. */
	if (!has_dwarf(file) && elf_file_section_of_type(file, SHT_SYMTAB))
		files->fetched = elf_debug_file_fetch(file);
	file = files->fetched ?: file;
	if (has_dwarf(file))
		debug_info_complain(info, load(info, file, directory));
	info->stamp = info->units.count + (files->split ? split_dwarf_size(files->split) : 0);
	return info;
}

void debug_info_close(struct debug_info *info)
{
	struct debug_files *files = info->files;

	split_dwarf_free(files->split);
	dwarf_end(files->dwarf);
	dwarf_view_close(&files->supplement);
	elf_file_close(files->supplement_file);
	elf_file_close(files->fetched);
	free(files);
	VEC_FREE(&info->units);
	free(info);
}

bool debug_unit_next_range(const struct debug_unit *unit, Dwarf_Die *entry, struct range_walk *walk)
{
	walk->next = dwarf_ranges(entry, walk->next, &walk->base, &walk->start, &walk->end);
	if (walk->next <= 0)
		return false;
	/* A unit has a base only if its code is in one piece, and then its lists count from that.
	 */
	if (entry->cu != unit->root.cu && dwarf_hasattr(entry, DW_AT_ranges) && !walk->base) {
		walk->start += unit->split_base;
		walk->end += unit->split_base;
	}
	return true;
}
