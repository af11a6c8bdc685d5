/* The ELF reader, on the test program and its libraries, with libdw and the loader as oracles. */
#include <criterion/criterion.h>
#include <dlfcn.h>
#include <dwarf.h>
#include <errno.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/text.h"
#include "utils/elf/dwarf/sources.h"
#include "utils/elf/dynamic.h"
#include "utils/elf/symbols.h"

int elf_test_function(void);
int elf_test_alias(void) __attribute__((weak, alias("elf_test_function")));

int elf_test_function(void)
{
	return __LINE__;
}

static struct elf_file *open_checked(const char *path)
{
	struct elf_file *file = NULL;

	cr_assert_null(elf_file_open(path, &file));
	return file;
}

static struct link_map *module_of(const void *address)
{
	struct link_map *module = NULL;
	Dl_info info;

	cr_assert(dladdr1(address, &info, (void **)&module, RTLD_DL_LINKMAP));
	return module;
}

static uint64_t file_address(const void *code)
{
	return (uintptr_t)code - module_of(code)->l_addr;
}

Test(elf, functions_have_aliases_files_and_sources)
{
	AUTO(elf_file_close) struct elf_file *file = open_checked("/proc/self/exe");
	AUTO(elf_symbols_free) struct elf_symbols *symbols = elf_symbols_load(file, NULL, NULL);
	AUTO(elf_name_index_free) struct elf_name_index *names = elf_name_index_new(symbols);
	AUTO(elf_sources_free) struct elf_sources *sources = elf_sources_load(file, NULL);
	uint64_t address = file_address((const void *)elf_test_function);
	const struct elf_function *function = elf_symbols_at(symbols, address + 1);

	cr_assert_not_null(function);
	cr_assert_eq(function->address, address);
	cr_assert_str_eq(function->name, "elf_test_function");
	cr_assert_str_eq(function->aliases[1].name, "elf_test_alias");
	cr_assert_eq(elf_name_index_find(names, "elf_test_alias", NULL), &function->aliases[1]);
	cr_assert_null(elf_name_index_find(names, "elf_test_alias", &function->aliases[1]));
	cr_assert_str_eq(elf_symbols_at(symbols, file_address((const void *)module_of))->file,
			 "elf.c");
	cr_assert(text_ends_with(elf_sources_place(sources, address).file, "tests/unit/elf.c"));
	cr_assert_eq((int)elf_sources_place(sources, address).line, elf_test_function() - 2);
}

Test(elf, imports_name_their_slots_and_libraries)
{
	AUTO(elf_file_close) struct elf_file *file = open_checked("/proc/self/exe");
	AUTO(elf_dynamic_free) struct elf_dynamic *dynamic = elf_dynamic_load(file);
	uintptr_t bias = module_of((const void *)elf_test_function)->l_addr;
	size_t found = 0;

	VEC_FOR_EACH (import, &dynamic->imports) {
		if (strcmp(import->name, "dladdr1") != 0)
			continue;
		cr_assert_str_eq(import->library, "libc.so.6");
		cr_assert_eq(*(void **)(bias + (uintptr_t)import->slot),
			     dlsym(RTLD_DEFAULT, "dladdr1"));
		cr_assert_eq(elf_dynamic_import(dynamic, import->slot), import);
		found++;
	}
	cr_assert_eq(found, 1);
}

static void check_row(Dwarf_CFI *oracle, const struct elf_frame_row *row)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_cfi_addrframe(oracle, row->address, &frame) != 0 ||
	    dwarf_frame_cfa(frame, &operations, &count) != 0 || count == 0)
		cr_assert_fail("libdw has no rule at %#llx", (unsigned long long)row->address);

	bool is_plain = count == 1 && operations[0].atom == DW_OP_bregx;

	if (is_plain != (row->cfa_rule == CFA_REGISTER) ||
	    (is_plain && (operations[0].number != row->cfa_register ||
			  (int32_t)operations[0].number2 != row->cfa_offset)))
		cr_assert_fail("the rule at %#llx differs", (unsigned long long)row->address);
}

Test(elf, frame_rows_of_libc_agree_with_libdw)
{
	AUTO(elf_file_close)
	struct elf_file *file = open_checked(module_of(dlsym(RTLD_DEFAULT, "dladdr1"))->l_name);
	AUTO(elf_frames_free) struct elf_frames *frames = elf_frames_load(file);
	AUTO_VEC elf_frame_row_vec rows = { 0 };
	Dwarf_CFI *oracle = dwarf_getcfi_elf(file->elf);
	size_t checked = 0;

	VEC_FOR_EACH (frame, &frames->frames) {
		elf_frame_rows(frames, frame, &rows);
		VEC_FOR_EACH (row, &rows) {
			if (row->address - frame->address < frame->size) {
				check_row(oracle, row);
				checked++;
			}
		}
	}
	dwarf_cfi_end(oracle);
	cr_assert_gt(checked, 10000);
}

static struct error *open_bytes(const void *bytes, size_t size)
{
	int descriptor = memfd_create("elf", MFD_CLOEXEC);
	AUTO_FREE char *path = format_string("/proc/self/fd/%d", descriptor);
	AUTO(elf_file_close) struct elf_file *file = NULL;

	cr_assert(file_write_all(descriptor, bytes, size));

	struct error *error = elf_file_open(path, &file);

	close(descriptor);
	return error;
}

Test(elf, cut_and_foreign_files_are_refused)
{
	AUTO(elf_file_close) struct elf_file *file = open_checked("/bin/true");
	AUTO(error_free) struct error *foreign = open_bytes("#!/bin/sh\n", 10);

	cr_assert_eq(foreign->code, ENOEXEC);
	cr_assert_null(open_bytes(file->bytes, file->size));
	for (size_t size = 0; size < file->size; size += 1 + size / 4) {
		AUTO(error_free) struct error *error = open_bytes(file->bytes, size);

		cr_assert_not_null(error, "the first %zu bytes pass for a file", size);
	}
}
