#include "utils/trace/uftrace/header.h"

#include <elf.h>

#include "utils/base/text.h"
#include "utils/trace/format/format.h"
#include "utils/trace/source.h"

static const struct {
	const char *key;
	uint64_t features;
	uint64_t info;
} bits_of_run_info[] = {
	{ INFO_PROGRAM, 0, HEADER_HAS_EXE_NAME },
	{ INFO_EXIT_STATUS, 0, HEADER_HAS_EXIT_STATUS },
	{ INFO_COMMAND_LINE, 0, HEADER_HAS_COMMAND_LINE },
	{ INFO_CPU, 0, HEADER_HAS_CPU },
	{ INFO_MEMORY, 0, HEADER_HAS_MEMORY },
	{ INFO_KERNEL, 0, HEADER_HAS_OS },
	{ INFO_CPU_TIME, 0, HEADER_HAS_USAGE },
	{ INFO_LOAD, 0, HEADER_HAS_LOAD },
	{ INFO_RECORDED_ON, 0, HEADER_HAS_DATE },
	{ INFO_PATTERN, 0, HEADER_HAS_PATTERN },
	{ INFO_VERSION, 0, HEADER_HAS_VERSION },
	{ INFO_ARGUMENTS, FEATURE_ARGUMENT, HEADER_HAS_ARGUMENT_SPECS },
	{ INFO_RETURN_VALUES, FEATURE_RETVAL, HEADER_HAS_ARGUMENT_SPECS },
	{ INFO_AUTO_ARGS, FEATURE_ARGUMENT | FEATURE_RETVAL, HEADER_HAS_ARGUMENT_SPECS },
};

struct trace_header trace_header(const struct trace *trace)
{
	if (trace->is_from_uftrace)
		return trace->uftrace_header;
	/* Every trace of uftrace's has these features too: they name its abilities. */
	struct trace_header header = { .magic = TRACE_MAGIC,
				       .version = TRACE_VERSION,
				       .size = sizeof(struct meta_header),
				       .word_size = 8,
				       .features = FEATURE_TASK_SESSION | FEATURE_RELATIVE_SYMBOLS |
						   FEATURE_MAX_STACK | FEATURE_AUTO_ARGS,
				       .info = HEADER_HAS_TASKS };

	for (size_t i = 0; i < COUNT_OF(bits_of_run_info); i++) {
		if (trace_info(trace, bits_of_run_info[i].key)) {
			header.features |= bits_of_run_info[i].features;
			header.info |= bits_of_run_info[i].info;
		}
	}
	VEC_FOR_EACH (function, &trace->catalog->functions)
		header.features |= (function->library ? FEATURE_PLTHOOK : 0) |
				   (function->source_file ? FEATURE_DEBUG_INFO : 0);
	if (trace->catalog->tasks.count) {
		const struct module *program =
			&trace->catalog->modules.items[trace->catalog->tasks.items[0].executable];

		header.word_size = program->machine == EM_ARM ? 4 : 8;
		header.info |= program->has_build_id ? HEADER_HAS_BUILD_ID : 0;
	}
	return header;
}

const char *trace_recorder_name(const struct trace *trace)
{
	return trace->is_from_uftrace ? "uftrace" : "tracer";
}

char *trace_recorder_version(const struct trace *trace)
{
	AUTO_FREE char *version = text_for_terminal(trace_info(trace, INFO_VERSION) ?: "");

	return format_string("%s %s", trace_recorder_name(trace), version);
}
