#include "utils/optimise/bolt/bolt.h"

#include <inttypes.h>

#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/elf/static_program.h"
#include "utils/optimise/bolt/spread.h"

bool bolt_lists(const struct function_counts *function)
{
	return function->bolt_name && function_counts_ran(function);
}

static bool lacks_offsets(const struct function_counts *function)
{
	return function->has_numbers_for_offsets ||
	       (function->detail == DETAIL_GRAPH && !function->code && function->calls.count);
}

struct error *bolt_prepare_offsets(struct export_job *job)
{
	size_t listed = 0, too_coarse = 0;

	TRY(job_count(job));
	TRY(job_carry(job, &(struct carry_policy){ .changed = DETAIL_NONE }));

	enum detail detail = counts_detail(job->counts);

	VEC_FOR_EACH (item, &job->counts->functions) {
		struct function_counts *function = *item;

		if (!bolt_lists(function))
			continue;
		if (lacks_offsets(function))
			return job_require_binary(job);
		if (detail >= DETAIL_BLOCKS && function->detail < detail &&
		    function->bolt_block_count != 1) {
			log_verbose("%s has no counts for its blocks", function->name);
			function_counts_demote(function, DETAIL_NONE);
			too_coarse++;
		} else {
			listed++;
		}
	}
	if (too_coarse)
		log_warning(
			"left out %zu functions that ran without block counts, as BOLT would take their blocks for cold; -v names them",
			too_coarse);
	return listed ? NULL : job_is_empty(job);
}

void bolt_write_place(FILE *out, const struct function_counts *function, uint32_t offset)
{
	if (!function) {
		fputs("0 [unknown] 0", out);
		return;
	}
	fputs("1 ", out);
	for (const char *next = function->bolt_name; *next; next++) {
		if (*next == ' ' || *next == '\\')
			putc_unlocked('\\', out);
		putc_unlocked(*next, out);
	}
	fprintf(out, " %" PRIx32, offset);
}

static bool has_relocations(const struct binary *binary)
{
	return elf_file_section(binary->build->file, ".rela.text");
}

static bool unwinds(const struct build *build)
{
	static const char *const names[] = { "__cxa_throw",  "rust_panic", "pthread_cancel",
					     "pthread_exit", "thrd_exit",  "backtrace" };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (elf_name_index_find(build->names, names[i], NULL))
			return true;
	}
	return false;
}

/*
 * With -static, the start-up code registers the original unwind tables, which BOLT leaves as they
 * were. They mislead about code that is rewritten in place. Code that has moved misses in them, and
 * is then found through PT_GNU_EH_FRAME, which gcc leaves out. No run that throws nothing shows it.
 */
bool bolt_would_break_unwinding(const struct build *build)
{
	const struct elf_file *file = build->file;

	return file->type == ET_EXEC && elf_file_is_static(file) && unwinds(build) &&
	       !(elf_file_section(file, ".rela.text") &&
		 elf_file_segment_of_type(file, PT_GNU_EH_FRAME));
}

void bolt_advise(struct export_job *job, const char *flags, bool has_blocks)
{
	const struct binary *binary = job->target ?: job_own_binary(job);
	const char *path = binary ? binary->path : job->traced ? "ORIGINAL" : "BINARY";
	AUTO_FREE char *rewritten = format_string("%s.bolt", path);
	AUTO_FREE char *input = text_for_shell(path), *output = text_for_shell(rewritten);
	bool can_move_functions = !binary || has_relocations(binary);

	if (binary && binary->build->file->machine == EM_ARM)
		job_advise(
			job,
			"BOLT has no port for 32-bit ARM; `tracer order` writes a function order for its linkers");
	else if (!can_move_functions)
		job_advise(
			job,
			"%s was linked without -Wl,-q, so BOLT cannot reorder its functions; link it with that flag and add -reorder-functions=cdsort",
			binary->path);
	if (binary && bolt_needs_spreading(binary->build->file))
		job_advise(
			job,
			"BOLT damages the packed relocations of %s; link it with -Wl,-z,nopack-relative-relocs, or use `tracer optimize`",
			binary->path);
	if (binary && bolt_would_break_unwinding(binary->build))
		job_advise(
			job,
			"%s is static, and BOLT would break its exceptions and backtraces; link it with -Wl,-q,--eh-frame-hdr",
			binary->path);
	if (!has_blocks)
		job_advise(
			job,
			"the profile has calls but no block counts, so -split-functions, -split-all-cold and -infer-stale-profile are not safe with it and -reorder-blocks gains nothing; for those, record with --mode=blocks");
	job_advise(job, "use it with: llvm-bolt %s -o %s -data %s%s%s%s", input, output,
		   job->out_word, flags, can_move_functions ? " -reorder-functions=cdsort" : "",
		   has_blocks ?
			   " -reorder-blocks=ext-tsp -split-functions -split-all-cold -split-eh" :
			   "");
}
