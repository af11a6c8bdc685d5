#include "utils/record/mapped_modules.h"

#include <unistd.h>

#include "utils/base/file.h"
#include "utils/elf/debug_file.h"

static struct mapped_module open_module(const char *path, const struct stat *status,
					mapped_module_vec *earlier)
{
	struct mapped_module module = { .status = *status };

	VEC_FOR_EACH (known, earlier) {
		if (known->status.st_dev == status->st_dev &&
		    known->status.st_ino == status->st_ino &&
		    !memcmp(&known->status.st_mtim, &status->st_mtim, sizeof(status->st_mtim))) {
			module = *known;
			*known = (struct mapped_module){ 0 };
			return module;
		}
	}
	error_free(elf_file_open(path, &module.file));
	return module;
}

/* A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
static void add_if_header(mapped_module_vec *modules, char *line, mapped_module_vec *earlier)
{
	const char *path = strchr(line, '/');
	uint64_t start = strtoull(strsep(&line, " "), NULL, 16);
	struct stat status;

	strsep(&line, " ");
	if (!path || !line || strtoull(line, NULL, 16) || mapped_module_at(modules, start) ||
	    stat(path, &status) || !S_ISREG(status.st_mode))
		return;
	struct mapped_module module = open_module(path, &status, earlier);

	if (!module.file)
		return;
	module.bias = start - ALIGN_DOWN(module.file->start, (uint64_t)getpagesize());
	VEC_PUSH(modules, module);
}

void mapped_modules_read(int32_t tid, mapped_module_vec *modules)
{
	AUTO_FREE char *path = format_string("/proc/%d/maps", tid);
	AUTO_VEC byte_vec text = { 0 };
	AUTO(error_free) struct error *error = file_read(path, GIB, &text);
	mapped_module_vec earlier = *modules;

	*modules = (mapped_module_vec){ 0 };
	for (char *rest = error ? NULL : (char *)text.items; rest;)
		add_if_header(modules, strsep(&rest, "\n"), &earlier);
	mapped_modules_free(&earlier);
}

void mapped_modules_free(mapped_module_vec *modules)
{
	VEC_FOR_EACH (module, modules) {
		elf_symbols_free(module->symbols);
		elf_file_close(module->debug_file);
		elf_file_close(module->file);
	}
	VEC_FREE(modules);
}

struct mapped_module *mapped_module_at(const mapped_module_vec *modules, uint64_t address)
{
	VEC_FOR_EACH (module, modules) {
		if (address - module->bias >= module->file->start &&
		    address - module->bias < module->file->end)
			return module;
	}
	return NULL;
}

const struct elf_function *mapped_module_function(struct mapped_module *module, uint64_t address)
{
	if (!module->symbols) {
		module->debug_file = elf_debug_file_open(module->file, NULL);
		module->symbols = elf_symbols_load(module->file, module->debug_file, NULL);
	}
	return elf_symbols_at(module->symbols, address - module->bias);
}
