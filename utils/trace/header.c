#include "utils/trace/header.h"

#include <elf.h>

#include "utils/base/text.h"
#include "utils/trace/format/format.h"
#include "utils/trace/source.h"

static const struct {
	const char *fact;
	uint64_t features;
	uint64_t info;
} bits_of_facts[] = {
	{ FACT_PROGRAM, 0, INFO_EXE_NAME },
	{ FACT_EXIT_STATUS, 0, INFO_EXIT_STATUS },
	{ FACT_COMMAND_LINE, 0, INFO_COMMAND_LINE },
	{ FACT_CPU, 0, INFO_CPU },
	{ FACT_MEMORY, 0, INFO_MEMORY },
	{ FACT_KERNEL, 0, INFO_OS },
	{ FACT_CPU_TIME, 0, INFO_USAGE },
	{ FACT_LOAD, 0, INFO_LOAD },
	{ FACT_RECORDED_ON, 0, INFO_DATE },
	{ FACT_PATTERN, 0, INFO_PATTERN },
	{ FACT_VERSION, 0, INFO_VERSION },
	{ FACT_ARGUMENTS, FEATURE_ARGUMENT, INFO_ARGUMENT_SPECS },
	{ FACT_RETURN_VALUES, FEATURE_RETVAL, INFO_ARGUMENT_SPECS },
	{ FACT_AUTO_ARGS, FEATURE_ARGUMENT | FEATURE_RETVAL, INFO_ARGUMENT_SPECS },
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
				       .info = INFO_TASKS };

	for (size_t i = 0; i < COUNT_OF(bits_of_facts); i++) {
		if (trace_fact(trace, bits_of_facts[i].fact)) {
			header.features |= bits_of_facts[i].features;
			header.info |= bits_of_facts[i].info;
		}
	}
	VEC_FOR_EACH (function, &trace->catalog->functions)
		header.features |= (function->library ? FEATURE_PLTHOOK : 0) |
				   (function->source_file ? FEATURE_DEBUG_INFO : 0);
	if (trace->catalog->tasks.count) {
		const struct module *program =
			&trace->catalog->modules.items[trace->catalog->tasks.items[0].executable];

		header.word_size = program->machine == EM_ARM ? 4 : 8;
		header.info |= program->has_build_id ? INFO_BUILD_ID : 0;
	}
	return header;
}

const char *trace_recorder_name(const struct trace *trace)
{
	return trace->is_from_uftrace ? "uftrace" : "tracer";
}

char *trace_recorder_version(const struct trace *trace)
{
	AUTO_FREE char *version = text_for_terminal(trace_fact(trace, FACT_VERSION) ?: "");

	return format_string("%s %s", trace_recorder_name(trace), version);
}
