#include "utils/record/stack/mapped_modules.h"

#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/text.h"
#include "utils/elf/debug/debug_file.h"
#include "utils/elf/demangle.h"

static bool is_of_file(const struct mapped_module *module, const struct stat *status)
{
	return file_status_is_same(&module->status, status) &&
	       !memcmp(&module->status.st_mtim, &status->st_mtim, sizeof(status->st_mtim));
}

static struct mapped_module open_module(const char *path, const struct stat *status,
					mapped_module_vec *earlier)
{
	struct mapped_module module = { .status = *status };

	VEC_FOR_EACH (known, earlier) {
		if (is_of_file(known, status)) {
			module = *known;
			*known = (struct mapped_module){ 0 };
			return module;
		}
	}
	error_free(elf_file_open(path, &module.file));
	return module;
}

/* Where the file's byte at `offset` belongs, if it is among the data of its last segment. */
static uint64_t address_of_data(const struct elf_file *file, uint64_t offset)
{
	uint64_t address = 0;

	VEC_FOR_EACH (segment, &file->segments) {
		if (segment->type == PT_LOAD)
			address = segment->address - segment->offset + offset;
	}
	return address;
}

/*
 * Where the header shares a page with code, a plan file may have replaced it too, and the file's
 * data tell its place instead.
 */
static void add_if_new(mapped_module_vec *modules, int32_t tid, const struct mapping *mapping,
		       mapped_module_vec *earlier)
{
	uint64_t start = mapping->start, offset = mapping->offset;
	struct stat status;

	if (*mapping->path != '/' || text_starts_with(mapping->path, "/memfd:") ||
	    (offset && !mapping->is_writable) || mapped_module_at(modules, start))
		return;
	AUTO_FREE char *path = mapping_file(tid, mapping) ?: copy_string(mapping->path);

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return;
	struct mapped_module module = open_module(path, &status, earlier);

	if (!module.file)
		return;
	module.bias = start - (offset ? address_of_data(module.file, offset) :
					ALIGN_DOWN(module.file->start, (uint64_t)getpagesize()));
	VEC_PUSH(modules, module);
}

void mapped_modules_read(int32_t tid, const struct mappings *mappings, mapped_module_vec *modules)
{
	mapped_module_vec earlier = *modules;

	*modules = (mapped_module_vec){ 0 };
	VEC_FOR_EACH (mapping, &mappings->list)
		add_if_new(modules, tid, mapping, &earlier);
	mapped_modules_free(&earlier);
}

void mapped_modules_add(mapped_module_vec *modules, const char *path, uint64_t bias)
{
	struct mapped_module module = { .bias = bias };

	error_free(elf_file_open(path, &module.file));
	if (module.file)
		VEC_PUSH(modules, module);
}

void mapped_modules_free(mapped_module_vec *modules)
{
	VEC_FOR_EACH (module, modules) {
		elf_unwinder_free(module->unwinder);
		elf_frames_free(module->frames);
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

const struct mapped_module *mapped_module_of_file(const mapped_module_vec *modules,
						  const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return NULL;
	VEC_FOR_EACH (module, modules) {
		if (is_of_file(module, &status))
			return module;
	}
	return NULL;
}

static void load_symbols(struct mapped_module *module)
{
	if (module->symbols)
		return;
	module->debug_file = elf_debug_file_open(module->file, NULL);
	module->symbols = elf_symbols_load(module->file, module->debug_file, NULL);
}

void native_frames_free(native_frame_vec *frames)
{
	VEC_FOR_EACH (frame, frames)
		free(frame->name);
	VEC_FREE(frames);
}

/* A return address may lie past its function, if the call was the last instruction. */
struct native_frame native_frame_at(const mapped_module_vec *modules, uint64_t address,
				    bool was_interrupted)
{
	struct mapped_module *module = mapped_module_at(modules, address);

	if (module)
		load_symbols(module);
	const struct elf_function *function =
		module ?
			elf_symbols_at(module->symbols, address - !was_interrupted - module->bias) :
			NULL;

	if (!function)
		return (struct native_frame){ address, 0, copy_string("") };
	AUTO_FREE char *unversioned = copy_prefix(function->name, strcspn(function->name, "@"));

	return (struct native_frame){ address, address - module->bias - function->address,
				      demangle(unversioned, DEMANGLE_SIMPLE) };
}

struct elf_unwinder *mapped_module_unwinder(struct mapped_module *module)
{
	load_symbols(module);
	if (!module->unwinder)
		module->unwinder = elf_unwinder_new(module->file, module->debug_file);
	return module->unwinder;
}
