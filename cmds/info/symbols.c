/* info --symbols: a program's functions and variables, then the PLT entries for its library calls.
 */
#include <inttypes.h>

#include "arch/arch.h"
#include "cmds/info/print.h"
#include "utils/base/by_address.h"
#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/elf/addresses.h"
#include "utils/elf/debug/debug_file.h"

struct symbol_row {
	uint64_t address;
	uint64_t size;
	bool is_dynamic;
	const char *name;
};

typedef VEC(struct symbol_row) symbol_rows;

static void print_rows(symbol_rows *rows, enum demangle_mode mode, FILE *out)
{
	static const char *const headings[] = { "Normal symbols\n==============\n",
						"\n\nDynamic symbols\n===============\n" };

	SORT_BY_ADDRESS(rows);
	for (size_t is_dynamic = 0; is_dynamic < COUNT_OF(headings); is_dynamic++) {
		fputs(headings[is_dynamic], out);
		VEC_FOR_EACH (row, rows) {
			if (row->is_dynamic != is_dynamic)
				continue;
			AUTO_FREE char *unversioned =
				copy_prefix(row->name, strcspn(row->name, "@"));
			AUTO_FREE char *name = demangle(unversioned, mode);
			AUTO_FREE char *shown = text_for_terminal(name);

			fprintf(out, "[%2td] %#" PRIx64 ": %s (size: %" PRIu64 ")\n",
				row - rows->items, row->address, shown, row->size);
		}
	}
}

static void print_file(const struct elf_file *file, enum demangle_mode mode, FILE *out)
{
	AUTO(elf_file_close) struct elf_file *debug = elf_debug_file_open(file, NULL);
	AUTO_VEC elf_sized_symbol_vec symbols = { 0 };
	AUTO(elf_dynamic_free) struct elf_dynamic *dynamic = elf_dynamic_load(file);
	const struct arch *arch = arch_for_machine(file->machine);
	AUTO_VEC plt_entry_vec entries = { 0 };
	AUTO_VEC symbol_rows rows = { 0 };

	elf_list_sized_symbols(debug ?: file, &symbols);
	SORT_BY_ADDRESS(&symbols);
	VEC_FOR_EACH (symbol, &symbols) {
		if (!rows.count || VEC_LAST(&rows).address != symbol->address)
			VEC_PUSH(&rows, { symbol->address, symbol->size, false, symbol->name });
	}
	if (arch)
		arch->find_plt_entries(&(struct module_code){ .file = file, .dynamic = dynamic },
				       &entries);
	VEC_FOR_EACH (entry, &entries) {
		const char *name = dynamic->imports.items[entry->site.import].name;

		/* Every position-independent file has an entry for this, and it is never traced. */
		if (strcmp(name, "__cxa_finalize") != 0)
			VEC_PUSH(&rows, { entry->address, entry->size, true, name });
	}
	print_rows(&rows, mode, out);
}

struct error *info_print_file_symbols(const char *path, enum demangle_mode mode, FILE *out)
{
	AUTO(elf_file_close) struct elf_file *file = NULL;

	TRY(elf_file_open(path, &file));
	print_file(file, mode, out);
	return NULL;
}

void info_print_symbols(const struct trace *trace, enum demangle_mode mode, FILE *out)
{
	const struct catalog *catalog = trace_catalog(trace);
	const struct module *program = info_program(trace);
	AUTO(elf_file_close) struct elf_file *file = NULL;
	AUTO_VEC symbol_rows rows = { 0 };
	bool has_build_id;

	if (program)
		error_free(elf_file_open(program->path, &file));
	AUTO_FREE char *identity = file ? elf_file_identity(file, &has_build_id) : NULL;

	if (identity && !strcmp(identity, program->identity)) {
		print_file(file, mode, out);
		return;
	}
	if (program)
		log_notice(
			"%s has changed or is gone, so only the functions that were called are listed",
			program->path);
	VEC_FOR_EACH (function, &catalog->functions) {
		if (&catalog->modules.items[function->module] == program)
			VEC_PUSH(&rows, { function->address, function->size, function->library,
					  function->name });
	}
	print_rows(&rows, mode, out);
}
